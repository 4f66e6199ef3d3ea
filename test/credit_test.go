package test_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chainbell/chainbell/test/harness"
)

const onNetwork = `{"kind":"network"}`

func atDepth(n int) string { return fmt.Sprintf(`{"kind":"block","after_blocks":%d}`, n) }

func depositAt(n, height int) string {
	return harness.Tx{Txid: harness.Txid(n), Address: harness.Address(1), Block: harness.Block{Height: height}}.String()
}

func finalHead(height, finalized int) string {
	return fmt.Sprintf(`{"finalized_height":%d,`, finalized) + harness.Block{Height: height}.Head("")[1:]
}

func confirmBy(in *harness.Installation, confirmation string) {
	in.Ingest().Must(200, "PUT", "/ingest/blockchains/"+harness.Ethereum, `{"name":"ethereum","short_name":"eth","family":"evm","confirmation":`+confirmation+`}`)
}

func tracking(t *testing.T, kinds map[string]string) (in *harness.Installation, fired func() string) {
	t.Parallel()
	in = harness.Serve(t)
	in.API().Track("mine", harness.Address(1))
	return in, triggers(t, in, kinds)
}

func TestAStrayHeadConfirmsNothing(t *testing.T) {
	in, fired := tracking(t, map[string]string{"network": onNetwork, "3": atDepth(3)})
	in.Ingest().Publish(depositAt(1, 226))
	in.Ingest().Heads(harness.Block{Height: 226}.Head(""), harness.Block{Height: 20080, Branch: "x"}.Head("y"))
	equal(t, "after the stray", fired(), "")
	in.API().Await("/transactions/eip155:1/"+harness.Txid(1), "item.depth", "0")

	in.Serve.Restart()
	in.Ingest().Publish(depositAt(2, 227))
	in.Ingest().Heads(harness.Heads("", 227, 237)...)
	equal(t, "at 11 deep", fired(), "3:1 3:2")
	in.Ingest().Heads(harness.Heads("", 238, 238)...)
	equal(t, "at 12 deep", fired(), "network:1")
	in.API().Await("/transactions/eip155:1/"+harness.Txid(1), "item.depth", "12")
	tip := in.Ingest().Must(200, "GET", "/ingest/heads/eip155:1", "").Get("item")
	equal(t, "the tip's parent", tip.Get("parent_hash").Str, harness.Block{Height: 237}.Hash())
}

func TestOnlyRealFinalityConfirms(t *testing.T) {
	in, fired := tracking(t, map[string]string{"network": onNetwork})
	confirmBy(in, `{"finalized":true}`)
	warnings := in.Ingest().Must(202, "POST", "/ingest/heads", finalHead(100, 99999)).Get("warnings.0").Str
	equal(t, "a warning names the field", strings.Contains(warnings, "finalized_height"), true)
	in.Ingest().Publish(depositAt(1, 101))
	in.Ingest().Heads(harness.Heads("", 101, 10_000)...)
	in.Ingest().Heads(harness.Heads("", 10_001, 10_400)...)
	equal(t, "while finality stalls", fired(), "")
	equal(t, "ignored", in.Serve.Metric("chainbell_heads_ignored_finality_total"), 1)
	in.Serve.Restart()
	in.Ingest().Heads(finalHead(10_401, 101))
	equal(t, "once final", fired(), "network:1")
}

func TestAnOldTransactionNeedsNoHeads(t *testing.T) {
	in, fired := tracking(t, map[string]string{"network": onNetwork})
	in.Ingest().Heads(harness.Heads("", 30_000, 30_001)...)
	old := harness.Tx{Txid: harness.Txid(2), Address: harness.Address(1), Block: harness.Block{Height: 100}, CreatedAt: time.Now().Add(-25 * time.Hour)}
	in.Ingest().Publish(depositAt(1, 100), old.String())
	equal(t, "of the new and the old", fired(), "network:2")
}

