package payments

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/chainbell/chainbell/services/internal/events"
	"github.com/chainbell/chainbell/services/internal/history/outbox"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

type storedInvoice = stored[ledger.InvoiceState]

func memoKey(memo *string) int64 { return sqldb.Key(ledger.MemoForm(memo)) }

// CreateInvoice stores a new invoice, and returns it. If its id is taken, by an earlier try, it returns that one. It gives
// a *ConflictError if the address has an open invoice that a payment's memo couldn't tell from this one.
func (s *Store) CreateInvoice(ctx context.Context, projectID string, state ledger.InvoiceState) (item ledger.Invoice, err error) {
	state.Settle()
	state.Invoice.UpdatedAt = state.Invoice.CreatedAt
	state.Invoice.Revision = nextRevision(0, state.Invoice.CreatedAt)
	item = state.Item()
	err = s.db.Update(ctx, []sqldb.Lock{sqldb.Stripe(projectID)}, func(ctx context.Context, t *sqldb.Tx) error {
		earlier, err := decodeStored[ledger.InvoiceState](t.InvoiceOfID(ctx, item.ID))
		if err != nil {
			return err
		}
		if len(earlier) > 0 {
			item = earlier[0].State.Item()
			return nil
		}
		if err := checkRoom(ctx, t, projectID, item.Address, item.Memo); err != nil {
			return err
		}
		return addInvoice(ctx, t, projectID, state)
	})
	return item, err
}

// checkRoom gives a *ConflictError if an open invoice on the address could take the payments that carry a memo.
func checkRoom(ctx context.Context, t *sqldb.Tx, projectID, address string, memo *string) (err error) {
	var ids []string
	if memo == nil {
		ids, err = t.OpenInvoiceOfAddress(ctx, invoiceAddressKey(projectID, address))
	} else {
		ids, err = t.OpenInvoiceOfMemos(ctx, invoiceAddressKey(projectID, address), []int64{memoKey(nil), memoKey(memo)})
	}
	if err == nil && len(ids) > 0 {
		return &ConflictError{ids[0]}
	}
	return err
}

// CheckNoOpenInvoice gives a *ConflictError if an address, in any of some spellings, has an open invoice.
func (s *Store) CheckNoOpenInvoice(ctx context.Context, projectID string, spellings []string) error {
	return s.db.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		for _, address := range spellings {
			if err := checkRoom(ctx, t, projectID, address, nil); err != nil {
				return err
			}
		}
		return nil
	})
}

func addInvoice(ctx context.Context, t *sqldb.Tx, projectID string, state ledger.InvoiceState) error {
	serial, err := t.NewSerial(ctx)
	if err != nil {
		return err
	}
	encoded, err := encodeJSON(&storedInvoice{State: state})
	if err != nil {
		return err
	}
	i := &state.Invoice
	row := queries.AddInvoicesParams{
		Serial: serial, ID: i.ID, ProjectID: projectID, ChainGID: i.ChainGID, CreatedAt: sqldb.Nanos(i.CreatedAt), Status: i.Status,
		IsOpen: true, AddressKey: invoiceAddressKey(projectID, i.Address), MemoKey: memoKey(i.Memo),
		MatchKey: matchKey(projectID, i.Address, i.AssetGID, i.Memo), FromHeight: int64(state.FromHeight),
		DueAt: invoiceDueAt(&state), State: encoded,
	}
	if err := sqldb.Insert(ctx, t.AddInvoices, []queries.AddInvoicesParams{row}); err != nil {
		return err
	}
	if err := t.DeleteWatches(ctx, row.MatchKey); err != nil {
		return err
	}
	return addWatches(ctx, t, []queries.Watch{
		{WatchKey: hasInvoicesKey(projectID)}, {WatchKey: row.AddressKey}, {WatchKey: row.MatchKey, Serial: serial},
	})
}

func invoiceDueAt(state *ledger.InvoiceState) int64 {
	if !state.Invoice.IsUnpaid() {
		return 0
	}
	return sqldb.Nanos(state.Deadline())
}

// Invoice returns an invoice of any project, or ErrNotFound.
func (s *Store) Invoice(ctx context.Context, id string) (item ledger.Invoice, projectID string, err error) {
	err = s.db.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		found, err := decodeStored[ledger.InvoiceState](t.InvoiceOfID(ctx, sqldb.Text(id)))
		if len(found) == 0 {
			return cmp.Or(err, sqldb.ErrNotFound)
		}
		item = found[0].State.Item()
		projectID = found[0].row.ProjectID
		return nil
	})
	return item, projectID, err
}

// InvoiceFilter selects a project's invoices. What is empty selects all.
type InvoiceFilter struct {
	ProjectID, Status string
	// Addresses are the spellings of one address.
	Addresses []string
}

// Invoices lists invoices, newest first. The cursor returned is empty after the last page.
func (s *Store) Invoices(
	ctx context.Context,
	f InvoiceFilter,
	page sqldb.Page,
) (list []ledger.Invoice, cursor string, err error) {
	from, err := page.Start(time.Time{})
	if err != nil {
		return nil, "", err
	}
	var found []*storedInvoice
	err = s.db.View(ctx, func(ctx context.Context, t *sqldb.Tx) (err error) {
		found, err = newestInvoices(ctx, t, f, from, int64(page.Size()+1))
		return err
	})
	found, cursor = sqldb.Cut(found, page.Size(), (*storedInvoice).position)
	return sqldb.Pluck(found, func(i *storedInvoice) ledger.Invoice { return i.State.Item() }), cursor, err
}

