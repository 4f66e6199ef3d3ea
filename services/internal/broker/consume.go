package broker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"
)

// pullBytes bounds one pull, and one batch, when messages are large.
const pullBytes = 8 << 20

// Feed hands out a consumer's messages in batches.
type Feed struct {
	messages chan jetstream.Msg
	// room bounds the bytes in messages.
	room   *semaphore.Weighted
	pull   jetstream.ConsumeContext
	closed <-chan struct{}

	consumer jetstream.Consumer
	// pullFailed is signalled when the server does not answer a request for messages. The reader then checks whether the
	// consumer was deleted.
	pullFailed chan struct{}
}

// NewFeed starts pulling. It keeps at most about twice size messages waiting.
func NewFeed(consumer jetstream.Consumer, size int) (*Feed, error) {
	f := &Feed{
		messages:   make(chan jetstream.Msg, size),
		room:       semaphore.NewWeighted(pullBytes),
		consumer:   consumer,
		pullFailed: make(chan struct{}, 1),
	}
	var err error
	f.pull, err = consumer.Consume(f.put, jetstream.ConsumeErrHandler(f.unanswered),
		jetstream.PullMaxMessagesWithBytesLimit(size, pullBytes),
		jetstream.PullExpiry(5*time.Second), jetstream.PullHeartbeat(time.Second))
	if err != nil {
		return nil, err
	}
	f.closed = f.pull.Closed()
	return f, nil
}

func (f *Feed) put(msg jetstream.Msg) {
	// It can't fail: the context never ends, and Stop makes room.
	_ = f.room.Acquire(context.Background(), weight(msg))
	f.messages <- msg
}

func (f *Feed) unanswered(jetstream.ConsumeContext, error) {
	select {
	case f.pullFailed <- struct{}{}:
	default:
	}
}

func (f *Feed) taken(msg jetstream.Msg) jetstream.Msg {
	f.room.Release(weight(msg))
	return msg
}

func weight(msg jetstream.Msg) int64 { return min(int64(Size(msg)), pullBytes) }

// Next waits for a message and returns it with those that have come meanwhile.
func (f *Feed) Next(ctx context.Context) ([]jetstream.Msg, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var batch []jetstream.Msg
	for batch == nil {
		select {
		case msg := <-f.messages:
			batch = append(batch, f.taken(msg))
		case <-f.pullFailed:
			// Only a pull that is waiting hears of its consumer's deletion. Otherwise the client would pull for ever.
			if _, err := f.consumer.Info(HideDeadline(ctx)); errors.Is(err, jetstream.ErrConsumerNotFound) {
				return nil, err
			}
		case <-f.closed:
			return nil, errors.New("the consumer was closed")
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	for size := Size(batch[0]); len(f.messages) > 0 && len(batch) < cap(f.messages) && size < pullBytes; {
		msg := f.taken(<-f.messages)
		batch = append(batch, msg)
		size += Size(msg)
	}
	return batch, nil
}

// Stop ends the pull and returns the messages that nobody took.
func (f *Feed) Stop() []jetstream.Msg {
	f.pull.Drain()
	var left []jetstream.Msg
	// A drain waits for the broker, which may be away.
	timeout := time.After(time.Second)
	for {
		select {
		case msg := <-f.messages:
			left = append(left, f.taken(msg))
		case <-timeout:
			f.pull.Stop()
			return append(left, f.waiting()...)
		case <-f.closed:
			return append(left, f.waiting()...)
		}
	}
}

func (f *Feed) waiting() []jetstream.Msg {
	var left []jetstream.Msg
	for len(f.messages) > 0 {
		left = append(left, f.taken(<-f.messages))
	}
	return left
}

// Consume calls handle with batches from a shared queue until ctx ends. handle must settle every message, now or later.
func (b *Broker) Consume(ctx context.Context, queue Queue, size int, handle func([]jetstream.Msg)) {
	// Retry ends only with ctx, since no error here is permanent.
	_ = b.Retry(ctx, "consume "+queue.Stream, func() error {
		consumer, err := b.Consumer(ctx, queue)
		if err != nil {
			return err
		}
		feed, err := NewFeed(consumer, size)
		if err != nil {
			return err
		}
		defer func() { Nak(feed.Stop()...) }()
		for {
			batch, err := feed.Next(ctx)
			if err != nil {
				return err
			}
			handle(batch)
		}
	})
}

// Ack marks messages as done. A lost acknowledgement only means that the work is repeated.
func Ack(messages ...jetstream.Msg) {
	for _, msg := range messages {
		_ = msg.Ack()
	}
}

// Nak hands messages back. If that is lost, the ack wait hands them back.
func Nak(messages ...jetstream.Msg) {
	for _, msg := range messages {
		_ = msg.Nak()
	}
}

// Scan calls each with every message now stored on the subject, in order.
func (b *Broker) Scan(ctx context.Context, stream, subject string, each func(*jetstream.RawStreamMsg) error) error {
	for next := uint64(1); ; {
		msg, err := b.Stream(stream).GetMsg(ctx, next, jetstream.WithGetMsgSubject(subject))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("read %s: %w", stream, err)
		}
		if err := each(msg); err != nil {
			return err
		}
		next = msg.Sequence + 1
	}
}
