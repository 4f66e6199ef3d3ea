package nodes_test

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/pgtest"
)

// everyoneHoldsOne is a token that answers every call with 1.
var everyoneHoldsOne = assemble("#01 #00 mstore #20 #00 return")

// BenchmarkBalances gives CHAINBELL_BENCH_ADDRESSES addresses a balance, and times the slowest of some reads. It then
// checks them against anvil for up to CHAINBELL_BENCH_SECONDS, while the chain goes on. Run it with -benchtime=1x.
func BenchmarkBalances(b *testing.B) {
	addresses := must(strconv.Atoi(cmp.Or(os.Getenv("CHAINBELL_BENCH_ADDRESSES"), "1000000")))
	checkFor := time.Duration(must(strconv.Atoi(cmp.Or(os.Getenv("CHAINBELL_BENCH_SECONDS"), "20")))) * time.Second
	for _, database := range []string{"sqlite", "postgres"} {
		b.Run(database, func(b *testing.B) {
			node := startAnvil(b, "--no-mining")
			const gid = "eip155:31337"
			token := harness.Address(addresses)
			node.call("anvil_setCode", token, "0x"+everyoneHoldsOne)
			flags := []string{"--node", "evm=" + node.url, "--evm-poll-interval", "50ms", "--evm-balance-rate", "0"}
			if database == "postgres" {
				flags = append(flags, "--database-url", pgtest.URL(b))
			}
			in := harness.Serve(b, flags...)
			in.Ingest().Must(200, "PUT", "/ingest/blockchains/"+gid, `{"name":"anvil","short_name":"a","family":"evm","confirmation":{"after_blocks":1}}`)
			// mine returns the new block's hash, and how long that took to become Chainbell's tip.
			mine := func() (string, time.Duration) {
				node.call("evm_mine")
				hash, began := node.call("eth_getBlockByNumber", "latest", false).Get("hash").Str, time.Now()
				in.Ingest().Await("/ingest/heads/"+gid, "item.block_hash", hash)
				return hash, time.Since(began)
			}
			mine()
			hash, _ := mine()
			_, quietLag := mine()
			asset := gid + "/erc20:" + token
			fund(in, gid, asset, hash, addresses)

			b.ReportMetric(0, "ns/op")
			for name, path := range map[string]string{
				"page": "/balances?limit=100", "differing": "/balances?status=differs", "past": "/balances?limit=100&at_height=1",
				"address": "/balances?address=" + harness.Address(0), "totals": "/balances/totals",
			} {
				var slowest time.Duration
				for range 20 {
					began := time.Now()
					in.API().Must(200, "GET", path, "")
					slowest = max(slowest, time.Since(began))
				}
				b.ReportMetric(slowest.Seconds()*1000, name+"-ms")
			}

			const resident = "process_resident_memory_bytes"
			memory, began := in.Serve.Metric(resident), time.Now()
			check := in.API().Must(201, "POST", "/balance-checks", `{"chain_gid":"`+gid+`","asset_gids":["`+asset+`"]}`).Get("item")
			var lags []time.Duration
			for check.Get("finished_at").Str == "" && time.Since(began) < checkFor {
				time.Sleep(500 * time.Millisecond)
				_, lag := mine()
				lags = append(lags, lag)
				check = in.API().Must(200, "GET", "/balance-checks/"+check.Get("id").Str, "").Get("item")
			}
			if check.Get("checked").Int() == 0 || check.Get("differences").Int()+check.Get("failed").Int() > 0 {
				b.Fatalf("the check is %s", check)
			}
			b.ReportMetric(check.Get("checked").Num/time.Since(began).Seconds(), "checked/s")
			b.ReportMetric((in.Serve.Metric(resident)-memory)/(1<<20), "MiB-grown")
			b.ReportMetric(quietLag.Seconds()*1000, "quiet-head-ms")
			b.ReportMetric(slices.Max(lags).Seconds()*1000, "slowest-head-ms")
		})
	}
}

// fund tracks addresses, and publishes in block 2 that each received 1 of an asset.
func fund(in *harness.Installation, gid, asset, blockHash string, count int) {
	all := make([]string, count)
	for n := range all {
		all[n] = harness.Address(n)
	}
	for some := range slices.Chunk(all, 10_000) {
		in.API().Track("", some...)
		var records []string
		for payees := range slices.Chunk(some, 100) {
			var entries []string
			for _, address := range payees {
				entries = append(entries, fmt.Sprintf(`{"address":%q,"asset_gid":%q,"direction":"in","delta":{"base":"1"}}`, address, asset))
			}
			records = append(records, fmt.Sprintf(`{"item":{"chain_gid":%q,"txid":%q,"created_at":%q,"activity":[%s],`+
				`"details":{"family":"evm","block":{"block_hash":%q,"block_height":2}}}}`,
				gid, payees[0], time.Now().Format(time.RFC3339), strings.Join(entries, ","), blockHash))
		}
		in.Ingest().Publish(records...)
	}
	for deadline := time.Now().Add(10 * time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if in.API().Do("GET", "/balances/totals", "").Get("items.0.amount.base").Int() == int64(count) {
			return
		}
	}
	in.API().T.Fatal("the balances were never folded")
}
