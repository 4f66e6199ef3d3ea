package history_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/balances"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

const usd = "eip155:1/erc20:usd"

// blockOf names a block of the facts that fact makes, whose height is the length of its hash.
func blockOf(height int) string { return strings.Repeat("b", height) }

// amountsAt folds the balances, and returns those that are not 0 by "address asset", and their totals by asset.
func amountsAt(t tester, store *history.Store, height int64) map[string]int64 {
	t.Helper()
	check(t, store.Balances.Fold(t.Context(), project))
	f, heights := balances.Filter{ProjectID: project}, balances.Heights{chain: height}
	amounts := map[string]int64{}
	add := func(name, assetGID string, amount int64) {
		name += " " + strings.TrimPrefix(assetGID, "eip155:1/erc20:")
		if _, isListedTwice := amounts[name]; isListedTwice {
			t.Errorf("%s is listed twice", name)
		}
		if amount != 0 {
			amounts[name] = amount
		}
	}
	for page := (sqldb.Page{Limit: 3}); ; {
		list, cursor, err := store.Balances.List(t.Context(), f, heights, page)
		check(t, err)
		for _, b := range list {
			add(b.Address, b.Asset.GID, b.Amount.Int64())
		}
		if cursor == "" {
			break
		}
		page.Cursor = cursor
	}
	totals, err := store.Balances.Totals(t.Context(), f, heights, sqldb.Page{})
	check(t, err)
	for _, total := range totals.Totals {
		add("total", total.Asset.GID, total.Amount.Int64())
	}
	return amounts
}

// Transactions move between blocks, states and entries, and are folded at random moments in between.
func TestBalancesAreTheSumOfWhatIsInBlocks(t *testing.T) {
	t.Parallel()
	type transaction struct {
		height  int
		entries []string
	}
	const heights = 6
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		random := rand.New(rand.NewPCG(24, 1))
		pick := func(words ...string) string { return words[random.IntN(len(words))] }
		everyBlock := []string{}
		for height := range heights {
			everyBlock = append(everyBlock, blockOf(height+1))
		}
		inBlocks := map[string]transaction{}
		for second := range 150 {
			txid, tx := fmt.Sprint("tx", random.IntN(12)), transaction{height: 1 + random.IntN(heights)}
			// Some have too many entries for the transaction's row to repeat.
			for range 1 + random.IntN(3) + 20*(second%7/6) {
				tx.entries = append(tx.entries, fmt.Sprint(pick("alice", "bob", "carol"), " ", pick("usd", "eur"), " ", random.IntN(200)-80))
			}
			state := []pb.TransactionState{included, confirmed, orphaned}[random.IntN(3)]
			write(t, store, judgedIn(fact(second+1, txid, state, blockOf(tx.height), tx.entries...), everyBlock...))
			inBlocks[txid] = tx
			if state == orphaned {
				delete(inBlocks, txid)
			}
			if random.IntN(3) > 0 {
				continue
			}
			height, want := random.IntN(heights+1), map[string]int64{}
			for _, tx := range inBlocks {
				for _, entry := range tx.entries {
					var address, asset string
					var delta int64
					_, err := fmt.Sscan(entry, &address, &asset, &delta)
					check(t, err)
					for _, name := range []string{address + " " + asset, "total " + asset} {
						if tx.height <= height {
							want[name] += delta
						}
						if want[name] == 0 {
							delete(want, name)
						}
					}
				}
			}
			equal(t, fmt.Sprintf("the amounts at %d after %d facts", height, second+1), amountsAt(t, store, int64(height)), want)
		}
	})
}

func TestBalancesOutlastRetention(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		expire := func(second int) {
			_, err := store.Expire(t.Context(), at(second), at(second), nil, nil)
			check(t, err)
			_, err = store.Transactions.Get(t.Context(), project, chain, "tx")
			equal(t, "the transaction's look-up", err, sqldb.ErrNotFound)
		}
		want := map[string]int64{"alice usd": 5, "total usd": 5}
		write(t, store, fact(1, "tx", confirmed, "bb", "alice usd 5", " bob usd 7"))
		expire(10)
		equal(t, "what was never folded before it expired", amountsAt(t, store, 9), want)
		write(t, store, fact(11, "tx", mempool, "", "alice usd 5"))
		equal(t, "after a late report from the mempool", amountsAt(t, store, 9), want)
		write(t, store, fact(12, "tx", confirmed, "bb", "alice usd 5", " bob usd 7"))
		equal(t, "after a rescan has found it again", amountsAt(t, store, 9), want)
		expire(20)
		write(t, store, fact(21, "tx", confirmed, "bb", " alice usd 5", "bob usd 7"))
		equal(t, "after a rescan for another address", amountsAt(t, store, 9), map[string]int64{"alice usd": 5, "bob usd": 7, "total usd": 12})
		expire(30)
		write(t, store, fact(31, "tx", orphaned, "bb", "alice usd 5", "bob usd 7"))
		equal(t, "after a very deep reorganisation", amountsAt(t, store, 9), map[string]int64{})
	})
}

