package history

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"

	hpb "github.com/chainbell/chainbell/proto/chainbell/history/v1"
	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
	"github.com/chainbell/chainbell/services/internal/ledger"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

// fact is a TransactionFact with its record.
type fact struct {
	*pb.TransactionFact
	record *txdata.Source
	// activity is what its entries say, and addresses is the number of their addresses. Both are set by merge.
	activity  []*pb.Entry
	addresses int
}

// revision is what one write does to one project's transaction: its facts are merged into its row, and then it is
// settled, which works out what readers are given. Whatever follows from a transaction's change can start from here.
type revision struct {
	txdata.ID
	txidKey int64
	facts   []fact

	// These three are set as soon as the row is known, and outlast the rest.
	serial int64
	change int64
	state  txdata.State

	// The row as it was. With none, they are zero.
	wasStored  []byte
	wasState   txdata.State
	wasShown   *hpb.Version
	wasEntries *hpb.Entries
	wasKeys    []int64
	// wasPayingDeposit is the row's pays_deposit.
	wasPayingDeposit bool

	merged        *hpb.Transaction
	hasNewAddress bool
	// hasOtherDeposits says that a record with the same entries has changed what they come to.
	hasOtherDeposits bool
}

func (r *revision) shown() *hpb.Version { return r.merged.GetVersions()[r.merged.GetShown()] }

