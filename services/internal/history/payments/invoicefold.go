package payments

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
	"github.com/chainbell/chainbell/services/internal/ledger"
	"github.com/chainbell/chainbell/services/internal/record"
)

// shelveAbove is how many payments an invoice may gather within a write, since each is looked for among the others.
const shelveAbove = 200

// invoicedTransaction is a revision on an address that has had an invoice.
type invoicedTransaction struct {
	*Revision
	// deposits are those with an amount.
	deposits []ledger.Deposit
	// common is what each of their payments has beside its deposit.
	common ledger.Payment
}

// depositLink names a row of invoice_deposits.
type depositLink struct {
	transactionKey int64
	depositKey     string
}

// invoiceFold gives a write's deposits to their invoices.
type invoiceFold struct {
	invoices invoiceSet
	// newest leads from the deposits' match keys to invoices.
	newest watched
	// links has the rows of the write's transactions, by transaction key, and relinked the rows that are to be written.
	links    map[int64][]queries.InvoiceDeposit
	relinked map[depositLink]queries.InvoiceDeposit
}

func (f *Fold) foldInvoices(ctx context.Context, t *sqldb.Tx) error {
	transactions, err := f.onInvoicedAddresses(ctx, t)
	if err != nil || len(transactions) == 0 {
		return err
	}
	fold := invoiceFold{
		invoices: invoiceSet{}, links: map[int64][]queries.InvoiceDeposit{}, relinked: map[depositLink]queries.InvoiceDeposit{},
	}
	if err := fold.load(ctx, t, transactions); err != nil {
		return err
	}
	for _, transaction := range transactions {
		if err := fold.take(ctx, t, transaction); err != nil {
			return err
		}
	}
	return fold.store(ctx, t)
}

// onInvoicedAddresses parses the records that may pay an invoice.
func (f *Fold) onInvoicedAddresses(ctx context.Context, t *sqldb.Tx) (transactions []invoicedTransaction, err error) {
	var keys []int64
	for _, r := range f.invoiced {
		for _, address := range r.Facts.GetAddresses() {
			keys = append(keys, invoiceAddressKey(r.ProjectID, address))
		}
	}
	found, err := loadWatches(ctx, t, keys)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	for _, r := range f.invoiced {
		hasInvoice := func(address string) bool { return found.has(invoiceAddressKey(r.ProjectID, address)) }
		if len(r.Reported) == 0 && !r.IsNews() || !slices.ContainsFunc(r.Facts.GetAddresses(), hasInvoice) {
			continue
		}
		parsed, err := r.Record(ctx, t)
		if err != nil {
			return nil, err
		}
		deposits, err := r.Deposits(ctx, t)
		if err != nil {
			return nil, err
		}
		// An indexer may list what a failed transaction only tried to move.
		paysNothing := func(d ledger.Deposit) bool {
			return r.shown().GetFailed() || d.Amount.IsNothing() || !hasInvoice(d.Address)
		}
		deposits = slices.DeleteFunc(deposits, paysNothing)
		common := ledger.Payment{Claims: record.ReadClaims(parsed.Raw), BlockHash: parsed.Block.Hash, SeenAt: r.seenBefore()}
		if r.State == txdata.StateDropped && r.shown().GetReplacedBy() != "" {
			common.ReplacedBy = r.shown().GetReplacedBy()
			common.ReplacedAt = sqldb.Instant(r.shown().GetRevision())
		}
		transactions = append(transactions, invoicedTransaction{r, deposits, common})
	}
	return transactions, nil
}

// matchKeys are those of the invoices that a deposit could pay.
func matchKeys(projectID string, d *ledger.Deposit) []int64 {
	return distinct([]int64{matchKey(projectID, d.Address, d.Asset.GID, nil), matchKey(projectID, d.Address, d.Asset.GID, d.Memo)})
}

// load reads at once all that nearly every deposit needs.
func (f *invoiceFold) load(ctx context.Context, t *sqldb.Tx, transactions []invoicedTransaction) (err error) {
	var transactionKeys, keys []int64
	for _, transaction := range transactions {
		transactionKeys = append(transactionKeys, txidWatchKey(transaction.ID))
		for i := range transaction.deposits {
			keys = append(keys, matchKeys(transaction.ProjectID, &transaction.deposits[i])...)
		}
	}
	f.newest, err = loadWatches(ctx, t, keys)
	if err != nil {
		return err
	}
	links, err := t.InvoiceDeposits(ctx, transactionKeys)
	if err != nil {
		return err
	}
	serials := f.newest.serials()
	for _, link := range links {
		f.links[link.TransactionKey] = append(f.links[link.TransactionKey], link)
		serials = append(serials, link.InvoiceSerial)
	}
	return f.invoices.load(ctx, t, serials)
}

