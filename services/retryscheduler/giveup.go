package retryscheduler

import (
	"context"
	"fmt"
	"slices"
	"time"

	watermillnats "github.com/ThreeDotsLabs/watermill-nats/v2/pkg/nats"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	chainbellv1 "github.com/chainbell/chainbell/proto/chainbell/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/events"
	"github.com/chainbell/chainbell/services/internal/request"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

var dead = telemetry.Counter("chainbell.notifications.dead", "Notifications that used up their attempts.")

// askTimeout bounds the question of whether a resend has delivered a notification.
const askTimeout = 3 * time.Second

// ending is a notification's last failure.
type ending struct {
	failed
	channel *catalog.Channel
	reason  string
}

// giveUp ends notifications, but for those that a resend has delivered meanwhile, and returns the events that say so.
func (s service) giveUp(ctx context.Context, endings []ending) (messages []broker.Message, err error) {
	delivered := s.deliveredByResend(ctx, endings)
	for _, e := range endings {
		id := e.GetAttempt().GetNotificationId()
		if slices.Contains(delivered, id) {
			continue
		}
		told, err := s.end(ctx, e)
		if err != nil {
			return nil, fmt.Errorf("give up on %s: %w", id, err)
		}
		messages = append(messages, told...)
	}
	return messages, nil
}

// deliveredByResend is a best effort. Without the history a channel may be disabled needlessly, which loses nothing.
func (s service) deliveredByResend(ctx context.Context, endings []ending) []string {
	var question, answer pb.Delivered
	for _, e := range endings {
		n := e.delivery.GetNotification()
		if e.channel.MayHaveResent(n.GetCreatedAt()) {
			question.NotificationIds = append(question.NotificationIds, n.GetId())
		}
	}
	if len(question.GetNotificationIds()) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	if err := request.AskRecorder(ctx, s.Broker, broker.SubjectDelivered, &question, &answer); err != nil {
		s.Logger.Warn("could not learn whether a resend delivered a notification that has failed", "error", err)
	}
	return answer.GetNotificationIds()
}

// end makes a notification dead, and disables its channel if the failure is the channel's own.
func (s service) end(ctx context.Context, e ending) ([]broker.Message, error) {
	n, attempt, reason := e.delivery.GetNotification(), e.GetAttempt(), e.reason
	attempt.IsLast = true
	span := e.trace().Start("give up", trace.SpanKindConsumer, time.Now())
	defer span.End()
	span.SetAttributes(append(telemetry.Notification(n), attribute.String("chainbell.reason", reason))...)

	types := []string{"notification.dead"}
	var messages []broker.Message
	if e.channel.Profile().Disables {
		disabled, err := s.disable(ctx, e.Failure, reason)
		if err != nil {
			return nil, err
		}
		if disabled != nil {
			record, err := events.Disabled(disabled)
			if err != nil {
				return nil, err
			}
			header := nats.Header{"traceparent": {span.Trace.Parent}}
			messages = append(
				messages,
				broker.Message{Subject: broker.SubjectEvents, Header: header, Body: &chainbellv1.Events{Events: [][]byte{record}}},
			)
			types = append(types, events.ChannelDisabled)
			s.Logger.Warn(
				"disabled a channel",
				"channel_id",
				n.GetChannelId(),
				"reason",
				reason,
				"event_id",
				n.GetId(),
				"trace_id",
				span.Trace.ID(),
			)
		}
	}
	dead.Add(ctx, 1)

	for _, eventType := range types {
		event := &chainbellv1.OperationalEvent{
			Id: uuid.NewSHA1(uuid.NameSpaceURL, []byte(eventType+":"+n.GetId())).String(), Type: eventType,
			OccurredAt: timestamppb.New(endOf(attempt)), ProjectId: n.GetProjectId(), ChannelId: n.GetChannelId(),
			NotificationId: n.GetId(), Reason: reason,
		}
		m, err := operational(event, span.Trace)
		if err != nil {
			return nil, err
		}
		messages = append(messages, m)
	}
	return messages, nil
}

// disable returns the channel if this failure is the one that disabled it, now or when it was first handled.
func (s service) disable(ctx context.Context, f *pb.Failure, reason string) (*catalog.Channel, error) {
	at := endOf(f.GetAttempt())
	channel, err := s.Catalog.Channels.Update(ctx, f.GetAttempt().GetChannelId(), func(c *catalog.Channel) error {
		if !c.Active() || c.Epoch != f.GetChannelEpoch() {
			return catalog.ErrUnchanged
		}
		c.Disable(reason, at)
		return nil
	})
	if err != nil || !channel.DisabledAt.Equal(at) {
		return nil, err
	}
	return channel, nil
}

func endOf(attempt *pb.Attempt) time.Time {
	return time.Unix(0, attempt.GetAttemptedAt()+attempt.GetDuration())
}

// operational puts an event in watermill-nats's format, so that a plain subscriber can read it.
func operational(event *chainbellv1.OperationalEvent, parent telemetry.Trace) (broker.Message, error) {
	data, err := proto.Marshal(event)
	if err != nil {
		return broker.Message{}, err
	}
	msg := message.NewMessage(event.GetId(), data)
	msg.Metadata.Set("type", event.GetType())
	msg.Metadata.Set("traceparent", parent.Parent)
	encoded, err := new(watermillnats.NATSMarshaler).Marshal(broker.PrefixOps+event.GetType(), msg)
	if err != nil {
		return broker.Message{}, err
	}
	return broker.Message{Subject: encoded.Subject, Header: encoded.Header, Data: encoded.Data, ID: event.GetId()}, nil
}