const trackedByProject = numbered(1)

// compareAlice has a node say what alice holds after a block.
func compareAlice(t tester, store *history.Store, height int64, amount string) balances.Compared {
	t.Helper()
	reading := balances.Reading{Lookup: balances.Lookup{Address: "alice", AssetGID: usd}, Height: height, Hash: "hash", Amount: amount}
	check(t, store.Balances.AddReport(t.Context(), balances.Report{ChainGID: chain, Readings: []balances.Reading{reading}}, trackedByProject, epoch))
	blocks, err := store.Balances.ReadingBlocks(t.Context())
	check(t, err)
	equal(t, "the blocks that readings wait for", len(blocks), 1)
	done, err := store.Balances.CompareReadings(t.Context(), blocks[0], trackedByProject, epoch)
	check(t, err)
	return done
}

func TestAcceptedBalancesGoThroughABackupIntoTheOtherDatabase(t *testing.T) {
	t.Parallel()
	for i, from := range databases {
		t.Run(from.name, func(t *testing.T) {
			store, restored := open(t, from.url(t)), open(t, databases[1-i].url(t))
			accept := func() {
				accepted, err := store.Balances.Accept(t.Context(), balances.Filter{ProjectID: project}, "older", epoch)
				check(t, err)
				equal(t, "the balances accepted", accepted, 1)
			}
			for height := 1; height <= 7; height += 2 {
				write(t, store, fact(height, fmt.Sprint("tx", height), confirmed, blockOf(height), "alice usd 1"))
			}
			equal(t, "the first reading", compareAlice(t, store, 2, "101"), balances.Compared{Differ: 1})
			accept()
			equal(t, "the second", compareAlice(t, store, 4, "102"), balances.Compared{Agree: 1})
			equal(t, "the third", compareAlice(t, store, 6, "50"), balances.Compared{Differ: 1})
			accept()
			write(t, store, fact(9, "not folded yet", confirmed, blockOf(9), "alice usd 1"))

			var backup bytes.Buffer
			check(t, store.Dump(t.Context(), &backup, func() error { return nil }))
			check(t, restored.Load(t.Context(), &backup))
			for height, want := range map[int64]int64{1: 1, 2: 101, 5: 103, 6: 50, 8: 51, 9: 52} {
				equal(t, fmt.Sprint("the amounts at ", height), amountsAt(t, restored, height), map[string]int64{"alice usd": want, "total usd": want})
			}
		})
	}
}

func TestAReadingThatNobodyWaitsForWaitsOutABurst(t *testing.T) {
	t.Parallel()
	store := open(t, databases[0].url(t))
	var burst []history.Batch
	for n := range 1500 {
		burst = append(burst, fact(1, fmt.Sprint("tx", n), confirmed, "b"))
	}
	write(t, store, burst...)
	equal(t, "in the burst", compareAlice(t, store, 1, "1500"), balances.Compared{})
	check(t, store.Balances.AddCheck(t.Context(), balances.Check{ID: "check", ProjectID: project, ChainGID: chain, CreatedAt: epoch}))
	equal(t, "with a check open", compareAlice(t, store, 1, "1500"), balances.Compared{Agree: 1})
}

// numbered is a project that tracks the addresses "0", "1" and so on, in one asset.
type numbered int

func (n numbered) Projects() map[string]int { return map[string]int{project: int(n)} }
func (numbered) Assets(string) []string     { return []string{usd} }
func (numbered) Trackers(string) []string   { return []string{project} }
func (numbered) Tracks(_, _ string) bool    { return true }

func (n numbered) Addresses(_ string, from, limit int) (forms []string, read, next int) {
	for next = from; next < min(from+limit, int(n)); next++ {
		forms = append(forms, fmt.Sprint(next))
	}
	return forms, len(forms), next % int(n)
}