func (f *invoiceFold) take(ctx context.Context, t *sqldb.Tx, transaction invoicedTransaction) error {
	transactionKey := txidWatchKey(transaction.ID)
	owners, err := f.ownersOf(transaction.ProjectID, transactionKey)
	if err != nil {
		return err
	}
	var crowded []*storedInvoice
	for i := range transaction.deposits {
		d := &transaction.deposits[i]
		link := depositLink{transactionKey, d.Key}
		owner := owners[d.Key]
		delete(owners, d.Key)
		if owner != nil && !owner.State.Keeps(d) {
			owner.State.Release(d.Key)
			owner = nil
			delete(f.relinked, link)
			if err := t.DeleteInvoiceDeposit(ctx, transactionKey, d.Key); err != nil {
				return err
			}
		}
		if owner == nil {
			owner, err = f.choose(ctx, t, transaction.ProjectID, d)
			if err != nil {
				return err
			}
			if owner == nil {
				continue
			}
			f.link(link, owner, nil)
		}
		payment := transaction.common
		payment.Deposit = *d
		owner.State.Take(payment)
		owner.continues(transaction.Revision)
		if len(owner.State.Payments) > shelveAbove {
			crowded = append(crowded, owner)
		}
	}
	// These were deposits of an earlier record of the transaction.
	for depositKey, owner := range owners {
		owner.State.Void(depositKey, string(transaction.State))
		owner.continues(transaction.Revision)
	}
	return f.shelve(crowded)
}

// ownersOf returns the invoices that have a transaction's deposits, by deposit key, with those payments off the shelf.
func (f *invoiceFold) ownersOf(projectID string, transactionKey int64) (map[string]*storedInvoice, error) {
	owners := map[string]*storedInvoice{}
	for _, link := range f.links[transactionKey] {
		owner := f.invoices[link.InvoiceSerial]
		if owner == nil || owner.row.ProjectID != projectID {
			continue
		}
		owners[link.DepositKey] = owner
		if newer, isRelinked := f.relinked[depositLink{transactionKey, link.DepositKey}]; isRelinked {
			link = newer
		}
		if len(link.Shelved) == 0 {
			continue
		}
		var payment ledger.Payment
		if err := json.Unmarshal(link.Shelved, &payment); err != nil {
			return nil, sqldb.Damaged(err)
		}
		owner.State.Unshelve(payment)
		f.link(depositLink{transactionKey, link.DepositKey}, owner, nil)
	}
	return owners, nil
}

func (f *invoiceFold) link(link depositLink, owner *storedInvoice, shelved []byte) {
	f.relinked[link] = queries.InvoiceDeposit{
		TransactionKey: link.transactionKey, DepositKey: link.depositKey, InvoiceSerial: owner.row.Serial,
		// Both drivers would take a nil slice for NULL.
		Shelved: append([]byte{}, shelved...),
	}
}

// choose returns the invoice that a deposit pays, or nil.
func (f *invoiceFold) choose(ctx context.Context, t *sqldb.Tx, projectID string, d *ledger.Deposit) (*storedInvoice, error) {
	var candidates []*storedInvoice
	for _, matchKey := range matchKeys(projectID, d) {
		serials, err := f.newestThatMayFit(ctx, t, matchKey, d)
		if err != nil {
			return nil, err
		}
		for _, serial := range serials {
			invoice := f.invoices[serial]
			if invoice != nil && invoice.row.ProjectID == projectID {
				candidates = append(candidates, invoice)
			}
		}
	}
	states := sqldb.Pluck(candidates, func(i *storedInvoice) *ledger.InvoiceState { return &i.State })
	place := slices.Index(states, ledger.ChooseInvoice(states, d))
	if place < 0 {
		return nil, nil
	}
	return candidates[place], nil
}

// newestThatMayFit needs a query of its own only for a deposit from before a match key's newest invoice.
func (f *invoiceFold) newestThatMayFit(
	ctx context.Context,
	t *sqldb.Tx,
	matchKey int64,
	d *ledger.Deposit,
) ([]int64, error) {
	serials := f.newest[matchKey]
	fits := func(serial int64) bool { return f.invoices[serial] != nil && f.invoices[serial].State.Fits(d) }
	if len(serials) == 0 || slices.ContainsFunc(serials, fits) {
		return serials, nil
	}
	height := int64(math.MaxInt64)
	if d.BlockHeight != nil {
		height = int64(*d.BlockHeight)
	}
	serials, err := t.EarlierInvoice(ctx, matchKey, sqldb.Nanos(ledger.LatestCreation(d)), height)
	if err != nil {
		return nil, err
	}
	return serials, f.invoices.load(ctx, t, serials)
}

func (f *invoiceFold) shelve(invoices []*storedInvoice) error {
	for _, invoice := range invoices {
		for _, payment := range invoice.State.Shelve() {
			encoded, err := encodeJSON(payment)
			if err != nil {
				return err
			}
			d := &payment.Deposit
			id := txdata.ID{ProjectID: invoice.row.ProjectID, ChainGID: d.ChainGID, Txid: d.Txid}
			f.link(depositLink{txidWatchKey(id), d.Key}, invoice, encoded)
		}
	}
	return nil
}

func (f *invoiceFold) store(ctx context.Context, t *sqldb.Tx) error {
	if err := f.shelve(slices.Collect(maps.Values(f.invoices))); err != nil {
		return err
	}
	var rows queries.SetInvoiceDepositsParams
	for _, link := range f.relinked {
		rows.TransactionKey = append(rows.TransactionKey, link.TransactionKey)
		rows.DepositKey = append(rows.DepositKey, link.DepositKey)
		rows.InvoiceSerial = append(rows.InvoiceSerial, link.InvoiceSerial)
		rows.Shelved = append(rows.Shelved, link.Shelved)
	}
	if len(f.relinked) > 0 {
		if err := t.SetInvoiceDeposits(ctx, rows); err != nil {
			return err
		}
	}
	return f.invoices.store(ctx, t)
}
