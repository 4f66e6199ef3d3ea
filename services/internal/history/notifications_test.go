package history_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

func TestStatusFollowsAttempts(t *testing.T) {
	type step struct {
		make   func(*pb.Notification, uint32, int) *pb.Attempt
		number uint32
	}
	// The nth step happens at second 10n and takes a second.
	cases := map[string]struct {
		steps           []step
		status          history.Status
		next, delivered time.Time
	}{
		"no attempt":                        {status: "pending"},
		"a success":                         {steps: []step{{success, 1}}, status: "delivered", delivered: at(11)},
		"the latest retry counts":           {steps: []step{{failure, 1}, {failure, 2}}, status: "failed", next: at(120)},
		"a late repeat of an early attempt": {steps: []step{{failure, 2}, {failure, 1}}, status: "failed", next: at(110)},
		"the last attempt":                  {steps: []step{{failure, 1}, {lastFailure, 2}}, status: "dead"},
		"a failed resend of a pending one":  {steps: []step{{failure, 0}}, status: "pending"},
		"a failed resend keeps the retry":   {steps: []step{{failure, 1}, {failure, 0}}, status: "failed", next: at(110)},
		"a resend revives a dead one":       {steps: []step{{lastFailure, 1}, {success, 0}}, status: "delivered", delivered: at(21)},
		"delivered is final":                {steps: []step{{success, 0}, {lastFailure, 1}, {success, 0}}, status: "delivered", delivered: at(11)},
	}
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		for name, tc := range cases {
			t.Run(name, func(t *testing.T) {
				n := notification(name, "a", 0)
				record(t, store, []*pb.Notification{n})
				for i, s := range tc.steps {
					record(t, store, nil, s.make(n, s.number, 10*(i+1)))
				}
				got, attempts, err := store.Notification(t.Context(), scope, name)
				check(t, err)
				equal(t, "status", got.Status, tc.status)
				equal(t, "next attempt", got.NextAttemptAt, tc.next)
				equal(t, "delivered", got.DeliveredAt, tc.delivered)
				equal(t, "counts", []int{got.AttemptCount, len(attempts)}, []int{len(tc.steps), len(tc.steps)})
			})
		}
	})
}

func TestNotificationInFull(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		n := notification("n", "a", 1)
		first, resend := failure(n, 1, 2), failure(n, 0, 5)
		first.Version, first.ResponseBody = "v1", []byte("no")

		record(t, store, nil, resend)
		if _, _, err := store.Notification(t.Context(), scope, "n"); !errors.Is(err, sqldb.ErrNotFound) {
			t.Errorf("before the notification has arrived: %v", err)
		}
		record(t, store, []*pb.Notification{n, notification("n", "same batch", 8)}, first)
		record(t, store, []*pb.Notification{notification("n", "later batch", 9)})

		got, attempts, err := store.Notification(t.Context(), scope, "n")
		check(t, err)
		if !proto.Equal(got.Content, n) {
			t.Errorf("content = %v", got.Content)
		}
		got.Serial, got.Content = 0, nil
		want := history.Notification{
			ID: "n", Kind: history.KindChannel, ChannelID: "a", CreatedAt: at(1), TraceID: traceID,
			SubscriptionID: "sub-a", ChainGID: chain, Txid: "tx-n", Status: "failed", AttemptCount: 2,
			NextAttemptAt: at(102), LastAttemptAt: at(5), LastError: "failed at 5", Version: "v1",
		}
		equal(t, "notification", got, want)
		equal(t, "body", bodyOf(t, store, scope, "n"), "body of n")
		for _, a := range attempts {
			id, err := store.NotificationOfAttempt(t.Context(), project, "a", a.DeliveryID)
			check(t, err)
			equal(t, "found by an attempt", id, "n")
		}
		equal(t, "list", listAll(t, store, scope, history.Filter{}, 5), []history.Notification{want})
		equal(t, "first attempt", attempts[0], history.Attempt{
			DeliveryID: first.GetDeliveryId(), NotificationID: "n", ChannelID: "a", Number: 1, Version: "v1", URL: first.GetUrl(),
			StatusCode: 500, ResponseBody: []byte("no"), Error: "failed at 2", AttemptedAt: at(2), Duration: time.Second,
		})
		equal(t, "resend", []any{attempts[1].Number, attempts[1].IsResend}, []any{2, true})
		equal(t, "logs", allLogs(t, store, project, "a"), []history.Attempt{attempts[1], attempts[0]})
		equal(t, "another project's logs", allLogs(t, store, "other", "a"), nil)

		for id, scope := range map[string]history.Scope{"n": {ProjectID: "other"}, "": scope, "not \x00 an id\xff": scope} {
			if _, _, err := store.Notification(t.Context(), scope, id); !errors.Is(err, sqldb.ErrNotFound) {
				t.Errorf("Notification(%q, %q) = %v", scope.ProjectID, id, err)
			}
		}
	})
}

