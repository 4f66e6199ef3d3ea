package test_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chainbell/chainbell/test/harness"
)

// paying is a transaction that pays 1 wei to each address.
func paying(n int, block harness.Block, addresses ...string) string {
	record := harness.Tx{Txid: harness.Txid(n), Address: addresses[0], Block: block}.String()
	var more strings.Builder
	for _, address := range addresses[1:] {
		fmt.Fprintf(&more, `,{"address":%q,"asset_gid":"eip155:1/slip44:60","direction":"in","delta":{"base":"1"}}`, address)
	}
	return strings.Replace(record, `],"details"`, more.String()+`],"details"`, 1)
}

func transactionPath(n int) string { return "/transactions/eip155:1/" + harness.Txid(n) }

func listOf(addresses ...string) string { return `["` + strings.Join(addresses, `","`) + `"]` }

func TestTheHistoryHasWhatTheWebhookHas(t *testing.T) {
	t.Parallel()
	in, receiver := harness.Serve(t), harness.NewReceiver(t)
	api, a, b := in.API(), harness.Address(1), harness.Address(2)
	api.Subscribe(api.Channel(receiver.URL), onNetwork)
	api.Track("a", a)
	in.Ingest().Publish(paying(1, harness.Block{Height: 100}, a, b))
	api.Await(transactionPath(1), "item.state", "included")
	api.Track("b", b)
	in.Ingest().Heads(harness.Heads("", 100, 112)...)

	equal(t, "the webhook's entries", receiver.Expect(1)[0].Get("item.activity.#.address").Raw, listOf(a, b))
	shown := api.Must(200, "GET", transactionPath(1), "")
	equal(t, "the transaction", shown.Get("[item.state,item.depth,item.activity.#.address]").Raw, `["confirmed",12,`+listOf(a, b)+"]")
}

func TestARescanAddsEntriesAndErasesNone(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	api, c, d := in.API(), harness.Address(1), harness.Address(2)
	api.Track("c", c)
	record := paying(1, harness.Block{Height: 100}, c, d)
	in.Ingest().Publish(record)
	in.Ingest().Heads(harness.Heads("", 100, 112)...)
	api.Await(transactionPath(1), "item.state", "confirmed")
	api.Must(204, "DELETE", "/addresses/"+c, "")
	api.Track("d", d)
	api.Must(201, "POST", "/rescans", `{"chain_gid":"eip155:1","from_height":100,"to_height":100}`)
	doTurn(in, record)
	equal(t, "the state", api.Await(transactionPath(1), "item.activity.#.address", listOf(c, d)).Get("item.state").Str, "confirmed")
}

func TestARemovedAddressIsToldOfWhatItReceived(t *testing.T) {
	t.Parallel()
	in, receiver, notices := harness.Serve(t), harness.NewReceiver(t), harness.NewReceiver(t)
	api := in.API()
	api.Subscribe(api.Channel(receiver.URL), onNetwork)
	api.Subscribe(api.Channel(notices.URL), `{"kind":"dropped"}`)
	api.Track("a customer", wallet)
	// The first stays in its block, the second moves to another, and the third is still in the mempool.
	lost, won := harness.Block{Height: 101}, harness.Block{Height: 101, Branch: "b"}
	in.Ingest().Publish(paying(1, harness.Block{Height: 100}, wallet), paying(2, lost, wallet), paying(3, harness.Block{}, wallet))
	in.Ingest().Heads(harness.Heads("", 100, 101)...)
	api.Await(transactionPath(3), "item.state", "mempool")
	api.Must(204, "DELETE", "/addresses/"+wallet, "")
	in.Serve.Restart()
	// Among a whole block's records, the API keeps only those that may matter.
	others := harness.Deposits(0x2000, 0x2100, harness.Address(9))
	in.Ingest().Publish(append(others, paying(2, won, wallet), paying(3, won, wallet))...)
	in.Ingest().Heads(append([]string{won.Head("")}, harness.Heads("b", 102, 113)...)...)

	for _, got := range receiver.Expect(3) {
		equal(t, "the entries and labels", got.Get("[item.activity.#.address,references.addresses]").Raw, "["+listOf(wallet)+`,{"`+wallet+`":"a customer"}]`)
	}
	in.Settle()
	notices.Expect(0)
	equal(t, "the states", api.Must(200, "GET", "/transactions", "").Get("items.#.state").Raw, listOf("confirmed", "confirmed", "confirmed"))
}

