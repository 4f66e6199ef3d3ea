// Package txread reads a project's transactions from the history: by a filter, or as its feed.
package txread

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

// pageBytes cuts a page of transactions short once their records are this large.
const pageBytes = 16 << 20

// exportPage is how many transactions an export reads at a time.
const exportPage = 2000

// Store reads transactions.
type Store struct{ db *sqldb.DB }

// New returns a Store on a database.
func New(db *sqldb.DB) *Store { return &Store{db} }

// ExpiredError means that a filter's Since reaches back past the transactions that are kept.
type ExpiredError struct{ KeptFrom time.Time }

func (e *ExpiredError) Error() string {
	return "transactions are kept from " + e.KeptFrom.Format(time.RFC3339)
}

// IsAnswer makes it a sqldb.Answer.
func (*ExpiredError) IsAnswer() {}

// Transaction is a transaction as one project sees it.
type Transaction struct {
	ChainGID, Txid string
	State          txdata.State
	// BlockHash is empty, and BlockHeight 0, for a record from the mempool.
	BlockHash   string
	BlockHeight uint64
	// Depth is nil unless the transaction is included or confirmed.
	Depth *uint64
	// ReplacedBy may be set when it is dropped.
	ReplacedBy string
	IsSuccess  bool
	// CreatedAt is the record's own time.
	CreatedAt time.Time

	// Record is the JSON as published, and Entries are the places of the project's own entries in its activity.
	// Export leaves both out, and gives Activity.
	Record   []byte
	Entries  []int
	Activity []Entry
	// View is what its deposits depend on beside the record. It is given with that.
	View ledger.View
	// Attempted are the entries that it had in the mempool and was mined without, as far as they pass the filter.
	Attempted []Entry

	// Skips are the latest reasons for which subscriptions passed it over, newest first.
	Skips []Skip
}

// Skip says why a subscription passed over a transaction. See the message of that name for its reasons.
type Skip struct {
	SubscriptionID, Reason, Detail string
	At                             time.Time
}

// Entry is one change of a balance. Its address and asset are in their one form.
type Entry struct {
	Address, AssetGID, Direction, Kind string
	// Amount is absolute, in base units.
	Amount string
}

// Filter selects a project's transactions. Its texts are in their one form, and an empty one selects all.
type Filter struct {
	ProjectID string
	// ChainGIDs lists the chains to look at, so it is never empty.
	ChainGIDs []string
	// Txid may have or lack its 0x.
	Txid  string
	State txdata.State
	// One entry must pass all of these. Addresses are the spellings of one address.
	Addresses           []string
	AssetGID, Direction string
	// Since is inclusive and Until exclusive. Both apply to CreatedAt.
	Since, Until time.Time
}

// Get returns where one of a project's transactions stands, or ErrNotFound.
func (s *Store) Get(ctx context.Context, projectID, chainGID, txid string) (Transaction, error) {
	found, _, err := s.List(
		ctx,
		Filter{ProjectID: projectID, ChainGIDs: []string{chainGID}, Txid: txid},
		sqldb.Page{Limit: 2},
	)
	if err != nil || len(found) == 0 || txid == "" {
		return Transaction{}, cmp.Or(err, sqldb.ErrNotFound)
	}
	return found[max(0, slices.IndexFunc(found, func(tx Transaction) bool { return tx.Txid == txid }))], nil
}

// List lists a project's transactions, newest first. The cursor returned is empty after the last page.
func (s *Store) List(
	ctx context.Context,
	filter Filter,
	page sqldb.Page,
) (list []Transaction, cursor string, err error) {
	from, err := page.Start(filter.Until)
	if err != nil {
		return nil, "", err
	}
	err = s.db.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		if err := checkKept(ctx, t, filter.Since); err != nil {
			return err
		}
		found, err := NewSearch(filter, from, false).Next(ctx, t, page.Size()+1)
		if err != nil {
			return err
		}
		found, cursor = sqldb.Cut(found, min(page.Size(), fitting(found)), Match.position)
		list, err = describeWithRecords(ctx, t, found)
		return err
	})
	return list, cursor, err
}

