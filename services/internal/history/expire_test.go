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
	"github.com/chainbell/chainbell/services/internal/history/parked"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
	"github.com/chainbell/chainbell/services/internal/history/txread"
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

func countRows(t *testing.T, url string, tables ...string) (counts []int) {
	t.Helper()
	db := connect(t, url)
	for _, table := range tables {
		var rows int
		check(t, db.QueryRowContext(t.Context(), fmt.Sprint("SELECT COUNT(*) FROM ", table)).Scan(&rows))
		counts = append(counts, rows)
	}
	return counts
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
		write(t, store, fact(1, "tx-pending", confirmed, "a"), fact(2, "tx-delivered", confirmed, "a"),
			fact(4, "seen again", included, "b"), fact(200, "seen again", mempool, ""))
		for _, channel := range []string{"live", "off"} {
			write(t, store, parking(row(channel, channel+" old", 1, 1), row(channel, channel+" new", 1, 100)))
		}

		removed, err := store.Expire(ctx, at(100), time.Time{}, []string{"off"}, []string{"gone"})
		check(t, err)
		equal(t, "removed", removed, 4)
		equal(t, "left", listIDs(t, store, scope, history.Filter{}), []string{"recent", "test", "failed", "pending"})
		equal(t, "attempts", len(allLogs(t, store, project, "live")), 2)
		backlog, err := store.Backlog(ctx, scope)
		check(t, err)
		equal(t, "backlog", backlog.Counts, history.Counts{Pending: 2, Failed: 1})
		counts, err := store.Parked.Count(ctx, at(100))
		check(t, err)
		equal(t, "parked", counts, map[string]parked.Count{"live": {Due: 2}, "off": {Due: 1}})

		list := func(since time.Time) (int, error) {
			found, _, err := store.Transactions.List(ctx, txread.Filter{ProjectID: project, ChainGIDs: []string{chain}, Since: since}, sqldb.Page{})
			return len(found), err
		}
		kept, err := list(at(-1000))
		check(t, err)
		equal(t, "transactions, kept for good", kept, 3)
		_, err = store.Expire(ctx, at(100), at(100), nil, nil)
		check(t, err)
		_, err = list(at(99))
		equal[error](t, "since before what is kept", err, &txread.ExpiredError{KeptFrom: at(100)})
		_, err = list(at(100))
		check(t, err)

		for txid, want := range map[string]txdata.State{"tx-pending": "confirmed", "seen again": "included"} {
			got, err := store.Transactions.Get(ctx, project, chain, txid)
			check(t, err)
			equal(t, txid, got.State, want)
		}
		if _, err := store.Transactions.Get(ctx, project, chain, "tx-delivered"); !errors.Is(err, sqldb.ErrNotFound) {
			t.Errorf("a transaction that nothing names: %v", err)
		}
	})
}

func TestExpireWaitsForAResend(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		n := []*pb.Notification{notification("resent", "live", 0), notification("held", "off", 1)}
		record(t, store, n, lastFailure(n[0], 1, 2), lastFailure(n[1], 1, 2))
		resend := row("live", "resent", 0, 3)
		write(t, store, parking(resend, row("off", "held", 0, 3)))
		expire := func() []string {
			_, err := store.Expire(t.Context(), at(100), time.Time{}, []string{"off"}, nil)
			check(t, err)
			return listIDs(t, store, scope, history.Filter{})
		}
		equal(t, "left", expire(), []string{"resent"})
		write(t, store, outcome(&pb.Outcomes{Finished: []*pb.Parked{resend}}))
		equal(t, "left once it is sent", len(expire()), 0)
	})
}

func TestExpireLeavesNothingBehind(t *testing.T) {
	onEachURL(t, func(t *testing.T, url string) {
		// More than one step's worth, in one route and in many.
		const count = 900
		shortenSteps(t, 400)
		store := open(t, url)
		source := traffic{gap: time.Second, subscription: func(n int) int { return n % 2 * (n % 100) }}
		for range 3 {
			check(t, store.Write(t.Context(), source.next(count/3)))
		}
		check(t, store.Write(t.Context(), fact(1, nthTxid(0), confirmed, "another record", "bob eur 1")))
		record(t, store, nil, failure(notification("never arrives", "a", 0), 1, 1))
		held := make([]*pb.Parked, count)
		for i := range held {
			held[i] = row("off", fmt.Sprint(i), 1, 0)
		}
		write(t, store, parking(held...))

		for _, step := range []struct{ before, removed int }{{111, 111}, {2 * count, count - 111}} {
			removed, err := store.Expire(t.Context(), at(step.before), at(step.before), []string{"off"}, nil)
			check(t, err)
			equal(t, "removed", removed, step.removed)
			equal(t, "left", len(listAll(t, store, scope, history.Filter{}, 1000)), max(0, count-step.before))
		}
		for _, table := range strings.Fields("routes notifications attempts rollups records transactions activity blocks parked") {
			equal(t, table, countRows(t, url, table), []int{0})
		}
	})
}

// shortenSteps lets a test of few rows take several steps.
func shortenSteps(t *testing.T, size int) {
	before := sqldb.StepSize
	sqldb.StepSize = size
	t.Cleanup(func() { sqldb.StepSize = before })
}
