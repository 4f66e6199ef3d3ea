package xpubs

import (
	"context"
	"slices"

	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/history/payments"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

// checkNoOpenInvoice refuses to remove a key while a payment to one of its addresses is awaited. While the database is
// down that is unknown, and so an error too.
func (a *API) checkNoOpenInvoice(ctx context.Context, x *catalog.Xpub) error {
	hasInvoices, err := a.Catalog.HasInvoices(ctx, x.ProjectID)
	if !hasInvoices {
		return err
	}
	isOfKey := func(invoice ledger.Invoice) bool {
		tracked, _ := a.Catalog.Addresses.Matching(x.ProjectID, invoice.Address)
		return tracked.XpubID == x.ID
	}
	for _, status := range []string{ledger.InvoicePending, ledger.InvoiceUnderpaid, ledger.InvoicePaid, ledger.InvoiceOverpaid} {
		page := sqldb.Page{Limit: 1000}
		for {
			open, next, err := a.History.Payments.Invoices(ctx, payments.InvoiceFilter{ProjectID: x.ProjectID, Status: status}, page)
			if err != nil {
				return err
			}
			place := slices.IndexFunc(open, isOfKey)
			if place >= 0 {
				const detail = "An address of this key has the open invoice %s, whose payment would go unseen. Cancel it, or wait for its end."
				return problem.Conflict(detail, open[place].ID)
			}
			if next == "" {
				break
			}
			page.Cursor = next
		}
	}
	return nil
}