func TestALookupIsOfferedUntilItIsAnsweredOrHasFailed(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		ctx := t.Context()
		claim := func(second, limit int) string {
			claimed, err := store.Balances.ClaimLookups(ctx, balances.LookupClaim{
				ChainGID: chain, Limit: limit, RequestedOnly: true, Now: at(second), HeldUntil: at(second + 20), Tracked: numbered(4),
			})
			check(t, err)
			var addresses string
			for _, l := range claimed.Items {
				addresses += l.Address
			}
			return addresses
		}
		lookup := func(address string) balances.Lookup { return balances.Lookup{Address: address, AssetGID: usd} }
		read := func(address, hash string) balances.ReadingBlock {
			readings := []balances.Reading{{Lookup: lookup(address), Height: 5, Hash: hash, Amount: address}}
			check(t, store.Balances.AddReport(ctx, balances.Report{ChainGID: chain, Readings: readings}, trackedByProject, at(1)))
			return balances.ReadingBlock{ChainGID: chain, Height: 5, Hash: hash}
		}
		check(t, store.Balances.AddCheck(ctx, balances.Check{ID: "check", ProjectID: project, ChainGID: chain, AssetGIDs: []string{usd}, CreatedAt: epoch}))
		equal(t, "the first two claims", claim(0, 3)+" "+claim(0, 3)+" "+claim(0, 3), "012 3 ")

		check(t, store.Balances.AddReport(ctx, balances.Report{ChainGID: chain, Unsupported: []balances.Lookup{lookup("2")}}, trackedByProject, at(1)))
		read("0", "good")
		check(t, store.Balances.DropReadings(ctx, read("1", "orphaned"), at(2)))
		equal(t, "after its block was orphaned", claim(3, 9), "1")
		_, err := store.Balances.CompareReadings(ctx, read("1", "good"), trackedByProject, at(4))
		check(t, err)
		equal(t, "one that is never reported", claim(21, 9)+" "+claim(42, 9)+" "+claim(63, 9), "3 3 ")

		checks, err := store.Balances.Checks(ctx, project)
		check(t, err)
		c := checks[0]
		equal(t, "the check", fmt.Sprint(c.Status, " ", c.Checked, c.Differences, c.Failed, c.Unsupported, c.AddressesTotal), "failed 2 1 1 1 4")
		equal(t, "its end", c.FinishedAt, at(63))
	})
}

func TestAutomaticClaimsGoOnBesideACheck(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		ctx := t.Context()
		write(t, store, fact(1, "tx", confirmed, "b", "a usd 1", "b usd 1", "c usd 1", "d usd 1", "e usd 1"))
		check(t, store.Balances.Fold(ctx, project))
		check(t, store.Balances.AddCheck(ctx, balances.Check{ID: "check", ProjectID: project, ChainGID: chain, AssetGIDs: []string{"other"}, CreatedAt: epoch}))
		var got []string
		for range 3 {
			claimed, err := store.Balances.ClaimLookups(ctx, balances.LookupClaim{
				ChainGID: chain, Limit: 2, AutomaticOnly: true, Confirmed: 9, Now: at(2), HeldUntil: at(22), Tracked: numbered(2),
			})
			check(t, err)
			for _, l := range claimed.Items {
				equal(t, "the asset", l.AssetGID, usd)
				got = append(got, l.Address)
			}
		}
		equal(t, "each claim has an idle address while there is one", got, []string{"a", "0", "b", "1", "c", "d"})
	})
}

func TestProjectsShareAStepOfTheFold(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		ofProject := func(id, txid string) history.Batch {
			return with(fact(1, txid, confirmed, "b"), func(_ *pb.Facts, f *pb.TransactionFact) { f.ProjectId = id })
		}
		burst := []history.Batch{ofProject("small", "tx"), ofProject("last", "tx")}
		for n := range 4000 {
			burst = append(burst, ofProject(project, fmt.Sprint("tx", n)))
		}
		write(t, store, burst...)
		rest, err := store.Balances.FoldSome(t.Context(), []string{"small", project, "last"})
		check(t, err)
		equal(t, "what had no room", rest, []string{"last"})
		unfolded, err := store.Balances.UnfoldedProjects(t.Context())
		check(t, err)
		slices.Sort(unfolded)
		equal(t, "what is not whole", unfolded, []string{"last", project})
		rest, err = store.Balances.FoldSome(t.Context(), unfolded)
		check(t, err)
		equal(t, "what is left", len(rest), 0)
		equal(t, "the sum", compareAlice(t, store, 1, "4000"), balances.Compared{Agree: 1})
	})
}

func TestADifferenceIsPublishedOnce(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		ctx := t.Context()
		write(t, store, fact(1, "tx", confirmed, "b", "alice usd 5"))
		claimed, err := store.Balances.ClaimLookups(ctx, balances.LookupClaim{ChainGID: chain, Limit: 9, Confirmed: 1, Now: time.Now(), Tracked: numbered(1)})
		check(t, err)
		equal(t, "the idle addresses", len(claimed.Items), 1)
		compareAlice(t, store, 3, "2")
		open, err := store.Balances.Inquiries(ctx, project, chain, ledger.InquiryOpen)
		check(t, err)
		step := balances.InquiryStep{Of: open[0], Take: func(b *ledger.Balance) bool {
			b.GiveUp(1)
			return true
		}}
		// As two replicas would.
		for range 2 {
			check(t, store.Balances.AdvanceInquiries(ctx, project, []balances.InquiryStep{step}))
		}
		events, err := store.Outbox.Oldest(ctx, 9)
		check(t, err)
		if len(events) != 1 || !bytes.Contains(events[0].Record, []byte(`"difference":{"base":"-3"},"fromHeight":1,"toHeight":3`)) {
			t.Errorf("the outbox has %+v", events)
		}
		differing, err := store.Balances.Differing(ctx)
		check(t, err)
		equal(t, "what differs", differing, []balances.Differing{{ProjectID: project, ChainGID: chain, Balances: 1}})
	})
}
