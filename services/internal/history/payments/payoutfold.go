package payments

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	hpb "github.com/chainbell/chainbell/proto/chainbell/history/v1"
	"github.com/chainbell/chainbell/services/internal/family"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
	"github.com/chainbell/chainbell/services/internal/history/txread"
	"github.com/chainbell/chainbell/services/internal/ledger"
	"github.com/chainbell/chainbell/services/internal/record"
)

const (
	// MaxRivalSearch is how many of a project's latest outgoing transactions are read for a payout's rival. Nothing indexes
	// their claims, since every project would pay for that.
	MaxRivalSearch = 5000
	// firstRivalStep is small, because a search by nonce mostly ends at the first transaction.
	firstRivalStep = 4
)

func sightingOf(txid string, state txdata.State, v *hpb.Version) ledger.Sighting {
	seen := ledger.Sighting{Txid: txid, State: string(state), Failed: v.GetFailed(), BlockHeight: v.GetBlockHeight()}
	if state == txdata.StateDropped {
		seen.ReplacedBy = v.GetReplacedBy()
	}
	return seen
}

// observePayouts shows each revision to the payouts that it is, succeeds or may rule out.
func (f *Fold) observePayouts(ctx context.Context, t *sqldb.Tx) error {
	if len(f.paying) == 0 {
		return nil
	}
	f.payouts = newPayoutSet(f.records)
	keys := make([][]int64, len(f.paying))
	for i, r := range f.paying {
		keys[i] = []int64{txidWatchKey(r.ID)}
		// Only a confirmed transaction that spends is a rival.
		isOutgoing := (r.Facts.GetEntries().GetDirections()|r.WasEntries.GetDirections())&txdata.DirectionBits["out"] != 0
		if !isOutgoing || !r.IsNews() || r.State != txdata.StateConfirmed && r.WasState != txdata.StateConfirmed {
			continue
		}
		claims, err := f.claimsOf(ctx, t, r)
		if err != nil {
			return err
		}
		for _, name := range claims.Names() {
			keys[i] = append(keys[i], claimKey(r.ProjectID, r.ChainGID, name))
		}
	}
	found, err := f.payouts.loadWatching(ctx, t, slices.Concat(keys...))
	if err != nil {
		return err
	}
	for i, r := range f.paying {
		if err := f.showTo(ctx, t, r, f.payouts.under(found, r.ID, keys[i]...)); err != nil {
			return err
		}
	}
	return nil
}

func (f *Fold) claimsOf(ctx context.Context, t *sqldb.Tx, r *Revision) (record.Claims, error) {
	parsed, err := r.Record(ctx, t)
	if err != nil {
		return record.Claims{}, err
	}
	return record.ReadClaims(parsed.Raw), nil
}

func (f *Fold) showTo(ctx context.Context, t *sqldb.Tx, r *Revision, payouts []*storedPayout) (err error) {
	if len(payouts) == 0 {
		return nil
	}
	seen := sightingOf(r.Txid, r.State, r.shown())
	seen.Claims, err = f.claimsOf(ctx, t, r)
	if err != nil {
		return err
	}
	for _, payout := range payouts {
		payout.State.Observe(seen)
		payout.continues(r)
		item := &payout.State.Payout
		if item.IsDeposit && ledger.BareTxid(item.Txid) == ledger.BareTxid(r.Txid) {
			r.MarkPaysDeposit()
		}
	}
	return nil
}

func (f *Fold) foldPayouts(ctx context.Context, t *sqldb.Tx) error {
	if f.payouts == nil {
		return nil
	}
	for _, payout := range f.payouts.bySerial {
		// What it has just learnt of may have been recorded first.
		if !f.payouts.hasNewWatch(payout) {
			continue
		}
		if _, err := f.payouts.catchUp(ctx, t, payout); err != nil {
			return err
		}
	}
	return f.payouts.store(ctx, t)
}

// findTransaction returns a transaction by either spelling of its txid, or nil.
func findTransaction(ctx context.Context, t *sqldb.Tx, id txdata.ID) (*txread.Match, error) {
	filter := txread.Filter{ProjectID: id.ProjectID, ChainGIDs: []string{id.ChainGID}, Txid: id.Txid}
	newest := sqldb.Position{CreatedAt: math.MaxInt64, Serial: math.MaxInt64}
	found, err := txread.NewSearch(filter, newest, false).Next(ctx, t, sqldb.MaxPageSize)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}

