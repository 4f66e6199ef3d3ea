package test_test

import (
	"encoding/csv"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/test/harness"
)

// books is a project on a chain of its own, whose indexer the test plays. Two blocks on top confirm one.
type books struct {
	*testing.T
	in          *harness.Installation
	api, ingest harness.Client
	gid, coin   string
	// events gets balance.differs, and deposits the deposit trigger's webhooks.
	events, deposits *harness.Receiver
}

func newBooks(t *testing.T, in *harness.Installation, chain int) *books {
	_, api := in.NewProject()
	b := &books{T: t, in: in, api: api, ingest: in.Ingest(), gid: fmt.Sprint("eip155:", 900_000+chain)}
	b.api.T, b.ingest.T = t, t
	b.coin = b.gid + "/slip44:60"
	b.ingest.Must(200, "PUT", "/ingest/blockchains/"+b.gid, `{"name":"trial","short_name":"t","family":"evm","confirmation":{"after_blocks":2}}`)
	b.events, b.deposits = harness.NewReceiver(t), harness.NewReceiver(t)
	b.api.Subscribe(b.api.Channel(b.events.URL), `{"kind":"event"}`, `"filter":{"event_types":["balance.differs"]}`)
	b.api.Subscribe(b.api.Channel(b.deposits.URL), `{"kind":"deposit"}`, `"filter":{"chain_gids":["`+b.gid+`"]}`)
	return b
}

func (b *books) token(n int) string { return b.gid + "/erc20:" + harness.Address(1000+n) }

// mine publishes a branch's heads, the first as a child of the main branch, and waits for the producer.
func (b *books) mine(branch string, from, to int) {
	heads := append([]string{harness.Block{Height: from, Branch: branch}.Head("")}, harness.Heads(branch, from+1, to)...)
	b.ingest.Heads(strings.ReplaceAll(strings.Join(heads, "\n"), harness.Ethereum, b.gid))
	b.ingest.Await("/ingest/heads/"+b.gid, "item.block_hash", harness.Block{Height: to, Branch: branch}.Hash())
}

// record is the nth transaction, which changes one balance. A token has 6 decimals.
func (b *books) record(n int, block harness.Block, address, asset string, delta int) string {
	direction := "in"
	if delta < 0 {
		direction = "out"
	}
	return fmt.Sprintf(`{"item":{"chain_gid":%q,"txid":%q,"created_at":%q,"activity":[{"address":%q,"asset_gid":%[5]q,"direction":%q,`+
		`"delta":{"base":"%d"}}],"details":{"family":"evm","block":{"block_hash":%q,"block_height":%d}}},`+
		`"references":{"tokens":{%[5]q:{"symbol":"=SIX","decimals":6}}}}`,
		b.gid, harness.Txid(n), time.Now().Format(time.RFC3339Nano), address, asset, direction, delta, block.Hash(), block.Height)
}

func (b *books) reading(block harness.Block, address, asset string, amount int) string {
	return fmt.Sprintf(`{"chain_gid":%q,"address":%q,"asset_gid":%q,"block_height":%d,"block_hash":%q,"amount":"%d"}`,
		b.gid, address, asset, block.Height, block.Hash(), amount)
}

func (b *books) report(readings ...string) {
	b.Helper()
	b.ingest.Must(202, "POST", "/ingest/balances", strings.Join(readings, "\n"))
}

func (b *books) claim(members string) gjson.Result {
	b.Helper()
	return b.ingest.Must(200, "POST", "/ingest/balances/actions/claim", `{"chain_gid":"`+b.gid+`"`+members+`}`).Result
}

// want waits for fields of an address's first balance on the chain.
func (b *books) want(address, fields, want string) {
	b.Helper()
	b.api.Await("/balances?chain_gid="+b.gid+"&address="+address, "items.0."+fields, want)
}

// rescan does the one turn of the rescan that Chainbell starts, and returns its heights.
func (b *books) rescan(records ...string) string {
	b.Helper()
	var turn gjson.Result
	harness.Eventually(b, "a rescan", func() bool {
		turn = b.ingest.Must(200, "POST", "/ingest/rescans/actions/claim", `{"chain_gid":"`+b.gid+`"}`).Get("item")
		return turn.IsObject()
	})
	path := "/ingest/rescans/" + turn.Get("id").Str
	var found int64
	if len(records) > 0 {
		found = b.ingest.Must(202, "POST", path+"/transactions", strings.Join(records, "\n")).Get("found").Int()
	}
	b.ingest.Must(204, "POST", path+"/progress",
		fmt.Sprintf(`{"from_height":%s,"next_height":%d,"found":%d}`, turn.Get("from_height"), turn.Get("to_height").Int()+1, found))
	return turn.Get("[from_height,to_height]").Raw
}

