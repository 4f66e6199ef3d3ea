package payments_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/pkg/webhook"
	"github.com/chainbell/chainbell/test/harness"
)

const summary = "[item.status,item.received_amount,item.late_amount]"

func TestPayments(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	chainID := 0
	for name, scenario := range map[string]func(*testing.T, *harness.Installation, *trial){
		"an invoice's events":       invoiceEvents,
		"expiry":                    expiry,
		"expiry with no times":      expiryByArrival,
		"expiry while a part lacks": expiryAwaitsParts,
		"a stray head":              strayHead,
		"refusals":                  refusals,
		"what the public sees":      publicView,
		"a payout's events":         payoutEvents,
		"a withdrawal to a peer":    withdrawalToACustomer,
		"the command line":          commandLine,
		"a key from before":         olderKey,
		"a deleted project's end":   deletedProject,
	} {
		chainID++
		ownChain := chainID
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(t, in, newTrial(t, in, ownChain))
		})
	}
}

func invoiceEvents(t *testing.T, _ *harness.Installation, x *trial) {
	const traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	updates, reversals := x.listen(`"invoice.updated"`), x.listen(`"invoice.reversed"`)
	x.heads(time.Time{}, 99, 100)
	x.ingest.Await("/ingest/heads/"+x.gid, "item.block_height", "100")
	path := x.invoice(`"metadata":{"order":12345678901234567890}`, `"tolerance":" 010"`)
	// The tip at its creation can't pay it.
	x.ingest.Publish(x.payment(1, x.till, 100, 100))
	x.ingest.Must(202, "POST", "/ingest/transactions", x.payment(2, x.till, 90, 101), "traceparent", "00-"+traceID+"-00f067aa0ba902b7-01")
	equal(t, "the first event", updates.Expect(1)[0].Get("event.data.status").Str, "paid")
	x.heads(time.Time{}, 101, 102)
	last := updates.Expect(2)[1]
	item := x.api.Must(200, "GET", path, "").Get("item")
	equal(t, "the event's data", last.Get(`event.data|@pretty:{"sortKeys":true}`).Raw, item.Get(`@pretty:{"sortKeys":true}`).Raw)
	equal(t, "its entity", last.Get("[event.entityType,event.entityId]").Raw, `["invoice",`+item.Get("id").Raw+`]`)
	equal(t, "the deposit's trace goes on", strings.Contains(last.Header.Get("Traceparent"), traceID), true)

	n, err := webhook.ParseNotification(last.Body)
	if err != nil {
		t.Fatal(err)
	}
	invoice := n.Outbound.Invoice
	equal(t, "as the SDK reads it", fmt.Sprint(invoice.Status, " ", string(invoice.Metadata), " ", invoice.Deposits[0].Amount.Base),
		`confirmed {"order":12345678901234567890} 90`)
	x.api.Must(409, "POST", path+"/actions/cancel", "")

	x.ingest.Heads(x.head(harness.Block{Height: 101, Branch: "b"}, "", time.Time{}))
	equal(t, "the reversal", reversals.Expect(1)[0].Get("event.data.[status,is_reversed,received_amount]").Raw, `["confirmed",true,"0"]`)
}

func expiry(t *testing.T, _ *harness.Installation, x *trial) {
	later := time.Now().Add(2 * time.Hour)
	x.heads(time.Now(), 100)
	paid, unpaid := x.invoice(`"memo":"a"`), x.invoice(`"memo":"b"`)
	// Another invoice, made above the gap, shows that the clock has been acted on.
	x.heads(time.Now(), 103)
	x.ingest.Await("/ingest/heads/"+x.gid, "item.block_height", "103")
	above := x.invoice(`"memo":"c"`)
	x.heads(later, 104, 105)
	x.api.Await(above, summary, `["expired","0","0"]`)
	x.api.Await(paid, summary, `["pending","0","0"]`)

	x.ingest.Publish(strings.Replace(x.payment(1, x.till, 100, 101), `"family"`, `"memo":"a","family"`, 1))
	x.heads(time.Now(), 101, 102)
	x.api.Await(unpaid, summary, `["expired","0","0"]`)
	x.api.Await(paid, summary, `["confirmed","100","0"]`)
	x.ingest.Publish(strings.Replace(x.payment(2, x.till, 100, 106), `"family"`, `"memo":"b","family"`, 1))
	x.api.Await(unpaid, summary, `["expired","0","100"]`)
	equal(t, "the expired ones", x.api.Must(200, "GET", "/invoices?status=expired&address="+strings.ToUpper(x.till), "").Get("items.#").Int(), 2)
}

