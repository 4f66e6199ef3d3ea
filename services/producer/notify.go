package producer

import (
	"context"
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/parking"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

const (
	// directCopies bounds a project's extra notifications in one flush: all but the first of a transaction or event.
	// The rest become fan-outs, which wait their turn.
	directCopies = 64
	// fanOutSize is how many recipients one fan-out has.
	fanOutSize = 64
	// A body is stored once, apart from its notifications, above detachAbove bytes. So is one above sharedAbove whose
	// copies together would pass detachAbove.
	detachAbove, sharedAbove = 256 << 10, 4 << 10
)

// news is something to tell one project: a transaction as it sees it, or one of its events.
type news struct {
	// template lacks only what differs between the recipients, and the trace.
	template   *pb.Notification
	recipients []*pb.Recipient
	// knownSince is the earliest time, in Unix nanoseconds, at which the same notification may have been made already. If
	// the broker no longer remembers that far back, the history is asked whether this one is a duplicate.
	knownSince int64
	trace      telemetry.Trace
}

// tell queues a notification for each recipient.
func (o *outbox) tell(ctx context.Context, n news) error {
	tx := n.template.GetTransaction()
	if size := len(tx.GetItem()) + len(tx.GetReferences()) + len(n.template.GetEvent().GetBody()); size > detachAbove || size > sharedAbove && size*len(n.recipients) > detachAbove {
		parts, err := parking.Detach(n.template)
		if err != nil {
			return err
		}
		// A notification must never be stored without its body.
		if err := o.Broker.Insist(ctx, parts...); err != nil {
			return err
		}
	}
	projectID := n.template.GetProjectId()
	if o.copies == nil {
		o.copies = map[string]int{}
	}
	if o.copies[projectID] += len(n.recipients) - 1; len(n.recipients) <= 2 || o.copies[projectID] <= directCopies {
		return o.copyTo(ctx, n)
	}
	n.template.Id, n.template.ChannelId = projectID, projectID
	n.template.Traceparent, n.template.Tracestate = n.trace.Parent, n.trace.State
	for recipients := range slices.Chunk(n.recipients, fanOutSize) {
		o.fanOuts = append(o.fanOuts, parking.Delivery{Delivery: &pb.Delivery{
			Notification: n.template, Recipients: recipients, KnownSince: n.knownSince, DueAt: n.template.GetCreatedAt(),
		}})
	}
	return o.flushIfFull(ctx)
}

// copyTo makes each recipient's notification now.
func (o *outbox) copyTo(ctx context.Context, n news) error {
	old, err := o.mayPredateWindow(ctx, n.knownSince)
	if err != nil {
		return err
	}
	for _, r := range n.recipients {
		notification := notificationFor(r, n.template)
		span := n.trace.Start("notify", trace.SpanKindProducer, time.Now())
		if span.IsRecording() {
			span.SetAttributes(telemetry.Messaging("send", broker.PrefixNotification+notification.GetId())...)
			span.SetAttributes(telemetry.Notification(notification)...)
		}
		notification.Traceparent, notification.Tracestate = span.Trace.Parent, span.Trace.State
		o.add(notification, old)
		span.End()
	}
	return o.flushIfFull(ctx)
}

// notificationFor shares the template's body.
func notificationFor(r *pb.Recipient, template *pb.Notification) *pb.Notification {
	n := &pb.Notification{
		Id: r.GetNotificationId(), ProjectId: template.GetProjectId(), ChannelId: r.GetChannelId(), CreatedAt: template.GetCreatedAt(),
		BodyKey: template.GetBodyKey(), BodySize: template.GetBodySize(),
	}
	if e := template.GetEvent(); e != nil {
		n.Content = &pb.Notification_Event{Event: &pb.EventContent{
			SubscriptionId: r.GetSubscriptionId(), EventId: e.GetEventId(), EventType: e.GetEventType(), EntityType: e.GetEntityType(), EntityId: e.GetEntityId(), Body: e.GetBody(),
		}}
		return n
	}
	tx := template.GetTransaction()
	n.Content = &pb.Notification_Transaction{Transaction: &pb.TransactionContent{
		SubscriptionId: r.GetSubscriptionId(), V1Event: r.GetV1Event(), ChainGid: tx.GetChainGid(), Txid: tx.GetTxid(), Item: tx.GetItem(), References: tx.GetReferences(),
		IsRescan: tx.GetIsRescan(), Notice: tx.GetNotice(), State: tx.GetState(), Reason: tx.GetReason(), ReplacedBy: tx.GetReplacedBy(),
	}}
	return n
}
