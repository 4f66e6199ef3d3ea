package migrate

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	format2 "github.com/chainbell/chainbell/proto/chainbell/format2/v1"
	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/layout"
)

// subjectRecorded has batches that the recorder stores and no dispatcher reads.
const subjectRecorded = broker.PrefixFacts + partition

var errNoNotification = broker.Permanent(errors.New("the message holds no notification"))

func decodeDelivery(msg *jetstream.RawStreamMsg) (*format2.Delivery, error) {
	d := new(format2.Delivery)
	if broker.Decode(msg.Header, msg.Data, d) != nil || !isSendable(d) {
		return nil, errNoNotification
	}
	return d, nil
}

func isSendable(d *format2.Delivery) bool {
	n := d.GetNotification()
	for _, r := range d.GetRecipients() {
		if !isID(r.GetNotificationId()) || !isID(r.GetChannelId()) {
			return false
		}
	}
	return isID(n.GetId()) && isID(n.GetChannelId()) && isID(n.GetProjectId()) && n.GetContent() != nil
}

func isID(text string) bool { return len(text) == 36 && uuid.Validate(text) == nil }

func isOutbound(n *format2.Notification) bool {
	return n.GetEvent() != nil && n.GetEvent().GetSubscriptionId() == ""
}

// delivery converts an old delivery with its body.
func (o *output) delivery(old *format2.Delivery) (batch.Delivery, error) {
	d := &pb.Delivery{Notification: new(pb.Notification), Attempt: old.GetAttempt(), Version: old.GetVersion(), DueAt: old.GetDueAt()}
	return batch.Delivery{Delivery: d, Body: o.body(old.GetNotification())}, recode(old.GetNotification(), d.Notification)
}

// queue adds a first attempt, which the dispatcher parks unless it is a test.
func (o *output) queue(old *format2.Delivery) error {
	d, err := o.delivery(old)
	if err != nil {
		return err
	}
	d.MayRepeat = !old.GetNotification().GetIsTest()
	switch {
	case !d.MayRepeat:
		o.deliver(broker.PrefixFirst+broker.PartitionTests, d)
	case isOutbound(old.GetNotification()):
		o.deliver(broker.PrefixOrdered+partition, d)
	default:
		o.deliver(broker.PrefixFirst+partition, d)
	}
	return nil
}

// keep adds a notification for the history alone.
func (o *output) keep(old *format2.Delivery) error {
	d, err := o.delivery(old)
	if err == nil {
		o.deliver(subjectRecorded, d)
	}
	return err
}

// expand adds a notification for each recipient of a fan-out. The history parks those that it doesn't have.
func (o *output) expand(fanOut *format2.Delivery) error {
	template, err := o.delivery(fanOut)
	if err != nil {
		return err
	}
	for _, r := range fanOut.GetRecipients() {
		n := proto.CloneOf(template.GetNotification())
		n.Id, n.ChannelId = r.GetNotificationId(), r.GetChannelId()
		tx := n.GetTransaction()
		if tx != nil {
			tx.SubscriptionId, tx.V1Event = r.GetSubscriptionId(), r.GetV1Event()
		} else {
			n.GetEvent().SubscriptionId = r.GetSubscriptionId()
		}
		o.deliver(broker.PrefixDeferred+partition, batch.First(n, template.Body))
	}
	return nil
}

// park adds a row for a delivery whose notification the history has, or is about to have. A row is a small part of the
// message that it replaces. A retry keeps its time, until its channel is next enabled.
func (c *converter) park(out *output, d *format2.Delivery) {
	n := d.GetNotification()
	row := &pb.Parked{
		ChannelId: n.GetChannelId(), NotificationId: n.GetId(), Attempt: d.GetAttempt(), Version: d.GetVersion(), DueAt: d.GetDueAt(),
	}
	channel := c.catalog.Channels.Get(n.GetChannelId())
	if channel != nil {
		row.ChannelEpoch = channel.Epoch
	}
	if d.GetAttempt() == 0 {
		row.ResendKey = d.GetDueAt()
	}
	out.outcomes.Parked(row)
}

func (c *converter) findMarks(ctx context.Context) error {
	marks, err := c.broker.JS.Stream(ctx, broker.BucketStream(layout.BucketResent))
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	if err == nil && marks.CachedInfo().State.Msgs > 0 {
		c.marks = marks
	}
	return err
}

