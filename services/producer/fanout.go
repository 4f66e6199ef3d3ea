package producer

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/parking"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

const (
	// findEvery is how soon a replica finds the fan-outs that another left behind.
	findEvery = time.Second
	// A project's turn waits, for up to turnWait, until the dispatchers have fewer than turnBelow first attempts to finish.
	turnBelow, turnWait = 256, 50 * time.Millisecond
	// fanOutsPerTurn is how many a project expands before the next has its turn.
	fanOutsPerTurn = 2
)

// expandFanOuts turns parked fan-outs into notifications until ctx ends. Projects take turns, and keep the queue of first
// attempts short, so that another project's notification never stands behind thousands of theirs.
func (s *service) expandFanOuts(ctx context.Context) {
	defer s.lot.OnRefill(func(id string) {
		if s.Catalog.Projects.Get(id) != nil {
			s.signalFanOut()
		}
	})()
	lanes, out := map[string]*parking.Lane{}, outbox{service: s}
	// Retry ends only with ctx.
	_ = s.Broker.Retry(ctx, "expand fan-outs", func() error {
		for lookedAt := (time.Time{}); ctx.Err() == nil; {
			if untilLook := findEvery - time.Since(lookedAt); len(lanes) == 0 || len(s.fannedOut) > 0 || untilLook <= 0 {
				select {
				case <-s.fannedOut:
				case <-time.After(untilLook):
				case <-ctx.Done():
				}
				if err := s.findFanOuts(ctx, lanes); err != nil {
					return err
				}
				lookedAt = time.Now()
			}
			for projectID, lane := range lanes {
				batch, err := lane.Take(ctx, fanOutsPerTurn)
				if len(batch) == 0 {
					delete(lanes, projectID)
				} else if err = s.expand(ctx, &out, batch); err != nil {
					broker.Nak(batch...)
				}
				if err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (s *service) signalFanOut() {
	select {
	case s.fannedOut <- struct{}{}:
	default:
	}
}

func (s *service) findFanOuts(ctx context.Context, lanes map[string]*parking.Lane) error {
	found, err := s.Broker.Lanes(ctx)
	for id := range found {
		if lanes[id] == nil && s.Catalog.Projects.Get(id) != nil {
			lanes[id] = s.lot.Lane(id)
		}
	}
	return err
}

func (s *service) expand(ctx context.Context, out *outbox, batch []jetstream.Msg) error {
	for began := time.Now(); time.Since(began) < turnWait; broker.Sleep(ctx, 2*time.Millisecond) {
		queue, err := s.Broker.QueueInfo(ctx, broker.QueueFirstAttempts)
		if err != nil {
			return err
		}
		if queue.NumPending+uint64(queue.NumAckPending) < turnBelow {
			break
		}
	}
	// The notifications carry this mirror's revision, which must know their channels.
	if err := s.Catalog.Sync(ctx); err != nil {
		return err
	}
	if err := s.awaitRoom(ctx, func() {}); err != nil {
		return err
	}
	for _, msg := range batch {
		d, err := broker.DecodeDelivery(msg.Headers(), msg.Data())
		if err != nil {
			err = s.Broker.SetAside(ctx, msg.Subject(), msg.Headers(), msg.Data(), err)
		} else {
			n := d.GetNotification()
			err = out.copyTo(ctx, news{n, d.GetRecipients(), d.GetKnownSince(), telemetry.Trace{Parent: n.GetTraceparent(), State: n.GetTracestate()}})
		}
		if err != nil {
			return err
		}
	}
	if err := out.flush(ctx); err != nil {
		return err
	}
	broker.Ack(batch...)
	return nil
}
