package evmindexer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/evmindexer/internal/evm"
	"github.com/chainbell/chainbell/services/evmindexer/internal/node"
)

const (
	// window is how many blocks are read at once. It hides the node's latency and bounds the memory of a backfill.
	window = 8
	// finalityRetry is how long a node that has no finalized block is left unasked.
	finalityRetry = time.Minute
)

// follower publishes a chain's blocks in order. One goroutine owns it.
type follower struct {
	*Indexer
	chain    evm.Chain
	progress progress

	next       uint64              // the height to publish next
	published  map[uint64]evm.Hash // recent blocks below next, as Chainbell has them
	highest    uint64              // the highest head that Chainbell is known to have seen, on any branch
	knownFinal *uint64             // the highest height that Chainbell was told is final

	noFinalityUntil time.Time
}

func newFollower(ix *Indexer, chain evm.Chain) *follower {
	return &follower{Indexer: ix, chain: chain, progress: progress{out: ix.cfg.Progress}, published: map[uint64]evm.Hash{}}
}

// pass publishes up to a window of blocks, or walks back if the chain has changed under it. It asks for a rest once
// caught up, and also after walking back, or a node that contradicts itself would be polled without pause.
func (f *follower) pass(ctx context.Context) (rest bool, err error) {
	head, err := f.node.Latest(ctx)
	if err != nil {
		return false, err
	}
	latest := uint64(head.Number)
	f.metrics.recordPosition(ctx, f.chain, f.next, latest)
	hash, known := f.published[latest]
	switch {
	case known && hash != head.Hash:
		return true, f.rewind(ctx, latest)
	case !known && latest+1 < f.next:
		return false, fmt.Errorf("the next block is %d but the node is at %d; if its chain was reset, set --from-block: %w",
			f.next, latest, node.ErrNotYet)
	case latest < f.next:
		return true, nil
	}

	// Finality is read before the blocks, so that a block read at or below it is the final one.
	finalized, err := f.readFinalized(ctx)
	if err != nil {
		f.log.DebugContext(ctx, "publishing heads without finalized_height", "error", err)
	}
	f.progress.report(time.Now(), f.next, latest)
	for _, read := range f.readBlocks(ctx, min(latest-f.next+1, window)) {
		if read.err != nil {
			return false, fmt.Errorf("read block %d: %w", f.next, read.err)
		}
		if parent, known := f.published[f.next-1]; known && parent != read.block.ParentHash {
			return true, f.rewind(ctx, f.next-1)
		}
		if err := f.publishBlock(ctx, read.block, read.receipts, finalized); err != nil {
			return false, fmt.Errorf("publish block %d: %w", f.next, err)
		}
	}
	f.progress.report(time.Now(), f.next, latest)
	f.metrics.recordPosition(ctx, f.chain, f.next, latest)
	return f.next > latest, nil
}

// readFinalized returns nil for a node that has no finalized block.
func (f *follower) readFinalized(ctx context.Context) (*uint64, error) {
	if time.Now().Before(f.noFinalityUntil) {
		return nil, nil
	}
	header, err := f.node.Finalized(ctx)
	if errors.Is(err, node.ErrRefused) || errors.Is(err, node.ErrNotYet) {
		f.noFinalityUntil = time.Now().Add(finalityRetry)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return new(uint64(header.Number)), nil
}

type blockRead struct {
	block    evm.Block
	receipts []evm.Receipt
	err      error
}

func (f *follower) readBlocks(ctx context.Context, count uint64) []blockRead {
	reads := make([]blockRead, count)
	var readers sync.WaitGroup
	for i := range reads {
		readers.Go(func() { reads[i].block, reads[i].receipts, reads[i].err = f.node.Block(ctx, f.next+uint64(i)) })
	}
	readers.Wait()
	return reads
}

func (f *follower) publishBlock(ctx context.Context, block evm.Block, receipts []evm.Receipt, finalized *uint64) error {
	txs := make([]ingest.Transaction, len(block.Transactions))
	for i, tx := range block.Transactions {
		txs[i] = f.chain.Mined(block.Header, i, tx, receipts[i])
	}
	f.chain.Describe(txs, f.tokens.lookUp(ctx, f.chain.Contracts(txs)))

	height := uint64(block.Number)
	head := ingest.Head{ChainGID: f.chain.GID, BlockHeight: height, BlockHash: string(block.Hash), ParentHash: string(block.ParentHash)}
	// A head that Chainbell has seen doesn't bring its branch back, but its finalized_height would still apply, and
	// to the wrong branch. So only a head above all the earlier ones carries it.
	if finalized != nil && height > f.highest {
		head.FinalizedHeight = new(min(*finalized, height))
	}
	if err := f.publish(ctx, txs, head); err != nil {
		return err
	}

	f.remember(block.Header)
	f.next, f.highest = height+1, max(f.highest, height)
	if head.FinalizedHeight != nil {
		f.knownFinal = head.FinalizedHeight
	}
	f.metrics.countBlock(ctx, f.chain, len(txs))
	f.log.DebugContext(ctx, "published a block", "chain_gid", f.chain.GID, "block_height", height, "transactions", len(txs))
	return nil
}