// wasResent reports whether a resend has delivered the notification of a scheduled attempt, which cancels that.
func (c *converter) wasResent(ctx context.Context, d *format2.Delivery) (bool, error) {
	if c.marks == nil || d.GetAttempt() == 0 {
		return false, nil
	}
	_, err := c.marks.GetLastMsgForSubject(ctx, broker.BucketPrefix(layout.BucketResent)+d.GetNotification().GetId())
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return false, nil
	}
	return err == nil, err
}

// convertWaiting converts the lanes with their overflow, or the timers with the retries that are due.
func (c *converter) convertWaiting(stream string) func(context.Context) error {
	return func(ctx context.Context) error { return c.drain(ctx, span{stream: stream}, c.waiting) }
}

func (c *converter) waiting(ctx context.Context, out *output, msg *jetstream.RawStreamMsg) error {
	d, err := decodeDelivery(msg)
	if err != nil {
		return err
	}
	if len(d.GetRecipients()) > 0 {
		return out.expand(d)
	}
	wasResent, err := c.wasResent(ctx, d)
	switch {
	case err != nil || wasResent:
		return err
	case d.GetAttempt() == 1 && isOutbound(d.GetNotification()):
		// The dispatcher must see it, to hold its entity's later events back.
		return out.queue(d)
	}
	c.park(out, d)
	return nil
}

// convertLaneBefore converts what an outbound endpoint's lane has that is older than one of its notifications in the
// queue. Its events must stay in order, and either place may have the earlier ones.
func (c *converter) convertLaneBefore(ctx context.Context, out *output, n *format2.Notification) error {
	id := n.GetChannelId()
	if c.laneStarts[id] > n.GetCreatedAt() {
		return nil
	}
	if err := out.publish(ctx, c.broker); err != nil {
		return err
	}
	*out = output{}
	c.laneStarts[id] = math.MaxInt64
	isLater := func(msg *jetstream.RawStreamMsg) bool {
		d, _ := decodeDelivery(msg) // One that is unreadable counts as old, and is set aside.
		createdAt := d.GetNotification().GetCreatedAt()
		if createdAt > n.GetCreatedAt() {
			c.laneStarts[id] = createdAt
		}
		return createdAt > n.GetCreatedAt()
	}
	return c.drain(ctx, span{stream: layout.StreamLanes, subject: layout.PrefixLane + id, endsAt: isLater}, c.waiting)
}

func (c *converter) convertChecks(ctx context.Context) error {
	return c.drain(ctx, span{stream: layout.StreamChecks}, func(_ context.Context, out *output, msg *jetstream.RawStreamMsg) error {
		d, err := decodeDelivery(msg)
		if err != nil {
			return err
		}
		return out.queue(d)
	})
}

func (c *converter) convertFailures(ctx context.Context) error {
	return c.drain(ctx, span{stream: broker.StreamOutcomes, subject: broker.SubjectFailure}, c.failure)
}

func (c *converter) failure(_ context.Context, out *output, msg *jetstream.RawStreamMsg) error {
	old := new(format2.Failure)
	if broker.Decode(msg.Header, msg.Data, old) != nil || !isSendable(old.GetDelivery()) || old.GetAttempt().GetAttempt() == 0 {
		return broker.Permanent(errors.New("the message is not the failure of a scheduled attempt"))
	}
	d, err := out.delivery(old.GetDelivery())
	failure := &pb.Failure{
		Attempt: new(pb.Attempt), RetryAfter: old.GetRetryAfter(), ChannelEpoch: old.GetChannelEpoch(), Traceparent: old.GetTraceparent(),
	}
	if err := errors.Join(err, recode(old.GetAttempt(), failure.Attempt)); err != nil {
		return err
	}
	// One to a message, so that a failure that is converted twice names the same timer.
	m := broker.FailuresMessage(&pb.Failures{Batch: batch.Pack([]batch.Delivery{d})[0], Failures: []*pb.Failure{failure}})
	m.ID = fmt.Sprint(msg.Subject, ".", msg.Sequence)
	out.failures = append(out.failures, m)
	out.bytes += proto.Size(m.Body)
	return nil
}
