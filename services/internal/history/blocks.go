package history

import (
	"context"
	"maps"
	"slices"
	"strconv"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history/payments"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
)

// blockKey names one class of a block's transactions.
func blockKey(chainGID, blockHash string, class pb.Class) int64 {
	switch {
	case blockHash == "":
		return txdata.NoBlock
	case class == pb.Class_CLASS_UNSPECIFIED:
		return sqldb.Key(chainGID, blockHash)
	}
	return sqldb.Key(chainGID, blockHash, strconv.Itoa(int(class)))
}

// chainFacts holds the latest of a batch's facts about each block and each chain's tip, by their keys.
type chainFacts struct {
	depths, states map[int64]*pb.BlockFact
	tips           map[int64]*pb.TipFact
	clocks         map[string]*pb.ClockFact
}

func newChainFacts() chainFacts {
	return chainFacts{map[int64]*pb.BlockFact{}, map[int64]*pb.BlockFact{}, map[int64]*pb.TipFact{}, map[string]*pb.ClockFact{}}
}

func (c chainFacts) add(facts *pb.Facts) {
	for _, b := range facts.GetBlocks() {
		block := blockKey(facts.GetChainGid(), b.GetHash(), b.GetClass())
		if block == txdata.NoBlock {
			continue
		}
		keepLatest(c.depths, block, b)
		if b.GetState() != pb.TransactionState_TRANSACTION_STATE_UNSPECIFIED {
			keepLatest(c.states, block, b)
		}
	}
	if facts.GetTip() != nil {
		keepLatest(c.tips, sqldb.Key(facts.GetChainGid()), facts.GetTip())
	}
	if facts.GetClock() != nil {
		keepLatest(c.clocks, sqldb.Text(facts.GetChainGid()), facts.GetClock())
	}
}

func keepLatest[K comparable, F interface{ GetRevision() int64 }](facts map[K]F, name K, fact F) {
	kept, ok := facts[name]
	if !ok || fact.GetRevision() > kept.GetRevision() {
		facts[name] = fact
	}
}

// store returns the transactions whose block has a new state. It goes in the order of the keys, so that two writers lock
// rows in the same order.
func (c chainFacts) store(ctx context.Context, t *sqldb.Tx) (moved []txdata.ID, err error) {
	var p queries.SetBlockDepthsParams
	for _, block := range slices.Sorted(maps.Keys(c.depths)) {
		b := c.depths[block]
		_, hasRank := b.GetHeadsAbove().(*pb.BlockFact_Rank)
		p.BlockKey = append(p.BlockKey, block)
		p.Revision = append(p.Revision, b.GetRevision())
		p.HasRank = append(p.HasRank, hasRank)
		p.Rank = append(p.Rank, b.GetRank())
		p.Depth = append(p.Depth, int64(b.GetDepth()))
	}
	if len(p.BlockKey) > 0 {
		if err := t.SetBlockDepths(ctx, p); err != nil {
			return nil, err
		}
	}
	for _, chain := range slices.Sorted(maps.Keys(c.tips)) {
		if err := t.SetTip(ctx, chain, c.tips[chain].GetRevision(), c.tips[chain].GetRank()); err != nil {
			return nil, err
		}
	}
	if err := payments.StoreClocks(ctx, t, c.clocks); err != nil {
		return nil, err
	}
	for _, block := range slices.Sorted(maps.Keys(c.states)) {
		changed, err := t.SetBlockState(ctx, int64(c.states[block].GetState()), c.states[block].GetRevision(), block)
		if err != nil {
			return nil, err
		}
		if changed == 0 {
			continue
		}
		rows, err := t.TransactionsInBlock(ctx, block)
		if err != nil {
			return nil, err
		}
		for _, r := range rows {
			moved = append(moved, txdata.ID{ProjectID: r.ProjectID, ChainGID: r.ChainGID, Txid: r.Txid})
		}
	}
	return moved, nil
}
