package retryscheduler

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
)

const (
	overdueEvery = time.Second
	// stuckAfter is far more than a busy broker's timer is late by.
	stuckAfter = time.Minute

	waitingRetries = broker.PrefixRetryWait + ">"
)

// watchOverdue sets the timers that the broker has dropped again. A server whose write of a due retry is refused, as
// when it is full, doesn't try again until it restarts.
func (s service) watchOverdue(ctx context.Context, refused *atomic.Bool) {
	for broker.Sleep(ctx, overdueEvery) {
		// The oldest retry shows what happened while no replica was listening.
		if refused.Swap(false) || s.oldestIsStuck(ctx) {
			// Retry ends only with ctx.
			_ = s.Broker.Retry(ctx, "set overdue retries again", func() error { return s.rearm(ctx) })
		}
	}
}

// oldestIsStuck asks by sequence: to find a wildcard's first message, the broker walks every waiting retry.
func (s service) oldestIsStuck(ctx context.Context) bool {
	state, err := s.Broker.Info(ctx, broker.StreamRetries)
	if err != nil || state.Msgs == 0 {
		return false
	}
	msg, err := s.Broker.Stream(broker.StreamRetries).GetMsg(ctx, state.FirstSeq)
	if err != nil || msg.Subject == broker.SubjectDue {
		return false
	}
	d, err := broker.DecodeDelivery(msg.Header, msg.Data)
	return err == nil && time.Since(time.Unix(0, d.GetDueAt())) > stuckAfter
}

// rearm stores each retry that is past its time once more, unless it fires meanwhile.
func (s service) rearm(ctx context.Context) error {
	state, err := s.Broker.Info(ctx, broker.StreamRetries)
	if err != nil {
		return err
	}
	done := errors.New("done")
	err = s.Broker.Scan(ctx, broker.StreamRetries, waitingRetries, func(msg *jetstream.RawStreamMsg) error {
		if msg.Sequence > state.LastSeq {
			return done
		}
		if d, err := broker.DecodeDelivery(msg.Header, msg.Data); err == nil && d.GetDueAt() < time.Now().UnixNano() {
			again := broker.Retry(d)
			again.ID = ""
			if _, err := s.Broker.Append(ctx, again, jetstream.WithExpectLastSequencePerSubject(msg.Sequence)); !broker.IsConflict(err) {
				return err
			}
		}
		return nil
	})
	if errors.Is(err, done) {
		return nil
	}
	return err
}
