package producer

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/broker/brokertest"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/secret"
)

func TestAWindowForgetsOnlyWhatTheHistoryCanAnswerFor(t *testing.T) {
	for name, tc := range map[string]struct {
		limits  windowLimits
		left    int
		horizon int64
	}{
		"within its limits": {windowLimits{youngAt: 99, size: 4, firstUnfinished: 9}, 4, 0},
		"past its size":     {windowLimits{youngAt: 99, size: 3, firstUnfinished: 9}, 3, 11},
		"past its age":      {windowLimits{oldAt: 25, youngAt: 99, size: 4, firstUnfinished: 9}, 2, 21},
		"not finished":      {windowLimits{oldAt: 99, youngAt: 99, firstUnfinished: 2}, 3, 11},
		"too young":         {windowLimits{oldAt: 99, youngAt: 40, firstUnfinished: 9}, 1, 31},
	} {
		var w window
		var ids []uuid.UUID
		for i := range 4 {
			ids = append(ids, uuid.New())
			w.add(ids[i])
			w.stored(uint64(i+1), int64(10*(i+1)), ids[i:])
		}
		w.forget(tc.limits)
		if left := len(slices.DeleteFunc(ids, w.add)); left != tc.left || w.horizon != tc.horizon {
			t.Errorf("%s: %d left with the horizon %d, want %d and %d", name, left, w.horizon, tc.left, tc.horizon)
		}
	}
}

func newService(t *testing.T) *service {
	b := brokertest.New(t)
	box, err := secret.NewBox(secret.NewEncryptionKey())
	must(t, err)
	c, err := catalog.Open(t.Context(), catalog.Config{Broker: b, Box: box, WithAddresses: true, Logger: brokertest.Logger(t)})
	must(t, err)
	t.Cleanup(c.Close)
	return &service{Config: Config{Broker: b, Catalog: c, Window: time.Hour, WindowSize: 1000, Logger: brokertest.Logger(t)}}
}

func tellOnce(t *testing.T, o *outbox, ids ...uuid.UUID) error {
	n := news{projectID: uuid.NewString(), body: batch.Whole([]byte("{}")), knownSince: time.Now().UnixNano()}
	for _, id := range ids {
		n.recipients = append(n.recipients, eventRecipient(id, n.projectID, n.projectID, &pb.EventContent{}))
	}
	return errors.Join(o.tell(t.Context(), n), o.flush(t.Context()))
}

func TestTheNextOwnerKnowsTheWindowAndFencesTheLast(t *testing.T) {
	s := newService(t)
	load := func() *outbox {
		o, err := s.loadOutbox(t.Context(), broker.PartitionEvents)
		must(t, err)
		return o
	}
	// The first owner tells of all but one, in a batch of each kind, and the next adds a batch for that one.
	ids := make([]uuid.UUID, directRecipients+batch.MaxRows+1)
	for i := range ids {
		ids[i] = uuid.New()
	}
	old := load()
	must(t, tellOnce(t, old, ids[1:]...))
	next := load()
	must(t, tellOnce(t, next, ids...))
	if err := tellOnce(t, old, ids[0]); !errors.Is(err, errFenced) || broker.IsPermanent(err) {
		t.Errorf("the last owner's batch gave %v", err)
	}
	stored, err := s.Broker.Subjects(t.Context(), broker.StreamNotifications, ">")
	must(t, err)
	first, deferred := stored[broker.PrefixFirst+broker.PartitionEvents], stored[broker.PrefixDeferred+broker.PartitionEvents]
	if first != 2 || deferred != 1 || len(next.window.ids) != len(ids) {
		t.Errorf("the batches are %v, with %d ids", stored, len(next.window.ids))
	}

	must(t, s.Broker.Stream(broker.StreamNotifications).Purge(t.Context()))
	if err := tellOnce(t, next, uuid.New()); err != nil {
		t.Errorf("after all its batches were trimmed, the owner's next gave %v", err)
	}
	if !load().mayPredateWindow(time.Now().Add(-time.Minute).UnixNano()) {
		t.Error("a new owner vouches for what has been trimmed")
	}
}
