package indexer

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

const (
	// passFor bounds a pass of a backfill, so that finality and the choice of node stay fresh.
	passFor = 5 * time.Second
	// mendEvery is how often Chainbell is asked whether it has lost heads.
	mendEvery = 10 * time.Second
)

// follower publishes a chain's blocks in order. One goroutine owns it.
type follower struct {
	*Indexer
	progress progress
	finality finality

	// next is the number to publish next.
	next uint64
	// published holds the recent blocks below next, as Chainbell has them, oldest first.
	published []source.Header

	// A gap from mendFrom up is this indexer's to fill. mended is the last one that it went back for.
	mendFrom, mended *uint64
	mendAt           time.Time
}

func (f *follower) last() *source.Header {
	if len(f.published) == 0 {
		return nil
	}
	return new(f.published[len(f.published)-1])
}

// pass publishes what one node has, or walks back if the chain has changed under it. It asks for a rest once caught up,
// and also after walking back, or a node that contradicts itself would be polled without pause.
func (f *follower) pass(ctx context.Context, n *node) (rest bool, err error) {
	to := uint64(math.MaxInt64)
	if f.cfg.ToBlock != nil {
		to = *f.cfg.ToBlock
	}
	if f.next > to {
		return false, errDone
	}
	latest, err := f.latest(ctx, n.live)
	if err != nil {
		return false, fmt.Errorf("look for block %d: %w", f.next, err)
	}
	if err := f.mend(ctx, n); err != nil {
		return false, err
	}
	f.position(ctx, min(latest.Number, to))
	switch at, known := f.find(latest.Number); {
	case known && latest.Hash != "" && f.published[at].Hash != latest.Hash:
		_, err := f.rewind(ctx, n, at)
		return true, err
	case latest.Number+1 < f.next:
		return false, fmt.Errorf("the next block is %d but the node is at %d; if its chain was reset, set --from-block and --reread: %w",
			f.next, latest.Number, rpc.ErrNotYet)
	case latest.Number < f.next:
		return true, f.renewFinality(ctx, n)
	}

	// Finality is read before the blocks, so that a block read at or below it is the final one.
	finalized := f.readFinalized(ctx, n)
	w := walk{
		reader: n.live, window: f.family.Window, maxGap: f.family.MaxGap,
		next: f.next, last: f.last(), to: to, latest: latest.Number, until: time.Now().Add(passFor),
		waiting: func(number uint64) func() { return f.step(ctx, n, "give", number) },
	}
	err = w.run(ctx, func(block source.Block) error {
		if err := f.publishBlock(ctx, block, finalized); err != nil {
			return chainbellError{fmt.Errorf("publish block %d: %w", block.Number, err)}
		}
		f.status.set(nil, awaited{})
		f.position(ctx, min(latest.Number, to))
		return nil
	})
	if errors.Is(err, errForked) {
		_, err := f.rewind(ctx, n, len(f.published)-1)
		return true, err
	}
	if err == nil && w.next > to {
		f.next = w.next
	}
	return f.next > latest.Number && f.next <= to, err
}

func (f *follower) position(ctx context.Context, latest uint64) {
	lag := latest + 1 - min(f.next, latest+1)
	f.reached.Store(f.next)
	f.lag.Store(lag)
	f.progress.report(time.Now(), f.next, latest)
	f.metrics.height.Record(ctx, int64(max(f.next, 1)-1), f.onChain())
	f.metrics.lag.Record(ctx, int64(lag), f.onChain())
}

func newHead(chainGID string, block source.Header) ingest.Head {
	return ingest.Head{ChainGID: chainGID, BlockHeight: block.Height, BlockHash: block.Hash, ParentHash: block.Parent}
}

func (f *follower) publishBlock(ctx context.Context, block source.Block, finalized *source.Header) error {
	defer f.step(ctx, nil, "take", block.Number)()
	head := newHead(f.chain.GID, block.Header)
	head.FinalizedHeight = f.finalHeight(block.Header, finalized)
	if err := f.publish(ctx, block.Transactions, f.api.Publish); err != nil {
		return err
	}
	if err := f.api.Publish(ctx, head); err != nil {
		return err
	}

	f.published = append(f.published[max(len(f.published)-maxReorgDepth, 0):], block.Header)
	f.next = block.Number + 1
	if head.FinalizedHeight != nil {
		f.finality.told = head.FinalizedHeight
	}
	if f.mendFrom == nil {
		f.mendFrom = new(block.Height)
	}
	if f.pending != nil {
		f.pending.mined(block.Transactions)
	}
	f.metrics.blocks.Add(ctx, 1, f.onChain())
	f.metrics.transactions.Add(ctx, int64(len(block.Transactions)), f.onChain(fromBlock))
	f.metrics.unclassified.Add(ctx, int64(block.Unclassified), f.onChain())
	f.log.DebugContext(ctx, "published a block", "chain_gid", f.chain.GID, "block_height", block.Height,
		"transactions", len(block.Transactions), "unclassified", block.Unclassified)
	return nil
}

// mend goes back for heads that Chainbell has lost, as after a rewind or a restored backup.
func (f *follower) mend(ctx context.Context, n *node) error {
	last := f.last()
	if last == nil || f.mendFrom == nil || time.Now().Before(f.mendAt) {
		return nil
	}
	f.mendAt = time.Now().Add(mendEvery)
	tip, err := ask(ctx, func(ctx context.Context) (ingest.Tip, error) { return f.api.Tip(ctx, f.chain.GID) })
	gap := tip.LowestMissingHeight
	// The tip trails what was published, so the same gap may show again while it is being filled.
	if err != nil || gap == nil || *gap < *f.mendFrom || *gap > last.Height || f.mended != nil && *gap == *f.mended {
		if err == nil && gap == nil {
			f.mended = nil
		}
		return nil // An outage shows when the next block is published.
	}
	number, err := n.live.numberAt(ctx, *gap)
	if err != nil {
		return fmt.Errorf("find the block at height %d: %w", *gap, err)
	}
	f.log.WarnContext(ctx, "Chainbell lacks heads that were published; publishing them again", "chain_gid", f.chain.GID, "from_block", number)
	f.mended = gap
	f.moveTo(number)
	return nil
}
