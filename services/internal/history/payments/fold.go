package payments

import (
	"context"
	"math"
	"slices"
	"time"

	hpb "github.com/chainbell/chainbell/proto/chainbell/history/v1"
	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
	"github.com/chainbell/chainbell/services/internal/ledger"
	"github.com/chainbell/chainbell/services/internal/record"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

// Revision is what one write of facts does to a project's transaction.
type Revision struct {
	txdata.ID
	// Facts is its row as it will be, and Reported the facts that the write brought. A block's fact brings none.
	Facts           *hpb.Transaction
	Reported        []*pb.TransactionFact
	State, WasState txdata.State
	WasEntries      *hpb.Entries
	// Trace is that of the latest of Reported.
	Trace telemetry.Trace
	Source
}

// Source is the write that a Revision is part of.
type Source interface {
	// IsNews reports whether a reader of the feed must see the transaction again.
	IsNews() bool
	// Record and Deposits parse the record that readers are given.
	Record(context.Context, *sqldb.Tx) (*record.Transaction, error)
	Deposits(context.Context, *sqldb.Tx) ([]ledger.Deposit, error)
	// MarkPaysDeposit says that it is a payout to one of the project's own customers.
	MarkPaysDeposit()
}

func (r *Revision) shown() *hpb.Version { return r.Facts.GetVersions()[r.Facts.GetShown()] }

// seenBefore is the earliest time at which the write's facts had the transaction in the mempool or in another block, or
// zero. A record's own time counts, so that a producer or a recorder that was behind makes no payment late.
func (r *Revision) seenBefore() time.Time {
	earliest := int64(math.MaxInt64)
	for _, f := range r.Reported {
		if f.GetState() == pb.TransactionState_TRANSACTION_STATE_MEMPOOL {
			earliest = min(earliest, f.GetCreatedAt(), f.GetRevision())
		} else if f.GetBlockHash() != "" && f.GetBlockHash() != r.shown().GetBlockHash() {
			earliest = min(earliest, f.GetCreatedAt())
		}
	}
	if earliest == math.MaxInt64 {
		return time.Time{}
	}
	return sqldb.Instant(earliest)
}

// Fold follows a group of revisions into invoices and payouts.
type Fold struct {
	records *txdata.RecordChanges
	// hasInvoices and hasPayouts are by project.
	hasInvoices, hasPayouts map[string]bool
	invoiced, paying        []*Revision
	payouts                 *payoutSet
}

// NewFold finds which of some projects have invoices or payouts. records are those that the write has yet to store.
func NewFold(ctx context.Context, t *sqldb.Tx, projectIDs []string, records *txdata.RecordChanges) (*Fold, error) {
	found, err := loadWatches(ctx, t, slices.Concat(sqldb.Pluck(projectIDs, hasInvoicesKey), sqldb.Pluck(projectIDs, hasPayoutsKey)))
	f := &Fold{records: records, hasInvoices: map[string]bool{}, hasPayouts: map[string]bool{}}
	if err != nil || len(found) == 0 {
		return f, err
	}
	for _, id := range projectIDs {
		f.hasInvoices[id] = found.has(hasInvoicesKey(id))
		f.hasPayouts[id] = found.has(hasPayoutsKey(id))
	}
	return f, nil
}

// Concerns reports whether Begin wants a project's revisions.
func (f *Fold) Concerns(projectID string) bool {
	return f.hasInvoices[projectID] || f.hasPayouts[projectID]
}

// Begin comes before the revisions' deposits are told, since it marks those that are registered as paying one.
func (f *Fold) Begin(ctx context.Context, t *sqldb.Tx, revisions []*Revision) error {
	for _, r := range revisions {
		if f.hasInvoices[r.ProjectID] {
			f.invoiced = append(f.invoiced, r)
		}
		if f.hasPayouts[r.ProjectID] {
			f.paying = append(f.paying, r)
		}
	}
	return f.observePayouts(ctx, t)
}

// Finish comes after the revisions' rows are stored, since it may look other transactions up.
func (f *Fold) Finish(ctx context.Context, t *sqldb.Tx) error {
	if err := f.foldInvoices(ctx, t); err != nil {
		return err
	}
	return f.foldPayouts(ctx, t)
}
