package test_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chainbell/chainbell/test/harness"
)

const onDeposit = `{"kind":"deposit"}`

// payment moves wei between two addresses.
type payment struct {
	from, to string
	amount   int
}

// transfersRecord is an EVM transaction as the indexer publishes it.
func transfersRecord(n int, block harness.Block, transfers ...payment) string {
	var activity, events []string
	for _, t := range transfers {
		const entry = `{"address":%q,"asset_gid":"eip155:1/slip44:60","direction":%q,"delta":{"base":"%d"},"entry_kind":"native_transfer"}`
		activity = append(activity, fmt.Sprintf(entry, t.from, "out", -t.amount), fmt.Sprintf(entry, t.to, "in", t.amount))
		events = append(events, fmt.Sprintf(
			`{"kind":"transfer","asset_gid":"eip155:1/slip44:60","from_address":%q,"to_address":%q,"amount":{"base":"%d"}}`, t.from, t.to, t.amount))
	}
	return fmt.Sprintf(`{"item":{"chain_gid":"eip155:1","txid":%q,"created_at":%q,"activity":[%s],"details":{"family":"evm",`+
		`"memo":"=order 7","is_success":true,"events":[%s],"block":{"block_hash":%q,"block_height":%d}}}}`,
		harness.Txid(n), time.Now().Format(time.RFC3339), strings.Join(activity, ","), strings.Join(events, ","), block.Hash(), block.Height)
}

// exchange is a project with a hot wallet, two customers and a deposit subscription.
type exchange struct {
	*harness.Installation
	t                         *testing.T
	api, ingest               harness.Client
	receiver                  *harness.Receiver
	subscription              string
	hot, alice, bob, stranger string
	heard                     int
}

func newExchange(t *testing.T, filter ...string) *exchange {
	t.Parallel()
	in := harness.Serve(t)
	e := &exchange{Installation: in, t: t, api: in.API(), ingest: in.Ingest(), receiver: harness.NewReceiver(t)}
	e.hot, e.alice, e.bob, e.stranger = harness.Address(1), harness.Address(2), harness.Address(3), harness.Address(4)
	e.api.Track("hot", e.hot)
	e.api.Track("alice", e.alice)
	e.subscription = e.api.Subscribe(e.api.Channel(e.receiver.URL), onDeposit, filter...)
	return e
}

// hears checks the webhooks since the last call, in the order of their revisions.
func (e *exchange) hears(want ...string) []harness.Request {
	e.t.Helper()
	e.receiver.Await(e.heard + len(want))
	e.Settle()
	e.api.Await("/notifications?limit=100", "items.#", fmt.Sprint(e.heard+len(want)))
	requests := slices.Clone(e.receiver.Requests()[e.heard:])
	e.heard += len(requests)
	slices.SortFunc(requests, func(a, b harness.Request) int {
		return cmp.Or(cmp.Compare(a.Get("deposit.revision").Int(), b.Get("deposit.revision").Int()),
			cmp.Compare(a.Get("deposit.key").Str, b.Get("deposit.key").Str))
	})
	var got []string
	for _, r := range requests {
		d := r.Get("deposit")
		got = append(got, fmt.Sprint(r.Header.Get("X-Webhook-Event"), " ", d.Get("label"), " ", d.Get("amount.base"), "+", d.Get("internal_amount.base")))
	}
	equal(e.t, "webhooks", strings.Join(got, "; "), strings.Join(want, "; "))
	return requests
}

func (e *exchange) depositsOf(n int) string {
	e.t.Helper()
	return e.api.Must(200, "GET", "/transactions/eip155:1/"+harness.Txid(n), "").Get("item.deposits.#.[label,amount.base,internal_amount.base]").Raw
}

// fork replaces the chain from a height with a longer branch.
func (e *exchange) fork(branch, parentBranch string, from, to int) {
	e.ingest.Heads(append([]string{harness.Block{Height: from, Branch: branch}.Head(parentBranch)}, harness.Heads(branch, from+1, to)...)...)
}

