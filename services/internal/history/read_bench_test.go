package history_test

import (
	"errors"
	"testing"
	"time"

	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

// The subscriptions of the read benchmark's project that are out of the ordinary. The rest have even shares.
const (
	// busy has half of all notifications, and rare only the first three.
	busy, rare = 0, 2
	// The channels of these are disabled and deleted, and none of their notifications has been attempted.
	onDisabled, onDeleted = 4, 6
	firstOrdinary         = 8
)

// fill stores rows notifications of one project, spread over 30 days, nearly all of them delivered.
func fill(b *testing.B, store *history.Store, rows int) {
	ordinary := setting(b, "CHAINBELL_BENCH_SUBSCRIPTIONS", 200)
	subscription := func(n int) int {
		switch {
		case n < 3:
			return rare
		case n%100 == 1:
			return onDisabled
		case n%100 == 3:
			return onDeleted
		case n%2 == 0:
			return busy
		}
		return firstOrdinary + n/2%ordinary
	}
	source := traffic{gap: 30 * 24 * time.Hour / time.Duration(rows), subscription: subscription}
	for source.made < rows {
		first := source.made
		batch := source.next(min(5000, rows-first))
		attempts := batch.Outcomes[0].Attempts[:0]
		for i, a := range batch.Outcomes[0].Attempts {
			switch n := first + i; {
			case subscription(n) == onDisabled, subscription(n) == onDeleted, n%10_007 == 5:
				continue
			case n%1009 == 6:
				a.IsSuccess = false
			case n%100_003 == 8:
				a.IsSuccess, a.IsLast = false, true
			}
			attempts = append(attempts, a)
		}
		batch.Outcomes[0].Attempts = attempts
		check(b, store.Write(b.Context(), batch))
	}
}

// BenchmarkRead times every kind of read with CHAINBELL_BENCH_ROWS notifications stored. Lists ask for 100.
func BenchmarkRead(b *testing.B) {
	rows := setting(b, "CHAINBELL_BENCH_ROWS", 1_000_000)
	for _, database := range databases {
		b.Run(database.name, func(b *testing.B) {
			store := open(b, database.url(b))
			fill(b, store, rows)
			scope := history.Scope{
				ProjectID: project,
				Disabled:  []string{nthID("channel", onDisabled/2)},
				Deleted:   []string{nthID("channel", onDeleted/2)},
			}
			benchmarkLists(b, store, scope, rows)
			benchmarkLookups(b, store, scope, rows)
			// Last, since each call removes another hour of the history.
			measure(b, "expire-an-hour", func(i int) error {
				before := epoch.Add(time.Duration(i+1) * time.Hour)
				_, err := store.Expire(b.Context(), before, before, scope.Disabled, scope.Deleted)
				return err
			})
		})
	}
}

// measure also reports the slowest call, which is usually the first, with cold caches.
func measure(b *testing.B, name string, call func(i int) error) {
	b.Run(name, func(b *testing.B) {
		var slowest time.Duration
		for i := 0; b.Loop(); i++ {
			start := time.Now()
			check(b, call(i))
			slowest = max(slowest, time.Since(start))
		}
		b.ReportMetric(slowest.Seconds()*1000, "max-ms")
	})
}

func benchmarkLists(b *testing.B, store *history.Store, scope history.Scope, rows int) {
	type listCase struct {
		name   string
		filter history.Filter
	}
	busyChannel, rareChannel := nthID("channel", busy/2), nthID("channel", rare/2)
	cases := []listCase{
		{"all", history.Filter{}},
		{"kind-absent", history.Filter{Kind: history.KindOutbound}},
		{"channel-busy", history.Filter{ChannelID: busyChannel}},
		{"channel-ordinary", history.Filter{ChannelID: nthID("channel", firstOrdinary/2+1)}},
		{"channel-rare", history.Filter{ChannelID: rareChannel}},
		{"channel-absent", history.Filter{ChannelID: "absent"}},
		{"subscription-busy", history.Filter{SubscriptionID: nthID("subscription", busy)}},
		{"subscription-rare", history.Filter{SubscriptionID: nthID("subscription", rare)}},
		{"subscription-absent", history.Filter{SubscriptionID: "absent"}},
		{"subscription-and-other-channel", history.Filter{SubscriptionID: nthID("subscription", busy), ChannelID: rareChannel}},
		{"txid", history.Filter{Txid: nthTxid(rows / 3)}},
		{"txid-absent", history.Filter{Txid: "absent"}},
		{"txid-and-channel", history.Filter{Txid: nthTxid(10), ChannelID: busyChannel}},
		{"since", history.Filter{Since: epoch.AddDate(0, 0, 15)}},
		{"until", history.Filter{Until: epoch.AddDate(0, 0, 15)}},
		{"between-and-channel", history.Filter{Since: epoch.AddDate(0, 0, 1), Until: epoch.AddDate(0, 0, 2), ChannelID: busyChannel}},
	}
	for _, status := range []history.Status{"pending", "delivered", "failed", "dead", "held", "cancelled"} {
		cases = append(cases,
			listCase{string(status), history.Filter{Status: status}},
			listCase{string(status) + "-and-channel", history.Filter{Status: status, ChannelID: busyChannel}})
	}
	for _, c := range cases {
		// Each call takes the next page, so that most of what it reads is not in SQLite's cache.
		page := sqldb.Page{Limit: 100}
		measure(b, "list/"+c.name, func(int) (err error) {
			_, page.Cursor, err = store.Notifications(b.Context(), scope, c.filter, page)
			return err
		})
	}
	page := sqldb.Page{Limit: 100}
	measure(b, "logs", func(int) (err error) {
		_, page.Cursor, err = store.ChannelLogs(b.Context(), project, busyChannel, page)
		return err
	})
}

func benchmarkLookups(b *testing.B, store *history.Store, scope history.Scope, rows int) {
	ctx := b.Context()
	scattered := func(i int) int { return i * 7919 % rows }
	measure(b, "id", func(i int) error {
		_, _, err := store.Notification(ctx, scope, nthID("notification", scattered(i)))
		return err
	})
	measure(b, "transaction", func(i int) error {
		_, err := store.Transactions.Get(ctx, project, chain, nthTxid(scattered(i)))
		return err
	})
	measure(b, "delivered-500", func(i int) error {
		ids := make([]string, 500)
		for j := range ids {
			ids[j] = nthID("notification", scattered(i*len(ids)+j))
		}
		_, err := store.Delivered(ctx, ids)
		return err
	})
	measure(b, "overview-30-days", func(int) error {
		_, statsErr := store.Stats(ctx, scope, epoch, epoch.AddDate(0, 0, 30), 6*time.Hour)
		_, backlogErr := store.Backlog(ctx, scope)
		return errors.Join(statsErr, backlogErr)
	})
}
