package history_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/parked"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

func row(channel, id string, attempt uint32, second int) *pb.Parked {
	return &pb.Parked{ChannelId: channel, NotificationId: id, Attempt: attempt, DueAt: at(second).UnixNano()}
}

func outcome(o *pb.Outcomes) history.Batch { return history.Batch{Outcomes: []*pb.Outcomes{o}} }

func parking(rows ...*pb.Parked) history.Batch { return outcome(&pb.Outcomes{Parked: rows}) }

func notifications(channel string, ids ...string) (all []*pb.Notification) {
	for _, id := range ids {
		all = append(all, notification(id, channel, 0))
	}
	return all
}

// claimAt claims at a second, with all recorded until then. It tells what it got as "id/attempt… drained lost".
func claimAt(t *testing.T, store *history.Store, second int, channel string, count uint32) string {
	t.Helper()
	claimed, err := store.Claim(t.Context(), []*pb.Want{{ChannelId: channel, Count: count}}, at(second), at(second))
	check(t, err)
	return describeClaim(claimed)
}

func describeClaim(c history.Claimed) string {
	var words []string
	for _, d := range c.Batch.GetDeliveries() {
		words = append(words, fmt.Sprint(d.GetNotification().GetId(), "/", d.GetAttempt(), d.GetVersion()))
	}
	for range c.Drained {
		words = append(words, "drained")
	}
	return strings.Join(append(words, slices.Repeat([]string{"lost"}, c.Lost)...), " ")
}

func TestClaimsGoByDueTimeAndLapse(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		ctx := t.Context()
		due := func(now, recordedUntil int) []string {
			ids, err := store.Parked.DueEndpoints(ctx, at(now), at(recordedUntil))
			check(t, err)
			return ids
		}
		record(t, store, append(notifications("a", "w", "x", "y", "z"), notification("other", "b", 0)))
		write(t, store, parking(row("a", "z", 1, 2), row("a", "y", 1, 2), row("a", "x", 1, 1), row("a", "w", 1, 500), row("b", "other", 1, 400)))
		write(t, store, parking(row("a", "y", 1, 0)))
		counts, err := store.Parked.Count(ctx, at(1))
		check(t, err)
		equal(t, "counts", counts, map[string]parked.Count{"a": {Due: 1, Later: 3}, "b": {Later: 1}})
		equal(t, "due endpoints", [][]string{due(0, 0), due(1, 1), due(400, 400)}, [][]string{nil, {"a"}, {"a", "b"}})

		equal(t, "the first two", claimAt(t, store, 10, "a", 2), "x/1 z/1")
		equal(t, "the rest", claimAt(t, store, 10, "a", 1), "y/1 drained")
		equal(t, "due while claimed", due(10, 10), nil)
		write(t, store, outcome(&pb.Outcomes{Finished: []*pb.Parked{row("a", "x", 1, 0)}, Released: []*pb.Parked{row("a", "y", 1, 0)}}))
		equal(t, "the released one", claimAt(t, store, 20, "a", 9), "y/1 drained")

		lagging, err := store.Claim(ctx, []*pb.Want{{ChannelId: "a", Count: 9}}, at(100), at(35))
		check(t, err)
		equal(t, "while its outcome may be on its way", describeClaim(lagging), "drained")
		equal(t, "the lapsed one", claimAt(t, store, 36, "a", 9), "z/1 drained")

		write(t, store, outcome(&pb.Outcomes{Finished: []*pb.Parked{row("a", "z", 1, 0)}, Parked: []*pb.Parked{row("a", "z", 1, 600)}}))
		equal(t, "with one put off", claimAt(t, store, 600, "a", 9), "y/1 w/1 z/1 drained")
		check(t, store.Parked.Drop(ctx, "a"))
		equal(t, "after a drop", due(9000, 9000), []string{"b"})
	})
}

