// Package parked is the table of the deliveries that an endpoint can't take now, and of the replays that add to it.
package parked

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

// Store is the parked table.
type Store struct{ db *sqldb.DB }

// New returns the store that is in a database.
func New(db *sqldb.DB) *Store { return &Store{db} }

// Count counts an endpoint's parked deliveries.
type Count struct{ Due, Later int }

// DueEndpoints returns the endpoints for which Claim may find a delivery, sorted.
func (s *Store) DueEndpoints(ctx context.Context, now, recordedUntil time.Time) (ids []string, err error) {
	err = s.db.View(ctx, func(ctx context.Context, t *sqldb.Tx) (err error) {
		ids, err = t.DueEndpoints(ctx, sqldb.Nanos(now), LapsedBefore(recordedUntil))
		return err
	})
	slices.Sort(ids)
	return ids, err
}

// Hasten makes due now those of a channel's deliveries that are due later and were parked under an earlier epoch.
func (s *Store) Hasten(ctx context.Context, channelID string, epoch uint64, now time.Time) error {
	return s.db.UntilNone(ctx, []sqldb.Lock{sqldb.ParkedLock}, func(ctx context.Context, t *sqldb.Tx, most int64) (int64, error) {
		return t.Hasten(ctx, queries.HastenParams{ChannelID: sqldb.Text(channelID), Epoch: int64(epoch), Now: sqldb.Nanos(now), Most: most})
	})
}

// Drop forgets all of an endpoint's deliveries.
func (s *Store) Drop(ctx context.Context, channelID string) error {
	return s.DropDue(ctx, sqldb.Text(channelID), math.MaxInt64)
}

// DropDue forgets those of an endpoint's deliveries that are due by a time.
func (s *Store) DropDue(ctx context.Context, channelID string, by int64) error {
	return s.db.UntilNone(ctx, []sqldb.Lock{sqldb.ParkedLock}, func(ctx context.Context, t *sqldb.Tx, most int64) (int64, error) {
		return t.DropDue(ctx, channelID, by, most)
	})
}

// Count counts each endpoint's deliveries. It reads an index entry for each.
func (s *Store) Count(ctx context.Context, now time.Time) (map[string]Count, error) {
	counts := map[string]Count{}
	return counts, s.db.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		rows, err := t.CountParked(ctx, sqldb.Nanos(now))
		for _, r := range rows {
			counts[r.ChannelID] = Count{Due: int(r.Due), Later: int(r.Total - r.Due)}
		}
		return err
	})
}

// LapsedBefore is the time before which a claim must have ended for its row to be free. A later one's outcome may still
// be on its way. A row that nobody has claimed has the time 0.
func LapsedBefore(recordedUntil time.Time) int64 { return max(1, sqldb.Nanos(recordedUntil)) }
