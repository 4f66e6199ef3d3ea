package broker

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// LeastAckPending is a server's own default, and holds a dispatcher's batches.
	LeastAckPending = 1000
	// WantedAckPending keeps deliveries that wait for their endpoints from holding up a queue.
	WantedAckPending = 1 << 16
)

// Consumer returns a queue's, which it makes if need be.
func (b *Broker) Consumer(ctx context.Context, queue Queue) (jetstream.Consumer, error) {
	consumer, err := b.JS.Consumer(ctx, queue.Stream, queue.Name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) || err == nil && consumer.CachedInfo().Config.AckWait != AckWait {
		return b.configure(ctx, queue, AckWait)
	}
	return consumer, err
}

func (b *Broker) configure(ctx context.Context, queue Queue, ackWait time.Duration) (jetstream.Consumer, error) {
	return b.MakeConsumer(ctx, queue.Stream, jetstream.ConsumerConfig{
		Durable: queue.Name, FilterSubject: queue.Filter,
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait, MaxAckPending: WantedAckPending,
	})
}

// Reclaim frees what a process that has ended still holds: its leases, and the messages that it had not settled. It is
// for a broker that no other process can be using, where it saves waiting for both to expire.
func (b *Broker) Reclaim(ctx context.Context) error {
	var held []Queue
	for _, queue := range Queues() {
		info, err := b.QueueInfo(ctx, queue)
		if err == nil && info.NumAckPending > 0 {
			held = append(held, queue)
			_, err = b.configure(ctx, queue, time.Millisecond)
		}
		if err != nil {
			return err
		}
	}
	if len(held) > 0 {
		// The server looks for overdue messages 100 ms after the ack wait changes.
		Sleep(ctx, 250*time.Millisecond)
	}
	for _, queue := range held {
		if _, err := b.Consumer(ctx, queue); err != nil {
			return err
		}
	}
	return b.Stream(BucketStream(BucketLeases)).Purge(ctx)
}

// MakeConsumer creates or updates a consumer, with a MaxAckPending no higher than the broker allows.
func (b *Broker) MakeConsumer(ctx context.Context, stream string, cfg jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	cfg.MaxAckPending = min(cfg.MaxAckPending, int(b.Stores.MaxAckPending.Load()))
	consumer, err := b.JS.CreateOrUpdateConsumer(ctx, stream, cfg)
	var refusal *jetstream.APIError
	if !errors.As(err, &refusal) || refusal.ErrorCode != codeTooManyAcksPending {
		return consumer, err
	}
	// A server tells its own limit only in this refusal, which ends with it.
	limit, _ := strconv.Atoi(refusal.Description[strings.LastIndexByte(refusal.Description, ' ')+1:])
	if limit < LeastAckPending || limit >= cfg.MaxAckPending {
		return nil, Permanent(fmt.Errorf("the broker's max_ack_pending must be at least %d: %w", LeastAckPending, err))
	}
	b.Stores.MaxAckPending.Store(int64(limit))
	return b.MakeConsumer(ctx, stream, cfg)
}