func TestARewindForgetsHeadsAndRepeatsNothing(t *testing.T) {
	in, fired := tracking(t, map[string]string{"2": atDepth(2), "5": atDepth(5)})
	in.Ingest().Publish(depositAt(1, 100))
	in.Ingest().Heads(harness.Heads("", 100, 104)...)
	equal(t, "before", fired(), "2:1")
	in.Ingest().Must(400, "DELETE", "/ingest/heads/eip155:1", "")
	shellBeside(t, in).ok("blockchains", "rewind", "eip155:1", "--from-height", "101")
	in.Ingest().Await("/ingest/heads/eip155:1", "item.block_height", "100")
	in.Ingest().Heads(harness.Heads("", 105, 106)...)
	equal(t, "across what was forgotten", fired(), "")
	in.Ingest().Heads(harness.Heads("", 101, 104)...)
	equal(t, "with the heads again", fired(), "5:1")
}

func TestAnEditLosesNothing(t *testing.T) {
	t.Parallel()
	in, receiver := harness.Serve(t), harness.NewReceiver(t)
	in.API().Track("mine", harness.Address(1))
	channel, edits := in.API().Channel(receiver.URL), map[string]string{}
	for _, edit := range [][2]string{{atDepth(12), atDepth(6)}, {atDepth(20), onNetwork}, {onNetwork, atDepth(0)}} {
		edits[in.API().Subscribe(channel, edit[0])] = edit[1]
	}
	for height := 100; height <= 115; height++ {
		in.Ingest().Publish(depositAt(height, height))
		in.Ingest().Heads(harness.Block{Height: height}.Head(""))
	}
	in.Settle()
	for id, trigger := range edits {
		in.API().Must(200, "PATCH", "/subscriptions/"+id, `{"trigger":`+trigger+`}`)
	}
	in.Serve.Restart()
	in.Ingest().Heads(harness.Block{Height: 116}.Head(""))
	// 11 are 6 deep, 5 are 12 deep, and all 16 are in a block.
	receiver.Expect(11 + 5 + 16)
	confirmBy(in, `{"after_blocks":2}`)
	in.Ingest().Heads(harness.Block{Height: 117}.Head(""))
	equal(t, "notifications", len(distinct(receiver.Expect(12+16+16))), 12+16+16)
}

func part(n, of, entries int) string {
	whole := depositAt(1, 100)
	start, end := strings.Index(whole, `"activity":[`)+len(`"activity":[`), strings.Index(whole, `],"details":{`)
	activity := strings.TrimSuffix(strings.Repeat(whole[start:end]+",", entries), ",")
	return whole[:start] + activity + fmt.Sprintf(`],"details":{"abridged":{"part":%d,"parts":%d},`, n, of) + whole[end+len(`],"details":{`):]
}

func TestALargeTransactionIsOneWebhook(t *testing.T) {
	t.Parallel()
	in, receiver := harness.Serve(t), harness.NewReceiver(t)
	in.API().Subscribe(in.API().Watch(harness.Address(1), receiver.URL), atDepth(1))
	in.Ingest().Publish(part(3, 3, 1500), part(1, 3, 1500))
	in.Ingest().Heads(harness.Heads("", 100, 100)...)
	in.Settle()
	receiver.Expect(0)
	equal(t, "incomplete", in.Serve.Metric("chainbell_transactions_incomplete{"), 1)
	in.Serve.Restart()
	in.Ingest().Publish(part(1, 3, 1500), part(2, 3, 1500))
	in.Ingest().Heads(harness.Heads("", 101, 101)...)
	for _, r := range receiver.Expect(2) {
		equal(t, "entries", r.Get("item.activity.#").Int(), 4500)
	}
	in.API().Await("/transactions/eip155:1/"+harness.Txid(1), "item.activity.#", "4500")

	in.Ingest().Publish(part(2, 3, 1499))
	harness.Eventually(t, "a part that differs to be set aside", func() bool { return in.Serve.Metric("chainbell_transactions_set_aside_total") == 1 })
}

