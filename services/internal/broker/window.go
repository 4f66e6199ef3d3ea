package broker

import (
	"context"
	"time"
)

// MinWindow is the least time for which a batch stays in the duplicate window.
const MinWindow = 5 * time.Second

// Horizon is the time before which batches may have left their stream. It is zero if none has.
func (b *Broker) Horizon(ctx context.Context) (time.Time, error) {
	state, err := b.Info(ctx, StreamNotifications)
	switch {
	case err != nil || state.FirstSeq <= 1:
		return time.Time{}, err
	case state.Msgs == 0:
		return time.Now(), nil
	}
	return state.FirstTime, nil
}

// FirstUnfinishedBatch is a sequence below which the dispatchers and the recorders have finished every batch. Only those
// may leave the duplicate window, since the history knows of them.
func (b *Broker) FirstUnfinishedBatch(ctx context.Context) (uint64, error) {
	state, err := b.Info(ctx, StreamNotifications)
	if err != nil {
		return 0, err
	}
	first := state.LastSeq + 1
	for _, queue := range []Queue{QueueFirstAttempts, QueueOrdered, QueueRecordBatches, QueueRecordDeferred} {
		info, err := b.QueueInfo(ctx, queue)
		if err != nil {
			return 0, err
		}
		// A queue's own floor stands still while no message is for it.
		msg, err := b.next(ctx, queue, info.AckFloor.Stream+1)
		if err != nil {
			return 0, err
		}
		if msg != nil {
			first = min(first, msg.Sequence)
		}
	}
	return first, nil
}