var block100 = harness.Block{Height: 100}

func TestOnlyMoneyFromOutsideIsCredited(t *testing.T) {
	e := newExchange(t)
	e.ingest.Publish(
		transfersRecord(1, block100, payment{e.hot, e.alice, 5}),
		transfersRecord(2, block100, payment{e.stranger, e.alice, 3}, payment{e.alice, e.hot, 3}),
		transfersRecord(3, block100, payment{e.stranger, e.alice, 4}, payment{e.alice, e.hot, 4}, payment{e.hot, e.stranger, 4}))
	e.ingest.Heads(harness.Heads("", 100, 111)...)
	e.hears()
	e.ingest.Heads(harness.Heads("", 112, 112)...)
	sent := e.hears("deposit.confirmed alice 3+0")[0]

	stored := e.api.Must(200, "GET", "/transactions/eip155:1/"+harness.Txid(2), "")
	equal(t, "the stored deposit", stored.Get("item.deposits.0").Raw, sent.Get("deposit").Raw)
	equal(t, "its fields", sent.Get(`[version,subscription_id,is_test,deposit.[key,state,block_height,asset,amount,from_addresses,memo]]`).Raw,
		fmt.Sprintf(`["v2",%q,false,["eip155:1/%s/%s/eip155:1/slip44:60","confirmed",100,`+
			`{"gid":"eip155:1/slip44:60","symbol":"ETH","decimals":18,"is_listed":true},{"base":"3","formatted":"0.000000000000000003"},[%q],"=order 7"]]`,
			e.subscription, harness.Txid(2), e.alice, e.stranger))
	equal(t, "gas money", e.depositsOf(1), `[["alice","0","5"]]`)
	equal(t, "a forwarder", e.depositsOf(2), `[["alice","3","0"],["hot","0","3"]]`)
	equal(t, "money sent back", e.depositsOf(3), `[]`)
	equal(t, "why gas money is skipped", e.api.Must(200, "GET", "/transactions/eip155:1/"+harness.Txid(1), "").Get("skips.0.reason").Str, "internal")

	request, _ := http.NewRequest(http.MethodGet, e.URL+"/v1/transactions/export?rows=deposits&address="+e.hot, nil)
	request.Header.Set("X-Api-Key", e.APIKey)
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer answer.Body.Close()
	exported, _ := io.ReadAll(answer.Body)
	rows := strings.Split(strings.TrimSpace(string(exported)), "\n")
	equal(t, "exported rows", len(rows), 2)
	equal(t, "the row "+rows[1], strings.HasSuffix(rows[1], ",hot,eip155:1/slip44:60,ETH,true,0,'0,0.0,3,"+e.alice+",'=order 7"), true)
}

func TestDepositFiltersJudgeEachDepositAlone(t *testing.T) {
	e := newExchange(t, `"filter":{"internal":true,"min_amounts":{"eip155:1/slip44:60":"5"}}`)
	e.api.Track("bob", e.bob)
	e.ingest.Publish(
		transfersRecord(1, block100, payment{e.stranger, e.alice, 3}, payment{e.stranger, e.alice, 3}, payment{e.stranger, e.bob, 4}),
		transfersRecord(2, block100, payment{e.hot, e.bob, 9}),
		transfersRecord(3, block100, payment{e.stranger, e.alice, 9}, payment{e.alice, e.stranger, 8}))
	e.ingest.Heads(harness.Heads("", 100, 112)...)
	e.hears("deposit.confirmed alice 6+0", "deposit.confirmed bob 0+9")

	channel := e.api.Channel(e.receiver.URL, `"payload_version":"v1"`)
	e.api.Must(409, "POST", "/subscriptions", `{"channel_id":"`+channel.ID+`","trigger":`+onDeposit+`}`)
	e.api.Must(400, "PATCH", "/subscriptions/"+e.subscription, `{"filter":{"direction":"out"}}`)
	e.api.Must(400, "PATCH", "/subscriptions/"+e.subscription, `{"trigger":{"kind":"network"}}`)

	e.api.Must(200, "PATCH", "/subscriptions/"+e.subscription, `{"filter":{"internal":false}}`)
	e.ingest.Publish(transfersRecord(2, block100, payment{e.hot, e.bob, 9}))
	e.hears()
}