func strayHead(t *testing.T, _ *harness.Installation, x *trial) {
	x.heads(time.Now(), 99, 100, 5000)
	x.ingest.Await("/ingest/heads/"+x.gid, "item.block_height", "5000")
	path := x.invoice()
	x.ingest.Publish(x.payment(1, x.till, 7, 100), x.payment(2, x.till, 100, 101))
	x.heads(time.Now(), 101, 102)
	equal(t, "its deposits", x.api.Await(path, summary, `["confirmed","100","0"]`).Get("item.deposits.#").Int(), 1)
}

func expiryByArrival(t *testing.T, _ *harness.Installation, x *trial) {
	deadline := time.Now().Add(2 * time.Second)
	path := x.invoice(`"expires_at":"` + deadline.Format(time.RFC3339Nano) + `"`)
	height := 0
	harness.Eventually(t, "the invoice to expire", func() bool {
		height++
		x.heads(time.Time{}, height)
		return x.api.Must(200, "GET", path, "").Get("item.status").Str == "expired"
	})
	equal(t, "expired early", time.Now().Before(deadline), false)
}

func expiryAwaitsParts(t *testing.T, _ *harness.Installation, x *trial) {
	other := harness.Address(9001)
	x.api.Track("other", other)
	paid, unpaid := x.invoice(), x.invoice(`"address":"`+other+`"`)
	part := func(n int) string {
		return strings.Replace(x.payment(1, x.till, 50, 1), `"family"`, fmt.Sprintf(`"abridged":{"part":%d,"parts":2},"family"`, n), 1)
	}
	x.ingest.Publish(part(1))
	x.heads(time.Now(), 1)
	x.heads(time.Now().Add(2*time.Hour), 2, 3)
	// A payout that becomes stuck shows that the recorder has met the deadlines since.
	x.api.Await(x.payout(`"txid":"0xaa","stuck_after":1`), "item.is_stuck", "true")
	x.api.Await(unpaid, summary, `["pending","0","0"]`)
	x.ingest.Publish(part(2))
	x.api.Await(unpaid, summary, `["expired","0","0"]`)
	equal(t, "the paid one", x.api.Must(200, "GET", paid, "").Get(summary).Raw, `["confirmed","100","0"]`)
}

func refusals(t *testing.T, _ *harness.Installation, x *trial) {
	for member, want := range map[string]string{
		`"amount":"1.5"`:                         "amount: must be digits alone",
		`"amount":"0"`:                           "amount: must be more than 0",
		`"amount":100`:                           "amount: ",
		`"tolerance":"100"`:                      "tolerance: must be less",
		`"expires_at":"2001-01-01T00:00:00Z"`:    "expires_at: must be in the future",
		`"expires_at":"9999-01-01T00:00:00Z"`:    "expires_at: must be in the year",
		`"address":"` + harness.Address(0) + `"`: "address: is not tracked",
		`"address":""`:                           "address: is required",
		`"xpub_id":"x"`:                          "address: can't be given",
		`"asset_gid":"ETH"`:                      "asset_gid: must be a CAIP-19",
		`"asset_gid":"eip155:1/slip44:0"`:        "asset_gid: is not that chain's coin",
		`"asset_gid":"eip155:424242/slip44:60"`:  "asset_gid: is not on a known chain",
		`"asset_gid":"tron:mainnet/slip44:195"`:  "address: is not an address of tron",
		`"memo":"a\u0000"`:                       "memo: has a line break",
		`"asset_gid":"` + x.gid + `/erc20:0x0000000000000000000000000000000000001010"`: "asset_gid: stands for that chain's coin",
		`"asset_gid":"` + x.gid + `/trc20:` + harness.Address(7) + `"`:                 `asset_gid: has "trc20:"`,
		`"metadata":` + strings.Repeat(`{"a":`, 63) + "1" + strings.Repeat("}", 63):    "metadata: is nested more than 62",
		`"metadata":[]`: "metadata: must be a JSON object",
		`"memo":"a","asset_gid":"` + x.gid + `/erc20:` + harness.Address(7) + `"`: "memo: can't be used",
	} {
		if detail := x.api.Must(400, "POST", "/invoices", x.terms(member)).Get("detail").Str; !strings.HasPrefix(detail, want) {
			t.Errorf("%s: %s", member, detail)
		}
	}
	x.api.Must(404, "POST", "/invoices", x.terms(`"address":""`, `"xpub_id":"x"`))
	terms := x.terms()
	id := x.api.Must(201, "POST", "/invoices", terms, "Idempotency-Key", "k").Get("item.id").Str
	equal(t, "a repeat", x.api.Must(201, "POST", "/invoices", terms, "Idempotency-Key", "k").Get("item.id").Str, id)
	x.api.Must(409, "POST", "/invoices", x.terms(`"memo":"a"`))
	x.api.Must(409, "DELETE", "/addresses/"+x.till, "")
	for range 2 {
		equal(t, "cancelling", x.api.Must(200, "POST", "/invoices/"+id+"/actions/cancel", "").Get("item.status").Str, "cancelled")
	}
	x.api.Must(204, "DELETE", "/addresses/"+x.till, "")

	const account = "xpub6BosfCnifzxcFwrSzQiqu2DBVTshkCXacvNsWGYJVVhhawA7d4R5WSWGFNbi8Aw6ZRc1brxMyWMzG3DSSSSoekkudhUd9yLb6qx39T9nMdj"
	made := x.api.Must(201, "POST", "/xpubs", `{"value":"`+account+`","address_type":"evm","gap_limit":2}`).Get("item")
	key := made.Get("id").Str
	// Its first address has an invoice, so the next invoice must get another.
	onFirst := x.invoice(`"address":` + made.Get("first_address").Raw)
	id = x.api.Must(201, "POST", "/invoices", x.terms(`"address":""`, `"xpub_id":"`+key+`"`)).Get("item.id").Str
	x.api.Must(200, "POST", onFirst+"/actions/cancel", "")
	x.api.Must(409, "DELETE", "/xpubs/"+key, "")
	x.api.Must(200, "POST", "/invoices/"+id+"/actions/cancel", "")
	x.api.Must(204, "DELETE", "/xpubs/"+key, "")

	for members, want := range map[string]string{
		`"txid":" "`:                       "txid: ",
		`"txid":"a","nonce":1`:             "from_address: is required with nonce",
		`"txid":"a","spends":["a:1"]`:      "spends: identify a rival only",
		`"txid":"a","stuck_after":0`:       "stuck_after: ",
		`"txid":"a","from_address":"0x12"`: "from_address: ",
	} {
		detail := x.api.Must(400, "POST", "/payouts", `{"chain_gid":"`+x.gid+`",`+members+`}`).Get("detail").Str
		if !strings.HasPrefix(detail, want) {
			t.Errorf("%s: %s", members, detail)
		}
	}
}

