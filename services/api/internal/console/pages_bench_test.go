package console

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/api/internal/auth"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/historytest"
	"github.com/chainbell/chainbell/services/internal/secret"
)

const benchChannels = 20

func benchTxid(n int) string { return "0x" + secret.Hash(strconv.Itoa(n)) }

// fill stores notifications of about 2.5 KB, each with an attempt, over the last 30 days. Half are the first
// channel's, one in ten is an outbound event, and about one in a hundred is dead or waits for a retry.
func fill(n *tenant, rows int) {
	ids := []string{n.channel}
	for len(ids) < benchChannels {
		ids = append(ids, api[model.CreatedChannel](n.replica, n.APIKey, "POST /channels", `{"config":{"url":"`+hook+`"}}`).Item.ID)
	}
	start, gap := time.Now().Add(-30*day), 30*day/time.Duration(rows)
	var batch history.Batch
	for i := range rows {
		at, txid := start.Add(time.Duration(i)*gap).UnixNano(), benchTxid(i)
		entry := fmt.Sprintf(`{"chain_gid":"eip155:1","txid":%q,"address":%q,"asset_gid":"eip155:1/slip44:60","direction":"in",`+
			`"delta":{"base":"%d"},"created_at":"2026-01-01T00:00:00Z","entry_kind":"native_transfer"}`, txid, benchTxid(-i)[:42], at)
		made := &pb.Notification{Id: uuid.NewString(), ProjectId: n.ProjectID, ChannelId: ids[i%2*(i/2%benchChannels)], CreatedAt: at}
		made.Content = &pb.Notification_Transaction{Transaction: &pb.TransactionContent{
			SubscriptionId: "of-" + made.ChannelId, ChainGid: "eip155:1", Txid: txid,
		}}
		body := `{"activity":[` + strings.Repeat(entry+",", 7) + entry + `]},"references":{}`
		if i%10 == 9 {
			made.ChannelId = catalog.OutboundID(n.ProjectID)
			made.Content = &pb.Notification_Event{Event: &pb.EventContent{EventType: "wallet.created", EntityType: "wallet", EntityId: txid}}
			body = entry
		}
		historytest.Notify(&batch, made, body, &pb.Attempt{
			DeliveryId: uuid.NewString(), NotificationId: made.Id, ProjectId: n.ProjectID, ChannelId: made.ChannelId, Attempt: 1, Url: hook,
			AttemptedAt: at, Duration: int64(40 * time.Millisecond), IsSuccess: i%101 != 0, IsLast: i%202 == 0,
		})
		if len(batch.Batches) == 5000 || i == rows-1 {
			check(n.history.Write(n.t.Context(), batch))
			batch = history.Batch{}
		}
	}
}

// BenchmarkPages times whole pages, from a member's cookie to the HTML, with CHAINBELL_BENCH_ROWS notifications stored.
func BenchmarkPages(b *testing.B) {
	rows, err := strconv.Atoi(cmp.Or(os.Getenv("CHAINBELL_BENCH_ROWS"), "1000000"))
	if err != nil || rows <= 0 {
		b.Fatal("CHAINBELL_BENCH_ROWS must be a positive number")
	}
	b.Run("sqlite", func(b *testing.B) { benchmarkPages(b, historytest.SQLiteURL(b), rows) })
	b.Run("postgres", func(b *testing.B) { benchmarkPages(b, historytest.PostgresURL(b), rows) })
}

func benchmarkPages(b *testing.B, databaseURL string, rows int) {
	n := setupOn(b, databaseURL).tenant("acme")
	fill(n, rows)
	admin, _ := n.join("admin@example.com", auth.RoleAdmin, password)
	for _, each := range [][2]string{
		{"overview", ""},
		{"overview-30-days", "?period=30d"},
		{"notifications", "/notifications"},
		{"notifications-dead", "/notifications?status=dead"},
		{"notifications-of-channel", "/notifications?status=delivered&channel_id=" + n.channel},
		{"notifications-15-days-ago", "/notifications?until=" + time.Now().Add(-15*day).Format(time.DateOnly)},
		{"notifications-by-txid", "/notifications?q=" + benchTxid(rows/30*10)},
		{"notification", "/notifications/" + n.notification},
		{"channels", "/channels"},
		{"channel", "/channels/" + n.channel},
		{"outbound", "/outbound"},
	} {
		b.Run(each[0], func(b *testing.B) {
			// The slowest is usually the first, with cold caches.
			var slowest time.Duration
			for b.Loop() {
				start := time.Now()
				got := admin.get(n.base + each[1])
				slowest = max(slowest, time.Since(start))
				got.t = b
				got.want(200).without("Nothing matches", "again shortly")
			}
			b.ReportMetric(slowest.Seconds()*1000, "max-ms")
		})
	}
}
