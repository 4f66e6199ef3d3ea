// Package dupwindow finds the ends of the duplicate window: the batches that the broker still keeps.
package dupwindow

import (
	"context"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
)

// Min is the least time for which a batch stays in the duplicate window.
const Min = 5 * time.Second

// Horizon is the time before which batches may have left their stream. It is zero if none has.
func Horizon(ctx context.Context, b *broker.Broker) (time.Time, error) {
	state, err := b.Info(ctx, broker.StreamNotifications)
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
func FirstUnfinishedBatch(ctx context.Context, b *broker.Broker) (uint64, error) {
	state, err := b.Info(ctx, broker.StreamNotifications)
	if err != nil {
		return 0, err
	}
	first := state.LastSeq + 1
	for _, queue := range []broker.Queue{broker.QueueFirstAttempts, broker.QueueOrdered, broker.QueueRecordBatches, broker.QueueRecordDeferred} {
		info, err := b.QueueInfo(ctx, queue)
		if err != nil {
			return 0, err
		}
		// A queue's own floor stands still while no message is for it.
		msg, err := b.Next(ctx, queue, info.AckFloor.Stream+1)
		if err != nil {
			return 0, err
		}
		if msg != nil {
			first = min(first, msg.Sequence)
		}
	}
	return first, nil
}
