package producer

import (
	"context"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/capacity"
)

const (
	// tightAbove is the share of the broker's storage past which the producer looks before each message.
	tightAbove = 0.6
	// waitAbove is the share past which it may wait. The rest is for the later stages, which write before they free.
	waitAbove = 0.85
	roomEvery = 250 * time.Millisecond
)

// watchStorage notes whether storage is tight, so that a batch need not ask.
func (s *service) watchStorage(ctx context.Context) error {
	storage, err := capacity.Read(ctx, s.Broker)
	if err == nil {
		s.spare.Reset(storage, tightAbove)
	}
	return err
}

// awaitRoom waits while the broker is nearly full of the producer's own output. When it is full of ingest instead, only
// going on frees anything.
func (s *service) awaitRoom(ctx context.Context, tidy func()) error {
	for {
		storage, err := capacity.Read(ctx, s.Broker)
		if err != nil || !storage.Above(waitAbove) {
			return err
		}
		// Tidying frees the stored transactions that no trigger waits for.
		tidy()
		needed := storage.Used
		for _, stream := range []string{broker.StreamNotifications, broker.StreamOutcomes, broker.StreamRetries} {
			state, err := s.Broker.Info(ctx, stream)
			if err != nil {
				return err
			}
			needed += state.Bytes
		}
		// There is room for as long as all of that could be copied once more.
		if needed < storage.Limit {
			return nil
		}
		if !broker.Sleep(ctx, roomEvery) {
			return ctx.Err()
		}
	}
}
