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
	"github.com/chainbell/chainbell/services/internal/history/txdata"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

type storedPayout = stored[ledger.PayoutState]

// Registered is a payout that has just been stored.
type Registered struct {
	Payout ledger.Payout
	// MayLackRival says that the search for a rival that was confirmed already stopped at MaxRivalSearch.
	MayLackRival bool
}

// CreatePayout stores a new payout with the status that the history gives it. If its id is taken, by an earlier try, it
// returns that one. It gives a *ConflictError if the project has registered the transaction already.
func (s *Store) CreatePayout(ctx context.Context, projectID string, payout ledger.Payout) (made Registered, err error) {
	id := txdata.ID{ProjectID: projectID, ChainGID: payout.ChainGID, Txid: payout.Txid}
	// The transaction's row may spell its txid the other way.
	err = s.db.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		own, err := findTransaction(ctx, t, id)
		if own != nil {
			id.Txid = own.Txid
		}
		return err
	})
	if err != nil {
		return made, err
	}
	// The search for a rival is long, and the recorder must get the lock between two of them.
	leave, err := s.db.Queue(ctx, sqldb.Stripe(projectID))
	if err != nil {
		return made, err
	}
	defer leave()
	err = s.revise(ctx, id, func(ctx context.Context, t *sqldb.Tx) (err error) {
		made, err = createPayout(ctx, t, id, payout)
		return err
	})
	return made, err
}

func createPayout(ctx context.Context, t *sqldb.Tx, id txdata.ID, payout ledger.Payout) (made Registered, err error) {
	set := newPayoutSet(nil)
	others, err := set.loadWatching(ctx, t, []int64{txidWatchKey(id)})
	if err != nil {
		return made, err
	}
	for _, other := range set.under(others, id, txidWatchKey(id)) {
		earlier := other.State.Payout
		switch {
		case earlier.ID == payout.ID:
			return Registered{Payout: earlier}, nil
		case ledger.BareTxid(earlier.Txid) == ledger.BareTxid(payout.Txid):
			return made, &ConflictError{earlier.ID}
		}
	}

	payout.Status = ledger.PayoutUnseen
	payout.UpdatedAt = payout.CreatedAt
	payout.Revision = nextRevision(0, payout.CreatedAt)
	added, err := addPayout(ctx, t, id.ProjectID, payout)
	if err != nil {
		return made, err
	}
	set.bySerial[added.row.Serial] = added
	isWhole, err := set.catchUp(ctx, t, added)
	if err != nil {
		return made, err
	}
	err = set.store(ctx, t)
	return Registered{Payout: added.State.Payout, MayLackRival: !isWhole}, err
}

func addPayout(ctx context.Context, t *sqldb.Tx, projectID string, payout ledger.Payout) (*storedPayout, error) {
	serial, err := t.NewSerial(ctx)
	if err != nil {
		return nil, err
	}
	added := &storedPayout{State: ledger.PayoutState{Payout: payout}}
	encoded, err := encodeJSON(added)
	if err != nil {
		return nil, err
	}
	added.row = paymentRow{serial, projectID, sqldb.Nanos(payout.CreatedAt), encoded}
	added.wasItem, err = encodeJSON(payout)
	if err != nil {
		return nil, err
	}
	err = t.AddPayout(ctx, queries.AddPayoutParams{
		Serial: serial, ID: payout.ID, ProjectID: projectID, CreatedAt: added.row.CreatedAt, Status: payout.Status,
		DueAt: payoutDueAt(&added.State), State: encoded,
	})
	if err != nil {
		return nil, err
	}
	return added, addWatches(ctx, t, []queries.Watch{{WatchKey: hasPayoutsKey(projectID)}})
}

func payoutDueAt(state *ledger.PayoutState) int64 {
	if state.IsOverdue || !state.IsWaiting() {
		return 0
	}
	return sqldb.Nanos(state.StuckAt())
}

// Payout returns one of a project's payouts, or ErrNotFound.
func (s *Store) Payout(ctx context.Context, projectID, id string) (item ledger.Payout, err error) {
	err = s.db.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		found, err := decodeStored[ledger.PayoutState](t.PayoutOfID(ctx, sqldb.Text(id)))
		if len(found) == 0 || found[0].row.ProjectID != projectID {
			return cmp.Or(err, sqldb.ErrNotFound)
		}
		item = found[0].State.Payout
		return nil
	})
	return item, err
}

// Payouts lists a project's payouts, newest first, of any status if that is empty.
func (s *Store) Payouts(
	ctx context.Context,
	projectID, status string,
	page sqldb.Page,
) (list []ledger.Payout, cursor string, err error) {
	from, err := page.Start(time.Time{})
	if err != nil {
		return nil, "", err
	}
	var found []*storedPayout
	most := int64(page.Size() + 1)
	err = s.db.View(ctx, func(ctx context.Context, t *sqldb.Tx) (err error) {
		if status == "" {
			found, err = decodeStored[ledger.PayoutState](t.NewestPayouts(ctx, queries.NewestPayoutsParams{
				ProjectID: projectID, BeforeAt: from.CreatedAt, BeforeSerial: from.Serial, Most: most,
			}))
			return err
		}
		found, err = decodeStored[ledger.PayoutState](t.NewestPayoutsOfStatus(ctx, queries.NewestPayoutsOfStatusParams{
			ProjectID: projectID, Status: status, BeforeAt: from.CreatedAt, BeforeSerial: from.Serial, Most: most,
		}))
		return err
	})
	found, cursor = sqldb.Cut(found, page.Size(), (*storedPayout).position)
	return sqldb.Pluck(found, func(p *storedPayout) ledger.Payout { return p.State.Payout }), cursor, err
}