// catchUp shows a payout the stored transactions that concern it. It reports false if it gave up the search for a rival.
func (set *payoutSet) catchUp(ctx context.Context, t *sqldb.Tx, payout *storedPayout) (isWhole bool, err error) {
	state := &payout.State
	id := txdata.ID{ProjectID: payout.row.ProjectID, ChainGID: state.Payout.ChainGID, Txid: state.Payout.Txid}
	own, err := findTransaction(ctx, t, id)
	if err != nil {
		return false, err
	}
	if own != nil {
		seen, err := set.sightings(ctx, t, []txread.Match{*own})
		if err != nil {
			return false, err
		}
		state.Observe(seen[0])
	}
	// Each may add another.
	for i := 0; i < len(state.Successors); i++ {
		successor, err := findTransaction(ctx, t, txdata.ID{ProjectID: id.ProjectID, ChainGID: id.ChainGID, Txid: state.Successors[i]})
		if err != nil {
			return false, err
		}
		if successor != nil {
			state.Observe(sightingOf(successor.Txid, txdata.State(successor.State), successor.Shown()))
		}
	}
	if len(state.Claims().Names()) == 0 || len(state.Rivals) > 0 || txdata.State(state.Own.State) == txdata.StateConfirmed {
		return true, nil
	}
	filter, err := rivalFilter(ctx, t, id, state.Claims(), own)
	if err != nil {
		return false, err
	}
	return set.searchRival(ctx, t, state, filter)
}

// rivalFilter selects the transactions among which a confirmed rival would be. own may be nil.
func rivalFilter(
	ctx context.Context,
	t *sqldb.Tx,
	id txdata.ID,
	claims record.Claims,
	own *txread.Match,
) (txread.Filter, error) {
	filter := txread.Filter{ProjectID: id.ProjectID, ChainGIDs: []string{id.ChainGID}, State: txdata.StateConfirmed, Direction: "out"}
	clockError := family.ClockOf(id.ChainGID).Error
	if claims.Nonce != nil {
		filter.Addresses = []string{claims.FromAddress}
		return filter, nil
	}
	if own != nil {
		// No node would have taken it after a rival was mined.
		filter.Since = time.Unix(0, own.CreatedAt).Add(-clockError)
		return filter, nil
	}
	// A rival comes after the output that it spends. It is not worth looking up the makers of very many.
	const mostLookedUp = 16
	if len(claims.Spends) > mostLookedUp {
		return filter, nil
	}
	earliest := int64(math.MaxInt64)
	for _, outpoint := range claims.Spends {
		txid, _, _ := strings.Cut(outpoint, ":")
		maker, err := findTransaction(ctx, t, txdata.ID{ProjectID: id.ProjectID, ChainGID: id.ChainGID, Txid: txid})
		if err != nil || maker == nil {
			return filter, err
		}
		earliest = min(earliest, maker.CreatedAt)
	}
	filter.Since = time.Unix(0, earliest).Add(-clockError)
	return filter, nil
}

// searchRival reads transactions, newest first, until one is a rival or none further down can be.
func (set *payoutSet) searchRival(
	ctx context.Context,
	t *sqldb.Tx,
	state *ledger.PayoutState,
	filter txread.Filter,
) (isWhole bool, err error) {
	claims := state.Claims()
	newest := sqldb.Position{CreatedAt: math.MaxInt64, Serial: math.MaxInt64}
	search := txread.NewSearch(filter, newest, false)
	for read, most := 0, firstRivalStep; !search.IsOver && len(state.Rivals) == 0; most = min(2*most, dueStep) {
		if read >= MaxRivalSearch {
			return false, nil
		}
		found, err := search.Step(ctx, t, most)
		if err != nil {
			return false, err
		}
		read += len(found)
		sightings, err := set.sightings(ctx, t, found)
		if err != nil {
			return false, err
		}
		for i, seen := range sightings {
			state.Observe(seen)
			// A sender's nonces are mined in order.
			isEarlier := claims.Nonce != nil && seen.Claims.Nonce != nil && *seen.Claims.Nonce < *claims.Nonce
			if isEarlier && seen.Claims.FromAddress == claims.FromAddress && search.Filter.Since.IsZero() {
				search.Filter.Since = time.Unix(0, found[i].CreatedAt)
			}
		}
	}
	return true, nil
}

// sightings describes stored transactions, with their claims.
func (set *payoutSet) sightings(ctx context.Context, t *sqldb.Tx, found []txread.Match) ([]ledger.Sighting, error) {
	if len(found) == 0 {
		return nil, nil
	}
	if set.records != nil {
		if err := set.records.Store(ctx, t); err != nil {
			return nil, err
		}
	}
	records, err := txdata.LoadRecords(ctx, t, sqldb.Pluck(found, func(m txread.Match) int64 { return m.Shown().GetRecordSerial() }))
	if err != nil {
		return nil, err
	}
	sightings := make([]ledger.Sighting, len(found))
	for i, m := range found {
		raw, err := txdata.RecordBytes(ctx, t, records[m.Shown().GetRecordSerial()])
		if err != nil {
			return nil, err
		}
		sightings[i] = sightingOf(m.Txid, txdata.State(m.State), m.Shown())
		sightings[i].Claims = record.ReadClaims(raw)
	}
	return sightings, nil
}