func TestADepositIsReversedAndConfirmedAgain(t *testing.T) {
	e := newExchange(t)
	e.ingest.Publish(transfersRecord(1, block100, payment{e.stranger, e.alice, 7}))
	e.ingest.Heads(harness.Heads("", 99, 112)...)
	first := e.hears("deposit.confirmed alice 7+0")

	// Neither a repeat, a restart nor a rewind is news.
	e.Serve.Restart()
	e.ingest.Publish(transfersRecord(1, block100, payment{e.stranger, e.alice, 7}))
	e.ingest.Must(204, "DELETE", "/ingest/heads/eip155:1?from_height=105", "")
	e.api.Await("/transactions/eip155:1/"+harness.Txid(1), "item.depth", "4")
	e.ingest.Heads(harness.Heads("", 105, 112)...)
	e.hears()

	e.api.Must(200, "PATCH", "/subscriptions/"+e.subscription, `{"enabled":false,"filter":{"addresses":["`+e.hot+`"]}}`)
	e.api.Must(204, "DELETE", "/addresses/"+e.alice, "")
	e.fork("a", "", 100, 113)
	reversed := e.hears("deposit.reversed alice 7+0")
	equal(t, "its state", reversed[0].Get("deposit.state").Str, "orphaned")

	e.ingest.Publish(transfersRecord(1, harness.Block{Height: 114, Branch: "a"}, payment{e.stranger, e.alice, 6}))
	e.ingest.Heads(harness.Heads("a", 114, 126)...)
	again := e.hears("deposit.confirmed alice 6+0")
	all := slices.Concat(first, reversed, again)
	equal(t, "event ids", len(distinct(all)), 3)
	for i, r := range all[1:] {
		equal(t, "the key", r.Get("deposit.key").Str, first[0].Get("deposit.key").Str)
		equal(t, "a higher revision", r.Get("deposit.revision").Int() > all[i].Get("deposit.revision").Int(), true)
	}
}

func TestACorrectedDepositIsSentAgain(t *testing.T) {
	e := newExchange(t)
	e.ingest.Publish(transfersRecord(1, block100, payment{e.stranger, e.alice, 7}))
	e.ingest.Heads(harness.Heads("", 100, 112)...)
	e.hears("deposit.confirmed alice 7+0")
	e.ingest.Publish(transfersRecord(1, block100, payment{e.stranger, e.alice, 8}))
	e.hears("deposit.confirmed alice 8+0")
	e.ingest.Publish(transfersRecord(1, block100, payment{e.stranger, e.bob, 8}))
	equal(t, "the state", e.hears("deposit.reversed alice 0+0")[0].Get("deposit.state").Str, "reversed")
	equal(t, "what is stored", e.depositsOf(1), `[]`)

	// An edited trigger has the block read again, with the records that were corrected.
	waiting := e.api.Subscribe(e.api.Channel(harness.NewReceiver(t).URL), `{"kind":"block","after_blocks":20}`)
	e.api.Must(200, "PATCH", "/subscriptions/"+waiting, `{"trigger":{"after_blocks":6}}`)
	e.ingest.Heads(harness.Heads("", 113, 113)...)
	e.api.Await(transactionPath(1), "item.depth", "13")
	e.hears()
	equal(t, "what is stored then", e.depositsOf(1), `[]`)
}

