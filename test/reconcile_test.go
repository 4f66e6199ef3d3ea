package test_test

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chainbell/chainbell/test/harness"
)

const ether = "eip155:1/slip44:60"

// transfer is the nth transaction. Each entry is "address asset delta kind", and a height of 0 is the mempool.
func transfer(n int, block harness.Block, succeeds bool, entries ...string) string {
	var activity []string
	for _, entry := range entries {
		f, direction := strings.Fields(entry), "in"
		if strings.HasPrefix(f[2], "-") {
			direction = "out"
		}
		activity = append(activity, fmt.Sprintf(`{"address":%q,"asset_gid":%q,"direction":%q,"delta":{"base":%q},"entry_kind":%q}`, f[0], f[1], direction, f[2], f[3]))
	}
	var place string
	if block.Height > 0 {
		place = fmt.Sprintf(`,"block":{"block_hash":%q,"block_height":%d}`, block.Hash(), block.Height)
	}
	return fmt.Sprintf(`{"item":{"chain_gid":"eip155:1","txid":%q,"created_at":%q,"activity":[%s],"details":{"family":"evm","is_success":%t%s}}}`,
		harness.Txid(n), time.Now().UTC().Format(time.RFC3339Nano), strings.Join(activity, ","), succeeds, place)
}

func gets(address string) string { return address + " " + ether + " 5 native_transfer" }

// summary lists a page's transactions as "number:state".
func summary(page harness.Reply) string {
	var all []string
	for _, item := range page.Get("items").Array() {
		all = append(all, strings.TrimLeft(item.Get("txid").Str[len("0xfee"):], "0")+":"+item.Get("state").Str)
	}
	return strings.Join(all, " ")
}

func TestTheFeedAndTheNoticesTellOfEveryFate(t *testing.T) {
	t.Parallel()
	in, receiver := harness.Serve(t), harness.NewReceiver(t)
	api, mine, mempool := in.API(), harness.Address(1), harness.Block{}
	api.Track("mine", mine)
	channel := api.Channel(receiver.URL)
	api.Subscribe(channel, `{"kind":"orphaned"}`)
	api.Subscribe(channel, `{"kind":"dropped"}`)
	var cursor string
	news := func() string {
		in.Settle()
		page := api.Must(200, "GET", "/transactions/changes?limit=1000&after="+cursor, "")
		cursor = page.Get("meta.next_cursor").Str
		return summary(page)
	}
	equal(t, "at first", news(), "")

	for n := 1; n <= 4; n++ {
		in.Ingest().Publish(transfer(n, mempool, true, gets(mine)))
	}
	equal(t, "pending", news(), "1:mempool 2:mempool 3:mempool 4:mempool")
	in.Ingest().Must(202, "POST", "/ingest/drops", fmt.Sprintf(`{"chain_gid":"eip155:1","txid":%q,"replaced_by":"0xAB"}`, harness.Txid(1)))
	equal(t, "replaced", news(), "1:dropped")
	equal(t, "by", api.Must(200, "GET", "/transactions/eip155:1/"+harness.Txid(1), "").Get("item.replaced_by").Str, "0xab")
	in.Ingest().Publish(transfer(2, harness.Block{Height: 100}, false, harness.Address(9)+" "+ether+" -1 fee"))
	equal(t, "reverted", news(), "2:included")
	equal(t, "its entries", api.Must(200, "GET", "/transactions/eip155:1/"+harness.Txid(2), "").Get("item.activity").Raw, "[]")

	in.Ingest().Publish(transfer(3, harness.Block{Height: 101}, true, gets(mine)))
	in.Ingest().Heads(harness.Heads("", 100, 101)...)
	equal(t, "mined", news(), "3:included")
	in.Serve.Restart()
	in.Ingest().Publish(transfer(4, mempool, true, gets(mine)))
	in.Ingest().Heads(harness.Block{Height: 101, Branch: "x"}.Head(""))
	equal(t, "reorganised", news(), "3:orphaned")
	in.Ingest().Heads(harness.Heads("x", 102, 112)...)
	equal(t, "confirmed", news(), "2:confirmed")
	last := cursor
	equal(t, "nothing new", news()+cursor, last)

	var notices []string
	for _, r := range receiver.Expect(3) {
		notices = append(notices, r.Header.Get("X-Webhook-Event")+" "+r.Get("state").Str+" "+r.Get("reason").Str)
	}
	equal(t, "notices", strings.Join(notices, ", "),
		"transaction.dropped dropped replaced, transaction.dropped included failed, transaction.orphaned orphaned reorganisation")

	cursor = ""
	equal(t, "from the start", news(), "4:mempool 1:dropped 3:orphaned 2:confirmed")
	_, other := in.NewProject()
	other.Track("late", mine)
	other.Must(404, "GET", "/transactions/eip155:1/"+harness.Txid(3), "")
	equal(t, "another project's list", summary(other.Must(200, "GET", "/transactions?address="+mine, "")), "")
	other.Must(400, "GET", "/transactions/changes?after="+cursor, "")
	for _, query := range []string{"?wallet=" + mine, "?address=" + mine[:41], "?asset_gid=ETH", "?state=final", "/changes?limit=1001", "/export?limit=1"} {
		api.Must(400, "GET", "/transactions"+query, "")
	}
}