func markOverdue(ctx context.Context, t *sqldb.Tx, now time.Time) (marked int, err error) {
	serials, err := t.DuePayouts(ctx, sqldb.Nanos(now), dueStep)
	if err != nil {
		return 0, err
	}
	set := newPayoutSet(nil)
	if err := set.load(ctx, t, serials); err != nil {
		return 0, err
	}
	for _, payout := range set.bySerial {
		payout.State.IsOverdue = true
	}
	return len(serials), set.store(ctx, t)
}

// payoutSet holds the payouts that one SQL transaction may change.
type payoutSet struct {
	bySerial map[int64]*storedPayout
	// watching has the keys that each payout is known to be watched under.
	watching map[queries.Watch]bool
	// records are those that a write of facts has yet to store. It is nil outside one.
	records *txdata.RecordChanges
}

func newPayoutSet(records *txdata.RecordChanges) *payoutSet {
	return &payoutSet{bySerial: map[int64]*storedPayout{}, watching: map[queries.Watch]bool{}, records: records}
}

// load adds those that it lacks.
func (set *payoutSet) load(ctx context.Context, t *sqldb.Tx, serials []int64) error {
	serials = slices.DeleteFunc(distinct(serials), func(serial int64) bool { return set.bySerial[serial] != nil })
	if len(serials) == 0 {
		return nil
	}
	found, err := decodeStored[ledger.PayoutState](t.Payouts(ctx, serials))
	if err != nil {
		return err
	}
	for _, payout := range found {
		payout.wasItem, err = encodeJSON(payout.State.Payout)
		if err != nil {
			return err
		}
		set.bySerial[payout.row.Serial] = payout
		for _, watch := range watchesOf(payout) {
			set.watching[watch] = true
		}
	}
	return nil
}

// loadWatching loads the payouts that are watched under some keys.
func (set *payoutSet) loadWatching(ctx context.Context, t *sqldb.Tx, keys []int64) (watched, error) {
	found, err := loadWatches(ctx, t, keys)
	if err != nil {
		return nil, err
	}
	return found, set.load(ctx, t, found.serials())
}

// under returns the payouts under some keys that are of a transaction's project and chain.
func (set *payoutSet) under(found watched, id txdata.ID, keys ...int64) (payouts []*storedPayout) {
	var serials []int64
	for _, watchKey := range keys {
		serials = append(serials, found[watchKey]...)
	}
	for _, serial := range distinct(serials) {
		payout := set.bySerial[serial]
		if payout != nil && payout.row.ProjectID == id.ProjectID && payout.State.Payout.ChainGID == id.ChainGID {
			payouts = append(payouts, payout)
		}
	}
	return payouts
}

// watchesOf lists all that a payout looks out for: its own transaction, its successors and its claims.
func watchesOf(payout *storedPayout) (watches []queries.Watch) {
	projectID, chainGID := payout.row.ProjectID, payout.State.Payout.ChainGID
	for _, txid := range append([]string{payout.State.Payout.Txid}, payout.State.Successors...) {
		id := txdata.ID{ProjectID: projectID, ChainGID: chainGID, Txid: txid}
		watches = append(watches, queries.Watch{WatchKey: txidWatchKey(id), Serial: payout.row.Serial})
	}
	for _, name := range payout.State.Claims().Names() {
		watches = append(watches, queries.Watch{WatchKey: claimKey(projectID, chainGID, name), Serial: payout.row.Serial})
	}
	return watches
}

// hasNewWatch reports whether a payout has come to look out for something since it was read.
func (set *payoutSet) hasNewWatch(payout *storedPayout) bool {
	return slices.ContainsFunc(watchesOf(payout), func(watch queries.Watch) bool { return !set.watching[watch] })
}

// store settles the payouts, and writes those that have changed, with their watches and events.
func (set *payoutSet) store(ctx context.Context, t *sqldb.Tx) error {
	var revised queries.RevisePayoutsParams
	var watches []queries.Watch
	var news []outbox.Event
	for _, serial := range slices.Sorted(maps.Keys(set.bySerial)) {
		payout := set.bySerial[serial]
		watches = append(watches, slices.DeleteFunc(watchesOf(payout), func(watch queries.Watch) bool { return set.watching[watch] })...)
		more, err := settlePayout(payout)
		if err != nil {
			return err
		}
		news = append(news, more...)
		encoded, err := encodeJSON(payout)
		if err != nil {
			return err
		}
		if bytes.Equal(encoded, payout.row.State) {
			continue
		}
		revised.Serial = append(revised.Serial, serial)
		revised.Status = append(revised.Status, payout.State.Payout.Status)
		revised.DueAt = append(revised.DueAt, payoutDueAt(&payout.State))
		revised.State = append(revised.State, encoded)
	}
	if err := addWatches(ctx, t, watches); err != nil || len(revised.Serial) == 0 {
		return err
	}
	if err := t.RevisePayouts(ctx, revised); err != nil {
		return err
	}
	return outbox.Add(ctx, t, news...)
}

// settlePayout returns an event if the payout has changed since it was read.
func settlePayout(payout *storedPayout) ([]outbox.Event, error) {
	payout.State.Settle()
	item := &payout.State.Payout
	hasChanged, err := payout.hasChanged(item)
	if err != nil || !hasChanged {
		return nil, err
	}
	item.UpdatedAt = time.Now().UTC()
	item.Revision = nextRevision(item.Revision, item.UpdatedAt)
	return []outbox.Event{{
		ProjectID: payout.row.ProjectID, Type: events.PayoutUpdated, EntityID: item.ID,
		Data: *item, Trace: payout.Trace,
	}}, nil
}