func TestARepeatedReportKeepsARemovedAddress(t *testing.T) {
	e := newExchange(t)
	e.api.Track("bob", e.bob)
	e.ingest.Publish(paying(1, harness.Block{}, e.alice, e.bob), paying(2, block100, e.alice, e.bob), paying(3, block100, e.alice, e.bob))
	e.api.Must(204, "DELETE", "/addresses/"+e.alice, "")
	respelled := func(n int) string {
		return strings.Replace(paying(n, block100, e.alice, e.bob), `"item":`, `"item": `, 1)
	}
	e.ingest.Publish(paying(1, harness.Block{}, e.alice, e.bob), paying(1, block100, e.alice, e.bob), respelled(2))
	e.api.Must(201, "POST", "/rescans", `{"chain_gid":"eip155:1","txid":"`+harness.Txid(3)+`"}`)
	doTurn(e.Installation, respelled(3))
	e.ingest.Heads(harness.Heads("", 100, 112)...)
	e.hears(slices.Repeat([]string{"deposit.confirmed alice 1+0", "deposit.confirmed bob 1+0"}, 3)...)
	equal(t, "the labels that a ledger reads back", e.depositsOf(1), `[["alice","1","0"],["bob","1","0"]]`)
}

func TestARemovalSparesWhatWasPublishedBeforeIt(t *testing.T) {
	t.Parallel()
	_, url := harness.NATS(t)
	in := harness.Separate(t, url, nil, "api", "dispatcher", "recorder")
	api, receiver := in.API(), harness.NewReceiver(t)
	api.Subscribe(api.Channel(receiver.URL), onDeposit)
	api.Track("a customer", wallet)
	in.Ingest().Publish(paying(1, block100, wallet))
	api.Must(204, "DELETE", "/addresses/"+wallet, "")
	in.Ingest().Publish(paying(2, block100, wallet))
	in.Ingest().Heads(harness.Heads("", 100, 112)...)
	in.Add("producer")

	got := receiver.Await(1)[0]
	equal(t, "the deposit", got.Get("deposit.[txid,label]").Raw, listOf(harness.Txid(1), "a customer"))
	api.Await(transactionPath(1), "item.depth", "12")
	equal(t, "the transactions", api.Must(200, "GET", "/transactions", "").Get("items.#.txid").Raw, listOf(harness.Txid(1)))
	api.Must(404, "GET", "/addresses/"+wallet, "")
}

func TestAReorganisationOfForgottenBlocksReachesTheHistory(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	in.API().Track("mine", wallet)
	in.Ingest().Publish(harness.Deposit(1, wallet))
	in.Ingest().Heads(harness.Heads("", 100, 300)...)
	in.API().Await(transactionPath(1), "item.depth", "200")
	// The producer lets go of a confirmed block's transactions at its next tidying.
	harness.Eventually(t, "the block to be forgotten", func() bool { return in.Serve.Metric("chainbell_chain_stored_blocks") == 0 })

	in.Ingest().Publish(harness.Tx{Txid: harness.Txid(1), Address: wallet}.String())
	in.Settle()
	equal(t, "after a late report from the mempool", in.API().Must(200, "GET", transactionPath(1), "").Get("item.state").Str, "confirmed")
	in.Ingest().Heads(harness.Block{Height: 100, Branch: "b"}.Head(""))
	in.API().Await(transactionPath(1), "item.state", "orphaned")
}

func TestASkipKeepsTheReasonThatAppliedThen(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	api := in.API()
	api.Track("mine", wallet)
	id := api.Subscribe(api.Channel(harness.NewReceiver(t).URL), onNetwork, `"filter":{"min_amounts":{"eip155:1/slip44:60":"5"}}`)
	in.Ingest().Publish(harness.Deposit(1, wallet))
	in.Ingest().Heads(harness.Heads("", 100, 112)...)
	api.Await(transactionPath(1), "item.state", "confirmed")
	api.Must(200, "PATCH", "/subscriptions/"+id, `{"filter":{"min_amounts":null,"direction":"out"}}`)
	in.Ingest().Heads(harness.Heads("", 113, 113)...)
	skips := api.Await(transactionPath(1), "item.depth", "13").Get("skips.#.[subscription_id,reason,detail]").Raw
	equal(t, "the skips", skips, "["+listOf(id, "min_amount", "5")+"]")
}

func TestABlockThatCameATransactionAtATimeIsConfirmedWhole(t *testing.T) {
	t.Parallel()
	const count = 40
	in, receiver := harness.Serve(t), harness.NewReceiver(t)
	api := in.API()
	api.Subscribe(api.Channel(receiver.URL), onNetwork)
	api.Track("mine", wallet)
	for n := range count {
		in.Ingest().Publish(harness.Deposit(n, wallet))
		api.Await(transactionPath(n), "item.state", "included")
	}
	in.Ingest().Heads(harness.Heads("", 100, 112)...)
	equal(t, "notifications", len(distinct(receiver.Expect(count))), count)
	api.Await("/transactions?state=confirmed&limit=100", "items.#", fmt.Sprint(count))
}

func TestAConfirmedBlockOverrulesATransactionsOtherBlock(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	in.API().Track("mine", wallet)
	// The later report names a block that no head ever decides.
	in.Ingest().Publish(paying(1, harness.Block{Height: 100}, wallet), paying(1, harness.Block{Height: 500, Branch: "b"}, wallet))
	in.Ingest().Heads(harness.Heads("", 100, 112)...)
	shown := in.API().Await(transactionPath(1), "item.state", "confirmed")
	equal(t, "the block", shown.Get("item.details.block.block_height").Raw, "100")
}