func TestACorrectionCountsAmongAWholeBlocksRecords(t *testing.T) {
	e := newExchange(t)
	publishBlock := func(to string) {
		others := harness.Deposits(0x2000, 0x2100, harness.Address(9))
		e.ingest.Publish(append(others, transfersRecord(1, block100, payment{e.stranger, to, 7}))...)
	}
	publishBlock(e.alice)
	e.ingest.Heads(harness.Heads("", 100, 112)...)
	e.hears("deposit.confirmed alice 7+0")
	publishBlock(e.bob)
	e.hears("deposit.reversed alice 0+0")
	publishBlock(e.bob)
	e.hears()
	publishBlock(e.alice)
	e.hears("deposit.confirmed alice 7+0")
}

func TestOneProjectsRescanHidesNoCorrectionFromAnother(t *testing.T) {
	e := newExchange(t)
	_, other := e.NewProject()
	other.Track("theirs too", e.alice)
	e.ingest.Publish(transfersRecord(1, block100, payment{e.stranger, e.alice, 7}))
	e.ingest.Heads(harness.Heads("", 100, 112)...)
	e.hears("deposit.confirmed alice 7+0")
	corrected := transfersRecord(1, block100, payment{e.stranger, e.bob, 7})
	other.Must(201, "POST", "/rescans", `{"chain_gid":"eip155:1","txid":"`+harness.Txid(1)+`"}`)
	doTurn(e.Installation, corrected)
	other.Await(transactionPath(1), "item.deposits.#", "0")
	e.hears()
	e.ingest.Publish(append(harness.Deposits(0x2000, 0x2100, harness.Address(9)), corrected)...)
	e.hears("deposit.reversed alice 0+0")
}

func TestARecordThatWasCorrectedInTimeNotifiesNobody(t *testing.T) {
	e := newExchange(t)
	e.api.Subscribe(e.api.Channel(e.receiver.URL), onNetwork)
	e.ingest.Publish(transfersRecord(1, block100, payment{e.stranger, e.alice, 7}), transfersRecord(1, block100, payment{e.stranger, e.bob, 7}))
	e.ingest.Heads(harness.Heads("", 100, 112)...)
	e.api.Await(transactionPath(1), "item.state", "confirmed")
	e.hears()
}

func TestTheFeedHasACorrectionThatLeavesTheEntriesAlone(t *testing.T) {
	e := newExchange(t)
	record := transfersRecord(1, block100, payment{e.stranger, e.alice, 7})
	e.ingest.Publish(record)
	e.ingest.Heads(harness.Heads("", 100, 112)...)
	e.hears("deposit.confirmed alice 7+0")
	after := "/transactions/changes?after=" + e.api.Await("/transactions/changes", "items.0.state", "confirmed").Get("meta.next_cursor").Str

	e.ingest.Publish(strings.Replace(record, "order 7", "order 8", 1))
	e.api.Await(transactionPath(1), "item.details.memo", "=order 8")
	equal(t, "news after a change of no amount", e.api.Must(200, "GET", after, "").Get("items.#").Int(), 0)
	e.ingest.Publish(strings.Replace(record, `"direction":"in"`, `"direction":"in","is_conversion":true`, 1))
	e.hears("deposit.reversed alice 0+0")
	e.api.Await(after, "items.0.deposits.0.amount.base", "0")
}

func TestARewindOverForgottenBlocksIsNoNews(t *testing.T) {
	e := newExchange(t)
	won := harness.Block{Height: 100, Branch: "a"}
	moved := transfersRecord(1, won, payment{e.stranger, e.alice, 7})
	gasMoney := transfersRecord(2, won, payment{e.hot, e.alice, 5})
	e.ingest.Publish(transfersRecord(1, block100, payment{e.stranger, e.alice, 7}))
	e.ingest.Heads(harness.Heads("", 99, 100)...)
	e.ingest.Publish(moved, gasMoney)
	e.fork("a", "", 100, 300)
	e.hears("deposit.confirmed alice 7+0")
	harness.Eventually(t, "only the orphaned block to be left", func() bool { return e.Serve.Metric("chainbell_chain_stored_blocks") == 1 })

	e.api.Must(204, "DELETE", "/addresses/"+e.hot, "")
	e.ingest.Must(204, "DELETE", "/ingest/heads/eip155:1?from_height=100", "")
	e.api.Await("/transactions/eip155:1/"+harness.Txid(1), "item.state", "included")
	e.hears()
	e.ingest.Publish(moved, gasMoney)
	e.fork("a", "", 100, 112)
	e.api.Await("/transactions/eip155:1/"+harness.Txid(1), "item.state", "confirmed")
	e.hears()
}

