package payments_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chainbell/chainbell/pkg/webhook"
	"github.com/chainbell/chainbell/test/harness"
)

// sent is a transaction from the till, with its number as its nonce.
func (x *trial) sent(n int, to string, height int) string {
	out := fmt.Sprintf(`"activity":[{"address":%q,"asset_gid":%q,"direction":"out","delta":{"base":"-100"}},`, x.till, x.coin)
	details := fmt.Sprintf(`"from_address":%q,"nonce":%d,"family"`, x.till, n)
	return strings.NewReplacer(`"activity":[`, out, `"family"`, details).Replace(x.payment(n, to, 100, height))
}

func (x *trial) payout(members string) string {
	x.Helper()
	return "/payouts/" + x.api.Must(201, "POST", "/payouts", `{"chain_gid":"`+x.gid+`",`+members+`}`).Get("item.id").Str
}

func payoutEvents(t *testing.T, _ *harness.Installation, x *trial) {
	updates := x.listen(`"payout.updated"`)
	txid := `"txid":"` + strings.ToUpper(harness.Txid(1)[2:]) + `"`
	path := x.payout(txid + `,"stuck_after":1,"reference":"w-1"`)
	x.api.Must(409, "POST", "/payouts", `{"chain_gid":"`+x.gid+`","txid":"`+harness.Txid(1)+`"}`)
	const fields = "event.data.[status,is_stuck,nonce]"
	equal(t, "before it is seen", updates.Expect(1)[0].Get(fields).Raw, `["unseen",true,null]`)
	x.ingest.Publish(x.sent(1, harness.Address(0), 0))
	equal(t, "in the mempool", updates.Expect(2)[1].Get(fields).Raw, `["mempool",true,1]`)
	x.ingest.Must(202, "POST", "/ingest/drops", `{"chain_gid":"`+x.gid+`","txid":"`+harness.Txid(1)+`"}`)
	equal(t, "evicted", updates.Expect(3)[2].Get(fields).Raw, `["unseen",true,1]`)
	x.ingest.Publish(strings.Replace(x.sent(1, harness.Address(0), 1), `"is_success":true`, `"is_success":false`, 1))
	equal(t, "mined after all", updates.Expect(4)[3].Get(fields).Raw, `["included",false,1]`)
	x.heads(time.Time{}, 1, 2)
	n, err := webhook.ParseNotification(updates.Expect(5)[4].Body)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "as the SDK reads it", n.Outbound.Payout.Status+" "+n.Outbound.Payout.Reference, "failed w-1")
	x.api.Await(path, "item.status", "failed")

	lost := x.payout(`"txid":"` + harness.Txid(2) + `","from_address":"` + x.till + `","nonce":1`)
	equal(t, "registered after its rival", x.api.Must(200, "GET", lost, "").Get("item.[status,replaced_by]").Raw, `["replaced","`+harness.Txid(1)+`"]`)
}

func withdrawalToACustomer(t *testing.T, _ *harness.Installation, x *trial) {
	customer := harness.Address(1000)
	x.api.Track("customer", customer)
	deposits := harness.NewReceiver(t)
	x.api.Subscribe(x.api.Channel(deposits.URL), `{"kind":"deposit"}`)
	x.payout(`"txid":"` + harness.Txid(1) + `","is_deposit":true`)
	x.ingest.Publish(x.sent(1, customer, 1), x.sent(2, customer, 1))
	x.heads(time.Time{}, 1, 2)
	const fields = "deposit.[txid,address,amount.base]"
	equal(t, "registered before", deposits.Expect(1)[0].Get(fields).Raw, fmt.Sprintf(`[%q,%q,"100"]`, harness.Txid(1), customer))
	x.payout(`"txid":"` + harness.Txid(2) + `","is_deposit":true`)
	equal(t, "registered after", deposits.Expect(2)[1].Get(fields).Raw, fmt.Sprintf(`[%q,%q,"100"]`, harness.Txid(2), customer))
}
