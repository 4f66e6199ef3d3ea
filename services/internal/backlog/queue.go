package backlog

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/broker"
)

// unfinishedWork is what a queue has not finished.
type unfinishedWork struct {
	// Deliveries is an estimate, from the oldest message and the next to be handed out. A message that holds none counts as one.
	Deliveries uint64
	// OldestAt is zero if there is none.
	OldestAt time.Time
}

func measure(ctx context.Context, b *broker.Broker, queue broker.Queue) (unfinishedWork, error) {
	info, err := b.QueueInfo(ctx, queue)
	if err != nil || broker.Unfinished(info) == 0 {
		return unfinishedWork{}, err
	}
	oldest, err1 := b.Next(ctx, queue, info.AckFloor.Stream+1)
	waiting, err2 := b.Next(ctx, queue, info.Delivered.Stream+1)
	backlog := unfinishedWork{Deliveries: uint64(info.NumAckPending)*deliveriesIn(oldest) + info.NumPending*deliveriesIn(waiting)}
	if oldest != nil {
		backlog.OldestAt = oldest.Time
	}
	return backlog, errors.Join(err1, err2)
}

func deliveriesIn(msg *jetstream.RawStreamMsg) uint64 {
	if msg == nil {
		return 1
	}
	count, _ := strconv.ParseUint(msg.Header.Get(broker.DeliveriesHeader), 10, 64) // Without the header it is 0.
	return max(count, 1)
}

// HasMoreFirstAttempts reports whether more than so many first attempts wait for a dispatcher, by an estimate.
func HasMoreFirstAttempts(ctx context.Context, b *broker.Broker, limit uint64) (bool, error) {
	var total uint64
	for _, queue := range []broker.Queue{broker.QueueFirstAttempts, broker.QueueOrdered} {
		info, err := b.QueueInfo(ctx, queue)
		if err != nil {
			return false, err
		}
		// Reading a message is dear, and a short queue needs none read.
		if info.NumPending*batch.MaxRows <= limit/2 {
			continue
		}
		waiting, err := b.Next(ctx, queue, info.Delivered.Stream+1)
		if err != nil {
			return false, err
		}
		total += info.NumPending * deliveriesIn(waiting)
	}
	return total > limit, nil
}
