package broker

import (
	"context"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Lanes counts the parked deliveries of each channel that has any.
func (b *Broker) Lanes(ctx context.Context) (map[string]uint64, error) {
	subjects, err := b.Subjects(ctx, StreamLanes, PrefixLane+"*")
	lanes := make(map[string]uint64, len(subjects))
	for subject, count := range subjects {
		if id := strings.TrimPrefix(subject, PrefixLane); isID(id) {
			lanes[id] = count
		}
	}
	return lanes, err
}

// Lane returns the consumer of a channel's parked deliveries, which every replica shares. It lives in memory and only
// while in use, because a lasting consumer for each channel slows the whole broker. The server keeps an idle one until
// what it handed out is settled or overdue.
func (b *Broker) Lane(ctx context.Context, channelID string) (jetstream.Consumer, error) {
	return b.MakeConsumer(ctx, StreamLanes, jetstream.ConsumerConfig{
		Durable: "lane-" + channelID, FilterSubject: PrefixLane + channelID,
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: AckWait, MaxAckPending: 1 << 16,
		MemoryStorage: true, InactiveThreshold: 5 * time.Second,
	})
}

// Take returns up to n messages that are waiting now.
func Take(consumer jetstream.Consumer, n int) ([]jetstream.Msg, error) {
	batch, err := consumer.FetchNoWait(n)
	if err != nil {
		return nil, err
	}
	var messages []jetstream.Msg
	for msg := range batch.Messages() {
		messages = append(messages, msg)
	}
	return messages, batch.Error()
}
