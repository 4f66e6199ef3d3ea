package history

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/ledger"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

// dueStep is how many invoices or payouts one transaction settles. It holds every project's lock meanwhile.
const dueStep = 256

// ConflictError means that another invoice or payout is in the way.
type ConflictError struct{ ID string }

func (e *ConflictError) Error() string { return "the object " + e.ID + " is in the way" }

// IsAnswer makes it a sqldb.Answer.
func (*ConflictError) IsAnswer() {}

// paymentFold follows a group of revisions into invoices and payouts.
type paymentFold struct {
	facts *factWriter
	// invoiced are the revisions of projects that have invoices, and paying those of projects that have payouts.
	invoiced, paying []*revision
	payouts          *payoutSet
}

// beginPayments takes revisions that are settled. It comes before their deposits are told, since it marks those that
// are registered as paying one.
func (w *factWriter) beginPayments(ctx context.Context, t *sqldb.Tx, settled []*revision) (*paymentFold, error) {
	projects := map[string][2]int64{}
	var keys []int64
	for _, r := range settled {
		if _, isKnown := projects[r.projectID]; !isKnown {
			own := [2]int64{hasInvoicesKey(r.projectID), hasPayoutsKey(r.projectID)}
			projects[r.projectID] = own
			keys = append(keys, own[:]...)
		}
	}
	found, err := loadWatches(ctx, t, keys)
	f := &paymentFold{facts: w}
	if err != nil || len(found) == 0 {
		return f, err
	}
	for _, r := range settled {
		own := projects[r.projectID]
		if found.has(own[0]) {
			f.invoiced = append(f.invoiced, r)
		}
		if found.has(own[1]) {
			f.paying = append(f.paying, r)
		}
	}
	return f, f.observePayouts(ctx, t)
}

// finish comes after the revisions' rows are stored, since it may look other transactions up.
func (f *paymentFold) finish(ctx context.Context, t *sqldb.Tx) error {
	if err := f.foldInvoices(ctx, t); err != nil {
		return err
	}
	return f.foldPayouts(ctx, t)
}

// paymentRow is what the queries give of an invoice or a payout.
type paymentRow struct {
	Serial    int64
	ProjectID string
	CreatedAt int64
	State     []byte
}

// stored is an invoice or a payout that has been read for a change.
type stored[S any] struct {
	State S `json:"state"`
	// Trace is that of the last fact that concerned it. A block's fact has none, and so continues this one.
	Trace telemetry.Trace `json:"trace,omitzero"`

	row paymentRow
	// wasItem is the JSON of its item as it was read.
	wasItem []byte
}

func decodeStored[S any, R ~struct {
	Serial    int64
	ProjectID string
	CreatedAt int64
	State     []byte
}](rows []R, err error) ([]*stored[S], error) {
	if err != nil {
		return nil, err
	}
	list := make([]*stored[S], len(rows))
	for i, row := range rows {
		list[i] = &stored[S]{row: paymentRow(row)}
		if err := json.Unmarshal(list[i].row.State, list[i]); err != nil {
			return nil, sqldb.Damaged(err)
		}
	}
	return list, nil
}

func (s *stored[S]) position() sqldb.Position {
	return sqldb.Position{CreatedAt: s.row.CreatedAt, Serial: s.row.Serial}
}

// continues notes a revision's trace, if it has one.
func (s *stored[S]) continues(r *revision) {
	trace := r.trace()
	if trace.Parent != "" {
		s.Trace = trace
	}
}

// encodeJSON mends the invalid UTF-8 that a publisher may have put in a memo or a symbol.
func encodeJSON(value any) ([]byte, error) {
	encoded, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	return encoded, sqldb.Damaged(err)
}

// hasChanged reports whether an item is no longer as it was read.
func (s *stored[S]) hasChanged(item any) (bool, error) {
	now, err := encodeJSON(item)
	return !bytes.Equal(now, s.wasItem), err
}

// nextRevision is a time where it can be, so that it keeps rising after a restore.
func nextRevision(last int64, now time.Time) int64 {
	return max(last+1, ledger.Revision(now.UnixNano()))
}

func storeClocks(ctx context.Context, t *sqldb.Tx, clocks map[string]*pb.ClockFact) error {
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
	err = s.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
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
		err := s.InSteps(ctx, sqldb.ProjectLocks, func(ctx context.Context, t *sqldb.Tx) (bool, error) {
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
	return s.InSteps(ctx, sqldb.ProjectLocks, func(ctx context.Context, t *sqldb.Tx) (bool, error) {
		marked, err := markOverdue(ctx, t, due.payoutsAt)
		return marked == dueStep, err
	})
}

// latestFact is the zero value if only a block's fact moved the transaction.
func (r *revision) latestFact() (latest fact) {
	for _, f := range r.facts {
		if f.GetRevision() >= latest.GetRevision() {
			latest = f
		}
	}
	return latest
}

// trace is that of the latest of the write's facts. It is zero if only a block's fact moved the transaction.
func (r *revision) trace() telemetry.Trace {
	latest := r.latestFact()
	return telemetry.Trace{Parent: latest.GetTraceparent(), State: latest.GetTracestate()}
}