func TestACorrectionReversesWhoeverElseTracksItsAddress(t *testing.T) {
	e := newExchange(t)
	_, other := e.NewProject()
	other.Track("bob", e.bob)
	e.ingest.Publish(transfersRecord(1, block100, payment{e.stranger, e.alice, 7}))
	e.ingest.Heads(harness.Heads("", 100, 112)...)
	e.hears("deposit.confirmed alice 7+0")
	e.ingest.Publish(transfersRecord(1, block100, payment{e.stranger, e.bob, 7}))
	e.hears("deposit.reversed alice 0+0")
	other.Await("/transactions", "items.0.deposits.0.amount.base", "7")
}

func TestARescanOfATxidCorrectsADepositToNothing(t *testing.T) {
	e := newExchange(t)
	e.ingest.Publish(transfersRecord(1, block100, payment{e.stranger, e.alice, 7}))
	e.ingest.Heads(harness.Heads("", 100, 300)...)
	e.hears("deposit.confirmed alice 7+0")
	for n := 2; n > 0; n-- {
		e.api.Must(201, "POST", "/rescans", `{"chain_gid":"eip155:1","txid":"`+harness.Txid(n)+`"}`)
		doTurn(e.Installation, transfersRecord(n, block100, payment{e.stranger, e.bob, 7}))
	}
	e.hears("deposit.reversed alice 0+0")
	e.api.Must(404, "GET", "/transactions/eip155:1/"+harness.Txid(2), "")
}

func TestAnAddressThatIsAddedRevisesNoDeposit(t *testing.T) {
	e := newExchange(t)
	e.api.Must(204, "DELETE", "/addresses/"+e.hot, "")
	payout := func(n int) string {
		return transfersRecord(n, harness.Block{Height: 99 + n}, payment{e.hot, e.alice, n}, payment{e.stranger, e.bob, 9})
	}
	e.ingest.Publish(payout(1), payout(2))
	e.ingest.Heads(harness.Heads("", 100, 112)...)
	e.hears("deposit.confirmed alice 1+0")

	// The second is still confirming.
	e.api.Track("hot", e.hot)
	e.ingest.Heads(harness.Heads("", 113, 113)...)
	e.hears("deposit.confirmed alice 2+0")

	e.api.Track("bob", e.bob)
	e.ingest.Publish(payout(1))
	e.hears("deposit.confirmed bob 9+0")
	equal(t, "the deposits", e.depositsOf(1), `[["alice","1","0"],["bob","9","0"]]`)
}

func TestABatchPayoutToManyCustomersIsSentOnceEach(t *testing.T) {
	e := newExchange(t)
	var transfers []payment
	var customers []string
	for i := range 600 {
		customers = append(customers, harness.Address(100+i))
		transfers = append(transfers, payment{e.stranger, customers[i], 1 + i})
	}
	e.api.Track("customer", customers...)
	e.ingest.Publish(transfersRecord(1, block100, transfers...))
	e.ingest.Heads(harness.Heads("", 100, 112)...)
	e.receiver.Await(600)
	e.ingest.Publish(transfersRecord(1, block100, transfers...))
	e.Settle()
	var sum int64
	for _, r := range e.receiver.Expect(600) {
		sum += r.Get("deposit.amount.base").Int()
	}
	equal(t, "the sum", sum, 600*601/2)
}
