package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/batch"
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
	case unfinished(info) > 0:
		return false, nil
	case info.Delivered.Stream >= last:
		return true, nil
	case queue.Filter == "":
		return false, nil
	}
	// The server counts a new message as pending only a moment after it has stored it, so the stream is asked.
	waiting, err := b.next(ctx, queue, info.Delivered.Stream+1)
	return waiting == nil || waiting.Sequence > last, err
}

func unfinished(info *jetstream.ConsumerInfo) uint64 {
	return info.NumPending + uint64(info.NumAckPending)
}

// next returns a queue's first message from a sequence on, or nil.
func (b *Broker) next(ctx context.Context, queue Queue, from uint64) (*jetstream.RawStreamMsg, error) {
	msg, err := b.Stream(queue.Stream).GetMsg(ctx, from, jetstream.WithGetMsgSubject(cmp.Or(queue.Filter, ">")))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	return msg, err
}

// Backlog is what a queue has not finished.
type Backlog struct {
	// Deliveries is an estimate, from the oldest message and the next to be handed out. A message that holds none counts as one.
	Deliveries uint64
	// OldestAt is zero if there is none.
	OldestAt time.Time
}

// Backlog measures a queue.
func (b *Broker) Backlog(ctx context.Context, queue Queue) (Backlog, error) {
	info, err := b.QueueInfo(ctx, queue)
	if err != nil || unfinished(info) == 0 {
		return Backlog{}, err
	}
	oldest, err1 := b.next(ctx, queue, info.AckFloor.Stream+1)
	waiting, err2 := b.next(ctx, queue, info.Delivered.Stream+1)
	backlog := Backlog{Deliveries: uint64(info.NumAckPending)*deliveriesIn(oldest) + info.NumPending*deliveriesIn(waiting)}
	if oldest != nil {
		backlog.OldestAt = oldest.Time
	}
	return backlog, errors.Join(err1, err2)
}

func deliveriesIn(msg *jetstream.RawStreamMsg) uint64 {
	if msg == nil {
		return 1
	}
	count, _ := strconv.ParseUint(msg.Header.Get(DeliveriesHeader), 10, 64) // Without the header it is 0.
	return max(count, 1)
}

// HasMoreFirstAttempts reports whether more than so many first attempts wait for a dispatcher, by Backlog's estimate.
func (b *Broker) HasMoreFirstAttempts(ctx context.Context, limit uint64) (bool, error) {
	var total uint64
	for _, queue := range []Queue{QueueFirstAttempts, QueueOrdered} {
		info, err := b.QueueInfo(ctx, queue)
		if err != nil {
			return false, err
		}
		// Reading a message is dear, and a short queue needs none read.
		if info.NumPending*batch.MaxRows <= limit/2 {
			continue
		}
		waiting, err := b.next(ctx, queue, info.Delivered.Stream+1)
		if err != nil {
			return false, err
		}
		total += info.NumPending * deliveriesIn(waiting)
	}
	return total > limit, nil
}
