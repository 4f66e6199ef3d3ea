package producer

import (
	"cmp"
	"context"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/parking"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

const (
	// outboxSize bounds memory when a block has thousands of notifications.
	outboxSize = 1024
	horizonTTL = 250 * time.Millisecond
)

var produced = telemetry.Counter("chainbell.notifications.produced", "Notifications offered to the queue, duplicates included.")

// outbox collects notifications and publishes them in order.
type outbox struct {
	*service
	messages []broker.Message
	fanOuts  []parking.Delivery
	// copies counts each project's extra notifications since the last flush: all but the first of a transaction or event.
	copies map[string]int
	// checking has the entities with an event in the queue of checks, and a sequence at or above that event's, or 0.
	checking map[entity]uint64

	horizon   int64
	horizonAt time.Time
}

type entity struct{ endpointID, id string }

// add queues a notification. One that may have been made before the broker's window is checked against the history, by
// the recorder, so that its chain never waits for the database. The entity's later events follow it, to keep their order.
func (o *outbox) add(n *pb.Notification, mayBeOld bool) {
	message := broker.FirstAttempt(n, o.Catalog.Revision())
	if event := n.GetEvent(); event != nil && o.checking != nil {
		key := entity{n.GetChannelId(), event.GetEntityId()}
		if _, isBehind := o.checking[key]; isBehind || mayBeOld {
			o.checking[key], mayBeOld = 0, true
		}
	}
	if mayBeOld {
		message = broker.Message{Subject: broker.SubjectCheck, Body: message.Body}
	}
	o.messages = append(o.messages, message)
}

// forgetChecked lets the entities whose events have all been checked go straight to the queue again.
func (o *outbox) forgetChecked(ctx context.Context) error {
	if len(o.checking) == 0 {
		return nil
	}
	checks, err := o.Broker.Info(ctx, broker.StreamChecks)
	if err != nil {
		return err
	}
	for key, sequence := range o.checking {
		if o.checking[key] = cmp.Or(sequence, checks.LastSeq); checks.Msgs == 0 || o.checking[key] < checks.FirstSeq {
			delete(o.checking, key)
		}
	}
	return nil
}

func (o *outbox) flushIfFull(ctx context.Context) error {
	if len(o.messages)+len(o.fanOuts) < outboxSize {
		return nil
	}
	return o.publish(ctx)
}

// flush publishes everything, and starts each project's count of copies again.
func (o *outbox) flush(ctx context.Context) error {
	clear(o.copies)
	return o.publish(ctx)
}

func (o *outbox) publish(ctx context.Context) error {
	err := o.Broker.Insist(ctx, o.messages...)
	produced.Add(ctx, int64(len(o.messages)))
	if err == nil && len(o.fanOuts) > 0 {
		err = o.lot.Park(ctx, o.fanOuts...)
		o.signalFanOut()
	}
	clear(o.messages)
	o.messages, o.fanOuts = o.messages[:0], nil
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

// nanos is UnixNano for any time: one before 1970 is 0, and one too late for an int64 is the latest that fits.
func nanos(t time.Time) int64 {
	return int64(max(t.Sub(time.Unix(0, 0)), 0))
}
