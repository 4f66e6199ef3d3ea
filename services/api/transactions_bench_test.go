package api

import (
	"bufio"
	"cmp"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/historytest"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txread"
	"github.com/chainbell/chainbell/services/internal/secret"
)

// The benchmark's project has a transaction a second, 100 to a block. Half go to one hot address, and half are in Ether.
// The last two blocks are unconfirmed, and only the second block was orphaned.
const benchProject = "bench"

var benchStart = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func hashOf(kind string, n int) string { return "0x" + secret.Hash(fmt.Sprint(kind, n))[:64] }

func benchAddress(n int) string { return hashOf("address", n%2*(n%100_000))[:42] }

func benchAsset(n int) string {
	if n/2%2 == 0 {
		return "eip155:1/slip44:60"
	}
	return "eip155:1/erc20:" + hashOf("token", n/4%50)[:42]
}

// benchBlock adds a block of 2 KB transactions, each with a delivered notification.
func benchBlock(all *history.Batch, height, tip int) {
	hash := hashOf("block", height)
	state := pb.TransactionState_TRANSACTION_STATE_CONFIRMED
	if height == 1 {
		state = pb.TransactionState_TRANSACTION_STATE_ORPHANED
	} else if tip-height < 2 {
		state = pb.TransactionState_TRANSACTION_STATE_INCLUDED
	}
	var b batch.Builder
	outcomes := &pb.Outcomes{}
	for n := 100 * height; n < 100*(height+1); n++ {
		at, txid, sender, asset := benchStart.Add(time.Duration(n)*time.Second), hashOf("tx", n), hashOf("sender", n)[:42], benchAsset(n)
		entry := func(address, direction, sign, kind string) string {
			return fmt.Sprintf(`{"chain_gid":"eip155:1","txid":%q,"address":%q,"asset_gid":%q,"direction":%q,"delta":{"base":"%s%d000000001","formatted":"%[5]s%[6]d.000000001"},`+
				`"created_at":%q,"entry_kind":%q}`, txid, address, asset, direction, sign, n+1, at.Format(time.RFC3339), kind)
		}
		event := fmt.Sprintf(`{"event_index":0,"kind":"transfer","asset_gid":%q,"amount":{"base":"%d"},"from_address":%q,"to_address":%q}`, asset, n, sender, benchAddress(n))
		item := fmt.Sprintf(`{"chain_gid":"eip155:1","txid":%q,"created_at":%q,"activity":[%s,%s,%s],"details":{"family":"evm","events":[%[6]s,%[6]s],"is_success":true,`+
			`"fee":{"base":"21000"},"block":{"block_hash":%q,"block_height":%d}}}`, txid, at.Format(time.RFC3339),
			entry(sender, "out", "-", "fee"), entry(sender, "out", "-", "token_transfer"), entry(benchAddress(n), "in", "", "token_transfer"), event, hash, height)
		references := fmt.Sprintf(`{"tokens":{%q:{"gid":%[1]q,"symbol":"TOK","name":"Token","decimals":9}}}`, asset)
		record := &pb.Record{Data: []byte(`{"item":` + item + `,"references":` + references + `}`)}
		b.AddTransaction(&pb.TransactionFact{
			ProjectId: benchProject, Txid: txid, Revision: at.UnixNano(), State: state, BlockHash: hash, BlockHeight: uint64(height),
			CreatedAt: at.UnixNano(), Entries: []uint32{2},
		}, record)
		id := uuid.NewString()
		b.Add(batch.First(&pb.Notification{
			Id: id, ProjectId: benchProject, ChannelId: "channel", CreatedAt: at.UnixNano(),
			Content: &pb.Notification_Transaction{Transaction: &pb.TransactionContent{SubscriptionId: "all", ChainGid: "eip155:1", Txid: txid}},
		}, &batch.Body{Record: record, Cuts: []uint32{8, uint32(len(record.Data) - 1)}}))
		outcomes.Attempts = append(outcomes.Attempts, &pb.Attempt{
			DeliveryId: uuid.NewString(), NotificationId: id, ProjectId: benchProject, ChannelId: "channel", Attempt: 1, Url: hook, IsSuccess: true, AttemptedAt: at.UnixNano(),
		})
	}
	facts, rank := b.Facts(), int64(height)
	facts.ChainGid, facts.Tip = "eip155:1", &pb.TipFact{Revision: rank + 1, Rank: rank}
	facts.Blocks = []*pb.BlockFact{{Hash: hash, Revision: rank + 1, HeadsAbove: &pb.BlockFact_Rank{Rank: rank}}}
	all.Batches, all.Outcomes = append(all.Batches, b.Take()), append(all.Outcomes, outcomes)
}