func newestInvoices(
	ctx context.Context,
	t *sqldb.Tx,
	f InvoiceFilter,
	from sqldb.Position,
	most int64,
) (found []*storedInvoice, err error) {
	switch {
	case len(f.Addresses) == 0 && f.Status == "":
		return decodeStored[ledger.InvoiceState](t.NewestInvoices(ctx, queries.NewestInvoicesParams{
			ProjectID: f.ProjectID, BeforeAt: from.CreatedAt, BeforeSerial: from.Serial, Most: most,
		}))
	case len(f.Addresses) == 0:
		return decodeStored[ledger.InvoiceState](t.NewestInvoicesOfStatus(ctx, queries.NewestInvoicesOfStatusParams{
			ProjectID: f.ProjectID, Status: f.Status, BeforeAt: from.CreatedAt, BeforeSerial: from.Serial, Most: most,
		}))
	}
	for _, address := range f.Addresses {
		more, err := decodeStored[ledger.InvoiceState](t.NewestInvoicesOfAddress(ctx, queries.NewestInvoicesOfAddressParams{
			AddressKey: invoiceAddressKey(f.ProjectID, address), Status: f.Status,
			BeforeAt: from.CreatedAt, BeforeSerial: from.Serial, Most: most,
		}))
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	slices.SortFunc(found, func(a, b *storedInvoice) int { return sqldb.NewestFirst(a.position(), b.position()) })
	return slices.DeleteFunc(found, func(i *storedInvoice) bool { return i.row.ProjectID != f.ProjectID }), nil
}

// CancelInvoice cancels one of a project's invoices if it is unpaid, and returns it either way.
func (s *Store) CancelInvoice(ctx context.Context, projectID, id string) (item ledger.Invoice, err error) {
	err = s.db.Update(ctx, []sqldb.Lock{sqldb.Stripe(projectID)}, func(ctx context.Context, t *sqldb.Tx) error {
		rows, err := t.InvoiceOfID(ctx, sqldb.Text(id))
		if len(rows) == 0 || rows[0].ProjectID != projectID {
			return cmp.Or(err, sqldb.ErrNotFound)
		}
		set := invoiceSet{}
		if err := set.load(ctx, t, []int64{rows[0].Serial}); err != nil {
			return err
		}
		invoice := set[rows[0].Serial]
		invoice.State.Cancel()
		err = set.store(ctx, t)
		item = invoice.State.Item()
		return err
	})
	return item, err
}

func expireInvoices(ctx context.Context, t *sqldb.Tx, clock queries.Clock, madeAfter time.Time) (expired int, err error) {
	serials, err := dueInvoices(ctx, t, clock, madeAfter, dueStep)
	if err != nil {
		return 0, err
	}
	set := invoiceSet{}
	if err := set.load(ctx, t, serials); err != nil {
		return 0, err
	}
	for _, invoice := range set {
		if invoice.State.Expire(ledger.Clock{Time: sqldb.Instant(clock.Time), ReadFrom: uint64(clock.ReadFrom)}) {
			expired++
		}
	}
	return expired, set.store(ctx, t)
}

// invoiceSet holds the invoices that one SQL transaction may change, by serial.
type invoiceSet map[int64]*storedInvoice

// load adds those that it lacks.
func (set invoiceSet) load(ctx context.Context, t *sqldb.Tx, serials []int64) error {
	serials = slices.DeleteFunc(distinct(serials), func(serial int64) bool { return set[serial] != nil })
	if len(serials) == 0 {
		return nil
	}
	found, err := decodeStored[ledger.InvoiceState](t.Invoices(ctx, serials))
	if err != nil {
		return err
	}
	for _, invoice := range found {
		invoice.wasItem, err = encodeJSON(invoice.State.Item())
		if err != nil {
			return err
		}
		set[invoice.row.Serial] = invoice
	}
	return nil
}

// store settles the invoices, and writes those that have changed, with their events.
func (set invoiceSet) store(ctx context.Context, t *sqldb.Tx) error {
	var revised queries.ReviseInvoicesParams
	var news []outbox.Event
	for _, serial := range slices.Sorted(maps.Keys(set)) {
		invoice := set[serial]
		more, err := settleInvoice(invoice)
		if err != nil {
			return err
		}
		news = append(news, more...)
		encoded, err := encodeJSON(invoice)
		if err != nil {
			return err
		}
		if bytes.Equal(encoded, invoice.row.State) {
			continue
		}
		revised.Serial = append(revised.Serial, serial)
		revised.Status = append(revised.Status, invoice.State.Invoice.Status)
		revised.IsOpen = append(revised.IsOpen, !invoice.State.Invoice.IsFinal())
		revised.DueAt = append(revised.DueAt, invoiceDueAt(&invoice.State))
		revised.State = append(revised.State, encoded)
	}
	if len(revised.Serial) == 0 {
		return nil
	}
	if err := t.ReviseInvoices(ctx, revised); err != nil {
		return err
	}
	return outbox.Add(ctx, t, news...)
}

// settleInvoice returns the events of what has changed since the invoice was read.
func settleInvoice(invoice *storedInvoice) ([]outbox.Event, error) {
	state := &invoice.State
	wasReversed := state.Invoice.IsReversed
	state.Settle()
	hasChanged, err := invoice.hasChanged(state.Item())
	if err != nil || !hasChanged {
		return nil, err
	}
	state.Invoice.UpdatedAt = time.Now().UTC()
	state.Invoice.Revision = nextRevision(state.Invoice.Revision, state.Invoice.UpdatedAt)
	updated := outbox.Event{
		ProjectID: invoice.row.ProjectID, Type: events.InvoiceUpdated, EntityID: state.Invoice.ID,
		Data: state.Item(), Trace: invoice.Trace,
	}
	if wasReversed || !state.Invoice.IsReversed {
		return []outbox.Event{updated}, nil
	}
	reversed := updated
	reversed.Type = events.InvoiceReversed
	return []outbox.Event{updated, reversed}, nil
}