// isNews reports whether a reader of the feed must see the transaction again.
func (r *revision) isNews() bool {
	return r.state != r.wasState || r.shown().GetBlockHash() != r.wasShown.GetBlockHash() ||
		r.merged.GetEntries().GetDigest() != r.wasEntries.GetDigest() || r.merged.GetPaysDeposit() != r.wasPayingDeposit ||
		r.hasOtherDeposits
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

// factWriter stores facts within one SQL transaction.
type factWriter struct {
	records *txdata.RecordChanges
	// number gives a transaction that is news its place in the feed.
	number func(context.Context, *sqldb.Tx, []*revision) error
	parser txdata.Parser
	// tenants is nil in a process that has no catalog.
	tenants Tenants
	// notices are the deposits' webhooks that the facts have caused.
	notices []*arrival
}

func (w *factWriter) write(ctx context.Context, t *sqldb.Tx, revisions []*revision) error {
	for len(revisions) > 0 {
		size := 0
		for weight := 0; size < len(revisions) && weight < txdata.GroupWeight; size++ {
			weight++
			for _, f := range revisions[size].facts {
				weight += len(f.GetEntries())
			}
		}
		if err := w.writeGroup(ctx, t, revisions[:size]); err != nil {
			return err
		}
		for _, r := range revisions[:size] {
			*r = revision{ID: r.ID, txidKey: r.txidKey, serial: r.serial, change: r.change, state: r.state}
		}
		revisions = revisions[size:]
	}
	return nil
}

func (w *factWriter) writeGroup(ctx context.Context, t *sqldb.Tx, group []*revision) error {
	if err := w.load(ctx, t, group); err != nil {
		return err
	}
	blockKeys := map[int64]bool{}
	for _, r := range group {
		for i := range r.facts {
			if err := w.merge(ctx, t, r, &r.facts[i]); err != nil {
				return err
			}
		}
		for _, v := range r.merged.GetVersions() {
			blockKeys[blockKey(r.ChainGID, v.GetBlockHash(), v.GetClass())] = true
		}
	}
	blocks, err := txdata.LoadBlocks(ctx, t, slices.Collect(maps.Keys(blockKeys)))
	if err != nil {
		return err
	}
	var settled, news []*revision
	for _, r := range group {
		if r.merged == nil {
			continue
		}
		if err := w.settle(ctx, t, r, blocks); err != nil {
			return err
		}
		settled = append(settled, r)
	}
	fold, err := w.beginPayments(ctx, t, settled)
	if err != nil {
		return err
	}
	for _, r := range settled {
		if err := w.tellDeposits(ctx, t, r); err != nil {
			return err
		}
		if r.isNews() {
			news = append(news, r)
		}
	}
	if err := w.number(ctx, t, news); err != nil {
		return err
	}
	// Rows of one project then follow each other into the same pages of its indexes.
	slices.SortStableFunc(settled, func(a, b *revision) int { return strings.Compare(a.ProjectID, b.ProjectID) })
	if err := storeRevisions(ctx, t, settled); err != nil {
		return err
	}
	return fold.Finish(ctx, t)
}

// load finds the transactions' rows, and the records that any project has of them.
func (w *factWriter) load(ctx context.Context, t *sqldb.Tx, group []*revision) error {
	byID := make(map[txdata.ID]*revision, len(group))
	feeds := map[string]bool{}
	for _, r := range group {
		byID[r.ID] = r
		feeds[r.ProjectID] = true
	}
	feedKeys := sqldb.Pluck(slices.Collect(maps.Keys(feeds)), txdata.FeedKey)
	rows, err := t.TransactionsOfTxids(ctx, feedKeys, sqldb.Pluck(group, func(r *revision) int64 { return r.txidKey }))
	if err != nil {
		return err
	}
	for _, row := range rows {
		w.records.Know(sqldb.Key(row.Txid), row.RecordDigest, row.RecordSerial)
		r := byID[txdata.ID{ProjectID: row.ProjectID, ChainGID: row.ChainGID, Txid: row.Txid}]
		if r == nil {
			continue
		}
		r.merged, err = txdata.DecodeFacts(row.Facts)
		if err != nil {
			return err
		}
		r.serial, r.change = row.Serial, row.Change
		r.wasStored = row.Facts
		r.wasState = txdata.State(row.State)
		r.wasShown = r.shown()
		r.wasEntries = r.merged.GetEntries()
		r.wasPayingDeposit = r.merged.GetPaysDeposit()
		r.wasKeys = txdata.ActivityKeys(r.ProjectID, r.merged)
		for _, v := range r.merged.GetVersions() {
			w.records.Know(r.txidKey, v.GetRecordDigest(), v.GetRecordSerial())
			w.records.Use(v.GetRecordSerial(), -1)
		}
	}
	return nil
}

func (w *factWriter) merge(ctx context.Context, t *sqldb.Tx, r *revision, f *fact) error {
	if r.merged == nil {
		r.merged = &hpb.Transaction{}
	}
	v := &hpb.Version{
		Revision: f.GetRevision(), State: f.GetState(), BlockHash: f.GetBlockHash(), BlockHeight: f.GetBlockHeight(),
		Class: f.GetClass(), ReplacedBy: f.GetReplacedBy(), CreatedAt: f.GetCreatedAt(), Failed: f.GetFailed(),
		RecordDigest: f.record.Digest, RecordSize: int64(batch.RecordSize(f.record.Record)),
	}
	mergeVersion(r.merged, v, f.GetJudgedBlocks())
	txdata.MergeExpected(r.merged, f.TransactionFact)
	mergeSkips(r.merged, f.GetSkips(), f.GetRevision())

	f.activity = f.GetActivity()
	if len(f.activity) != len(f.GetEntries()) {
		all, err := w.parser.Activity(ctx, t, r.Txid, v, f.record.Record)
		if err != nil {
			return err
		}
		f.activity, err = txdata.EntriesAt(all, f.GetEntries())
		if err != nil {
			return err
		}
	}
	named := txdata.AddressesOf(f.activity)
	f.addresses = len(named)
	if mergeAddresses(r.merged, named, v) {
		r.hasNewAddress = true
	}
	return nil
}

// recordOf returns a version's record if one of the facts brought it, or else nil.
func (r *revision) recordOf(v *hpb.Version) *txdata.Source {
	for _, f := range r.facts {
		if f.record.Digest == v.GetRecordDigest() {
			return f.record
		}
	}
	return nil
}

func (w *factWriter) settle(ctx context.Context, t *sqldb.Tx, r *revision, blocks map[int64]queries.Block) (err error) {
	for _, v := range r.merged.GetVersions() {
		if v.GetRecordSerial() == 0 {
			v.RecordSerial, err = w.records.KeepOnce(ctx, t, r.txidKey, r.recordOf(v))
			if err != nil {
				return err
			}
		}
		w.records.Use(v.GetRecordSerial(), +1)
	}
	place, state := show(r.merged, func(v *hpb.Version) blockState {
		b := blocks[blockKey(r.ChainGID, v.GetBlockHash(), v.GetClass())]
		return blockState{pb.TransactionState(b.State), b.StateRevision}
	})
	r.merged.Shown = uint32(place)
	w.dateAddresses(r)
	shownBlock := blocks[blockKey(r.ChainGID, r.shown().GetBlockHash(), r.shown().GetClass())]
	r.raiseDepositRevision(ledger.Revision(max(r.merged.GetRevision(), shownBlock.StateRevision)))
	r.state = txdata.States[state]
	r.merged.Entries, err = w.entries(ctx, t, r)
	if err != nil || r.isNews() || r.shown().GetRecordDigest() == r.wasShown.GetRecordDigest() {
		return err
	}
	r.hasOtherDeposits, err = w.depositsDiffer(ctx, t, r)
	return err
}

// entries finds the shown record's entries on the transaction's addresses. It reads the record only if neither the row
// nor a fact has them.
func (w *factWriter) entries(ctx context.Context, t *sqldb.Tx, r *revision) (*hpb.Entries, error) {
	shown := r.shown()
	if r.wasShown != nil && !r.hasNewAddress && shown.GetRecordDigest() == r.wasShown.GetRecordDigest() {
		return r.wasEntries, nil
	}
	for _, f := range r.facts {
		if f.record.Digest == shown.GetRecordDigest() && f.addresses == len(r.merged.GetAddresses()) {
			return txdata.DescribeEntries(r.ProjectID, f.GetEntries(), f.activity), nil
		}
	}
	var given *pb.Record
	brought := r.recordOf(shown)
	if brought != nil {
		given = brought.Record
	}
	all, err := w.parser.Activity(ctx, t, r.Txid, shown, given)
	if err != nil {
		return nil, err
	}
	places, activity := txdata.EntriesOn(all, r.merged.GetAddresses())
	return txdata.DescribeEntries(r.ProjectID, places, activity), nil
}

func storeRevisions(ctx context.Context, t *sqldb.Tx, revisions []*revision) error {
	var (
		replaced []int64
		added    []queries.AddTransactionsParams
		revised  queries.ReviseTransactionsParams
		activity activityChanges
	)
	for _, r := range revisions {
		facts, err := sqldb.AppendMessage(nil, r.merged)
		if err != nil {
			return err
		}
		if bytes.Equal(facts, r.wasStored) && r.state == r.wasState {
			continue
		}
		was := r.wasShown
		now := r.shown()
		if was == nil {
			r.serial, err = t.NewSerial(ctx)
			if err != nil {
				return err
			}
		}
		entries := r.merged.GetEntries()
		activity.move(r.serial, was.GetCreatedAt(), r.wasKeys, now.GetCreatedAt(), txdata.ActivityKeys(r.ProjectID, r.merged))
		list := txdata.ListKey(r.ProjectID, r.ChainGID, r.state, entries.GetDirections())
		// The usual change leaves most indexes alone.
		if was != nil && isSameSighting(was, now) {
			revised.Serial = append(revised.Serial, r.serial)
			revised.Revision = append(revised.Revision, r.merged.GetRevision())
			revised.State = append(revised.State, string(r.state))
			revised.Change = append(revised.Change, r.change)
			revised.ListKey = append(revised.ListKey, list)
			revised.Facts = append(revised.Facts, facts)
			continue
		}
		if was != nil {
			replaced = append(replaced, r.serial)
		}
		added = append(added, queries.AddTransactionsParams{
			Serial: r.serial, ProjectID: r.ProjectID, ChainGID: r.ChainGID, Txid: r.Txid, TxidKey: r.txidKey,
			RecordSerial: now.GetRecordSerial(), RecordDigest: now.GetRecordDigest(), CreatedAt: now.GetCreatedAt(),
			BlockKey: blockKey(r.ChainGID, now.GetBlockHash(), now.GetClass()), Revision: r.merged.GetRevision(),
			State: string(r.state), FeedKey: txdata.FeedKey(r.ProjectID), Change: r.change, ListKey: list, Facts: facts,
		})
	}
	if len(replaced) > 0 {
		if err := t.DeleteTransactions(ctx, replaced); err != nil {
			return err
		}
	}
	if len(revised.Serial) > 0 {
		if err := t.ReviseTransactions(ctx, revised); err != nil {
			return err
		}
	}
	if err := sqldb.Insert(ctx, t.AddTransactions, added); err != nil {
		return err
	}
	return activity.store(ctx, t)
}

// isSameSighting reports whether two versions have the same record in the same block.
func isSameSighting(a, b *hpb.Version) bool {
	return a.GetRecordSerial() == b.GetRecordSerial() && a.GetCreatedAt() == b.GetCreatedAt() &&
		a.GetBlockHash() == b.GetBlockHash() && a.GetClass() == b.GetClass()
}