func publicView(t *testing.T, in *harness.Installation, x *trial) {
	path := x.invoice(`"metadata":{"secret":"margin"}`)
	x.ingest.Publish(x.payment(1, x.till, 30, 1), x.payment(2, x.till, 5, 0))
	x.api.Await(path, "item.deposits.#.label", `["till","till"]`)
	stranger := harness.Client{URL: in.URL, T: t}
	public := stranger.Must(200, "GET", "/public"+path, "")
	equal(t, "the amounts", public.Get("item.[status,received_amount,mempool_amount,due_amount]").Raw, `["underpaid","30","5","70"]`)
	equal(t, "the link", public.Get("item.wallet_link").Str, "ethereum:"+x.till+"@"+strings.TrimPrefix(x.gid, "eip155:")+"?value=70")
	for _, private := range []string{"margin", "metadata", "till", x.projectID, in.WorkspaceID, "xpub"} {
		equal(t, "it shows "+private, strings.Contains(public.Raw, private), false)
	}
	stranger.Must(404, "GET", "/public/invoices/"+x.projectID, "")
	stranger.Must(401, "GET", path, "")
}

func olderKey(t *testing.T, in *harness.Installation, x *trial) {
	made := in.Management().Must(201, "POST", "/projects/"+x.projectID+"/keys", `{"permissions":["api:address:write"]}`)
	detail := harness.Client{URL: in.URL, Key: made.Get("key").Str, T: t}.Must(403, "POST", "/invoices", x.terms()).Get("detail").Str
	equal(t, detail, strings.Contains(detail, "api:invoice:write") && strings.Contains(detail, "create a new key"), true)
}

func deletedProject(t *testing.T, in *harness.Installation, x *trial) {
	path := x.invoice()
	in.Management().Must(204, "DELETE", "/projects/"+x.projectID, "")
	harness.Client{URL: in.URL, T: t}.Must(404, "GET", "/public"+path, "")
}

func commandLine(t *testing.T, in *harness.Installation, x *trial) {
	run := func(args ...string) string {
		t.Helper()
		result := harness.Run(t, []string{"CHAINBELL_API_URL=" + in.URL, "CHAINBELL_API_KEY=" + x.api.Key}, args...)
		equal(t, strings.Join(args, " ")+": "+result.Stderr, result.Code, 0)
		return result.Stdout
	}
	says := func(output string, parts ...string) {
		t.Helper()
		for _, part := range parts {
			equal(t, output+" has "+part, strings.Contains(output, part), true)
		}
	}
	id := gjson.Get(run("invoices", "create", "--asset", "eip155:1/slip44:60", "--amount", "1500000000000000000", "--address", x.till, "--json"), "id").Str
	says(run("invoices", "show", id), "1.5 ETH", "pending", in.URL+"/pay/"+id)
	says(run("invoices", "cancel", id), "cancelled")
	says(run("invoices", "list", "--status", "cancelled"), id, x.till)

	payout := gjson.Parse(run("payouts", "create", "--chain", x.gid, "--txid", harness.Txid(1), "--from", x.till, "--nonce", "0", "--json"))
	equal(t, "nonce 0", payout.Get("[nonce,stuck_after]").Raw, "[0,1800]")
	says(run("payouts", "show", payout.Get("id").Str), "unseen", harness.Txid(1))
	says(run("payouts", "list"), payout.Get("id").Str)
}

