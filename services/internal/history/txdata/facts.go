// Package txdata is how the history keeps a transaction's content: its state and facts, the records that they point at,
// and a project's entries in those. The history writes it, and both the history and the balances read it.
package txdata

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	hpb "github.com/chainbell/chainbell/proto/chainbell/history/v1"
	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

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

// States names the states of the producer's facts.
var States = map[pb.TransactionState]State{
	pb.TransactionState_TRANSACTION_STATE_MEMPOOL:   StateMempool,
	pb.TransactionState_TRANSACTION_STATE_INCLUDED:  StateIncluded,
	pb.TransactionState_TRANSACTION_STATE_CONFIRMED: StateConfirmed,
	pb.TransactionState_TRANSACTION_STATE_ORPHANED:  StateOrphaned,
	pb.TransactionState_TRANSACTION_STATE_DROPPED:   StateDropped,
}

// DecodeFacts reads a transaction's row.
func DecodeFacts(data []byte) (*hpb.Transaction, error) {
	facts := &hpb.Transaction{}
	if err := sqldb.Decode(data, facts); err != nil {
		return nil, err
	}
	if int(facts.GetShown()) >= len(facts.GetVersions()) {
		return nil, fmt.Errorf("%w: a transaction has no facts", sqldb.ErrDamaged)
	}
	return facts, nil
}

// FeedKey is the key of a project's feed.
func FeedKey(projectID string) int64 { return sqldb.Key(projectID) }

// GroupWeight bounds the transactions that are in memory at once. Each weighs 1, and 1 for each entry of its facts.
const GroupWeight = 32_000

// NoBlock is the block key of a transaction that is in none.
const NoBlock = 0

// ListKey stands for all that a list can be filtered by without a look at the entries.
func ListKey(projectID, chainGID string, state State, directions int64) int64 {
	return sqldb.Key(projectID, chainGID, string(state), strconv.FormatInt(directions, 10))
}

// LoadBlocks returns blocks by their keys, which it sorts.
func LoadBlocks(ctx context.Context, t *sqldb.Tx, keys []int64) (map[int64]queries.Block, error) {
	slices.Sort(keys)
	rows, err := t.Blocks(ctx, slices.Compact(keys))
	blocks := make(map[int64]queries.Block, len(rows))
	for _, b := range rows {
		blocks[b.BlockKey] = b
	}
	return blocks, err
}

// ID names a project's transaction.
type ID struct{ ProjectID, ChainGID, Txid string }
