package catalog

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/integrity"
)

const (
	// MarkerLife is how long a deletion's marker stays. It outlasts an idempotency key, whose repeat would otherwise
	// create the object again.
	MarkerLife = 32 * 24 * time.Hour
	// longestAway is how long a mirror may be out of touch, well before a marker that it has not seen can be gone.
	longestAway = MarkerLife / 2
)

// ErrAway means that the mirror may have missed a deletion, and that only a new one can be trusted.
var ErrAway = errors.New("this process was away from the broker for too long to know what was deleted: restart it")

// CheckAway returns ErrAway when that holds. It goes by the wall clock, which also runs while a machine sleeps.
func (c *Catalog) CheckAway() error {
	at := c.syncedAt.Load().Round(0)
	if !at.IsZero() && time.Since(at) > longestAway {
		return broker.Permanent(ErrAway)
	}
	return nil
}

// Sweep removes the markers of deletions made before a time, so that the catalog's size follows what exists.
func (c *Catalog) Sweep(ctx context.Context, before time.Time) error {
	var old []*jetstream.RawStreamMsg
	err := c.broker.Replay(ctx, stream, subject(">"), func(m *jetstream.RawStreamMsg) error {
		if len(m.Data) == 0 && m.Time.Before(before) {
			old = append(old, &jetstream.RawStreamMsg{Subject: m.Subject, Sequence: m.Sequence})
		}
		return nil
	})
	if err != nil || len(old) == 0 {
		return err
	}
	return integrity.ShrinkCatalog(ctx, c.broker, func() error {
		// A new mirror waits for the last change, so that must not be among those removed.
		if _, err := c.broker.Append(
			ctx,
			broker.Message{Subject: subject("installation.last-sweep"), Data: []byte(before.Format(time.RFC3339))},
		); err != nil {
			return err
		}
		// An entry that has been written again since stays.
		for _, m := range old {
			if err := c.broker.Stream(stream).
				Purge(ctx, jetstream.WithPurgeSubject(m.Subject), jetstream.WithPurgeSequence(m.Sequence+1)); err != nil {
				return err
			}
		}
		return nil
	})
}