func TestAPayerIsRateLimited(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t, "--trusted-proxies", "127.0.0.0/8")
	path := newTrial(t, in, 1).invoice()
	open := func(source string) int {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, in.URL+"/pay/"+strings.TrimPrefix(path, "/invoices/"), nil)
		if err != nil {
			t.Fatal(err)
		}
		req.Header.Set("X-Forwarded-For", source)
		answer, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		answer.Body.Close()
		return answer.StatusCode
	}
	// Unknown ids count too, and cost the least, so that a loaded machine still passes the rate.
	stranger := harness.Client{URL: in.URL, T: t}
	harness.Eventually(t, "the page and the route to refuse one network", func() bool {
		for n := range 200 {
			if stranger.Do("GET", "/public/invoices/guess", "", "X-Forwarded-For", fmt.Sprintf("2001:db8::%x", n)).Status == 429 {
				return open("2001:db8::1") == 429
			}
		}
		return false
	})
	equal(t, "another payer", open("192.0.2.1"), 200)
}

// Two recorders share a backlog in which the payment comes before the clock that passes the deadline.
func TestNoExpiryWhileARecorderIsBehind(t *testing.T) {
	t.Parallel()
	_, natsURL := harness.NATS(t)
	in := harness.Separate(t, natsURL, nil, "api", "producer", "dispatcher", "recorder")
	x := newTrial(t, in, 1)
	updates := x.listen(`"invoice.updated"`)
	other := harness.Address(2)
	x.api.Track("other", other)
	paid, unpaid := x.invoice(), x.invoice(`"address":"`+other+`"`)

	recorder := in.Services["recorder"][0]
	recorder.Stop()
	x.ingest.Publish(x.payment(1, x.till, 100, 1))
	x.heads(time.Now(), 1)
	x.heads(time.Now().Add(2*time.Hour), 2, 3)
	x.ingest.Await("/ingest/heads/"+x.gid, "item.block_height", "3")
	in.Add("recorder")
	recorder.Start()
	x.api.Await(unpaid, summary, `["expired","0","0"]`)
	x.api.Await(paid, summary, `["confirmed","100","0"]`)
	harness.Eventually(t, "both final events", func() bool {
		var told string
		for _, r := range updates.Requests() {
			told += r.Get("event.data.status").Str + " "
		}
		return strings.Count(told, "expired") == 1 && strings.Count(told, "confirmed") == 1
	})
}

func TestNoExpiryWhileARecordIsSetAside(t *testing.T) {
	t.Parallel()
	addr := harness.FreeAddr(t)
	in := harness.Serve(t, "--nats-listen", addr)
	x := newTrial(t, in, 1)
	before := x.invoice(`"memo":"a"`)
	conn, err := nats.Connect("nats://" + addr)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := conn.Request("chainbell.v1.ingest.chain."+x.gid, []byte("\xff\xff"), harness.Timeout); err != nil {
		t.Fatal(err)
	}
	harness.Eventually(t, "it to be set aside", func() bool { return in.Serve.Metric("chainbell_messages_set_aside_total") == 1 })
	after := x.invoice(`"memo":"b"`)
	x.heads(time.Now().Add(2*time.Hour), 1, 2)
	x.api.Await(after, summary, `["expired","0","0"]`)
	x.api.Await(before, summary, `["pending","0","0"]`)
	equal(t, "discarding", harness.Run(t, []string{"CHAINBELL_DATA_DIR=" + in.DataDir}, "aside", "discard", "1").Code, 0)
	x.api.Await(before, summary, `["expired","0","0"]`)
}

func TestWithTheDatabaseDownAnAddressStaysIfItMayHaveAnInvoice(t *testing.T) {
	t.Parallel()
	_, natsURL := harness.NATS(t)
	in := harness.Separate(t, natsURL, nil, "api", "recorder")
	shop, other := newTrial(t, in, 1), newTrial(t, in, 2)
	shop.invoice()
	cutOff := in.Add("api", "--database-url", "postgres://"+harness.FreeAddr(t)+"/down")
	cutOff.AwaitReady()
	shop.api.URL = harness.APIURL(cutOff)
	other.api.URL = harness.APIURL(cutOff)
	shop.api.Must(503, "DELETE", "/addresses/"+shop.till, "")
	other.api.Must(204, "DELETE", "/addresses/"+other.till, "")
}
