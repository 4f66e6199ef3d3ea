package history_test

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
	"github.com/chainbell/chainbell/services/internal/history/txread"
)

// seedRapid makes property tests repeatable and quick, unless the command line asks otherwise.
func seedRapid(t *testing.T) {
	defaults := map[string]string{"rapid.seed": "1", "rapid.checks": "30", "rapid.nofailfile": "true"}
	flag.Visit(func(f *flag.Flag) { delete(defaults, f.Name) })
	for name, value := range defaults {
		check(t, flag.Set(name, value))
	}
}

// story is a project's and a chain's messages, one to a batch.
type story struct {
	name    string
	ids     []string
	batches []history.Batch
}

func drawStory(t *rapid.T, name string) story {
	s := story{name: name}
	channels, outcomes := rapid.SampledFrom([]string{"live", "off"}), rapid.SampledFrom([]string{"success", "failure", "last"})
	for i := range rapid.IntRange(1, 4).Draw(t, "notifications") {
		n := notification(fmt.Sprint(name, "/", i), channels.Draw(t, "channel"), i)
		n.ProjectId = name
		s.ids, s.batches = append(s.ids, n.GetId()), append(s.batches, batchOf([]*pb.Notification{n}))
		for j := range rapid.IntRange(0, 4).Draw(t, "attempts") {
			outcome := map[string]func(*pb.Notification, uint32, int) *pb.Attempt{"success": success, "failure": failure, "last": lastFailure}
			// Times tie within a notification, but not across two, whose order in a log is then that of arrival.
			a := outcome[outcomes.Draw(t, "outcome")](n, rapid.Uint32Range(0, 3).Draw(t, "number"), 40*rapid.IntRange(1, 4).Draw(t, "time")+i)
			a.DeliveryId, a.Version = fmt.Sprint(n.GetId(), "/", j), fmt.Sprint("v", j)
			s.batches = append(s.batches, batchOf(nil, a))
		}
	}
	blocks, states := rapid.SampledFrom([]string{"a", "bb"}), rapid.SampledFrom([]pb.TransactionState{included, confirmed, orphaned})
	// Each block's record has its own order of entries.
	records := map[string][]string{"": {"alice", "bob"}, "a": {"carol", "bob", "alice"}, "bb": {"bob", "carol", "bob"}}
	for i := range rapid.IntRange(0, 9).Draw(t, "facts") {
		state, block := states.Draw(t, "state"), blocks.Draw(t, "block")
		var one history.Batch
		switch kind := rapid.IntRange(0, 7).Draw(t, "kind"); kind {
		case 0:
			one = tip(i, int64(100-i))
		case 1:
			one = blockFact(i, ranked(block, int64(i)))
		case 2:
			one = blockFact(i, &pb.BlockFact{Hash: block, State: state})
		case 3:
			state, block = rapid.SampledFrom([]pb.TransactionState{mempool, dropped}).Draw(t, "outside"), ""
			fallthrough
		default:
			tracked := rapid.SampledFrom([]string{"alice", "bob", "carol"}).Draw(t, "tracked")
			var entries []string
			for _, address := range records[block] {
				if address != tracked {
					address = " " + address
				}
				entries = append(entries, address+" usd 1")
			}
			one = with(fact(i, name, state, block, entries...), func(_ *pb.Facts, f *pb.TransactionFact) {
				f.JudgedBlocks = rapid.SliceOfN(blocks, 0, 2).Draw(t, "judged")
				f.Skips = []*pb.Skip{{SubscriptionId: tracked, Reason: fmt.Sprint(i)}}
			})
		}
		one.Batches[0].Facts.ChainGid = name
		s.batches = append(s.batches, one)
	}
	return s
}

// readAll makes every kind of read about a story.
func readAll(t *rapid.T, store *history.Store, s story) (reads []any) {
	scope := history.Scope{ProjectID: s.name, Disabled: []string{"off"}}
	for _, status := range []history.Status{"", "pending", "failed", "dead", "delivered", "held"} {
		reads = append(reads, listAll(t, store, scope, history.Filter{Status: status}, 3))
	}
	for _, id := range s.ids {
		_, attempts, err := store.Notification(t.Context(), scope, id)
		check(t, err)
		reads = append(reads, attempts, listIDs(t, store, scope, history.Filter{Txid: "tx-" + id}))
	}
	for _, channel := range []string{"live", "off"} {
		logs := allLogs(t, store, s.name, channel)
		slices.SortStableFunc(logs, func(a, b history.Attempt) int { return b.Number - a.Number })
		reads = append(reads, logs)
	}
	buckets, statsErr := store.Stats(t.Context(), scope, at(0), at(300), time.Minute)
	backlog, backlogErr := store.Backlog(t.Context(), scope)
	check(t, errors.Join(statsErr, backlogErr))
	for _, address := range []string{"alice", "bob", "carol"} {
		list, _, err := store.Transactions.List(t.Context(), txread.Filter{ProjectID: project, ChainGIDs: []string{s.name}, Addresses: []string{address}}, sqldb.Page{})
		reads = append(reads, list, err)
	}
	transaction, err := store.Transactions.Get(t.Context(), project, s.name, s.name)
	return append(reads, buckets, backlog, transaction, err)
}

