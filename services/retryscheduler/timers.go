package retryscheduler

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/retrytimer"
)

const (
	overdueEvery = time.Second
	enabledEvery = 200 * time.Millisecond
	// stuckAfter is far more than a busy broker's timer is late by.
	stuckAfter = time.Minute
)

// watchOverdue sets the timers that the broker has dropped again. A server whose write of a due retry is refused, as
// when it is full, doesn't try again until it restarts.
func (s service) watchOverdue(ctx context.Context, refused *atomic.Bool) {
	for broker.Sleep(ctx, overdueEvery) {
		// The oldest retry shows what happened while no replica was listening.
		if refused.Swap(false) || s.oldestIsStuck(ctx) {
			// Retry ends only with ctx.
			_ = s.Broker.Retry(ctx, "set overdue retries again", func() error { return s.fireOverdue(ctx) })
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
	_, deliveries, err := broker.DecodeBatch(msg.Header, msg.Data)
	return err == nil && len(deliveries) > 0 && time.Since(time.Unix(0, deliveries[0].GetDueAt())) > stuckAfter
}

func (s service) fireOverdue(ctx context.Context) error {
	now := time.Now().UnixNano()
	return s.fire(ctx, func(retrytimer.Timer) bool { return true }, func(dueAt int64) bool { return dueAt < now })
}

// newHastener returns the pass that fires the timers which were set before their channel was last enabled.
func (s service) newHastener() func(context.Context) error {
	var seen uint64
	return func(ctx context.Context) error {
		changes := s.Catalog.Channels.Changes()
		if changes == seen {
			return nil
		}
		err := s.fire(ctx, s.predatesEnabling, func(int64) bool { return true })
		if err == nil {
			seen = changes
		}
		return err
	}
}

func (s service) predatesEnabling(timer retrytimer.Timer) bool {
	channel := s.Catalog.Channels.Get(timer.ChannelID)
	return channel.Active() && timer.Epoch < channel.EnabledEpoch
}

// fire sets timers again for now, unless they fire meanwhile. It chooses them by their subject, and then by their time.
func (s service) fire(ctx context.Context, bySubject func(retrytimer.Timer) bool, byTime func(dueAt int64) bool) error {
	timers, err := retrytimer.List(ctx, s.Broker)
	if err != nil {
		return err
	}
	for _, timer := range timers {
		if !bySubject(timer) {
			continue
		}
		msg, err := s.Broker.Stream(broker.StreamRetries).GetLastMsgForSubject(ctx, timer.Subject)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			continue
		}
		if err != nil {
			return err
		}
		// What can't be read is set aside when it fires.
		b, deliveries, err := broker.DecodeBatch(msg.Header, msg.Data)
		if err != nil || len(deliveries) == 0 || !byTime(deliveries[0].GetDueAt()) {
			continue
		}
		for _, d := range deliveries {
			d.DueAt = min(d.GetDueAt(), time.Now().UnixNano())
		}
		again := retrytimer.Message(b, timer.Epoch)
		again.ID = ""
		_, err = s.Broker.Append(ctx, again, jetstream.WithExpectLastSequencePerSubject(msg.Sequence))
		if err != nil && !broker.IsConflict(err) {
			return err
		}
	}
	return nil
}
