package history_test

import (
	"errors"
	"testing"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history"
)

func TestParked(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		ctx := t.Context()
		row := func(endpoint string, sequence uint64, second int) history.Parked {
			return history.Parked{EndpointID: endpoint, Sequence: sequence, DueAt: at(second), Data: []byte("\x00\xff")}
		}
		first := row("a", 1<<63+7, 1)
		check(t, store.Park(ctx, []history.Parked{row("a", 9, 2), row("a", 8, 2), first, first, row("b", 1, 50)}))
		check(t, store.ParkReplay(ctx, history.Replay{ID: "r", Cursor: "c", Accepted: 1}, []history.Parked{row("a", first.Sequence, 5)}))
		check(t, store.ParkReplay(ctx, history.Replay{ID: "r", Accepted: 2, Done: true}, nil))
		for id, want := range map[string]history.Replay{"r": {ID: "r", Accepted: 2, Done: true}, "unknown": {}} {
			replay, err := store.Replay(ctx, id)
			check(t, err)
			equal(t, "the replay", replay, want)
		}

		due, err := store.Due(ctx, "a", at(1), 10)
		check(t, err)
		equal(t, "due", due, []history.Parked{first})
		counts, err := store.CountParked(ctx, at(1))
		check(t, err)
		equal(t, "counts", counts, map[string]history.ParkedCount{"a": {Due: 1, Later: 2}, "b": {Later: 1}})
		for second, want := range map[int][]string{0: nil, 1: {"a"}, 50: {"a", "b"}} {
			endpoints, err := store.DueEndpoints(ctx, at(second))
			check(t, err)
			equal(t, "endpoints", endpoints, want)
		}

		check(t, store.Unpark(ctx, "a", due))
		check(t, store.Unpark(ctx, "a", nil))
		equal(t, "after unparking", parkedSequences(t, store, "a"), []uint64{8, 9})
		check(t, store.DropParked(ctx, "a"))
		equal(t, "after a drop", append(parkedSequences(t, store, "a"), parkedSequences(t, store, "b")...), []uint64{1})
	})
}

func TestBodyLastsAsLongAsItIsNamed(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		ctx := t.Context()
		has := func(key string) bool {
			parts, err := store.Body(ctx, key)
			if !errors.Is(err, history.ErrNotFound) {
				check(t, err)
				equal(t, "the body", string(parts[0].GetData())+string(parts[1].GetData()), "ab")
			}
			return err == nil
		}
		for _, key := range []string{"named", "unnamed"} {
			second := &pb.BodyPart{Key: key, Index: 1, Count: 2, Data: []byte("b")}
			check(t, store.Write(ctx, history.Batch{BodyParts: []*pb.BodyPart{second, second}}))
			equal(t, "half a body", has(key), false)
			check(t, store.Write(ctx, history.Batch{BodyParts: []*pb.BodyPart{{Key: key, Count: 2, Data: []byte("a")}, second}}))
		}
		n := notification("pending", "a", 0)
		n.BodyKey = "named"
		record(t, store, []*pb.Notification{n})
		for _, ahead := range []time.Duration{time.Hour, 3 * time.Hour} {
			_, err := store.Expire(ctx, time.Now().Add(ahead), nil, nil)
			check(t, err)
			equal(t, "bodies", [2]bool{has("named"), has("unnamed")}, [2]bool{true, ahead == time.Hour})
		}
		contents, err := store.Contents(ctx, project, []string{"pending", "missing"})
		check(t, err)
		equal(t, "contents", [2]any{len(contents), contents["pending"].GetBodyKey()}, [2]any{1, "named"})
	})
}
