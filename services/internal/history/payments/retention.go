package payments

import (
	"context"
	"slices"
	"time"

	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

// Remove removes the invoices and payouts that have ended, and last changed before a time.
func (s *Store) Remove(ctx context.Context, before time.Time) error {
	invoices := func(ctx context.Context, t *sqldb.Tx, after int64) ([]*storedInvoice, error) {
		return decodeStored[ledger.InvoiceState](t.OldInvoices(ctx, after, dueStep))
	}
	if err := walkOld(ctx, s.db, before, invoices, removeInvoices); err != nil {
		return err
	}
	payouts := func(ctx context.Context, t *sqldb.Tx, after int64) ([]*storedPayout, error) {
		return decodeStored[ledger.PayoutState](t.OldPayouts(ctx, after, dueStep))
	}
	return walkOld(ctx, s.db, before, payouts, removePayouts)
}

// walkOld gives remove the rows in the order that they were made, until a whole step's are recent.
func walkOld[S any](
	ctx context.Context,
	db *sqldb.DB,
	before time.Time,
	read func(ctx context.Context, t *sqldb.Tx, after int64) ([]*stored[S], error),
	remove func(context.Context, *sqldb.Tx, []*stored[S], time.Time) error,
) error {
	var after int64
	return db.InSteps(ctx, sqldb.ProjectLocks, func(ctx context.Context, t *sqldb.Tx) (bool, error) {
		rows, err := read(ctx, t, after)
		isOld := func(one *stored[S]) bool { return one.row.CreatedAt < sqldb.Nanos(before) }
		if err != nil || !slices.ContainsFunc(rows, isOld) {
			return false, err
		}
		after = rows[len(rows)-1].row.Serial
		return len(rows) == dueStep, remove(ctx, t, rows, before)
	})
}

func removeInvoices(ctx context.Context, t *sqldb.Tx, invoices []*storedInvoice, before time.Time) error {
	var serials, matchKeys, addressKeys []int64
	for _, invoice := range invoices {
		i := &invoice.State.Invoice
		if i.IsFinal() && i.UpdatedAt.Before(before) {
			serials = append(serials, invoice.row.Serial)
			matchKeys = append(matchKeys, matchKey(invoice.row.ProjectID, i.Address, i.AssetGID, i.Memo))
			addressKeys = append(addressKeys, invoiceAddressKey(invoice.row.ProjectID, i.Address))
		}
	}
	if len(serials) == 0 {
		return nil
	}
	if err := t.DeleteInvoices(ctx, serials); err != nil {
		return err
	}
	if err := t.DeleteDepositsOfInvoices(ctx, serials); err != nil {
		return err
	}
	if err := t.DeleteWatchesOf(ctx, matchKeys, serials); err != nil {
		return err
	}
	return t.DeleteIdleAddressWatches(ctx, addressKeys)
}

func removePayouts(ctx context.Context, t *sqldb.Tx, payouts []*storedPayout, before time.Time) error {
	var serials, watchKeys []int64
	for _, payout := range payouts {
		p := &payout.State.Payout
		hasEnded := p.Status == ledger.PayoutConfirmed || p.Status == ledger.PayoutFailed || p.Status == ledger.PayoutReplaced
		if !hasEnded || !p.UpdatedAt.Before(before) {
			continue
		}
		serials = append(serials, payout.row.Serial)
		for _, watch := range watchesOf(payout) {
			watchKeys = append(watchKeys, watch.WatchKey)
		}
	}
	if len(serials) == 0 {
		return nil
	}
	if err := t.DeletePayouts(ctx, serials); err != nil {
		return err
	}
	return t.DeleteWatchesOf(ctx, watchKeys, serials)
}
