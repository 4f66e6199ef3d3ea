package broker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Replay is Scan for a subject with many messages. It pays for a consumer, and then for no round trip a message.
func (b *Broker) Replay(ctx context.Context, stream, subject string, each func(*jetstream.RawStreamMsg) error) error {
	return b.replay(ctx, stream, subject, false, each)
}

// ReplayHeaders is Replay without the messages' bodies.
func (b *Broker) ReplayHeaders(ctx context.Context, stream, subject string, each func(*jetstream.RawStreamMsg) error) error {
	return b.replay(ctx, stream, subject, true, each)
}

func (b *Broker) replay(
	ctx context.Context,
	stream, subject string,
	headersOnly bool,
	each func(*jetstream.RawStreamMsg) error,
) error {
	// The leader says where the end is, since the consumer may sit on a replica that is behind.
	last, err := b.Stream(stream).GetLastMsgForSubject(ctx, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", stream, err)
	}
	consumer, err := b.JS.CreateConsumer(ctx, stream, jetstream.ConsumerConfig{
		FilterSubject: subject, AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, InactiveThreshold: 10 * time.Second,
		HeadersOnly: headersOnly,
	})
	if err != nil {
		return fmt.Errorf("read %s: %w", stream, err)
	}
	// An account may allow few consumers. One that can't be deleted expires.
	defer func() { _ = b.JS.DeleteConsumer(ctx, stream, consumer.CachedInfo().Name) }()
	messages, err := consumer.Messages(jetstream.PullMaxMessagesWithBytesLimit(1024, pullBytes))
	if err != nil {
		return fmt.Errorf("read %s: %w", stream, err)
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()

	for delivered := uint64(1); ; delivered++ {
		msg, err := messages.Next(jetstream.NextMaxWait(RequestTimeout))
		if err != nil {
			return fmt.Errorf("read %s: %w", stream, err)
		}
		meta, err := msg.Metadata()
		if err != nil || meta.Sequence.Consumer != delivered {
			return fmt.Errorf("read %s: a message was lost on the way", stream)
		}
		stored := &jetstream.RawStreamMsg{
			Subject:  msg.Subject(),
			Sequence: meta.Sequence.Stream,
			Header:   msg.Headers(),
			Data:     msg.Data(),
			Time:     meta.Timestamp,
		}
		if err := each(stored); err != nil || stored.Sequence >= last.Sequence {
			return err
		}
	}
}
