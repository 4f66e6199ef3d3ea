package console

import (
	"net/url"
	"testing"
	"time"

	"github.com/chainbell/chainbell/services/internal/history/balances"
)

func TestSupportSeesADifferenceAndAcceptsIt(t *testing.T) {
	n := setup(t).tenant("acme")
	b, page := n.signedIn(n.APIKey), n.base+"/balances"
	trackers := oneProject(n.ProjectID)
	for height, amount := range []string{"0", "1234500000000000000000"} {
		reading := balances.Reading{
			Lookup: balances.Lookup{Address: n.address, AssetGID: "eip155:1/slip44:60"}, Height: int64(1000 + height), Hash: "0xb", Amount: amount,
		}
		check(n.history.Balances.AddReport(t.Context(), balances.Report{ChainGID: "eip155:1", Readings: []balances.Reading{reading}}, trackers, time.Now()))
		must(n.history.Balances.CompareReadings(t.Context(), must(n.history.Balances.ReadingBlocks(t.Context()))[0], trackers, time.Now()))
	}
	b.get(page).want(200, "The chain disagrees with 1 balance.", "1 differing", "1,234.5 ETH", "at block 1,001", "It last agreed at block 1,000.")
	b.get(page+"?status=agrees").want(200, "Nothing matches")
	b.get(page+"?address=0x12").want(400, "an EVM address has 40")
	b.get(page+"/export").want(200, ",differs,1234500000000000000000,")

	form := url.Values{"chain_gid": {"eip155:1"}, "address": {n.address}, "note": {" "}}
	b.post(page+"/accept", form).want(400, "say why")
	form.Set("note", "older than its tracking")
	b.post(page+"/accept", form).want(303)
	b.get(page).want(200, "The same at block 1,001", "1 agreeing").without("disagrees")

	b.post(page+"/check", url.Values{"chain_gid": {"eip155:1"}, "asset_gids": {"USDT"}}).want(400, "CAIP-19")
	b.post(page+"/check", url.Values{"chain_gid": {"eip155:1"}}).want(303)
	b.get(page).want(200, "Queued", "0 of 2 addresses", "no indexer")
}

// oneProject tracks every address.
type oneProject string

func (p oneProject) Trackers(string) []string { return []string{string(p)} }
func (oneProject) Assets(string) []string     { return nil }