func (b *books) rescans() int64 { return b.api.Must(200, "GET", "/rescans", "").Get("items.#").Int() }

func (b *books) shell() shell {
	return shell{b.T, []string{"CHAINBELL_API_URL=" + b.api.URL, "CHAINBELL_API_KEY=" + b.api.Key}}
}

func blockAt(height int) harness.Block { return harness.Block{Height: height} }

const balanceFields = "[amount.base,status,difference.base,checked_height]"

var balanceScenarios = map[string]func(b *books, alice, bob string){
	"amounts follow the confirmed blocks, through a reorganisation": func(b *books, alice, bob string) {
		b.api.Track("=alice", alice, bob)
		b.ingest.Publish(b.record(1, blockAt(10), alice, b.token(1), 2_500_000), b.record(2, blockAt(11), alice, b.token(1), -1_000_000),
			b.record(3, blockAt(11), bob, b.token(1), 7), b.record(4, blockAt(13), alice, b.token(1), 40))
		b.mine("", 10, 13)
		b.want(alice, "[amount,asset.symbol,asset.is_listed,status,difference,block_height,label]",
			`[{"base":"1500000","formatted":"1.5"},"=SIX",false,"unchecked",null,11,"=alice"]`)
		for height, want := range map[int]string{9: "0", 10: "2500000", 13: "1500040"} {
			got := b.api.Must(200, "GET", fmt.Sprint("/balances?address=0x", strings.ToUpper(alice[2:]), "&at_height=", height), "")
			equal(b.T, fmt.Sprint("the amount at ", height), got.Get("items.0.amount.base").Str, want)
		}
		b.api.Await("/balances/totals", "[items.#.amount.base,items.0.balances,differing]", `[["1500007"],2,0]`)

		b.ingest.Publish(b.record(3, harness.Block{Height: 12, Branch: "b"}, bob, b.token(1), 8))
		b.mine("b", 11, 16)
		b.want(alice, "amount.base", "2500000")
		b.api.Await("/balances/totals", "items.0.amount.formatted", "2.500008")
		rows, err := csv.NewReader(strings.NewReader(b.shell().ok("balances", "export", "--address", alice))).ReadAll()
		equal(b.T, "the export", fmt.Sprint(rows[1][1:10], err), fmt.Sprintf("[%s '=alice %s '=SIX 14 2500000 '2500000 2.5 unchecked] <nil>", alice, b.token(1)))
		b.shell().says(b.shell().ok("balances", "totals"), b.token(1), "2.500008")

		_, other := b.in.NewProject()
		equal(b.T, "another project's", other.Must(200, "GET", "/balances", "").Get("items").Raw, "[]")
	},
	"a reading waits for its block, and is ignored if that is orphaned": func(b *books, alice, bob string) {
		b.api.Track("", alice, bob)
		b.ingest.Publish(b.record(1, blockAt(10), alice, b.coin, 5))
		b.mine("", 10, 12)
		b.report(b.reading(blockAt(12), alice, b.coin, 99), b.reading(harness.Block{Height: 12, Branch: "b"}, bob, b.coin, 0))
		b.want(alice, balanceFields, `["5","unchecked",null]`)
		b.mine("b", 12, 15)
		b.want(bob, balanceFields, `["0","agrees","0",12]`)
		b.want(alice, balanceFields, `["5","unchecked",null]`)
		b.report(b.reading(blockAt(11), alice, b.coin, 5))
		b.want(alice, balanceFields, `["5","agrees","0",11]`)
		equal(b.T, "rescans", b.rescans(), 0)
	},
	"a missed deposit is found by itself, and one from before the tracking is not": func(b *books, alice, bob string) {
		b.api.Track("", alice)
		b.mine("", 10, 14)
		b.api.Track("", bob)
		b.report(b.reading(blockAt(11), alice, b.coin, 0))
		b.mine("", 15, 20)
		b.report(b.reading(blockAt(18), alice, b.coin, 5), b.reading(blockAt(18), bob, b.coin, 30))
		got := b.api.Must(200, "GET", "/balances?status=differs", "")
		equal(b.T, "the differences, at once", got.Get("items.#").Int(), 2)

		heights := b.rescan(b.record(1, blockAt(13), alice, b.coin, 5), b.record(2, blockAt(14), bob, b.coin, 20), b.record(3, blockAt(15), bob, b.coin, 10))
		equal(b.T, "the rescan", heights, "[11,18]")
		b.want(alice, balanceFields, `["5","agrees","0",18]`)
		event := b.events.Expect(1)[0]
		equal(b.T, "the event", event.Get("event.[eventType,entityType,data.address,data.assetGid,data.difference.base,data.fromHeight,data.toHeight]").Raw,
			fmt.Sprintf(`["balance.differs","balance",%q,%q,"20",15,18]`, bob, b.coin))
		b.want(bob, balanceFields, `["10","differs","20",18]`)
		harness.Eventually(b, "the gauge", func() bool { return b.in.Serve.Metric(`chainbell_balances_differing{chain="`+b.gid+`"`) == 1 })
		equal(b.T, "the counter", b.in.Serve.Metric(`chainbell_balance_lookups_total{chain="`+b.gid+`",result="differs"`), 2)

		b.shell().says(b.shell().ok("balances", "accept", "--chain", b.gid, "--note", "older than its tracking"), "1 balance")
		b.want(bob, "[amount.base,status,accepted.block_height,accepted.note]", `["30","agrees",18,"older than its tracking"]`)
		b.api.Await("/balances/totals", "[items.0.amount.base,differing]", `["35",0]`)
		b.api.Await("/balances?at_height=17&address="+bob, "items.0.amount.base", "10")
		b.deposits.Expect(2)

		// What is found below the accepted block is in the accepted figure already.
		b.ingest.Publish(b.record(2, blockAt(14), bob, b.coin, 20), b.record(4, blockAt(21), bob, b.coin, 1))
		b.mine("", 21, 23)
		b.want(bob, "[amount.base,status]", `["31","agrees"]`)
		b.events.Expect(1)
	},
	"a token that rebases is reported once for each holder, and soon costs no rescan": func(b *books, alice, _ string) {
		holders := []string{alice, harness.Address(71), harness.Address(72), harness.Address(73)}
		b.api.Track("", holders...)
		b.mine("", 10, 30)
		b.report(b.reading(blockAt(11), holders[0], b.token(1), 1), b.reading(blockAt(11), holders[1], b.token(1), 1), b.reading(blockAt(11), holders[2], b.token(1), 1))
		equal(b.T, "the rescan", b.rescan(), "[10,11]")
		b.events.Expect(3)
		b.report(b.reading(blockAt(20), alice, b.token(1), 2), b.reading(blockAt(20), holders[3], b.token(1), 2))
		b.want(alice, balanceFields, `["0","differs","2",20]`)
		equal(b.T, "the fourth event's address", b.events.Expect(4)[3].Get("event.data.address").Str, holders[3])
		equal(b.T, "rescans", b.rescans(), 1)
	},
	"a difference older than 1,000 blocks is reported with no rescan": func(b *books, alice, _ string) {
		b.api.Track("", alice)
		b.mine("", 10, 1020)
		b.report(b.reading(blockAt(11), alice, b.coin, 0))
		b.report(b.reading(blockAt(1012), alice, b.coin, 3))
		equal(b.T, "the event", b.events.Expect(1)[0].Get("event.data.[fromHeight,toHeight]").Raw, "[11,1012]")
		equal(b.T, "rescans", b.rescans(), 0)
	},
	"a check counts each kind of answer": func(b *books, alice, bob string) {
		carol, dave := harness.Address(81), harness.Address(82)
		b.api.Track("", alice, bob, carol, dave)
		b.mine("", 10, 12)
		check := harness.Start(b, harness.Binary(b), b.shell().env, "balances", "check", "--chain", b.gid, "--wait")
		path := "/balance-checks/" + b.api.Await("/balance-checks", "items.0.status", "queued").Get("items.0.id").Str
		b.shell().says(b.api.Must(200, "GET", path, "").Get("item.waiting").Str, "no indexer")
		equal(b.T, "the claim", b.claim(`,"requested_only":true`).Get("[items.#,is_requested]").Raw, "[4,true]")
		without := func(address, result string) string {
			return fmt.Sprintf(`{"chain_gid":%q,"address":%q,"asset_gid":%q,"result":%q,"reason":"out of gas"}`, b.gid, address, b.coin, result)
		}
		b.report(b.reading(blockAt(10), alice, b.coin, 0), b.reading(blockAt(12), bob, b.coin, 1), without(carol, "unsupported"), without(dave, "failed"))
		b.shell().says(b.api.Must(200, "GET", path, "").Get("item.waiting").Str, "not confirmed")
		b.mine("", 13, 14)
		harness.Eventually(b, "the check to end", func() bool {
			if b.claim(`,"requested_only":true`).Get("items.#").Int() > 0 {
				b.report(without(dave, "failed"))
			}
			return b.api.Must(200, "GET", path, "").Get("item.finished_at").Str != ""
		})
		b.api.Await(path, "item.[status,checked,differences,failed,unsupported,error,gaps]", `["failed",2,1,1,1,"out of gas",[]]`)
		equal(b.T, "the exit status", check.Wait(), 1)
		b.shell().says(check.Output(), "1 balance differed", "1 look-up failed: out of gas")
		b.want(carol, "status", "unsupported")
		b.want(dave, "status", "")
	},
	"a clean check passes, unless a block is unread": func(b *books, alice, _ string) {
		b.api.Track("", alice)
		b.mine("", 10, 12)
		run := func(height int) *harness.Process {
			check := harness.Start(b, harness.Binary(b), b.shell().env, "balances", "check", "--chain", b.gid, "--wait")
			harness.Eventually(b, "the look-up", func() bool { return b.claim(`,"requested_only":true`).Get("items.#").Int() == 1 })
			b.report(b.reading(blockAt(height), alice, b.coin, 0))
			return check
		}
		equal(b.T, "the exit status", run(10).Wait(), 0)
		b.mine("", 20, 24)
		check := run(22)
		equal(b.T, "the exit status with a gap", check.Wait(), 1)
		b.shell().says(check.Output(), "blocks 13 to 19 are unread")
	},
	"a check that compared nothing fails": func(b *books, alice, _ string) {
		b.api.Track("", alice)
		check := harness.Start(b, harness.Binary(b), b.shell().env, "balances", "check", "--chain", b.gid, "--wait")
		harness.Eventually(b, "the look-up", func() bool { return b.claim(`,"requested_only":true`).Get("items.#").Int() == 1 })
		b.report(fmt.Sprintf(`{"chain_gid":%q,"address":%q,"asset_gid":%q,"result":"unsupported"}`, b.gid, alice, b.coin))
		equal(b.T, "the exit status", check.Wait(), 1)
		b.shell().says(check.Output(), "nothing was compared")
	},
	"a check gives another project on the address no balance": func(b *books, alice, _ string) {
		_, other := b.in.NewProject()
		b.api.Track("", alice)
		other.Track("", alice)
		b.mine("", 10, 12)
		for n := range 2 {
			id := b.api.Must(201, "POST", "/balance-checks", `{"chain_gid":"`+b.gid+`","asset_gids":["`+b.token(n)+`"]}`).Get("item.id").Str
			equal(b.T, "the claim", b.claim(`,"requested_only":true`).Get("items.#").Int(), 1)
			if n == 1 {
				b.api.Must(204, "DELETE", "/balance-checks/"+id, "")
			}
			b.report(b.reading(blockAt(10), alice, b.token(n), 5))
		}
		b.report(b.reading(blockAt(10), alice, b.coin, 0))
		b.api.Await("/balances", "items.#.status", `["agrees","differs"]`)
		equal(b.T, "the other's", other.Must(200, "GET", "/balances", "").Get("items.#.asset.gid").Raw, `["`+b.coin+`"]`)
	},
	"a removed address says so, and no block above the tip has a balance": func(b *books, alice, _ string) {
		b.api.Track("", alice)
		b.ingest.Publish(b.record(1, blockAt(10), alice, b.coin, 5))
		b.mine("", 10, 12)
		b.want(alice, "[amount.base,is_tracked]", `["5",true]`)
		b.api.Must(204, "DELETE", "/addresses/"+alice, "")
		b.want(alice, "[amount.base,is_tracked]", `["5",false]`)
		b.shell().says(b.api.Must(400, "GET", "/balances?at_height=13", "").Get("detail").Str, "tip, which is at 12")
	},
	"checks can be cancelled, and bad input names its cause": func(b *books, alice, _ string) {
		b.api.Track("", alice)
		var path string
		for range 10 {
			path = "/balance-checks/" + b.api.Must(201, "POST", "/balance-checks", `{"chain_gid":"`+b.gid+`"}`).Get("item.id").Str
		}
		b.api.Must(409, "POST", "/balance-checks", `{"chain_gid":"`+b.gid+`"}`)
		b.in.API().Must(404, "DELETE", path, "")
		b.api.Must(204, "DELETE", path, "")
		b.api.Await(path, "item.status", "cancelled")

		reading, chain := b.reading(blockAt(10), alice, b.coin, 7), `{"chain_gid":"`+b.gid+`",`
		for _, tc := range []struct {
			as                   harness.Client
			request, body, field string
		}{
			{b.ingest, "POST /ingest/balances", reading + strings.Replace(reading, `"7"`, "null", 1), "[1].amount"},
			{b.ingest, "POST /ingest/balances", strings.Replace(reading, `"7"`, `"-7"`, 1), "[0].amount"},
			{b.ingest, "POST /ingest/balances", strings.Replace(reading, b.coin, "eip155:1/slip44:60", 1), "[0].asset_gid"},
			{b.ingest, "POST /ingest/balances/actions/claim", `{"chain_gid":"eip155:404"}`, "chain_gid"},
			{b.api, "POST /balance-checks", chain + `"asset_gids":["USDT"]}`, "asset_gids[0]"},
			{b.api, "POST /balances/actions/accept", chain + `"note":" "}`, "note"},
			{b.api, "POST /balances/actions/accept", chain + `"note":"all","address":""}`, "address"},
			{b.api, "GET /balances?at_height=-1", "", "at_height"},
			{b.api, "GET /balances?address=0x12", "", "address"},
			{b.api, "GET /balances?cursor=x", "", "cursor"},
		} {
			method, path, _ := strings.Cut(tc.request, " ")
			equal(b.T, "the fault of "+tc.request, tc.as.Must(400, method, path, tc.body).Get("fields.0.name").Str, tc.field)
		}
	},
}

