package history_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
	"github.com/chainbell/chainbell/services/internal/history/txread"
)

// follow reads the feed to its end, and moves the cursor on.
func follow(t *testing.T, store *history.Store, cursor *string) (changes []string) {
	t.Helper()
	for {
		page, next, err := store.Transactions.Changes(t.Context(), project, sqldb.Page{Limit: 3, Cursor: *cursor}, at(1000))
		check(t, err)
		for _, tx := range page {
			changes = append(changes, tx.Txid+" "+string(tx.State))
		}
		*cursor = next
		if len(page) == 0 {
			return changes
		}
	}
}

func TestWhatCountsAsAChange(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		var cursor string
		for i, step := range []struct {
			batch history.Batch
			want  string
		}{
			{fact(1, "tx", mempool, ""), "tx mempool"},
			{fact(2, "tx", mempool, ""), ""},
			{fact(3, "tx", included, "a", "alice usd 1", " bob usd 2"), "tx included"},
			{merge(fact(4, "tx", included, "a", "alice usd 1", " bob usd 2"), blockFact(5, ranked("a", 1)), tip(6, 9)), ""},
			{fact(7, "tx", included, "a", "alice usd 1", "bob usd 2"), "tx included"},
			{fact(8, "tx", included, "a", " alice usd 1", "bob usd 2"), ""},
			{fact(10, "tx", included, "b", "alice usd 1", "bob usd 2"), "tx included"},
			{fact(11, "tx", confirmed, "b", "alice usd 1", "bob usd 2"), "tx confirmed"},
			{merge(fact(1, "tx", mempool, ""), blockFact(9, &pb.BlockFact{Hash: "b", State: orphaned})), ""},
			{blockFact(12, &pb.BlockFact{Hash: "b", State: orphaned}), "tx orphaned"},
		} {
			check(t, store.Write(t.Context(), step.batch))
			equal(t, fmt.Sprint("step ", i), strings.Join(follow(t, store, &cursor), ", "), step.want)
		}
	})
}

