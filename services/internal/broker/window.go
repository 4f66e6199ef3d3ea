package broker

import (
	"context"
	"time"
)

// MinWindow is the least time for which a notification stays in its stream, where it stops a duplicate.
const MinWindow = 5 * time.Second

// Horizon is the time before which notifications may have left their stream. It is zero if none has.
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
