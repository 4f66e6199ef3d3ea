package retryscheduler

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/capacity"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/retrytimer"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

const (
	// The timers may use 1/timersShare of the broker's storage, and at most mostTimerBytes.
	timersShare, mostTimerBytes = 8, 2 << 30
	// Each timer costs the broker memory. Once there are mostTimers, retries get one only if their wait is at most soon.
	mostTimers, soon = 20_000, 5 * time.Second
)

var scheduled = telemetry.Counter("chainbell.retries.scheduled", "Retries that were scheduled.")

// retries are failures of one channel that wait together. A timer costs three synced writes, however many share it.
type retries struct {
	retryKey
	failures []failed
}

type retryKey struct {
	channel *catalog.Channel
	epoch   uint64
	wait    time.Duration
}

// timerRoom is what the broker's timers may still take.
type timerRoom struct{ bytes, timers int }

func (s service) timerRoom(ctx context.Context) (timerRoom, error) {
	timers, err1 := s.Broker.Info(ctx, broker.StreamRetries)
	storage, err2 := capacity.Read(ctx, s.Broker)
	share := mostTimerBytes
	if storage.Limit > 0 {
		share = min(int(storage.Limit/timersShare), share)
	}
	return timerRoom{share - int(timers.Bytes), mostTimers - int(timers.Msgs)}, errors.Join(err1, err2)
}

// take reports whether a batch may wait on a timer, and counts it if so.
func (r *timerRoom) take(bytes int, wait time.Duration) bool {
	if r.bytes <= 0 || r.timers <= 0 && wait > soon {
		return false
	}
	r.bytes -= bytes
	r.timers--
	return true
}

// schedule returns the timers of some retries. Those that get none are parked: past the timers' room, and while their
// channel is disabled, since enabling it sends them at once.
func (r retries) schedule(ctx context.Context, room *timerRoom, outcomes *broker.Outcomes) (timers []broker.Message) {
	var due time.Time
	for _, f := range r.failures {
		at := endOf(f.GetAttempt()).Add(r.wait)
		if at.After(due) {
			due = at
		}
	}
	next := make([]batch.Delivery, len(r.failures))
	for i, f := range r.failures {
		next[i] = f.retryAt(ctx, due)
	}
	for _, b := range batch.Pack(next) {
		if r.channel.Active() && room.take(proto.Size(b), r.wait) {
			timers = append(timers, retrytimer.Message(b, r.epoch))
			continue
		}
		for _, d := range b.GetDeliveries() {
			parked := batch.Delivery{Delivery: d}.Parked()
			parked.ChannelEpoch = r.epoch
			if !r.channel.Active() {
				parked.DueAt = d.GetNotification().GetCreatedAt()
			}
			outcomes.Parked(parked)
		}
	}
	return timers
}

// retryAt notes the next attempt's time in the failed one, and returns its delivery.
func (f failed) retryAt(ctx context.Context, due time.Time) batch.Delivery {
	n, attempt := f.delivery.GetNotification(), f.GetAttempt()
	attempt.NextAttemptAt = due.UnixNano()

	// The span is written now, with its end in the future, so that a trace shows a wait that isn't over yet.
	failedAt := endOf(attempt)
	span := f.trace().Start("wait for retry", trace.SpanKindProducer, failedAt)
	if span.IsRecording() {
		span.SetAttributes(telemetry.Messaging("send", broker.SubjectDue)...)
		span.SetAttributes(telemetry.Notification(n)...)
		span.SetAttributes(
			telemetry.Attempt.Int(int(attempt.GetAttempt()+1)),
			attribute.Float64("chainbell.retry.wait", due.Sub(failedAt).Seconds()),
		)
	}
	span.End(trace.WithTimestamp(due))
	scheduled.Add(ctx, 1)
	next := &pb.Delivery{Notification: n, Attempt: attempt.GetAttempt() + 1, Version: attempt.GetVersion(), DueAt: due.UnixNano()}
	return batch.Delivery{Delivery: next, Body: f.delivery.Body}
}
