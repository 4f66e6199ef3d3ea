// Package aside reads, requeues and discards the messages that a service could not handle.
package aside

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
)

// Message is one that could not be handled.
type Message struct {
	Sequence uint64    `json:"sequence"`
	Time     time.Time `json:"time"`
	Subject  string    `json:"subject"`
	Reason   string    `json:"reason"`
	Data     []byte    `json:"data"`
}

// Subject is the one that a message had before it was set aside.
func Subject(msg *jetstream.RawStreamMsg) string { return msg.Header.Get(broker.AsideSubjectHeader) }

// List calls each with the messages set aside, oldest first.
func List(ctx context.Context, b *broker.Broker, each func(Message) error) error {
	return b.Scan(ctx, broker.StreamAside, broker.SubjectAside, func(msg *jetstream.RawStreamMsg) error {
		data, err := broker.Plain(msg.Header, msg.Data)
		if err != nil {
			data = msg.Data
		}
		return each(Message{msg.Sequence, msg.Time, Subject(msg), msg.Header.Get(broker.AsideReasonHeader), data})
	})
}

// Requeue publishes a message set aside on its own subject again, and removes it.
func Requeue(ctx context.Context, b *broker.Broker, sequence uint64) error {
	msg, err := b.Stream(broker.StreamAside).GetMsg(ctx, sequence)
	if err != nil {
		return fmt.Errorf("read message %d: %w", sequence, err)
	}
	again := broker.Message{Subject: Subject(msg), Header: broker.Portable(msg.Header), Data: msg.Data}
	if err := b.Publish(ctx, again); err != nil {
		return err
	}
	return Discard(ctx, b, sequence)
}

// Discard removes a message set aside.
func Discard(ctx context.Context, b *broker.Broker, sequence uint64) error {
	if err := b.Stream(broker.StreamAside).DeleteMsg(ctx, sequence); err != nil {
		return fmt.Errorf("remove message %d: %w", sequence, err)
	}
	return nil
}
