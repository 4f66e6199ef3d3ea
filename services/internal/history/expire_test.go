package history_test

import (
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history"
)

// connect goes round the store, to see or change what it can't.
func connect(t *testing.T, url string) *sql.DB {
	t.Helper()
	driver := "pgx"
	if path, ok := strings.CutPrefix(url, "sqlite:"); ok {
		driver, url = "sqlite", path
	}
	db, err := sql.Open(driver, url)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return db
}

func parkedSequences(t *testing.T, store *history.Store, endpoint string) (sequences []uint64) {
	t.Helper()
	due, err := store.Due(t.Context(), endpoint, at(1000), 10)
	check(t, err)
	for _, p := range due {
		sequences = append(sequences, p.Sequence)
	}
	return sequences
}

func TestExpireKeepsWhatIsLive(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		ctx := t.Context()
		n := []*pb.Notification{
			notification("pending", "live", 0), notification("failed", "live", 1), notification("dead", "live", 2),
			notification("delivered", "live", 3), notification("held", "off", 4), notification("test", "off", 5),
			notification("cancelled", "gone", 6), notification("recent", "live", 100),
		}
		n[5].IsTest = true
		record(t, store, n, failure(n[1], 1, 7), lastFailure(n[2], 1, 7), success(n[3], 1, 7), success(n[7], 1, 101))
		check(t, store.Write(ctx, merge(
			report(1, "tx-pending", "a"), report(2, "tx-delivered", "a"), verdict(3, "a", confirmed),
			report(4, "seen again", "b"), report(200, "seen again", ""))))
		for _, channel := range []string{"live", "off"} {
			check(t, store.Park(ctx, []history.Parked{{EndpointID: channel, Sequence: 1, DueAt: at(1)}, {EndpointID: channel, Sequence: 2, DueAt: at(100)}}))
		}

		removed, err := store.Expire(ctx, at(100), []string{"off"}, []string{"gone"})
		check(t, err)
		equal(t, "removed", removed, 4)
		equal(t, "left", listIDs(t, store, scope, history.Filter{}), []string{"recent", "test", "failed", "pending"})
		equal(t, "attempts", len(allLogs(t, store, project, "live")), 2)
		known, err := store.Known(ctx, []string{"dead", "failed", "recent"})
		check(t, err)
		equal(t, "known", known, map[string]bool{"failed": true, "recent": true})
		backlog, err := store.Backlog(ctx, scope)
		check(t, err)
		equal(t, "backlog", backlog.Counts, history.Counts{Pending: 2, Failed: 1})
		equal(t, "held of the enabled channel", parkedSequences(t, store, "live"), []uint64{1, 2})
		equal(t, "held of the disabled channel", parkedSequences(t, store, "off"), []uint64{2})

		for txid, want := range map[string]history.State{"tx-pending": "confirmed", "seen again": "included"} {
			got, err := store.Transaction(ctx, project, chain, txid)
			check(t, err)
			equal(t, txid, got.State, want)
		}
		if _, err := store.Transaction(ctx, project, chain, "tx-delivered"); !errors.Is(err, history.ErrNotFound) {
			t.Errorf("a report that nothing names: %v", err)
		}
	})
}

func TestExpireLeavesNothingBehind(t *testing.T) {
	onEachURL(t, func(t *testing.T, url string) {
		// More than one step's worth, in one route and in many.
		const count = 900
		history.ShortenSteps(t, 400)
		store := open(t, url)
		source := traffic{gap: time.Second, subscription: func(n int) int { return n % 2 * (n % 100) }}
		for range 3 {
			check(t, store.Write(t.Context(), source.next(count/3)))
		}
		check(t, store.Write(t.Context(), verdict(1, nthTxid(-1), confirmed)))
		record(t, store, nil, failure(notification("never arrives", "a", 0), 1, 1))
		held := make([]history.Parked, count)
		for i := range held {
			held[i] = history.Parked{EndpointID: "off", Sequence: uint64(i)}
		}
		check(t, store.Park(t.Context(), held))

		for _, step := range []struct{ before, removed int }{{111, 111}, {2 * count, count - 111}} {
			removed, err := store.Expire(t.Context(), at(step.before), []string{"off"}, nil)
			check(t, err)
			equal(t, "removed", removed, step.removed)
			equal(t, "left", len(listAll(t, store, scope, history.Filter{}, 1000)), max(0, count-step.before))
		}
		db := connect(t, url)
		for _, table := range strings.Fields("routes notifications attempts rollups records reports activity verdicts parked") {
			var rows int
			check(t, db.QueryRowContext(t.Context(), fmt.Sprint("SELECT COUNT(*) FROM ", table)).Scan(&rows))
			equal(t, table, rows, 0)
		}
	})
}
