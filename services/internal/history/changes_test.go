package history_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chainbell/chainbell/services/internal/history"
)

// follow reads the feed to its end, and moves the cursor on.
func follow(t *testing.T, store *history.Store, cursor *string) (changes []string) {
	t.Helper()
	for {
		page, next, err := store.Changes(t.Context(), project, history.Page{Limit: 3, Cursor: *cursor}, at(1000))
		check(t, err)
		for _, tx := range page {
			changes = append(changes, tx.Txid+" "+string(tx.State))
		}
		if *cursor = next; len(page) == 0 {
			return changes
		}
	}
}

func TestWhatCountsAsAChange(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		var cursor string
		fewer := report(7, "tx", "a", "alice usd 1", "bob usd 2")
		fewer.Reports[0].Sequence, fewer.Reports[0].GetReports()[0].Owners[0].Entries = 8, []uint32{1}
		for i, step := range []struct {
			batch history.Batch
			want  string
		}{
			{report(1, "tx", ""), "tx mempool"},
			{report(2, "tx", ""), ""},
			{report(3, "tx", "a"), "tx included"},
			{merge(report(4, "tx", "a"), verdict(5, "a", included), tip(6, 9)), ""},
			{report(7, "tx", "a", "alice usd 1", "bob usd 2"), "tx included"},
			{fewer, ""},
			{merge(verdict(9, "a", orphaned), report(10, "tx", "b")), "tx included"},
			{verdict(11, "b", confirmed), "tx confirmed"},
			{merge(report(1, "tx", ""), verdict(9, "b", orphaned)), ""},
		} {
			check(t, store.Write(t.Context(), step.batch))
			equal(t, fmt.Sprint("step ", i), strings.Join(follow(t, store, &cursor), ", "), step.want)
		}
	})
}

// Chains are written side by side, and so commit in any order.
func TestAReaderMissesNothingOfConcurrentWriters(t *testing.T) {
	onEachURL(t, func(t *testing.T, url string) {
		const writers, each = 4, 40
		var writing sync.WaitGroup
		for w := range writers {
			store := open(t, url)
			writing.Go(func() {
				for i := range uint64(each) {
					batch := report(i+1, fmt.Sprint(w, "-", i), "a")
					batch.Reports[0].ChainGid = fmt.Sprint("eip155:", w)
					if err := store.Write(t.Context(), batch); err != nil {
						t.Errorf("Write() = %v", err)
					}
				}
			})
		}
		store, done := open(t, url), make(chan struct{})
		go func() {
			writing.Wait()
			close(done)
		}()
		var cursor string
		var seen []string
		for isLast := false; !isLast; seen = append(seen, follow(t, store, &cursor)...) {
			select {
			case <-done:
				isLast = true
			default:
			}
		}
		slices.Sort(seen)
		equal(t, "changes, and distinct ones", [2]int{len(seen), len(slices.Compact(seen))}, [2]int{writers * each, writers * each})
	})
}

func TestACursorExpiresWithWhatItHasNotSeen(t *testing.T) {
	onEachURL(t, func(t *testing.T, url string) {
		store := open(t, url)
		check(t, store.Write(t.Context(), merge(report(1, "waits", "a"), verdict(2, "a", included), report(3, "old", ""), report(50, "new", ""))))
		read := func(cursor string, second int) (string, error) {
			_, next, err := store.Changes(t.Context(), project, history.Page{Limit: 1, Cursor: cursor}, at(second))
			return next, err
		}
		behind, _ := read("", 60)
		stale, _ := read(behind, 5)
		current, _ := read(behind, 60)
		_, err := store.Expire(t.Context(), at(10), nil, nil)
		check(t, err)
		restarted, _ := read("", 60)
		for cursor, want := range map[string]error{behind: history.ErrExpiredCursor, stale: history.ErrExpiredCursor, current: nil, restarted: nil, "x": history.ErrBadCursor} {
			if _, err := read(cursor, 61); !errors.Is(err, want) {
				t.Errorf("Changes(%s) = %v; want %v", cursor, err, want)
			}
		}
		execute(t, url, "UPDATE feeds SET last_change = 1")
		if _, err := read(current, 61); !errors.Is(err, history.ErrExpiredCursor) {
			t.Errorf("after a restore: %v", err)
		}
	})
}

func TestEveryFilterListsWhatAScanWould(t *testing.T) {
	type made struct {
		txid, chain string
		state       history.State
		second      int
		entries     []string
	}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(values ...string) string { return values[random.IntN(len(values))] }
	var all []made
	var batch history.Batch
	for i := range 150 {
		tx := made{txid: fmt.Sprint("tx", i), chain: pick(chain, chain, "eip155:2"), state: history.StateIncluded, second: i + 1}
		for range 1 + random.IntN(3) {
			tx.entries = append(tx.entries, pick("alice", "alice", "bob")+" "+pick("usd", "eur")+" "+pick("1", "-1"))
		}
		// The report from the mempool stays behind in every index.
		reports := []history.Batch{report(uint64(tx.second), tx.txid, "", tx.entries...), report(uint64(tx.second), tx.txid, "a", tx.entries...)}
		if i%10 == 0 {
			reports, tx.state = reports[:1], history.StateMempool
		}
		for _, r := range reports {
			r.Reports[0].ChainGid = tx.chain
		}
		all, batch = append(all, tx), merge(append(reports, batch)...)
	}
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		check(t, store.Write(t.Context(), batch))
		for range 60 {
			address, asset, since, until := pick("", "alice", "bob", "carol"), pick("", "usd"), random.IntN(60), 100+random.IntN(60)
			f := history.TransactionFilter{
				ProjectID: project, ChainGIDs: strings.Fields(pick(chain, chain+" eip155:2")), State: history.State(pick("", "", "mempool", "included")),
				Address: address, Direction: pick("", "in", "out"), Since: at(since), Until: at(until),
			}
			if asset != "" {
				f.AssetGID = chain + "/erc20:" + asset
			}
			var want, listed, exported []string
			for _, tx := range slices.Backward(all) {
				if slices.Contains(f.ChainGIDs, tx.chain) && (f.State == "" || f.State == tx.state) && since <= tx.second && tx.second < until &&
					slices.ContainsFunc(tx.entries, func(e string) bool {
						return strings.Contains(e, address) && strings.Contains(e, asset) && (f.Direction == "" || strings.Contains(e, "-") == (f.Direction == "out"))
					}) {
					want = append(want, tx.txid)
				}
			}
			for page := (history.Page{Limit: 1 + random.IntN(20)}); ; {
				list, cursor, err := store.Transactions(t.Context(), f, page)
				check(t, err)
				for _, tx := range list {
					listed = append(listed, tx.Txid)
				}
				if page.Cursor = cursor; cursor == "" {
					break
				}
			}
			check(t, store.Export(t.Context(), f, func(run []history.Transaction) error {
				for _, tx := range run {
					exported = append(exported, tx.Txid)
				}
				return nil
			}))
			equal(t, fmt.Sprintf("%+v", f), [2][]string{listed, exported}, [2][]string{want, want})
		}
	})
}