func TestFiltersAndBacklog(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		n := []*pb.Notification{
			notification("0", "live", 0), notification("1", "live", 1), notification("2", "live", 2), notification("3", "live", 3),
			notification("4", "off", 4), notification("5", "off", 5), notification("6", "off", 6), notification("7", "off", 7),
			notification("8", "gone", 8), notification("9", "gone", 9), event("e", "outbound", 10), notification("x", "live", 11),
		}
		n[7].IsTest, n[11].ProjectId = true, "other"
		n[5].GetTransaction().Txid, n[11].GetTransaction().Txid = "tx-1", "tx-1"
		record(t, store, n, success(n[1], 1, 20), failure(n[2], 1, 20), lastFailure(n[3], 1, 20),
			failure(n[5], 1, 20), lastFailure(n[6], 1, 20), success(n[9], 1, 20))
		scope := history.Scope{ProjectID: project, Disabled: []string{"off"}, Deleted: []string{"gone"}}

		for _, tc := range []struct {
			filter history.Filter
			want   string
		}{
			{history.Filter{}, "[e 9 8 7 6 5 4 3 2 1 0]"},
			{history.Filter{Kind: history.KindOutbound}, "[e]"},
			{history.Filter{Kind: history.KindChannel, Since: at(8)}, "[9 8]"},
			{history.Filter{Since: at(2), Until: at(7)}, "[6 5 4 3 2]"},
			{history.Filter{Since: at(9), Until: at(0).AddDate(5000, 0, 0)}, "[e 9]"},
			{history.Filter{Since: at(0).AddDate(-1000, 0, 0), Until: at(1)}, "[0]"},
			{history.Filter{ChannelID: "off"}, "[7 6 5 4]"},
			{history.Filter{SubscriptionID: "sub-live"}, "[3 2 1 0]"},
			{history.Filter{SubscriptionID: "sub-live", ChannelID: "off"}, "[]"},
			{history.Filter{Txid: "tx-1"}, "[5 1]"},
			{history.Filter{Txid: "tx-1", Status: "held"}, "[5]"},
			{history.Filter{Txid: "tx-1", Until: at(5)}, "[1]"},
			{history.Filter{Txid: "1"}, "[]"},
			{history.Filter{Status: "pending"}, "[e 7 0]"},
			{history.Filter{Status: "delivered"}, "[9 1]"},
			{history.Filter{Status: "failed"}, "[2]"},
			{history.Filter{Status: "dead"}, "[6 3]"},
			{history.Filter{Status: "dead", ChannelID: "off"}, "[6]"},
			{history.Filter{Status: "held"}, "[5 4]"},
			{history.Filter{Status: "cancelled"}, "[8]"},
			{history.Filter{Status: "no such status"}, "[]"},
		} {
			equal(t, fmt.Sprintf("%+v", tc.filter), fmt.Sprint(listIDs(t, store, scope, tc.filter)), tc.want)
		}

		held, _, err := store.Notification(t.Context(), scope, "5")
		check(t, err)
		if held.Status != "held" || !held.NextAttemptAt.IsZero() || !proto.Equal(held.Content, n[5]) {
			t.Errorf("held = %+v", held)
		}
		outbound := listAll(t, store, scope, history.Filter{Kind: history.KindOutbound}, 5)[0]
		equal(t, "event", []string{outbound.EventType, outbound.EntityType, outbound.EntityID}, []string{"wallet.created", "wallet", "w-e"})

		backlog, err := store.Backlog(t.Context(), scope)
		check(t, err)
		equal(t, "backlog", backlog, history.Backlog{
			Counts: history.Counts{Pending: 3, Failed: 1, Held: 2, Dead: 2},
			Channels: map[string]history.Counts{
				"live": {Pending: 1, Failed: 1, Dead: 1}, "off": {Pending: 1, Held: 2, Dead: 1}, "outbound": {Pending: 1},
			},
		})
	})
}