func TestBalances(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	// The scenarios mostly wait, so they all run at once, whatever -parallel allows.
	var running sync.WaitGroup
	count := 0
	for name, scenario := range balanceScenarios {
		count++
		n := count
		running.Go(func() {
			t.Run(name, func(t *testing.T) { scenario(newBooks(t, in, n), harness.Address(100*n+1), harness.Address(100*n+2)) })
		})
	}
	running.Wait()
}

// It has an installation of its own, since every project's EVM addresses are idle on every EVM chain.
func TestWhatHasMovedIsLookedUpFirstAndThenIdleAddresses(t *testing.T) {
	t.Parallel()
	b := newBooks(t, harness.Serve(t), 0)
	alice, bob := harness.Address(1), harness.Address(2)
	b.api.Track("", alice, bob, "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4")
	b.api.Subscribe(b.api.Channel(b.deposits.URL), `{"kind":"deposit"}`, `"filter":{"asset_gids":["`+b.token(1)+`"]}`)
	b.ingest.Publish(b.record(1, blockAt(10), alice, b.token(2), 1), b.record(2, blockAt(10), alice, b.token(1), 1))
	b.mine("", 10, 12)
	b.want(alice, "amount.base", "1")
	equal(t, "with requested_only", b.claim(`,"requested_only":true`).Get("[items,has_more]").Raw, "[[],false]")
	equal(t, "the first", b.claim(`,"limit":1`).Get("[items.0.address,items.0.asset_gid,is_requested,block_height,block_hash]").Raw,
		fmt.Sprintf(`[%q,%q,false,10,%q]`, alice, b.token(1), blockAt(10).Hash()))
	equal(t, "the rest", b.claim("").Get("[items.#.address,items.#.asset_gid]").Raw,
		fmt.Sprintf(`[[%q,%[1]q,%q,%[2]q],[%q,%q,%[3]q,%[4]q]]`, bob, alice, b.token(1), b.coin))
	equal(t, "after the round", b.claim("").Get("[items,has_more]").Raw, "[[],false]")
}
