package console

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/history/historytest"
)

const accountKey = "xpub6BosfCnifzxcFwrSzQiqu2DBVTshkCXacvNsWGYJVVhhawA7d4R5WSWGFNbi8Aw6ZRc1brxMyWMzG3DSSSSoekkudhUd9yLb6qx39T9nMdj"

// deposit records a transaction to the tenant's address, with two blocks on top of its own.
func (n *tenant) deposit(txid, amount string, skips ...*pb.Skip) {
	record := fmt.Sprintf(`{"item":{"chain_gid":"eip155:1","txid":%q,"created_at":%q,"activity":[{"address":%q,"asset_gid":"eip155:1/slip44:60",`+
		`"direction":"in","delta":{"base":%q}}],"details":{"family":"evm","fee":"odd","block":{"block_hash":"0xb","block_height":1234}}}}`,
		txid, time.Now().Format(time.RFC3339Nano), n.address, amount)
	check(n.history.Write(n.t.Context(), historytest.Fact("eip155:1", &pb.TransactionFact{
		ProjectId: n.ProjectID, Txid: txid, Revision: time.Now().UnixNano(), State: pb.TransactionState_TRANSACTION_STATE_INCLUDED,
		BlockHash: "0xb", BlockHeight: 1234, CreatedAt: time.Now().UnixNano(), Entries: []uint32{0}, Skips: skips,
	}, record, 2)))
}

func TestSupportFindsADepositAndWhyItWasNotNotified(t *testing.T) {
	n := setup(t).tenant("acme")
	b := n.signedIn(n.APIKey)
	subscribe := func(members string) string {
		return api[model.One[model.Subscription]](n.replica, n.APIKey, "POST /subscriptions", `{"channel_id":"`+n.channel+`",`+members+`}`).Item.ID
	}
	const onBlock = `"trigger":{"kind":"block"}`
	edited := subscribe(onBlock + `,"filter":{"min_amounts":{"eip155:1/slip44:60":"8"}}`)
	subscribe(onBlock + `,"filter":{"entry_kinds":["fee"]}`)
	n.deposit("0xabc", "7", &pb.Skip{SubscriptionId: edited, Reason: "min_amount", Detail: "8"},
		&pb.Skip{SubscriptionId: subscribe(onBlock + `,"enabled":false`), Reason: "paused"})
	api[struct{}](n.replica, n.APIKey, "PATCH /subscriptions/"+edited, `{"filter":{"direction":"out"}}`)
	for _, trigger := range []string{"network", "block", "orphaned"} {
		subscribe(`"trigger":{"kind":"` + trigger + `"}`)
	}
	list := n.base + "/transactions"
	b.get(list+"?q="+strings.ToUpper(n.address[2:])).want(200, "2 of 12 blocks on top", "0.000000000000000007 ETH", "None: see why", "Failed</span></div>")
	for _, pasted := range []string{"ABC", "0xABC"} {
		equal(t, pasted, b.get(list+"?q="+url.QueryEscape(pasted)).want(303).header.Get("Location"), list+"/eip155:1/0xabc")
	}
	b.get(list+"/eip155:1/0xabc").want(200, "1,234", "waits for confirmation: 2 of 12", "waits for 3 blocks on top", "It was paused", "created after the transaction",
		"only of a transaction that is orphaned", "below its minimum of 0.000000000000000008 ETH. It has been changed since", "one of many subscriptions").
		without("only the direction", "entries of the kind")
	b.get(list+"/eip155:1/acme").want(200, "/notifications/"+n.notification).without("waits for 3 blocks")

	b.get(list+"?q=0xdef").want(200, "Nothing matches", "/rescans/new?txid=0xdef")
	b.get(list+"?q=0x"+strings.Repeat("1", 40)).want(200, "This address is not tracked")
	b.get(list+"/export?q=0xabc").want(200, "deposit_key", "eip155:1/0xabc/"+n.address).without("eip155:1/acme/")
}

func TestATransactionShowsWhatIsSafeToCredit(t *testing.T) {
	n := setup(t).tenant("acme")
	const entry = `{"address":%q,"asset_gid":"eip155:1/slip44:60","direction":%q,"delta":{"base":%q}}`
	activity := fmt.Sprintf(entry+","+entry, "0x"+strings.Repeat("2", 40), "out", "-500000000000000000", n.address, "in", "2000000000000000000")
	record := `{"item":{"chain_gid":"eip155:1","txid":"0xabc","created_at":"2026-01-01T00:00:00Z","activity":[` + activity +
		`],"details":{"family":"evm","block":{"block_hash":"0xb","block_height":1}}}}`
	check(n.history.Write(t.Context(), historytest.Fact("eip155:1", &pb.TransactionFact{
		ProjectId: n.ProjectID, Txid: "0xabc", Revision: 1, State: pb.TransactionState_TRANSACTION_STATE_CONFIRMED,
		BlockHash: "0xb", BlockHeight: 1, Entries: []uint32{0, 1},
	}, record, 12)))
	b := n.signedIn(n.APIKey)
	b.get(n.base+"/transactions/eip155:1/0xabc").want(200, "<strong>1.5 ETH</strong><small>Safe to credit",
		`<strong>0.5 ETH</strong> <span class="tag">Internal</span><small>Nothing to credit`)
	b.get(n.base+"/subscriptions/new").want(200, `value="deposit" checked`)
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
