package producer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	chainbellv1 "github.com/chainbell/chainbell/proto/chainbell/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/events"
	"github.com/chainbell/chainbell/services/internal/payload"
	"github.com/chainbell/chainbell/services/internal/record"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

// eventApplier turns the platform's events into notifications.
type eventApplier struct {
	*service
	out *outbox
	// listeners is by project.
	listeners map[string]listeners
}

// listeners are a project's enabled event subscriptions, at one version of its subscriptions.
type listeners struct {
	version       uint64
	subscriptions []*catalog.Subscription
}

func (a *eventApplier) apply(ctx context.Context, inputs []input) error {
	for _, in := range inputs {
		var message chainbellv1.Events
		if err := decode(in, &message, func() int { return len(message.GetEvents()) }); err != nil {
			if err := a.setAside(ctx, in, err); err != nil {
				return err
			}
			continue
		}
		applied.Add(ctx, int64(len(message.GetEvents())), kindEvent)
		for i, raw := range message.GetEvents() {
			event, err := events.ParseQueued(a.Catalog.EventTypes, raw)
			if err == nil && a.Catalog.Projects.Get(event.ProjectID) == nil {
				err = record.Invalid("projectId", "is not a known project")
			}
			if err != nil {
				err = a.setRecordAside(ctx, in, &chainbellv1.Events{Events: [][]byte{raw}}, i, err)
			} else {
				// The offset keeps a message's events in order in the history.
				err = a.notify(ctx, event, in.ofEvent(message.GetTraces(), i), in.at+int64(i))
			}
			if err != nil {
				return err
			}
		}
	}
	return a.out.flush(ctx)
}

// ofEvent gives the event at a place its own trace, if it has one.
func (in input) ofEvent(traces []*chainbellv1.Trace, place int) input {
	if place >= len(traces) {
		return in
	}
	own := telemetry.Extract(traces[place].GetTraceparent(), traces[place].GetTracestate())
	if own.Parent != "" {
		in.trace = own
	}
	return in
}

func (a *eventApplier) notify(ctx context.Context, event *events.Event, in input, at int64) error {
	span := in.trace.Start("match", trace.SpanKindConsumer, time.Now())
	defer span.End()
	if span.IsRecording() {
		span.SetAttributes(telemetry.Messaging("process", in.Subject())...)
		span.SetAttributes(telemetry.Project.String(event.ProjectID))
		span.Trace.Wait("wait for producer", time.Unix(0, in.at), time.Now(), telemetry.Project.String(event.ProjectID))
	}
	identity, err := event.Identity()
	if err != nil {
		return err
	}
	content, body, err := event.Content()
	if err != nil {
		return err
	}
	var channels, outbound []recipient
	for _, s := range a.listenersOf(event.ProjectID) {
		if events.Selects(s.Filter.EventTypes, event.Type) {
			channels = append(channels, eventRecipient(payload.ID(s.ID, identity), s.ChannelID, s.ID, content))
		}
	}
	_, endpoint := a.Catalog.Outbound(event.ProjectID)
	if endpoint != nil && endpoint.Subscribes(event.Type) && !events.IsOwn(event.Type) {
		outbound = append(outbound, eventRecipient(payload.ID(catalog.OutboundID(event.ProjectID), identity), endpoint.ID, "", content))
	}
	if len(channels)+len(outbound) == 0 {
		return nil
	}
	stored, err := a.out.newRecord(ctx, body)
	if err != nil {
		return err
	}
	n := news{
		projectID: event.ProjectID, at: at, body: &batch.Body{Record: stored},
		knownSince: min(at, nanos(event.Timestamp)), trace: span.Trace, recipients: channels,
	}
	if err := a.out.tell(ctx, n); err != nil {
		return err
	}
	n.recipients, n.isOrdered = outbound, true
	return a.out.tell(ctx, n)
}

func eventRecipient(id uuid.UUID, channelID, subscriptionID string, event *pb.EventContent) recipient {
	content := proto.CloneOf(event)
	content.SubscriptionId = subscriptionID
	return recipient{id, &pb.Notification{ChannelId: channelID, Content: &pb.Notification_Event{Event: content}}}
}

func (a *eventApplier) listenersOf(projectID string) []*catalog.Subscription {
	version := a.Catalog.Subscriptions.Version(projectID)
	if version != a.listeners[projectID].version {
		a.listeners[projectID] = listeners{
			version,
			slices.DeleteFunc(a.Catalog.Subscriptions.Of(projectID), func(s *catalog.Subscription) bool {
				return !s.Enabled || s.Trigger.Kind != catalog.TriggerEvent
			}),
		}
	}
	return a.listeners[projectID].subscriptions
}

func (a *eventApplier) tidy(ctx context.Context) ([]purge, error) {
	clear(a.listeners)
	return nil, a.out.tidy(ctx)
}

// decode reads an ingest message. Many wrong bytes decode as a message with no records, so that is refused too.
func decode(in input, into proto.Message, records func() int) error {
	if err := broker.Decode(in.Headers(), in.Data(), into); err != nil || records() == 0 {
		return fmt.Errorf("the message is not a protobuf %s with at least one record", into.ProtoReflect().Descriptor().FullName())
	}
	return nil
}

// setRecordAside keeps one record of a message as a message of its own, which can be requeued.
func (s *service) setRecordAside(ctx context.Context, in input, alone proto.Message, position int, reason error) error {
	data, err := proto.Marshal(alone)
	if err != nil {
		return err
	}
	return s.Broker.SetAside(ctx, in.Subject(), in.traceHeader(), data, fmt.Errorf("record %d: %w", position, reason))
}

// traceHeader leaves out the message's other headers, which describe its own bytes.
func (in input) traceHeader() nats.Header {
	return nats.Header{"traceparent": {in.trace.Parent}, "tracestate": {in.trace.State}}
}
