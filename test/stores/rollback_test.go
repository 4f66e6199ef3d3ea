package stores_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chainbell/chainbell/test/harness"
)

func TestAReaderIsToldThatARestoreHasTakenItsPlaceAway(t *testing.T) {
	t.Parallel()
	s, file := newSite(t).start(), filepath.Join(t.TempDir(), "backup.zip")
	s.api().Track("deposits", deposits)
	s.must("backup", file)

	var cursor string
	states := map[string]string{}
	follow := func(count int, state string) {
		harness.Eventually(t, fmt.Sprint(count, " deposits to be ", state), func() bool {
			cursor = readFeed(s.api(), cursor, func(txid, state string) { states[txid] = state })
			var found int
			for _, got := range states {
				if got == state {
					found++
				}
			}
			return found == count
		})
	}
	s.ingest().Publish(block(0, deposits, 0, 50)...)
	follow(50, "mempool")
	s.ingest().Publish(block(100, deposits, 0, 50)...)
	follow(50, "included")
	s.ingest().Heads(harness.Heads("", 100, 112)...)
	follow(50, "confirmed")

	s.stop()
	s.must("restore", "--overwrite", file)
	s.start()
	s.api().Must(410, "GET", "/transactions/changes?after="+cursor, "")
	// The feed passes the reader's old place.
	s.ingest().Publish(block(100, deposits, 0, 130)...)
	s.api().Await("/transactions/"+harness.Ethereum+"/"+harness.Txid(129), "item.state", "included")
	s.ingest().Heads(harness.Heads("", 100, 112)...)
	s.api().Await("/transactions/"+harness.Ethereum+"/"+harness.Txid(129), "item.state", "confirmed")
	s.api().Must(410, "GET", "/transactions/changes?after="+cursor, "")
	cursor = ""
	clear(states)
	follow(130, "confirmed")
}

func TestATransactionConfirmsAfterTheBrokerHasGoneBackAndTheHistoryHasNot(t *testing.T) {
	t.Parallel()
	s, receiver := newSite(t).start(), harness.NewReceiver(t)
	registerSide(s)
	s.api().Track("deposits", deposits, onlySide)
	s.api().Subscribe(s.api().Channel(receiver.URL), `{"kind":"network"}`, `"filter":{"addresses":["`+deposits+`"]}`)
	s.kill()
	earlier := s.copy(t)

	// The other chain uses up sequences, which the broker is about to use again.
	s.start()
	for height := 10; height < 40; height++ {
		s.ingest().Publish(onSide(block(height, onlySide, height, 1)...)...)
		s.ingest().Heads(onSide(harness.Heads("", height, height)...)...)
	}
	s.api().Await("/transactions/"+side+"/"+harness.Txid(37), "item.state", "confirmed")
	deposit, path := harness.Deposit(1, deposits), "/transactions/"+harness.Ethereum+"/"+harness.Txid(1)
	s.ingest().Publish(deposit)
	s.ingest().Heads(harness.Heads("", 100, 101)...)
	s.api().Await(path, "item.depth", "1")
	s.kill()

	// Everything but the history goes back, as when it alone was synced.
	for _, name := range []string{"history.db", "history.db-wal", "history.db-shm"} {
		check(t, os.Rename(filepath.Join(s.dir, name), filepath.Join(earlier.dir, name)))
	}
	s = earlier.start()
	s.ingest().Publish(deposit)
	s.ingest().Heads(harness.Heads("", 100, 318)...)
	equal(t, "the webhook", receiver.Expect(1)[0].Get("item.txid").Str, harness.Txid(1))
	s.api().Await(path, "item.state", "confirmed")
	s.api().Await(path, "item.depth", "218")
}
