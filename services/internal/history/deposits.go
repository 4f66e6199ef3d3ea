package history

import (
	"context"
	"slices"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
	"github.com/chainbell/chainbell/services/internal/ledger"
	"github.com/chainbell/chainbell/services/internal/record"
)

// shownRecord parses the record that readers are given of a revision that is settled.
func (w *factWriter) shownRecord(ctx context.Context, t *sqldb.Tx, r *revision) (*record.Transaction, error) {
	var given *pb.Record
	brought := r.recordOf(r.shown())
	if brought != nil {
		given = brought.Record
	}
	parsed, err := w.parser.Parse(ctx, t, r.Txid, r.shown(), given)
	if err != nil {
		return nil, err
	}
	return parsed.Transaction, nil
}

// deposits returns a settled revision's deposits, with no labels. It parses the record.
func (w *factWriter) deposits(ctx context.Context, t *sqldb.Tx, r *revision) ([]ledger.Deposit, error) {
	transaction, err := w.shownRecord(ctx, t, r)
	if err != nil {
		return nil, err
	}
	return ledger.Deposits(transaction, txdata.ViewOf(r.ChainGID, r.state, r.merged)), nil
}

// depositsDiffer compares the amounts by the record that a row shows with those by the one that it showed.
func (w *factWriter) depositsDiffer(ctx context.Context, t *sqldb.Tx, r *revision) (bool, error) {
	earlier, err := w.parser.Parse(ctx, t, r.Txid, r.wasShown, nil)
	if err != nil {
		return false, err
	}
	view := txdata.ViewOf(r.ChainGID, r.state, r.merged)
	view.Places = r.wasEntries.GetPlaces()
	now, err := w.deposits(ctx, t, r)
	isSame := slices.EqualFunc(ledger.Deposits(earlier.Transaction, view), now, func(a, b ledger.Deposit) bool {
		return a.Key == b.Key && a.Amount.Base == b.Amount.Base && a.InternalAmount.Base == b.InternalAmount.Base
	})
	return !isSame, err
}

func (r *revision) raiseDepositRevision(to int64) {
	r.merged.DepositRevision = max(r.merged.GetDepositRevision(), to)
}

// markPaysDeposit says whether a settled revision is a payout to one of the project's own customers.
func (w *factWriter) markPaysDeposit(r *revision, paysDeposit bool) {
	if paysDeposit != r.merged.GetPaysDeposit() {
		r.raiseDepositRevision(max(r.merged.GetDepositRevision()+1, ledger.Revision(time.Now().UnixNano())))
	}
	r.merged.PaysDeposit = paysDeposit
	if !paysDeposit || w.tenants == nil {
		return
	}
	// One that has been removed since is change all the same.
	was := r.merged.GetChangeAddresses()
	r.merged.ChangeAddresses = slices.DeleteFunc(slices.Clone(r.merged.GetAddresses()), func(address string) bool {
		return !slices.Contains(was, address) && !w.tenants.IsChange(r.ProjectID, address)
	})
}