func TestAReaderMissesNothingOfConcurrentWriters(t *testing.T) {
	onEachURL(t, func(t *testing.T, url string) {
		const writers, each = 4, 40
		var writing sync.WaitGroup
		for w := range writers {
			store := open(t, url)
			writing.Go(func() {
				for i := range each {
					batch := fact(i+1, fmt.Sprint(w, "-", i), included, "a")
					batch.Batches[0].Facts.ChainGid = fmt.Sprint("eip155:", w)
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
		check(t, store.Write(t.Context(), merge(fact(1, "waits", included, "a"), blockFact(2, ranked("a", 1)), fact(3, "old", mempool, ""), fact(50, "new", mempool, ""))))
		read := func(cursor string, second int) (string, error) {
			_, next, err := store.Transactions.Changes(t.Context(), project, sqldb.Page{Limit: 1, Cursor: cursor}, at(second))
			return next, err
		}
		behind, _ := read("", 60)
		stale, _ := read(behind, 5)
		current, _ := read(behind, 60)
		_, err := store.Expire(t.Context(), at(10), at(10), nil, nil)
		check(t, err)
		restarted, _ := read("", 60)
		for cursor, want := range map[string]error{behind: sqldb.ErrExpiredCursor, stale: sqldb.ErrExpiredCursor, current: nil, restarted: nil, "x": sqldb.ErrBadCursor} {
			if _, err := read(cursor, 61); !errors.Is(err, want) {
				t.Errorf("Changes(%s) = %v; want %v", cursor, err, want)
			}
		}
	})
}

// A database's own tools put back every row as it was, and tell nobody.
func TestACursorFromBeforeARestoreExpiresThoughTheFeedHasGrown(t *testing.T) {
	for _, how := range []string{"by Load", "behind a restart", "behind a running recorder"} {
		t.Run(how, func(t *testing.T) {
			onEachURL(t, func(t *testing.T, url string) {
				store := open(t, url)
				deposit := func(name string, count int) {
					for i := range count {
						write(t, store, fact(i, fmt.Sprint(name, i), confirmed, "a"))
					}
				}
				var early, late string
				deposit("kept", 2)
				follow(t, store, &early)
				var backup bytes.Buffer
				check(t, store.Dump(t.Context(), &backup, func() error { return nil }))
				deposit("lost", 5)
				follow(t, store, &late)

				check(t, store.Load(t.Context(), &backup))
				if how != "by Load" {
					execute(t, url, "DELETE FROM restores")
				}
				if how == "behind a restart" {
					store = open(t, url)
				}
				deposit("new", 8)
				_, _, err := store.Transactions.Changes(t.Context(), project, sqldb.Page{Cursor: late}, at(1000))
				equal(t, "a cursor from after the backup", err, sqldb.ErrExpiredCursor)
				if how == "by Load" {
					_, _, err = store.Transactions.Changes(t.Context(), project, sqldb.Page{Cursor: early}, at(1000))
					equal(t, "a cursor from before the backup", err, sqldb.ErrExpiredCursor)
				} else {
					equal(t, "after a cursor that has lost nothing", len(follow(t, store, &early)), 8)
				}
				var fresh string
				equal(t, "from the start", len(follow(t, store, &fresh)), 10)
			})
		})
	}
}

func TestEveryFilterListsWhatAScanWould(t *testing.T) {
	type made struct {
		txid, chain string
		state       txdata.State
		second      int
		entries     []string
	}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(values ...string) string { return values[random.IntN(len(values))] }
	var all []made
	var first, second history.Batch
	for i := range 150 {
		tx := made{txid: fmt.Sprint("tx", i), chain: pick(chain, chain, "eip155:2"), state: txdata.StateIncluded, second: i + 1}
		for range 1 + random.IntN(3) {
			tx.entries = append(tx.entries, pick("alice", "alice", "bob")+" "+pick("usd", "eur")+" "+pick("1", "-1"))
		}
		// The record from the mempool has another time and other entries, which must leave every index.
		facts := []history.Batch{fact(1, tx.txid, mempool, "", "carol usd 1"), fact(2, tx.txid, included, "a", tx.entries...)}
		if i%10 == 0 {
			facts[1], tx.state = fact(2, tx.txid, mempool, "", tx.entries...), txdata.StateMempool
		}
		for j, b := range facts {
			with(b, func(facts *pb.Facts, f *pb.TransactionFact) {
				facts.ChainGid, f.CreatedAt = tx.chain, at(tx.second*j).UnixNano()
			})
		}
		all, first, second = append(all, tx), merge(first, facts[0]), merge(second, facts[1])
	}
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		write(t, store, first)
		write(t, store, second)
		for range 60 {
			address, asset, since, until := pick("", "alice", "bob", "carol"), pick("", "usd"), random.IntN(60), 100+random.IntN(60)
			f := txread.Filter{
				ProjectID: project, ChainGIDs: strings.Fields(pick(chain, chain+" eip155:2")), State: txdata.State(pick("", "", "mempool", "included")),
				Addresses: strings.Fields(address), Direction: pick("", "in", "out"), Since: at(since), Until: at(until),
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
			for page := (sqldb.Page{Limit: 1 + random.IntN(20)}); ; {
				list, cursor, err := store.Transactions.List(t.Context(), f, page)
				check(t, err)
				for _, tx := range list {
					listed = append(listed, tx.Txid)
				}
				page.Cursor = cursor
				if cursor == "" {
					break
				}
			}
			check(t, store.Transactions.Export(t.Context(), f, func(page []txread.Transaction) error {
				for _, tx := range page {
					exported = append(exported, tx.Txid)
				}
				return nil
			}))
			equal(t, fmt.Sprintf("%+v", f), [2][]string{listed, exported}, [2][]string{want, want})
		}
	})
}
