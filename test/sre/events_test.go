package sre_test

import (
	"strings"
	"testing"
	"time"

	watermillnats "github.com/ThreeDotsLabs/watermill-nats/v2/pkg/nats"
	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	chainbellv1 "github.com/chainbell/chainbell/proto/chainbell/v1"
	"github.com/chainbell/chainbell/test/harness"
)

func TestAWatermillSubscriberReadsOperationalEvents(t *testing.T) {
	t.Parallel()
	addr := harness.FreeAddr(t)
	in := harness.Serve(t, "--nats-listen", addr, "--retry-schedule", "100ms")
	receiver := harness.NewReceiver(t).Answering(harness.Status(500))
	channel := in.API().Watch(wallet, receiver.URL, `"max_attempts":2`)
	in.Ingest().Publish(harness.Deposit(1, wallet))
	id := receiver.Await(2)[0].EventID()
	trace := in.API().Await("/notifications/"+id, "item.status", "dead").Get("item.trace_id").Str

	// It subscribes after the events, which the stream has kept.
	subscriber, err := watermillnats.NewSubscriber(watermillnats.SubscriberConfig{
		URL:       "nats://" + addr,
		JetStream: watermillnats.JetStreamConfig{SubscribeOptions: []nats.SubOpt{nats.DeliverAll(), nats.ManualAck()}},
	}, nil)
	check(t, err)
	defer subscriber.Close()
	messages, err := subscriber.Subscribe(t.Context(), "chainbell.v1.ops.>")
	check(t, err)

	for _, want := range []string{"notification.dead", "channel.disabled"} {
		select {
		case msg := <-messages:
			var event chainbellv1.OperationalEvent
			check(t, proto.Unmarshal(msg.Payload, &event))
			equal(t, "type", event.GetType(), want)
			equal(t, "type in the metadata", msg.Metadata.Get("type"), want)
			equal(t, "id", event.GetId(), msg.UUID)
			equal(t, "project", event.GetProjectId(), in.ProjectID)
			equal(t, "channel", event.GetChannelId(), channel.ID)
			equal(t, "notification", event.GetNotificationId(), id)
			equal(t, "reason", event.GetReason(), "attempts_exhausted")
			equal(t, "continues the trace", strings.HasPrefix(msg.Metadata.Get("traceparent"), "00-"+trace+"-"), true)
			msg.Ack()
		case <-time.After(harness.Timeout):
			t.Fatalf("no %s came", want)
		}
	}
}