func TestAClaimDropsWhatHasBeenSent(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		n := notifications("a", "delivered", "dead", "failed")
		first := failure(n[2], 1, 1)
		first.Version = "v1"
		record(t, store, n, success(n[0], 0, 1), lastFailure(n[1], 1, 1), first, failure(n[2], 2, 2), failure(n[2], 0, 3))
		resend, again := row("a", "delivered", 0, 1), row("a", "delivered", 0, 1)
		again.ResendKey, again.Version = 7, "own"
		write(t, store, parking(row("a", "delivered", 1, 1), row("a", "dead", 2, 1), row("a", "failed", 1, 1), row("a", "failed", 2, 1),
			row("a", "failed", 3, 1), resend, again))
		equal(t, "claimed", claimAt(t, store, 10, "a", 3), "failed/3v1 delivered/0v2 delivered/0own drained")
		counts, err := store.Parked.Count(t.Context(), at(10))
		check(t, err)
		equal(t, "rows left", counts["a"].Due, 3)
		delivered, err := store.Delivered(t.Context(), []string{"dead", "delivered", "unknown"})
		check(t, err)
		equal(t, "delivered", delivered, []string{"delivered"})
	})
}

func TestAClaimWaitsForANotificationUntilItMustBeGone(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		before := time.Now()
		record(t, store, notifications("a", "first", "third"))
		write(t, store, parking(row("a", "first", 1, 1), row("a", "second", 1, 2), row("a", "third", 1, 3)))
		for _, step := range []struct {
			recordedUntil time.Time
			want          string
		}{
			{before, "first/1"},
			// The clock of the recorder that parked it may be behind.
			{time.Now().Add(10 * time.Second), ""},
			// The first one's claim has lapsed by then.
			{time.Now().Add(2 * time.Minute), "first/1 third/1 drained lost"},
		} {
			claimed, err := store.Claim(t.Context(), []*pb.Want{{ChannelId: "a", Count: 9}}, time.Now(), step.recordedUntil)
			check(t, err)
			equal(t, "claimed", describeClaim(claimed), step.want)
		}
	})
}

func TestDeferredDeliveriesAreParkedOnceAndShareTheirBody(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		record(t, store, notifications("a", "known"))
		large, parts := batch.NewRecord(make([]byte, batch.MaxBytes+1))
		shared := &batch.Body{Record: large, Cuts: []uint32{0, 5}, Text: make([]byte, 5000)}
		var deliveries []batch.Delivery
		for _, n := range notifications("a", "x", "known", "y") {
			deliveries = append(deliveries, batch.First(n, shared))
		}
		deferred := history.Batch{Deferred: batch.Pack(deliveries)}
		write(t, store, deferred, history.Batch{Parts: parts})
		claimed, err := store.Claim(t.Context(), []*pb.Want{{ChannelId: "a", Count: 9}}, at(1), at(1))
		check(t, err)
		equal(t, "claimed", describeClaim(claimed), "x/1 y/1 drained")
		records, bodies := claimed.Batch.GetRecords(), claimed.Batch.GetBodies()
		equal(t, "records and bodies", []any{len(records), records[0].GetKey(), records[0].GetSize(), len(bodies), bodies[0].GetCuts(), len(bodies[0].GetText())},
			[]any{1, large.GetKey(), large.GetSize(), 1, shared.Cuts, 5000})
		part, err := store.RecordPart(t.Context(), large.GetKey(), 1)
		check(t, err)
		equal(t, "the last part", [2]int{int(part.GetCount()), len(part.GetData())}, [2]int{2, 1})

		write(t, store, outcome(&pb.Outcomes{Finished: []*pb.Parked{row("a", "x", 1, 0), row("a", "y", 1, 0)}}))
		write(t, store, deferred)
		equal(t, "after a repeat", claimAt(t, store, 100, "a", 9), "drained")
	})
}