// BenchmarkTransactions times whole requests with CHAINBELL_BENCH_ROWS transactions in one project, and then retention.
// CHAINBELL_BENCH_DATABASE_URL names a database of its own, which it fills or goes on filling, and keeps.
func BenchmarkTransactions(b *testing.B) {
	rows := must(strconv.Atoi(cmp.Or(os.Getenv("CHAINBELL_BENCH_ROWS"), "1000000")))
	store := must(history.Open(b.Context(), cmp.Or(os.Getenv("CHAINBELL_BENCH_DATABASE_URL"), historytest.SQLiteURL(b))))
	defer store.Close()
	all := txread.Filter{ProjectID: benchProject, ChainGIDs: []string{"eip155:1"}}
	newest, _, err := store.Transactions.List(b.Context(), all, sqldb.Page{Limit: 1})
	check(err)
	height := 0
	if len(newest) > 0 {
		height = int(newest[0].BlockHeight) + 1
	}
	for batch := (history.Batch{}); height < rows/100; height++ {
		benchBlock(&batch, height, rows/100-1)
		if height%100 == 99 || height == rows/100-1 {
			check(store.Write(b.Context(), batch))
			batch = history.Batch{}
		}
	}

	r := setup(b, func(cfg *Config) { cfg.History = store })
	check(r.catalog.Projects.Put(b.Context(), &catalog.Project{ID: benchProject, WorkspaceID: r.WorkspaceID}))
	r.APIKey = r.key(catalog.KeyAPI, func(k *catalog.Key) { k.ProjectID = benchProject })
	middle := benchStart.Add(time.Duration(rows/2) * time.Second).Format(time.RFC3339)
	for _, query := range [][2]string{
		{"list", "?limit=100"}, {"middle", "?limit=100&until=" + middle}, {"txid", "?txid=" + hashOf("tx", rows/2)},
		{"rare-state", "?limit=100&state=orphaned"}, {"no-match", "?limit=100&direction=out"},
		{"hot-address", "?limit=100&address=" + benchAddress(0)}, {"cold-address", "?limit=100&address=" + benchAddress(7)},
		{"hot-address-rare-state", "?limit=100&state=orphaned&address=" + benchAddress(0)},
		{"hot-address-one-token", "?limit=100&state=confirmed&asset_gid=" + benchAsset(2) + "&address=" + benchAddress(0)},
		{"feed-100", "/changes?limit=100"}, {"feed-1000", "/changes?limit=1000"},
	} {
		b.Run(query[0], func(b *testing.B) { benchmarkPages(b, r, query[1]) })
	}
	b.Run("export", func(b *testing.B) { benchmarkExport(b, r) })
	b.Run("retention", func(b *testing.B) {
		// Each round removes the oldest 50,000 transactions, with their notifications and attempts.
		removed := 0
		for b.Loop() {
			oldest, _, err := store.Transactions.Changes(b.Context(), benchProject, sqldb.Page{Limit: 1}, time.Now())
			check(err)
			before := oldest[0].CreatedAt.Add(50_000 * time.Second)
			removed += must(store.Expire(b.Context(), before, before, nil, nil))
		}
		b.ReportMetric(float64(removed)/b.Elapsed().Seconds(), "transactions/s")
	})
}

// benchmarkPages follows the cursors, so that no page is read twice before the last has been.
func benchmarkPages(b *testing.B, r *replica, query string) {
	var cursor string
	var slowest time.Duration
	parameter := "&cursor="
	if query[0] == '/' {
		parameter = "&after="
	}
	for b.Loop() {
		began := time.Now()
		body := r.api("GET /transactions"+query+parameter+cursor, "").want(200).body
		slowest = max(slowest, time.Since(began))
		b.StopTimer()
		cursor = gjson.Get(body, "meta.next_cursor").Str
		b.StartTimer()
	}
	b.ReportMetric(slowest.Seconds()*1000, "max-ms")
}

func benchmarkExport(b *testing.B, r *replica) {
	var rows int
	var heap uint64
	for runtime.GC(); b.Loop(); {
		req := must(http.NewRequestWithContext(b.Context(), http.MethodGet, r.url+"/v1/transactions/export", nil))
		req.Header.Set("X-Api-Key", r.APIKey)
		answer := must(http.DefaultClient.Do(req)) //nolint:bodyclose // It is closed below, out of the linter's sight.
		lines := bufio.NewScanner(answer.Body)
		for lines.Scan() {
			rows++
			if rows%50_000 == 0 {
				var stats runtime.MemStats
				runtime.ReadMemStats(&stats)
				heap = max(heap, stats.HeapAlloc)
			}
		}
		check(cmp.Or(lines.Err(), answer.Body.Close()))
	}
	b.ReportMetric(float64(rows)/b.Elapsed().Seconds(), "rows/s")
	b.ReportMetric(float64(heap>>20), "peak-heap-MiB")
}
