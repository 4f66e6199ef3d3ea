package broker

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
)

const (
	codeWrongLastSequence jetstream.ErrorCode = 10071
	// An earlier write to the subject is still on its way through the cluster, and may yet fail.
	codeWriteInFlight jetstream.ErrorCode = 10164

	codeAccountFull jetstream.ErrorCode = 10002
	codeServerFull  jetstream.ErrorCode = 10023
	codeStorageFull jetstream.ErrorCode = 10047

	codeTooManyAcksPending jetstream.ErrorCode = 10121

	// window bounds the bytes and messages awaiting an acknowledgement, well below what makes a server drop them.
	windowBytes    = 8 << 20
	windowMessages = 2048
)

// IsConflict reports whether a compare-and-set lost to another write.
func IsConflict(err error) bool {
	return HasCode(err, codeWrongLastSequence, codeWriteInFlight) || errors.Is(err, jetstream.ErrKeyExists)
}

// IsFull reports whether a write was refused for lack of space.
func IsFull(err error) bool { return HasCode(err, codeAccountFull, codeServerFull, codeStorageFull) }

// Publish sends the messages in order, without waiting for each in turn, and returns once all are stored.
// After an error some may be stored.
func (b *Broker) Publish(ctx context.Context, messages ...Message) error {
	_, err := b.publish(ctx, messages)
	return err
}

// PublishWithRetry is Publish that tries what failed again, until ctx ends. A message may be stored twice.
func (b *Broker) PublishWithRetry(ctx context.Context, messages ...Message) error {
	return b.Retry(ctx, "publish", func() (err error) {
		messages, err = b.publish(ctx, messages)
		return err
	})
}

// Append stores one message and returns its sequence.
func (b *Broker) Append(ctx context.Context, m Message, opts ...jetstream.PublishOpt) (uint64, error) {
	msg, err := m.Encode()
	if err != nil {
		return 0, err
	}
	if err := b.spareTimers(ctx, m); err != nil {
		return 0, b.refused(err)
	}
	ack, err := b.JS.PublishMsg(ctx, msg, opts...)
	if err != nil {
		return 0, b.refused(err)
	}
	b.Config.Acknowledged(ack.Stream, ack.Sequence)
	return ack.Sequence, nil
}

// publish returns the messages that may not be stored.
func (b *Broker) publish(ctx context.Context, messages []Message) ([]Message, error) {
	if err := b.spareTimers(ctx, messages...); err != nil {
		return messages, b.refused(err)
	}
	for len(messages) > 0 {
		futures, sendErr := b.send(messages)
		var failed []Message
		var firstErr error
		stored := map[string]uint64{}
		for i, future := range futures {
			ack, err := await(ctx, future)
			if err == nil {
				stored[ack.Stream] = max(stored[ack.Stream], ack.Sequence)
			}
			if err != nil && (!messages[i].Once || !HasCode(err, codeWrongLastSequence)) {
				failed = append(failed, messages[i])
				if firstErr == nil {
					firstErr = err
				}
			}
		}
		for stream, sequence := range stored {
			b.Config.Acknowledged(stream, sequence)
		}
		messages = messages[len(futures):]
		if err := errors.Join(firstErr, sendErr); err != nil {
			return append(failed, messages...), b.refused(err)
		}
	}
	return nil, nil
}

// send starts as many of the messages as the window takes.
func (b *Broker) send(messages []Message) ([]jetstream.PubAckFuture, error) {
	futures := make([]jetstream.PubAckFuture, 0, min(len(messages), windowMessages))
	for size := 0; len(futures) < cap(futures) && size < windowBytes; {
		msg, err := messages[len(futures)].Encode()
		if err != nil {
			return futures, err
		}
		future, err := b.JS.PublishMsgAsync(msg)
		if err != nil {
			return futures, err
		}
		futures = append(futures, future)
		size += len(msg.Data)
	}
	return futures, nil
}

func await(ctx context.Context, future jetstream.PubAckFuture) (*jetstream.PubAck, error) {
	select {
	case ack := <-future.Ok():
		return ack, nil
	case err := <-future.Err():
		return nil, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (b *Broker) refused(err error) error {
	if errors.Is(err, nats.ErrMaxPayload) {
		err = Permanent(err)
	}
	if IsFull(err) {
		// Best effort: the next refusal signals again.
		_ = b.Conn.Publish(SubjectFull, nil)
	}
	return fmt.Errorf("publish: %w", err)
}

// spareTimers refuses messages that could fill the retries' stream, where that has a size. It is the one stream that
// would make room by dropping its oldest work.
func (b *Broker) spareTimers(ctx context.Context, messages ...Message) error {
	if !b.Stores.IsDivided {
		return nil
	}
	var adding int
	for _, m := range messages {
		if m.Subject == SubjectDue || strings.HasPrefix(m.Subject, PrefixRetryWait) {
			adding += 1 + len(m.Data) + proto.Size(m.Body)
		}
	}
	if adding == 0 {
		return nil
	}
	stream, err := b.JS.Stream(ctx, StreamRetries)
	if err != nil {
		return err
	}
	// The last quarter is for other processes that have just asked the same.
	info := stream.CachedInfo()
	if int64(info.State.Bytes)+int64(adding) > info.Config.MaxBytes/4*3 {
		return &jetstream.APIError{
			Code:        503,
			ErrorCode:   codeAccountFull,
			Description: "the retries fill their share of the account's storage",
		}
	}
	return nil
}

// HasCode reports whether JetStream refused with one of the codes.
func HasCode(err error, codes ...jetstream.ErrorCode) bool {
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
