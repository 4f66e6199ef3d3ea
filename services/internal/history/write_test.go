package history_test

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history"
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
		s.ids, s.batches = append(s.ids, n.GetId()), append(s.batches, history.Batch{Notifications: []*pb.Notification{n}})
		for j := range rapid.IntRange(0, 4).Draw(t, "attempts") {
			outcome := map[string]func(*pb.Notification, uint32, int) *pb.Attempt{"success": success, "failure": failure, "last": lastFailure}
			// Times tie within a notification, but not across two, whose order in a log is then that of arrival.
			a := outcome[outcomes.Draw(t, "outcome")](n, rapid.Uint32Range(0, 3).Draw(t, "number"), 40*rapid.IntRange(1, 4).Draw(t, "time")+i)
			a.DeliveryId, a.Version = fmt.Sprint(n.GetId(), "/", j), fmt.Sprint("v", j)
			s.batches = append(s.batches, history.Batch{Attempts: []*pb.Attempt{a}})
		}
	}
	blocks, states := rapid.SampledFrom([]string{"", "a", "bb"}), rapid.SampledFrom([]pb.BlockState{included, confirmed, orphaned})
	for i := range rapid.Uint64Range(0, 8).Draw(t, "chain messages") {
		batch := []history.Batch{
			report(i+1, name, blocks.Draw(t, "block")), verdict(i+1, blocks.Draw(t, "judged"), states.Draw(t, "state")), tip(i+1, 100-i), drop(i+1, name),
		}[rapid.IntRange(0, 3).Draw(t, "kind")]
		for _, r := range batch.Reports {
			r.ChainGid = name
		}
		for _, u := range batch.Updates {
			u.ChainGid = name
		}
		s.batches = append(s.batches, batch)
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
	transaction, err := store.Transaction(t.Context(), project, s.name, s.name)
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

// On SQLite this takes the index's hand more than twice round, with another Store reading and taking turns to write.
func TestEveryIDStaysKnown(t *testing.T) {
	onEachURL(t, func(t *testing.T, url string) {
		stores := []*history.Store{open(t, url), open(t, url)}
		var ids []string
		want := map[string]bool{}
		for write := range 150 {
			var batch history.Batch
			for i := range 4 {
				n := notification(fmt.Sprint(write, "/", i), "a", write)
				ids, want[n.GetId()] = append(ids, n.GetId()), true
				if i == 0 {
					batch.Attempts = append(batch.Attempts, success(n, 1, write))
				} else {
					batch.Notifications = append(batch.Notifications, n)
				}
			}
			check(t, stores[write%2].Write(t.Context(), batch))
			known, err := stores[write/3%2].Known(t.Context(), append(ids, "unknown", "tx-"+ids[1]))
			check(t, err)
			if equal(t, "known", known, want); t.Failed() {
				return
			}
		}
	})
}
