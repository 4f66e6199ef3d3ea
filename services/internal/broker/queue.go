package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// QueueInfo asks for a queue's progress.
func (b *Broker) QueueInfo(ctx context.Context, queue Queue) (*jetstream.ConsumerInfo, error) {
	consumer, err := b.JS.Consumer(ctx, queue.Stream, queue.Name)
	if err != nil {
		return nil, fmt.Errorf("read consumer %s of %s: %w", queue.Name, queue.Stream, err)
	}
	return consumer.CachedInfo(), nil
}

// Await returns once each queue, in order, has finished everything that its stream held when the wait for it began.
// It is how a reader of the history sees what was published before it asked.
func (b *Broker) Await(ctx context.Context, queues ...Queue) error {
	for _, queue := range queues {
		state, err := b.Info(ctx, queue.Stream)
		if err != nil {
			return err
		}
		waits := NewBackOff(2*time.Millisecond, 50*time.Millisecond)
		for {
			info, err := b.QueueInfo(ctx, queue)
			if err != nil {
				return err
			}
			isFinished, err := b.hasFinished(ctx, queue, info, state.LastSeq)
			if err != nil {
				return err
			}
			if isFinished {
				break
			}
			if !Sleep(ctx, waits.NextBackOff()) {
				return fmt.Errorf("the %s is behind: %w", queue.Name, ctx.Err())
			}
		}
	}
	return nil
}

// hasFinished reports whether a queue has finished its stream's messages up to a sequence.
func (b *Broker) hasFinished(ctx context.Context, queue Queue, info *jetstream.ConsumerInfo, last uint64) (bool, error) {
	switch {
	case info.AckFloor.Stream >= last:
		return true, nil
	case Unfinished(info) > 0:
		return false, nil
	case info.Delivered.Stream >= last:
		return true, nil
	case queue.Filter == "":
		return false, nil
	}
	// The server counts a new message as pending only a moment after it has stored it, so the stream is asked.
	waiting, err := b.Next(ctx, queue, info.Delivered.Stream+1)
	return waiting == nil || waiting.Sequence > last, err
}

// Unfinished counts the messages that a queue has not settled.
func Unfinished(info *jetstream.ConsumerInfo) uint64 {
	return info.NumPending + uint64(info.NumAckPending)
}

// Next returns a queue's first message from a sequence on, or nil.
func (b *Broker) Next(ctx context.Context, queue Queue, from uint64) (*jetstream.RawStreamMsg, error) {
	msg, err := b.Stream(queue.Stream).GetMsg(ctx, from, jetstream.WithGetMsgSubject(cmp.Or(queue.Filter, ">")))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	return msg, err
}