func TestAnyOrderAndRepetitionReadsTheSame(t *testing.T) {
	seedRapid(t)
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		orderly := open(t, databases[0].url(t))
		stories := 0
		rapid.Check(t, func(t *rapid.T) {
			stories++
			s := drawStory(t, fmt.Sprint("story", stories))
			check(t, orderly.Write(t.Context(), merge(s.batches...)))

			repeats := rapid.SliceOfN(rapid.SampledFrom(s.batches), 0, 10).Draw(t, "repeats")
			shuffled := rapid.Permutation(slices.Concat(s.batches, repeats)).Draw(t, "order")
			for len(shuffled) > 0 {
				size := rapid.IntRange(1, min(6, len(shuffled))).Draw(t, "size")
				check(t, store.Write(t.Context(), merge(shuffled[:size]...)))
				shuffled = shuffled[size:]
			}
			got := readAll(t, store, s)
			for i, want := range readAll(t, orderly, s) {
				equal(t, fmt.Sprint("read ", i), got[i], want)
			}
		})
	})
}

// Each Store has its own connections and caches, as a process would.
func TestReplicasStartAndWriteTogether(t *testing.T) {
	onEachURL(t, func(t *testing.T, url string) {
		const batches, size = 12, 50
		var all []history.Batch
		source := traffic{gap: time.Millisecond, subscription: func(n int) int { return n % 7 }}
		for range batches {
			all = append(all, source.next(size))
		}
		var replicas sync.WaitGroup
		for replica := range 4 {
			replicas.Go(func() {
				store, err := history.Open(t.Context(), url)
				if err != nil {
					t.Error(err)
					return
				}
				for i := range batches {
					err = errors.Join(err, store.Write(t.Context(), all[(i+3*replica)%batches]))
				}
				if err := errors.Join(err, store.Close()); err != nil {
					t.Error(err)
				}
			})
		}
		replicas.Wait()

		store := open(t, url)
		equal(t, "delivered", len(listAll(t, store, scope, history.Filter{Status: "delivered"}, 1000)), batches*size)
		buckets, err := store.Stats(t.Context(), scope, at(0), at(60), time.Minute)
		check(t, err)
		equal(t, "attempts", buckets[0].Succeeded, batches*size)
	})
}

func TestARecordIsStoredOnce(t *testing.T) {
	onEachURL(t, func(t *testing.T, url string) {
		store := open(t, url)
		of := func(projectID string, second int, state pb.TransactionState) history.Batch {
			return with(fact(second, "tx-n", state, "a"), func(_ *pb.Facts, f *pb.TransactionFact) { f.ProjectId = projectID })
		}
		notify := func(id string, text string) history.Batch {
			n, r := notification(id, "a", 1), fact(0, "tx-n", included, "a").Batches[0].GetRecords()[0]
			n.GetTransaction().Txid = "tx-n"
			size := uint32(len(r.GetData()))
			body := &batch.Body{Record: r, Cuts: []uint32{1, 7, size, size + uint32(len(text))}, Text: []byte(text)}
			return history.Batch{Batches: batch.Pack([]batch.Delivery{batch.First(n, body)}), Outcomes: batchOf(nil, success(n, 1, 2)).Outcomes}
		}
		write(t, store, of(project, 1, included), of("second", 1, included), notify("with the fact", "!"))
		write(t, store, of("third", 1, included))
		write(t, store, of(project, 2, confirmed))
		write(t, store, notify("later", "?"))
		equal(t, "rows", countRows(t, url, "records", "transactions", "notifications", "attempts"), []int{1, 3, 2, 0})
		equal(t, "bodies", bodyOf(t, store, scope, "with the fact")+bodyOf(t, store, scope, "later"), `"note"!"note"?`)
		equal(t, "by txid", len(listIDs(t, store, scope, history.Filter{Txid: "tx-n"})), 2)

		long := strings.Repeat("x", 5000)
		write(t, store, notify("long", long))
		equal(t, "a long body", bodyOf(t, store, scope, "long"), `"note"`+long)
	})
}

func TestManyEntriesOnOneAddressMakeFewRows(t *testing.T) {
	onEachURL(t, func(t *testing.T, url string) {
		store := open(t, url)
		const projects, entries = 40, 2200
		whole := fact(1, "airdrop", included, "a", slices.Repeat([]string{"alice usd 1"}, entries)...)
		var all history.Batch
		for i := range projects {
			b := proto.CloneOf(whole.Batches[0])
			if i > 0 {
				b.Facts.Transactions[0].ProjectId = fmt.Sprint(i)
			}
			all.Batches = append(all.Batches, b)
		}
		err := store.Write(t.Context(), all)
		if missing, ok := errors.AsType[*txdata.MissingPartsError](err); !ok || missing.Key != whole.Parts[0].GetKey() || !errors.Is(err, sqldb.ErrUnavailable) {
			t.Fatalf("before the record's parts, Write() = %v", err)
		}
		write(t, store, all, history.Batch{Parts: whole.Parts})
		equal(t, "rows", countRows(t, url, "records", "transactions", "activity"), []int{1, projects, 2 * projects})
		got := get(t, store, "airdrop")
		equal(t, "entries, and the record", [2]int{len(got.Entries), len(got.Record)}, [2]int{entries, batch.RecordSize(whole.Batches[0].GetRecords()[0])})
		var exported int
		check(t, store.Transactions.Export(t.Context(), txread.Filter{ProjectID: project, ChainGIDs: []string{chain}, Addresses: []string{"her other spelling", "alice"}}, func(page []txread.Transaction) error {
			for _, tx := range page {
				exported += len(tx.Activity)
			}
			return nil
		}))
		equal(t, "exported", exported, entries)
	})
}