// Export calls each with one page of a project's transactions after another, newest first. Each has the entries that
// pass the filter. Every page is read from a snapshot of its own, so a slow caller holds up nothing.
func (s *Store) Export(ctx context.Context, filter Filter, each func([]Transaction) error) error {
	from, _ := sqldb.Page{}.Start(filter.Until) // It has no cursor to be wrong.
	for search := NewSearch(filter, from, true); !search.IsOver; {
		var page []Transaction
		err := s.db.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
			if err := checkKept(ctx, t, filter.Since); err != nil {
				return err
			}
			found, err := search.Step(ctx, t, exportPage)
			if err == nil {
				page, err = describeTransactions(ctx, t, found)
			}
			return err
		})
		if err == nil {
			err = each(page)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkKept refuses a time from which the answer may have gaps. The zero time asks for whatever is kept.
func checkKept(ctx context.Context, t *sqldb.Tx, since time.Time) error {
	if since.IsZero() {
		return nil
	}
	upkeep, err := t.Upkeep(ctx)
	if err == nil && upkeep.ExpiredBefore != 0 && sqldb.Nanos(since) < upkeep.ExpiredBefore {
		return &ExpiredError{sqldb.Instant(upkeep.ExpiredBefore)}
	}
	return err
}

// fitting is how many of the matches fit in a page: at least one.
func fitting(found []Match) int {
	var size int64
	for i, m := range found {
		size += m.Shown().GetRecordSize()
		if size > pageBytes && i > 0 {
			return i
		}
	}
	return len(found)
}

func describeTransactions(ctx context.Context, t *sqldb.Tx, found []Match) ([]Transaction, error) {
	if len(found) == 0 {
		return nil, nil
	}
	blocks, err := txdata.LoadBlocks(ctx, t, sqldb.Pluck(found, func(m Match) int64 { return m.BlockKey }))
	if err != nil {
		return nil, err
	}
	tips, err := t.Tips(ctx)
	return sqldb.Pluck(found, func(m Match) Transaction {
		v := m.Shown()
		tx := Transaction{
			ChainGID: m.ChainGID, Txid: m.Txid, State: txdata.State(m.State), BlockHash: v.GetBlockHash(), BlockHeight: v.GetBlockHeight(),
			IsSuccess: !v.GetFailed(), CreatedAt: time.Unix(0, m.CreatedAt).UTC(), Activity: m.activity, Attempted: m.attempted,
		}
		switch tx.State {
		case txdata.StateIncluded, txdata.StateConfirmed:
			tx.Depth = new(depth(blocks[m.BlockKey], tips, sqldb.Key(m.ChainGID)))
		case txdata.StateDropped:
			tx.ReplacedBy = v.GetReplacedBy()
		}
		for _, s := range m.facts.GetSkips() {
			skip := s.GetSkip()
			tx.Skips = append(tx.Skips, Skip{skip.GetSubscriptionId(), skip.GetReason(), skip.GetDetail(), sqldb.Instant(s.GetRevision())})
		}
		return tx
	}), err
}

func describeWithRecords(ctx context.Context, t *sqldb.Tx, found []Match) ([]Transaction, error) {
	list, err := describeTransactions(ctx, t, found)
	if err != nil || len(list) == 0 {
		return nil, err
	}
	records, err := txdata.LoadRecords(ctx, t, sqldb.Pluck(found, func(m Match) int64 { return m.Shown().GetRecordSerial() }))
	if err != nil {
		return nil, err
	}
	for i, m := range found {
		list[i].Activity = nil
		list[i].View = txdata.ViewOf(m.ChainGID, txdata.State(m.State), m.facts)
		list[i].Entries = sqldb.Pluck(m.facts.GetEntries().GetPlaces(), func(place uint32) int { return int(place) })
		list[i].Record, err = txdata.RecordBytes(ctx, t, records[m.Shown().GetRecordSerial()])
		if err != nil {
			return nil, err
		}
	}
	return list, nil
}

// depth is how many heads stand on a block.
func depth(b queries.Block, tips []queries.Tip, chainKey int64) uint64 {
	if !b.HasRank {
		return uint64(b.Depth)
	}
	place := slices.IndexFunc(tips, func(tip queries.Tip) bool { return tip.ChainKey == chainKey })
	if place < 0 {
		return 0
	}
	return uint64(max(0, tips[place].Rank-b.Rank))
}