func TestPagesThroughEqualTimes(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		const count = 1100
		var notifications []*pb.Notification
		var attempts []*pb.Attempt
		for i := range count {
			n := notification(fmt.Sprint(i), fmt.Sprint("channel", i%23), i/500)
			notifications, attempts = append(notifications, n), append(attempts, success(n, 1, 5))
		}
		record(t, store, notifications, attempts...)
		for _, limit := range []int{17, 1000} {
			list := listAll(t, store, scope, history.Filter{}, limit)
			equal(t, "length", len(list), count)
			for i, n := range list {
				equal(t, "id", n.ID, fmt.Sprint(count-1-i))
			}
		}
		equal(t, "logs", len(allLogs(t, store, project, "channel0")), 48)
		for limit, want := range map[int]int{0: 20, 5000: 1000} {
			list, _, err := store.Notifications(t.Context(), scope, history.Filter{}, sqldb.Page{Limit: limit})
			check(t, err)
			equal(t, "page size", len(list), want)
		}
	})
}

func TestBadCursor(t *testing.T) {
	store := open(t, databases[0].url(t))
	for _, cursor := range []string{"?", "AAAA", "AAAAAAAAAAAAAAAAAAAAAAAAAAA"} {
		_, _, listErr := store.Notifications(t.Context(), scope, history.Filter{}, sqldb.Page{Cursor: cursor})
		_, _, logsErr := store.ChannelLogs(t.Context(), project, "a", sqldb.Page{Cursor: cursor})
		if !errors.Is(listErr, sqldb.ErrBadCursor) || !errors.Is(logsErr, sqldb.ErrBadCursor) {
			t.Errorf("cursor %q gave %v and %v", cursor, listErr, logsErr)
		}
	}
}

func TestOddBytes(t *testing.T) {
	const odd, mended = "a\x00b\xff", "a\x00b\uFFFD"
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		n, e := notification(odd, odd, 1), event("e", "outbound", 2)
		e.GetEvent().EntityId = odd
		a := failure(n, 1, 3)
		a.Error, a.ResponseBody = odd, []byte("\x1f\x8b\x00\xff")
		f := with(fact(1, "tx", included, "a"), func(_ *pb.Facts, f *pb.TransactionFact) { f.Txid, f.BlockHash = odd, odd })
		for range 2 {
			write(t, store, f, batchOf([]*pb.Notification{n, e, {}}, a, &pb.Attempt{}), history.Batch{Batches: []*pb.Batch{{}}})
		}

		got, attempts, err := store.Notification(t.Context(), scope, odd)
		check(t, err)
		equal(t, "error", got.LastError, mended)
		equal(t, "body", attempts[0].ResponseBody, a.GetResponseBody())
		equal(t, "logs", allLogs(t, store, project, odd), attempts)
		filter := history.Filter{ChannelID: odd, SubscriptionID: "sub-" + odd, Txid: "tx-" + odd}
		equal(t, "filtered", listIDs(t, store, scope, filter), []string{mended})
		equal(t, "entity", listAll(t, store, scope, history.Filter{}, 5)[0].EntityID, mended)
		_, err = store.Transactions.Get(t.Context(), project, chain, odd)
		check(t, err)
		equal(t, "the caller's message", a.GetError(), odd)
	})
}

func TestStats(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		a, b, foreign := notification("a", "c", 0), notification("b", "c", 10), notification("x", "c", 0)
		foreign.ProjectId = "other"
		slow := failure(b, 1, 70)
		slow.Duration = int64(4 * time.Second)
		// The resend comes first, so a's delivery has to move to an earlier bucket.
		record(t, store, []*pb.Notification{a, foreign}, success(a, 0, 250), success(foreign, 1, 1))
		for range 2 {
			record(t, store, nil, success(a, 1, 1), slow, success(b, 2, 99))
			record(t, store, []*pb.Notification{a, b})
		}
		got, err := store.Stats(t.Context(), scope, at(30), at(301), 2*time.Minute)
		check(t, err)
		equal(t, "buckets", got, []history.Bucket{
			{Start: at(0), Succeeded: 2, Failed: 1, Delivered: 2, MeanLatency: 46 * time.Second, MeanDuration: 2 * time.Second},
			{Start: at(120)},
			{Start: at(240), Succeeded: 1, MeanDuration: time.Second},
		})
		if _, err := store.Stats(t.Context(), scope, time.Time{}, at(0), time.Minute); err == nil {
			t.Error("centuries of minutes were not refused")
		}
	})
}
