package history

import (
	"context"
	"maps"
	"slices"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history/payments"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/ledger"
	"github.com/chainbell/chainbell/services/internal/record"
)

// beginPayments shows revisions that are settled to the invoices and payouts of their projects.
func (w *factWriter) beginPayments(ctx context.Context, t *sqldb.Tx, settled []*revision) (*payments.Fold, error) {
	projects := map[string]bool{}
	for _, r := range settled {
		projects[r.ProjectID] = true
	}
	fold, err := payments.NewFold(ctx, t, slices.Collect(maps.Keys(projects)), w.records)
	if err != nil {
		return nil, err
	}
	var concerned []*payments.Revision
	for _, r := range settled {
		if !fold.Concerns(r.ProjectID) {
			continue
		}
		concerned = append(concerned, &payments.Revision{
			ID: r.ID, Facts: r.merged, Reported: sqldb.Pluck(r.facts, func(f fact) *pb.TransactionFact { return f.TransactionFact }),
			State: r.state, WasState: r.wasState, WasEntries: r.wasEntries, Trace: r.trace(), Source: paymentSource{w, r},
		})
	}
	return fold, fold.Begin(ctx, t, concerned)
}

// paymentSource is a payments.Source.
type paymentSource struct {
	w *factWriter
	r *revision
}

func (s paymentSource) IsNews() bool     { return s.r.isNews() }
func (s paymentSource) MarkPaysDeposit() { s.w.markPaysDeposit(s.r, true) }

func (s paymentSource) Record(ctx context.Context, t *sqldb.Tx) (*record.Transaction, error) {
	return s.w.shownRecord(ctx, t, s.r)
}

func (s paymentSource) Deposits(ctx context.Context, t *sqldb.Tx) ([]ledger.Deposit, error) {
	return s.w.deposits(ctx, t, s.r)
}