func TestACursorPastTheRetentionIsGone(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t, "--transaction-retention", "8s")
	api := in.API()
	api.Track("mine", harness.Address(1))
	stale := api.Must(200, "GET", "/transactions/changes", "").Get("meta.next_cursor").Str
	in.Ingest().Publish(harness.Deposit(1, harness.Address(1)))
	followed := stale
	harness.Eventually(t, "the cursor expires", func() bool {
		followed = api.Must(200, "GET", "/transactions/changes?after="+followed, "").Get("meta.next_cursor").Str
		return api.Do("GET", "/transactions/changes?after="+stale, "").Status == 410
	})
	api.Must(200, "GET", "/transactions/changes?after="+followed, "")
}

func TestTheExportKeepsTextAndDigits(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	sh, huge := shellBeside(t, in), strings.Repeat("9", 70)
	in.API().Track("=SUM(A1), \"x\"", harness.Address(1))
	in.API().Track("007", harness.Address(2))
	in.Ingest().Publish(
		transfer(1, harness.Block{Height: 100}, true, "0x"+strings.ToUpper(harness.Address(1)[2:])+" "+ether+" "+huge+" @kind", gets(harness.Address(9))),
		transfer(2, harness.Block{}, true, harness.Address(2)+" "+ether+" -21 fee", gets(harness.Address(1))))
	in.Settle()
	export := func(args ...string) (cells []string) {
		path := filepath.Join(t.TempDir(), "out.csv")
		sh.ok(append([]string{"transactions", "export", "-o", path}, args...)...)
		data, err := os.ReadFile(path)
		equal(t, "the file", err, nil)
		rows, err := csv.NewReader(strings.NewReader(string(data))).ReadAll()
		equal(t, "the CSV", err, nil)
		for _, row := range rows[1:] {
			cells = append(cells, strings.Join([]string{row[0], row[3], row[10], row[13], row[14], row[15]}, "|"))
		}
		return cells
	}
	key := func(n, address int) string {
		return "eip155:1/" + harness.Txid(n) + "/" + harness.Address(address) + "/" + ether
	}
	equal(t, "rows", strings.Join(export(), "\n"), strings.Join([]string{
		key(2, 2) + "|mempool|'007|fee|-21|'-21",
		key(2, 1) + `|mempool|'=SUM(A1), "x"|native_transfer|5|'5`,
		key(1, 1) + `|included|'=SUM(A1), "x"|'@kind|` + huge + "|'" + huge,
	}, "\n"))
	equal(t, "filtered", [2]int{len(export("--direction", "out")), len(export("--since", "2999-01-01"))}, [2]int{1, 0})

	equal(t, "listed", sh.json("transactions", "list", "--state", "included").Get("#.txid").Raw, `["`+harness.Txid(1)+`"]`)
	sh.says(sh.ok("transactions", "show", strings.ToUpper(harness.Txid(1)[2:])), "included", huge)
	sh.says(sh.fails("transactions", "show", harness.Txid(3)), "rescans")
	changes := sh.run(0, []string{"transactions", "changes"})
	sh.says(changes.Stdout+changes.Stderr, harness.Txid(1), harness.Txid(2), "--after=")
}

func TestSpamFiltersStopPoisoning(t *testing.T) {
	t.Parallel()
	in, receiver := harness.Serve(t), harness.NewReceiver(t)
	const tether, lookAlike = "eip155:1/erc20:0xdac17f958d2ee523a2206206994597c13d831ec7", "eip155:1/erc20:0xdac17f958d2ee523a2206206994597c13d831ec8"
	api, mine, block := in.API(), harness.Address(1), harness.Block{Height: 100}
	api.Track("mine", mine)
	api.Subscribe(api.Channel(receiver.URL), `{"kind":"block"}`,
		`"filter":{"direction":"in","min_amounts":{"`+tether+`":"1000000"},"entry_kinds":["token_transfer"],"only_successful":true}`)
	in.Ingest().Publish(
		transfer(1, block, true, mine+" "+tether+" 0 token_transfer"), transfer(2, block, true, mine+" "+lookAlike+" 5000000 token_transfer"),
		transfer(3, block, false, mine+" "+tether+" 5000000 token_transfer"), transfer(4, block, true, mine+" "+tether+" 5000000 nft_transfer"),
		transfer(5, block, true, mine+" "+tether+" 1000000 token_transfer"))
	in.Settle()
	equal(t, "notified", receiver.Expect(1)[0].Get("item.txid").Str, harness.Txid(5))
	equal(t, "on record", api.Must(200, "GET", "/transactions", "").Get("items.#").Int(), 5)
}

func TestADepositThatRevertsInItsSecondBlockIsMinedWithNothing(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	in.API().Track("mine", harness.Address(1))
	in.Ingest().Publish(transfer(1, harness.Block{Height: 101}, true, gets(harness.Address(1))))
	in.Ingest().Heads(harness.Heads("", 100, 101)...)
	for _, branch := range []string{"x", "y"} {
		block := harness.Block{Height: 101, Branch: branch}
		in.Ingest().Publish(transfer(1, block, false, harness.Address(9)+" "+ether+" -1 fee"))
		in.Ingest().Heads(block.Head(""))
		in.Settle()
		got := in.API().Must(200, "GET", "/transactions/eip155:1/"+harness.Txid(1), "").Get("item.[state,activity,details.block.block_hash]")
		equal(t, "on branch "+branch, got.Raw, `["included",[],"`+block.Hash()+`"]`)
	}
}