func TestAClaimFillsOneBatchAndNoRowIsGivenTwice(t *testing.T) {
	onEachURL(t, func(t *testing.T, url string) {
		const count = 300
		var deliveries []batch.Delivery
		for i := range count {
			deliveries = append(deliveries, batch.First(notification(fmt.Sprint(i), fmt.Sprint(i%2), 0), batch.Whole(make([]byte, 20_000))))
		}
		write(t, open(t, url), history.Batch{Deferred: batch.Pack(deliveries)})
		var mu sync.Mutex
		var ids []string
		var recorders sync.WaitGroup
		for range 2 {
			store := open(t, url)
			recorders.Go(func() {
				for drained := 0; drained < 2; {
					claimed, err := store.Claim(t.Context(), []*pb.Want{{ChannelId: "0", Count: count}, {ChannelId: "1", Count: count}}, at(1), at(1))
					if err != nil || len(claimed.Batch.GetDeliveries()) > batch.MaxBytes/20_000 {
						t.Errorf("Claim() gave %d deliveries and %v", len(claimed.Batch.GetDeliveries()), err)
						return
					}
					drained = len(claimed.Drained)
					mu.Lock()
					for _, d := range claimed.Batch.GetDeliveries() {
						ids = append(ids, d.GetNotification().GetId())
					}
					mu.Unlock()
				}
			})
		}
		recorders.Wait()
		slices.Sort(ids)
		equal(t, "given, and distinct", [2]int{len(ids), len(slices.Compact(ids))}, [2]int{count, count})
	})
}

func TestEnablingHastensTheRetriesOfEarlierEpochs(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		record(t, store, notifications("a", "earlier", "since"))
		earlier, since := row("a", "earlier", 2, 500), row("a", "since", 2, 500)
		earlier.ChannelEpoch, since.ChannelEpoch = 2, 3
		write(t, store, parking(earlier, since))
		check(t, store.Parked.Hasten(t.Context(), "a", 3, at(10)))
		equal(t, "claimed", claimAt(t, store, 10, "a", 9), "earlier/2 drained")
	})
}

func TestAReplayKeepsItsProgress(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		ctx := t.Context()
		record(t, store, notifications("a", "n"))
		check(t, store.Parked.ParkReplay(ctx, parked.Replay{ID: "r", Cursor: "c", Accepted: 1}, []*pb.Parked{row("a", "n", 0, 5)}))
		check(t, store.Parked.ParkReplay(ctx, parked.Replay{ID: "r", Accepted: 2, Done: true}, nil))
		for id, want := range map[string]parked.Replay{"r": {ID: "r", Accepted: 2, Done: true}, "unknown": {}} {
			replay, err := store.Parked.Replay(ctx, id)
			check(t, err)
			equal(t, "the replay", replay, want)
		}
		equal(t, "claimed", claimAt(t, store, 10, "a", 9), "n/0 drained")
	})
}

func TestPartsLastAsLongAsTheirRecord(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		ctx := t.Context()
		has := func(key string) bool {
			_, err := store.RecordPart(ctx, key, 0)
			if !errors.Is(err, sqldb.ErrNotFound) {
				check(t, err)
			}
			return err == nil
		}
		body := &batch.Body{Record: &pb.Record{Key: "named", Size: 2}}
		write(t, store, history.Batch{Batches: batch.Pack([]batch.Delivery{batch.First(notification("pending", "a", 0), body)})})
		for _, key := range []string{"named", "unnamed"} {
			second := &pb.RecordPart{Key: key, Index: 1, Count: 2, Data: []byte("b")}
			write(t, store, history.Batch{Parts: []*pb.RecordPart{second, {Key: key, Count: 2, Data: []byte("a")}, second}})
		}
		for _, ahead := range []time.Duration{time.Hour, 3 * time.Hour} {
			_, err := store.Expire(ctx, time.Now().Add(ahead), time.Time{}, nil, nil)
			check(t, err)
			equal(t, "parts", [2]bool{has("named"), has("unnamed")}, [2]bool{true, ahead == time.Hour})
		}
		equal(t, "the body", bodyOf(t, store, scope, "pending"), "ab")
	})
}
