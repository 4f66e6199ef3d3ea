package broker

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// Format is the version of everything that Chainbell stores in the broker and the data directory.
	Format = 1
	// formatKey is where each stream's metadata holds it.
	formatKey = "chainbell.format"

	// MaxPayload is what the broker must accept. It is a NATS server's default.
	MaxPayload = 1 << 20
	// LeaseTTL is how long a dead holder keeps a lease.
	LeaseTTL = 6 * time.Second
)

// CheckFormat refuses what a later release stored.
func CheckFormat(what, stored string) error {
	if version, err := strconv.Atoi(stored); err != nil || version > Format {
		return Permanent(fmt.Errorf("%s has format %q, and this chainbell reads up to %d: run a newer release", what, stored, Format))
	}
	return nil
}

// setUp creates whatever is missing. Replicas may run it together: each step either creates or finds.
func (b *Broker) setUp(ctx context.Context) error {
	if got := b.Conn.MaxPayload(); got < MaxPayload {
		return Permanent(fmt.Errorf("the broker's max_payload is %d bytes, and Chainbell needs %d", got, MaxPayload))
	}
	for _, cfg := range streamConfigs() {
		if err := b.ensureStream(ctx, cfg); err != nil {
			return fmt.Errorf("set up %s: %w", cfg.Name, b.explain(err))
		}
	}
	for _, cfg := range bucketConfigs() {
		if err := b.ensureBucket(ctx, cfg); err != nil {
			return fmt.Errorf("set up %s: %w", cfg.Bucket, b.explain(err))
		}
	}
	for _, queue := range Queues() {
		if _, err := b.consumer(ctx, queue); err != nil {
			return fmt.Errorf("set up consumer %s of %s: %w", queue.Name, queue.Stream, err)
		}
	}
	return nil
}

// explain names the setting behind the errors that waiting won't cure.
func (b *Broker) explain(err error) error {
	const replicasNeedCluster, invalidJSON = 10074, 10025
	switch {
	case hasCode(err, replicasNeedCluster):
		return Permanent(fmt.Errorf("--replicas %d needs a cluster: %w", b.cfg.Replicas, err))
	case hasCode(err, invalidJSON):
		return Permanent(fmt.Errorf("the broker is too old; Chainbell needs nats-server 2.14 or later: %w", err))
	case hasCode(err, jetstream.JSErrCodeJetStreamNotEnabled, jetstream.JSErrCodeJetStreamNotEnabledForAccount):
		return Permanent(fmt.Errorf("the broker at --nats-url must run with JetStream: %w", err))
	}
	return err
}

func (b *Broker) ensureStream(ctx context.Context, cfg jetstream.StreamConfig) error {
	stream, err := b.JS.Stream(ctx, cfg.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		cfg.Replicas = b.cfg.Replicas
		cfg.Metadata = map[string]string{formatKey: strconv.Itoa(Format)}
		stream, err = b.JS.CreateStream(ctx, cfg)
	}
	if err != nil {
		return err
	}
	stored := stream.CachedInfo().Config
	if err := CheckFormat("the stream", stored.Metadata[formatKey]); err != nil {
		return err
	}
	if cfg.AllowMsgSchedules && !stored.AllowMsgSchedules {
		return Permanent(errors.New("the broker has no message schedules; Chainbell needs nats-server 2.14 or later"))
	}
	b.streams.Store(cfg.Name, stream)
	return b.raiseReplicas(ctx, stored)
}

func (b *Broker) ensureBucket(ctx context.Context, cfg jetstream.KeyValueConfig) error {
	name := BucketStream(cfg.Bucket)
	stream, err := b.JS.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		// Made by hand because the client's own buckets let any replica answer a read, possibly with an old value.
		stream, err = b.JS.CreateStream(ctx, jetstream.StreamConfig{
			Name: name, Subjects: []string{BucketPrefix(cfg.Bucket) + ">"}, Replicas: b.cfg.Replicas,
			MaxMsgsPerSubject: 1, MaxAge: cfg.TTL, Discard: jetstream.DiscardNew, AllowRollup: true, DenyDelete: true,
			Metadata: map[string]string{formatKey: strconv.Itoa(Format)},
		})
	}
	if err != nil {
		return err
	}
	stored := stream.CachedInfo().Config
	if err := CheckFormat("the bucket", stored.Metadata[formatKey]); err != nil {
		return err
	}
	b.streams.Store(name, stream)
	if b.buckets[cfg.Bucket], err = b.JS.KeyValue(ctx, cfg.Bucket); err != nil {
		return err
	}
	return b.raiseReplicas(ctx, stored)
}

// BucketStream names the stream behind a bucket.
func BucketStream(bucket string) string { return "KV_" + bucket }

// BucketPrefix starts the subjects of a bucket's keys.
func BucketPrefix(bucket string) string { return "$KV." + bucket + "." }

// raiseReplicas never lowers, so a command run without --replicas can't weaken a cluster.
func (b *Broker) raiseReplicas(ctx context.Context, stored jetstream.StreamConfig) error {
	if stored.Replicas >= b.cfg.Replicas {
		return nil
	}
	stored.Replicas = b.cfg.Replicas
	_, err := b.JS.UpdateStream(ctx, stored)
	return err
}

func (b *Broker) consumer(ctx context.Context, queue Queue) (jetstream.Consumer, error) {
	consumer, err := b.JS.Consumer(ctx, queue.Stream, queue.Name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) || err == nil && consumer.CachedInfo().Config.AckWait != AckWait {
		return b.configure(ctx, queue, AckWait)
	}
	return consumer, err
}

func (b *Broker) configure(ctx context.Context, queue Queue, ackWait time.Duration) (jetstream.Consumer, error) {
	return b.JS.CreateOrUpdateConsumer(ctx, queue.Stream, jetstream.ConsumerConfig{
		Durable: queue.Name, FilterSubject: queue.Filter,
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait, MaxAckPending: 1 << 16,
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
		if _, err := b.consumer(ctx, queue); err != nil {
			return err
		}
	}
	return b.Stream(BucketStream(BucketLeases)).Purge(ctx)
}

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	var api *jetstream.APIError
	if !errors.As(err, &api) {
		return false
	}
	for _, code := range codes {
		if api.ErrorCode == code {
			return true
		}
	}
	return false
}
