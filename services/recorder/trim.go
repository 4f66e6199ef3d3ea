package recorder

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/capacity"
	"github.com/chainbell/chainbell/services/internal/dupwindow"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

const (
	// trimAbove is the share of the broker's storage past which the window gives way. It is below the share at which
	// ingest is refused.
	trimAbove = 0.6
	// trimStep bounds one purge, since the stream takes no writes meanwhile.
	trimStep = 100_000
	// notificationBytes is about what a notification takes in the stream, with its facts. The broker counts only batches.
	notificationBytes = 2 << 10
)

var trims = telemetry.Counter("chainbell.window.trims", "Times that batches past the duplicate window were removed from the broker.")

// newTrimmer returns the pass that keeps the notifications stream to its window.
func (s *service) newTrimmer() (pass func(context.Context) error, stop func(), err error) {
	var full atomic.Bool
	sub, err := capacity.OnFull(s.Broker, func() { full.Store(true) })
	if err != nil {
		return nil, nil, err
	}
	return func(ctx context.Context) error {
		storage, err := capacity.Read(ctx, s.Broker)
		if err != nil {
			return err
		}
		window := s.Window
		if full.Swap(false) || storage.Above(trimAbove) {
			window = 0
		}
		return s.trim(ctx, window, time.Now())
	}, func() { _ = sub.Unsubscribe() }, nil
}

// trim removes what is past the window, but only what both the dispatcher and the recorder have finished. An age limit
// on the stream would drop unsent work after a long outage.
func (s *service) trim(ctx context.Context, window time.Duration, now time.Time) error {
	state, err := s.Broker.Info(ctx, broker.StreamNotifications)
	if err != nil || state.Msgs < 2 {
		return err
	}
	fitting := min(uint64(s.WindowSize), uint64(s.WindowSize)*notificationBytes/max(state.Bytes/state.Msgs, 1))
	// A purge holds up the stream, so each takes a fifth of the window.
	tooMany, keep := state.Msgs > fitting, fitting-fitting/5
	if !tooMany && now.Sub(state.FirstTime) < window+window/100 {
		return nil
	}
	firstUnfinished, err := dupwindow.FirstUnfinishedBatch(ctx, s.Broker)
	if err != nil {
		return err
	}
	keepFrom := min(state.LastSeq, state.FirstSeq+trimStep, firstUnfinished)

	// The newest expired message stays, so that the stream's first time tells a producer how far back it reaches.
	stream := s.Broker.Stream(broker.StreamNotifications)
	expired := func(sequence uint64) (bool, error) {
		msg, err := stream.GetMsg(ctx, sequence)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return true, nil // another replica has trimmed it
		}
		if err != nil {
			return false, err
		}
		age := now.Sub(msg.Time)
		return age > dupwindow.Min && (age > window || tooMany && state.LastSeq-sequence >= keep), nil
	}
	low := state.FirstSeq
	for high := keepFrom; low < high; {
		middle := high - (high-low)/2
		old, err := expired(middle)
		if err != nil {
			return err
		}
		if old {
			low = middle
		} else {
			high = middle - 1
		}
	}
	if low <= state.FirstSeq {
		return nil
	}
	trims.Add(ctx, 1)
	return stream.Purge(ctx, jetstream.WithPurgeSequence(low))
}
