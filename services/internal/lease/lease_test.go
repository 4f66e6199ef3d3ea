package lease

import (
	"context"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/broker/brokertest"
)

// lateAnswers stores an update, and reports that its time ran out.
type lateAnswers struct{ jetstream.KeyValue }

func (b lateAnswers) Update(ctx context.Context, key string, value []byte, revision uint64) (uint64, error) {
	if _, err := b.KeyValue.Update(ctx, key, value, revision); err != nil {
		return 0, err
	}
	return 0, context.DeadlineExceeded
}

func TestALateAnswerLosesALeaseOnlyIfAnotherHasIt(t *testing.T) {
	b := brokertest.New(t)
	for _, isTaken := range []bool{false, true} {
		l, err := Acquire(t.Context(), b, map[bool]string{false: "kept", true: "taken"}[isTaken])
		if err != nil {
			t.Fatal(err)
		}
		bucket := l.bucket
		l.bucket = (lateAnswers{bucket})
		if l.renew(t.Context()) == nil {
			t.Fatal("a renewal with no answer counted")
		}
		l.bucket = bucket
		if isTaken {
			if _, err := bucket.PutString(t.Context(), l.key, "another replica"); err != nil {
				t.Fatal(err)
			}
		}
		if err := l.renew(t.Context()); broker.IsConflict(err) != isTaken || err != nil && !isTaken {
			t.Errorf("taken by another: %t, and the next renewal gave %v", isTaken, err)
		}
	}
}
