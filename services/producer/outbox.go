package producer

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

const (
	// outboxSize bounds memory when one transaction notifies thousands of subscriptions.
	outboxSize = 1024
	horizonTTL = 250 * time.Millisecond
)

var produced = telemetry.Counter("chainbell.notifications.produced", "Notifications offered to the queue, duplicates included.")

// outbox collects notifications and publishes them in order.
type outbox struct {
	*service
	messages []broker.Message

	horizon   int64
	horizonAt time.Time
}

// add queues a notification. knownSince is the earliest that it can have been made before.
func (o *outbox) add(ctx context.Context, n *pb.Notification, parent telemetry.Trace, knownSince int64) error {
	span := parent.Start("notify", trace.SpanKindProducer, time.Now())
	defer span.End()
	if span.IsRecording() {
		span.SetAttributes(telemetry.Messaging("send", broker.PrefixNotification+n.GetId())...)
		span.SetAttributes(telemetry.Notification(n)...)
	}
	n.Traceparent, n.Tracestate = span.Trace.Parent, span.Trace.State

	message := broker.FirstAttempt(n, o.Catalog.Revision())
	if !broker.Fits(message.Body) {
		return o.tooLarge(ctx, message)
	}
	old, err := o.mayPredateWindow(ctx, knownSince)
	if err != nil {
		return err
	}
	if old {
		// The recorder asks the history, so that this chain never waits for the database.
		message = broker.Message{Subject: broker.SubjectCheck, Body: message.Body}
	}
	if o.messages = append(o.messages, message); len(o.messages) >= outboxSize {
		return o.flush(ctx)
	}
	return nil
}

func (o *outbox) flush(ctx context.Context) error {
	err := o.Broker.Insist(ctx, o.messages...)
	produced.Add(ctx, int64(len(o.messages)))
	clear(o.messages)
	o.messages = o.messages[:0]
	return err
}

func (o *outbox) mayPredateWindow(ctx context.Context, knownSince int64) (bool, error) {
	if knownSince > time.Now().Add(-broker.MinWindow).UnixNano() {
		return false, nil
	}
	if time.Since(o.horizonAt) > horizonTTL {
		horizon, err := o.Broker.Horizon(ctx)
		if err != nil {
			return false, err
		}
		o.horizon, o.horizonAt = nanos(horizon), time.Now()
	}
	return knownSince < o.horizon, nil
}

func (o *outbox) tooLarge(ctx context.Context, message broker.Message) error {
	data, err := proto.Marshal(message.Body)
	if err != nil {
		return err
	}
	return o.Broker.SetAside(ctx, message.Subject, nil, data, errors.New("with the project's labels, the notification is past the broker's 1 MiB even compressed"))
}

// nanos is UnixNano for any time: one before 1970 is 0, and one too late for an int64 is the latest that fits.
func nanos(t time.Time) int64 {
	return int64(max(t.Sub(time.Unix(0, 0)), 0))
}
