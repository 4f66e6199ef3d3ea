package console

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history"
)

const accountKey = "xpub6BosfCnifzxcFwrSzQiqu2DBVTshkCXacvNsWGYJVVhhawA7d4R5WSWGFNbi8Aw6ZRc1brxMyWMzG3DSSSSoekkudhUd9yLb6qx39T9nMdj"

// deposit records a transaction to the tenant's address, with two blocks on top of its own.
func (n *tenant) deposit(txid, amount string) {
	record := fmt.Sprintf(`{"item":{"chain_gid":"eip155:1","txid":%q,"created_at":%q,"activity":[{"address":%q,"asset_gid":"eip155:1/slip44:60",`+
		`"direction":"in","delta":{"base":%q}}],"details":{"family":"evm","fee":"odd","block":{"block_hash":"0xb","block_height":1234}}}}`,
		txid, time.Now().Format(time.RFC3339Nano), n.address, amount)
	report := &pb.Report{Txid: txid, Record: []byte(record), Owners: []*pb.Owner{{ProjectId: n.ProjectID, Entries: []uint32{0}}}}
	verdict := &pb.Verdict{BlockHash: "0xb", HeadsAbove: &pb.Verdict_Depth{Depth: 2}}
	check(n.history.Write(n.t.Context(), history.Batch{
		Reports: []history.SequencedReports{{Sequence: 1, Reports: &pb.Reports{ChainGid: "eip155:1", BlockHash: "0xb", BlockHeight: 1234, Reports: []*pb.Report{report}}}},
		Updates: []history.SequencedUpdate{{Sequence: 2, ChainUpdate: &pb.ChainUpdate{ChainGid: "eip155:1", Verdicts: []*pb.Verdict{verdict}}}},
	}))
}

func TestSupportFindsADepositAndWhyItWasNotNotified(t *testing.T) {
	n := setup(t).tenant("acme")
	b := n.signedIn(n.APIKey)
	n.deposit("0xabc", "7")
	for _, members := range []string{
		`"trigger":{"kind":"network"}`, `"trigger":{"kind":"block"}`, `"trigger":{"kind":"block"},"enabled":false`, `"trigger":{"kind":"orphaned"}`,
		`"trigger":{"kind":"block"},"filter":{"direction":"out"}`, `"trigger":{"kind":"block"},"filter":{"min_amounts":{"eip155:1/slip44:60":"8"}}`,
	} {
		api[struct{}](n.replica, n.APIKey, "POST /subscriptions", `{"channel_id":"`+n.channel+`",`+members+`}`)
	}
	list := n.base + "/transactions"
	b.get(list+"?q="+strings.ToUpper(n.address[2:])).want(200, "2 of 12 blocks on top", "0.000000000000000007 ETH", "None: see why", "Failed</span></div>")
	for _, pasted := range []string{"ABC", "0xABC"} {
		equal(t, pasted, b.get(list+"?q="+url.QueryEscape(pasted)).want(303).header.Get("Location"), list+"/eip155:1/0xabc")
	}
	b.get(list+"/eip155:1/0xabc").want(200, "1,234", "waits for confirmation: 2 of 12", "waits for 3 blocks on top", "It is paused", "created after the transaction",
		"only of a transaction that is orphaned", "only the direction", "below its minimum of 8")
	b.get(list+"/eip155:1/acme").want(200, "/notifications/"+n.notification).without("waits for 3 blocks")

	b.get(list+"?q=0xdef").want(200, "Nothing matches", "/rescans/new?txid=0xdef")
	b.get(list+"?q=0x"+strings.Repeat("1", 40)).want(200, "This address is not tracked")
	b.get(list+"/export?q=0xabc").want(200, "deposit_key", "eip155:1/0xabc/"+n.address).without("eip155:1/acme/")
}

func TestTheFormsOfRescansAndExtendedKeys(t *testing.T) {
	n := setup(t).tenant("acme")
	b := n.signedIn(n.APIKey)
	b.post(n.base+"/rescans/new", url.Values{"chain_gid": {"eip155:1"}, "from_height": {"1,000"}, "to_height": {"200000"}}).want(400, "limit of 100,000")
	b.post(n.base+"/rescans/new", url.Values{"chain_gid": {"eip155:1"}, "from_height": {"1,000"}, "to_height": {"1 099"}}).want(303)
	b.get(n.base+"/rescans").want(200, "Blocks 1,000 to 1,099", "0 of 100", "no indexer")

	private := "xprv" + accountKey[4:]
	b.post(n.base+"/xpubs/new", url.Values{"value": {private}}).want(400, "private key").without(private)
	b.post(n.base+"/xpubs/new", url.Values{"value": {accountKey}}).want(400, "Must be given", accountKey)
	b.post(n.base+"/xpubs/new", url.Values{"value": {accountKey}, "address_type": {"p2pkh"}}).want(303)
	b.get(n.base+"/xpubs").want(200, "1LqBGSKuX5yYUonjxT5qGfpUsXKYYWeabA", "1,000 receiving, 1,000 change")
}
