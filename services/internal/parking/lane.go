package parking

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
)

const (
	// keepConsumer is how long the broker keeps an idle lane's consumer, once what it handed out is settled or overdue.
	keepConsumer  = 5 * time.Second
	reuseConsumer = 2 * time.Second
)

// Lane reads one lane, through a consumer that every replica shares. That lives in memory and only while in use, because
// a lasting consumer for each endpoint slows the whole broker.
type Lane struct {
	broker   *broker.Broker
	id       string
	consumer jetstream.Consumer
	readAt   time.Time
}

// Lane returns a reader for one goroutine.
func (l *Lot) Lane(id string) *Lane { return &Lane{broker: l.broker, id: id} }

// Take returns up to n of the deliveries that are in the lane now, oldest first. The caller settles them.
func (l *Lane) Take(ctx context.Context, n int) (messages []jetstream.Msg, err error) {
	if time.Since(l.readAt) > reuseConsumer {
		l.consumer, err = l.broker.MakeConsumer(ctx, broker.StreamLanes, jetstream.ConsumerConfig{
			Durable: "lane-" + l.id, FilterSubject: broker.PrefixLane + l.id,
			AckPolicy: jetstream.AckExplicitPolicy, AckWait: broker.AckWait, MaxAckPending: 1 << 16,
			MemoryStorage: true, InactiveThreshold: keepConsumer,
		})
		if err != nil {
			return nil, err
		}
	}
	l.readAt = time.Time{}
	batch, err := l.consumer.FetchNoWait(n)
	if err != nil {
		return nil, err
	}
	for msg := range batch.Messages() {
		messages = append(messages, msg)
	}
	if batch.Error() == nil {
		l.readAt = time.Now()
	}
	return messages, batch.Error()
}
