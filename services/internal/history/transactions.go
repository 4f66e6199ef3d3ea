package history

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/chainbell/chainbell/services/internal/history/queries"
)

// pageBytes cuts a page of transactions short once their records are this large.
const pageBytes = 16 << 20

// exportRun is how many transactions an export reads at a time.
const exportRun = 2000

// State is where a transaction stands on its chain.
type State string

// The states of a transaction.
const (
	StateMempool   State = "mempool"
	StateIncluded  State = "included"
	StateConfirmed State = "confirmed"
	StateOrphaned  State = "orphaned"
	StateDropped   State = "dropped"
)

var states = []State{StateMempool, StateIncluded, StateConfirmed, StateOrphaned, StateDropped}

// Transaction is a transaction as one project sees it, by the report that best describes it now.
type Transaction struct {
	ChainGID, Txid string
	State          State
	// BlockHash is empty, and BlockHeight 0, for a report from the mempool.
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
}

// Entry is one change of a balance. Its address and asset are in their one form.
type Entry struct {
	Address, AssetGID, Direction, Kind string
	// Amount is absolute, in base units.
	Amount string
}

// TransactionFilter selects a project's transactions. Its texts are in their one form, and an empty one selects all.
type TransactionFilter struct {
	ProjectID string
	// ChainGIDs lists the chains to look at, so it is never empty.
	ChainGIDs []string
	// Txid may have or lack its 0x.
	Txid  string
	State State
	// One entry must pass all of these.
	Address, AssetGID, Direction string
	// Since is inclusive and Until exclusive. Both apply to CreatedAt.
	Since, Until time.Time
}

// Transaction returns where one of a project's transactions stands, or ErrNotFound.
func (s *Store) Transaction(ctx context.Context, projectID, chainGID, txid string) (Transaction, error) {
	found, _, err := s.Transactions(ctx, TransactionFilter{ProjectID: projectID, ChainGIDs: []string{chainGID}, Txid: txid}, Page{Limit: 2})
	if err != nil || len(found) == 0 || txid == "" {
		return Transaction{}, cmp.Or(err, ErrNotFound)
	}
	return found[max(0, slices.IndexFunc(found, func(tx Transaction) bool { return tx.Txid == txid }))], nil
}

// Transactions lists a project's transactions, newest first. The cursor returned is empty after the last page.
func (s *Store) Transactions(ctx context.Context, filter TransactionFilter, page Page) (list []Transaction, cursor string, err error) {
	from, err := page.start(filter.Until)
	if err != nil {
		return nil, "", err
	}
	err = s.read(ctx, func(ctx context.Context, t *tx) error {
		found, err := newSearch(filter, from, false).next(ctx, t, page.size()+1)
		if err != nil {
			return err
		}
		found, cursor = cut(found, min(page.size(), fitting(found)), match.position)
		list, err = describeWithRecords(ctx, t, found)
		return err
	})
	return list, cursor, err
}

// Export calls each with one run of a project's transactions after another, newest first. Each has the entries that
// pass the filter. Every run is read from a snapshot of its own, so a slow caller holds up nothing.
func (s *Store) Export(ctx context.Context, filter TransactionFilter, each func([]Transaction) error) error {
	from, _ := Page{}.start(filter.Until) // It has no cursor to be wrong.
	for search := newSearch(filter, from, true); !search.isOver; {
		var run []Transaction
		err := s.read(ctx, func(ctx context.Context, t *tx) error {
			found, err := search.step(ctx, t, exportRun)
			if err == nil {
				run, err = describeTransactions(ctx, t, found)
			}
			return err
		})
		if err == nil {
			err = each(run)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fitting is how many of the matches fit in a page: at least one.
func fitting(found []match) int {
	var size int64
	for i, m := range found {
		if size += m.RecordSize; size > pageBytes && i > 0 {
			return i
		}
	}
	return len(found)
}

func describeTransactions(ctx context.Context, t *tx, found []match) ([]Transaction, error) {
	if len(found) == 0 {
		return nil, nil
	}
	verdicts, err := loadVerdicts(ctx, t, slices.Compact(pluck(found, func(m match) int64 { return m.BlockKey })))
	if err != nil {
		return nil, err
	}
	tips, err := t.Tips(ctx)
	byChain := make(map[int64]queries.Tip, len(tips))
	for _, tip := range tips {
		byChain[tip.ChainKey] = tip
	}
	return pluck(found, func(m match) Transaction {
		tx := Transaction{
			ChainGID: m.ChainGID, Txid: m.Txid, State: State(m.State), BlockHash: m.BlockHash, BlockHeight: uint64(m.BlockHeight),
			ReplacedBy: m.ReplacedBy, IsSuccess: m.IsSuccess, CreatedAt: time.Unix(0, m.CreatedAt).UTC(), Activity: m.activity,
		}
		if tx.State == StateIncluded || tx.State == StateConfirmed {
			tx.Depth = new(uint64(max(0, depth(verdicts[m.BlockKey], m.BlockHeight, byChain[key(m.ChainGID)]))))
		}
		return tx
	}), err
}

func depth(v queries.Verdict, height int64, tip queries.Tip) int64 {
	switch {
	case v.Sequence == 0 && tip.IsHeight == 0:
		return 0
	case v.Depth != nil:
		return *v.Depth
	case v.Rank != nil:
		return tip.Rank - *v.Rank
	}
	return tip.Rank - height
}

func describeWithRecords(ctx context.Context, t *tx, found []match) ([]Transaction, error) {
	list, err := describeTransactions(ctx, t, found)
	if err != nil || len(list) == 0 {
		return nil, err
	}
	rows, err := t.Records(ctx, pluck(found, func(m match) int64 { return m.RecordSerial }))
	if err != nil {
		return nil, err
	}
	records := make(map[int64][]byte, len(rows))
	for _, r := range rows {
		records[r.Serial] = r.Data
	}
	for i, m := range found {
		list[i].Entries, list[i].Activity = splitEntries(m.Entries), nil
		if list[i].Record, err = decompress(records[m.RecordSerial]); err != nil {
			return nil, err
		}
	}
	return list, nil
}
