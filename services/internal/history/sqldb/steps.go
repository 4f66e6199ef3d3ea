package sqldb

import (
	"context"
	"time"
)

// StepSize is how many rows one transaction of a long job deals with. Rows of one step share the index pages that it
// rewrites, so a longer step is cheaper, and holds up the recorder for longer.
var StepSize = 16_000

// UntilNone repeats a change of up to so many rows, in steps, until it finds fewer.
func (s *DB) UntilNone(
	ctx context.Context,
	locks []Lock,
	change func(ctx context.Context, t *Tx, most int64) (int64, error),
) error {
	return s.InSteps(ctx, locks, func(ctx context.Context, t *Tx) (bool, error) {
		changed, err := change(ctx, t, int64(StepSize))
		return changed >= int64(StepSize), err
	})
}

// InSteps runs step in one transaction after another while it reports that there is more to do. It rests in between,
// since SQLite's lock has no queue: another process gets it only by finding it free.
func (d *DB) InSteps(ctx context.Context, locks []Lock, step func(context.Context, *Tx) (more bool, err error)) error {
	for {
		var more bool
		var began time.Time
		err := d.Update(ctx, locks, func(ctx context.Context, t *Tx) (err error) {
			began = time.Now()
			more, err = step(ctx, t)
			return err
		})
		if err != nil || !more {
			return err
		}
		select {
		case <-time.After(time.Since(began) / 8):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