func TestEverySpellingMatches(t *testing.T) {
	t.Parallel()
	const tron, tronHex = "TR7NHqjeKQxGTCi8q8ZY4pL8otSzgjLj6t", "41a614f803b6fd780986a42c78ec9c7f77e6ded13c"
	in, receiver := harness.Serve(t), harness.NewReceiver(t)
	api := in.API()
	api.Subscribe(api.Channel(receiver.URL), harness.OnBlock)
	for given, family := range map[string]string{harness.Address(1)[2:]: "evm", "ethereum:" + harness.Address(2) + "@1": "evm", tronHex: "tron"} {
		equal(t, "the family of "+given, api.Must(201, "POST", "/addresses", `{"value":"`+given+`"}`).Get("item.family").Str, family)
	}
	api.Must(409, "POST", "/addresses", `{"value":"`+tron+`"}`)
	api.Must(200, "GET", "/addresses/"+strings.ToUpper(harness.Address(2)[2:]), "")
	for given, cause := range map[string]string{harness.Address(3)[:41]: "39 hex digits", tron[:33] + "u": "checksum"} {
		equal(t, "names "+cause, strings.Contains(api.Must(400, "POST", "/addresses", `{"value":"`+given+`"}`).Raw, cause), true)
	}

	block := harness.Block{Height: 100}
	answer := in.Ingest().Must(202, "POST", "/ingest/transactions", strings.Join([]string{
		harness.Deposit(1, harness.Address(1)), harness.Deposit(2, harness.Address(2)[2:]), harness.Deposit(3, harness.Address(3)[:41]),
		harness.Tx{Txid: "ab", Address: tron, Block: block, Chain: "tron:728126428", Family: "tron"}.String(),
		harness.Tx{Txid: "AB", Address: tronHex, Block: block, Chain: "tron:mainnet", Family: "tron"}.String(),
	}, "\n"))
	equal(t, "warnings", answer.Get("warnings").Raw, `["[2].item.activity[0].address: has 39 hex digits after 0x, and an EVM address has 40"]`)
	for _, r := range receiver.Expect(3) {
		if r.Get("item.txid").Str == harness.Txid(2) {
			equal(t, "as published", r.Get("item.activity.0.address").Str, harness.Address(2)[2:])
		}
	}
}

func TestMistakesInAFilterAreNamed(t *testing.T) {
	t.Parallel()
	api := harness.Serve(t).API()
	channel := api.Channel("http://127.0.0.1:1/")
	create := func(status int, filter string) harness.Reply {
		return api.Must(status, "POST", "/subscriptions", `{"channel_id":"`+channel.ID+`","trigger":`+onNetwork+`,"filter":`+filter+`}`)
	}
	for filter, field := range map[string]string{
		`{"chain_gids":["eip155:1"],"asset_gids":["tron:mainnet/slip44:195"]}`: "filter.asset_gids[0]",
		`{"asset_gids":["eip155:1/erc20:` + harness.Address(1)[:41] + `"]}`:    "filter.asset_gids[0]",
		`{"min_amounts":{"eip155:1/slip44:60":"1.5"}}`:                         "filter.min_amounts.eip155:1/slip44:60",
		`{"event_types":["wallet.created"]}`:                                   "filter.event_types",
	} {
		equal(t, filter, create(400, filter).Get("fields.0.name").Str, field)
	}
	equal(t, "warnings", create(201, `{"chain_gids":["eip155:999"],"addresses":["`+harness.Address(1)+`"]}`).Get("warnings.#").Int(), 2)
	equal(t, "warnings", create(201, `{"chain_gids":["tron:0x2b6653dc"],"asset_gids":["tron:mainnet/slip44:195"]}`).Get("warnings").Exists(), false)
	equal(t, "named", strings.Contains(api.Must(400, "GET", "/subscriptions?limt=5", "").Raw, "limt"), true)
}

func TestAFloodOfUntrackedRecordsHidesNoDeposit(t *testing.T) {
	in, fired := tracking(t, map[string]string{"block": harness.OnBlock, "dropped": `{"kind":"dropped"}`})
	in.Ingest().Publish(harness.Tx{Txid: harness.Txid(0x1003), Address: harness.Address(1)}.String())
	flood := harness.Deposits(0x2000, 0x2400, harness.Address(9))
	// The second address is tracked a moment before, and the third transaction is mined without what the mempool showed.
	in.API().Track("new", harness.Address(2))
	in.Ingest().Publish(append(flood, harness.Deposit(0x1001, harness.Address(1)), harness.Deposit(0x1002, harness.Address(2)), harness.Deposit(0x1003, harness.Address(9)))...)
	equal(t, "fired", fired(), "block:1 block:2 dropped:3")
	in.API().Await("/transactions/eip155:1/"+harness.Txid(0x1003), "item.state", "included")
}
