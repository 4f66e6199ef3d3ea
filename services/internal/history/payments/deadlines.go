package payments

import (
	"context"
	"maps"
	"slices"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

// StoreClocks keeps each chain's latest clock.
func StoreClocks(ctx context.Context, t *sqldb.Tx, clocks map[string]*pb.ClockFact) error {
	for _, gid := range slices.Sorted(maps.Keys(clocks)) {
		c := clocks[gid]
		err := t.SetClock(ctx, queries.SetClockParams{
			ChainGID: gid, Revision: c.GetRevision(), Time: c.GetTime(), ReadFrom: int64(c.GetReadFrom()),
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Deadlines is what time alone has made due: invoices by their chains' clocks, and payouts by a moment.
type Deadlines struct {
	clocks []queries.Clock
	// payoutsAt is zero if no payout is due.
	payoutsAt time.Time
}

// IsEmpty reports whether nothing is due.
func (d Deadlines) IsEmpty() bool { return len(d.clocks) == 0 && d.payoutsAt.IsZero() }

// Deadlines finds what is due. Batches are written in any order, so the history may have a clock and lack a payment that
// came before it. The caller must therefore wait until all that has been published is written, and then call MeetDeadlines.
func (s *Store) Deadlines(ctx context.Context, now time.Time) (due Deadlines, err error) {
	err = s.db.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		clocks, err := t.Clocks(ctx)
		if err != nil {
			return err
		}
		for _, clock := range clocks {
			serials, err := dueInvoices(ctx, t, clock, time.Time{}, 1)
			if err != nil {
				return err
			}
			if len(serials) > 0 {
				due.clocks = append(due.clocks, clock)
			}
		}
		serials, err := t.DuePayouts(ctx, sqldb.Nanos(now), 1)
		if len(serials) > 0 {
			due.payoutsAt = now
		}
		return err
	})
	return due, err
}

// Chains lists those that have an invoice due.
func (d Deadlines) Chains() []string {
	return sqldb.Pluck(d.clocks, func(clock queries.Clock) string { return clock.ChainGID })
}

func dueInvoices(ctx context.Context, t *sqldb.Tx, clock queries.Clock, madeAfter time.Time, most int64) ([]int64, error) {
	return t.DueInvoices(ctx, queries.DueInvoicesParams{
		ChainGID: clock.ChainGID, Time: clock.Time, ReadFrom: clock.ReadFrom, MadeAfter: sqldb.Nanos(madeAfter), Most: most,
	})
}

// MeetDeadlines expires the invoices that are still unpaid, and marks the payouts that still wait as stuck. asideAt has,
// by chain, when a record was last set aside. That may be the payment of any invoice from before, so those stay open.
func (s *Store) MeetDeadlines(ctx context.Context, due Deadlines, asideAt map[string]time.Time) error {
	for _, clock := range due.clocks {
		err := s.db.InSteps(ctx, sqldb.ProjectLocks, func(ctx context.Context, t *sqldb.Tx) (bool, error) {
			expired, err := expireInvoices(ctx, t, clock, asideAt[clock.ChainGID])
			return expired == dueStep, err
		})
		if err != nil {
			return err
		}
	}
	if due.payoutsAt.IsZero() {
		return nil
	}
	return s.db.InSteps(ctx, sqldb.ProjectLocks, func(ctx context.Context, t *sqldb.Tx) (bool, error) {
		marked, err := markOverdue(ctx, t, due.payoutsAt)
		return marked == dueStep, err
	})
}
