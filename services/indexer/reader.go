package indexer

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

// maxHangAfter is the most that a slow node gets for one of a block's answers.
const maxHangAfter = 5 * time.Minute

var errOtherChain = errors.New("another chain")

// reader is a source and what has been learnt of it.
type reader struct {
	source.Source
	node *node
	// checked says that the node has named the right chain since it last failed, and traced that it has shown traces.
	checked, traced atomic.Bool
	// extra is the time beyond [rpc.HangAfter] that it has for a block's answers.
	extra atomic.Int64
}

// doubt has the node checked again before its next use. Another may have taken its place behind the URL.
func (r *reader) doubt() {
	r.checked.Store(false)
	r.traced.Store(false)
}

// checkChain matters since another chain's node behind the same URL looks just like a reorganisation.
func (ix *Indexer) checkChain(ctx context.Context, r *reader) error {
	chain, err := r.Chain(ctx)
	if err == nil {
		ix.nodes.identify(r.node, chain.GID == ix.chain.GID)
	}
	if err == nil && chain.GID != ix.chain.GID {
		err = fmt.Errorf("%w: it now serves %s, not %s", errOtherChain, chain.GID, ix.chain.GID)
	}
	r.checked.Store(err == nil)
	return err
}

func (ix *Indexer) checkChainOnce(ctx context.Context, r *reader) error {
	if r.checked.Load() {
		return nil
	}
	return ix.checkChain(ctx, r)
}

// latest comes first in any use of a reader, so it checks the chain if that is due.
func (ix *Indexer) latest(ctx context.Context, r *reader) (source.Header, error) {
	if err := ix.checkChainOnce(ctx, r); err != nil {
		return source.Header{}, err
	}
	reached := ix.reached.Load()
	latest, err := r.Latest(ctx)
	if err == nil {
		ix.nodes.observe(r.node, latest, reached)
	}
	return latest, err
}

// checkTraces comes before a reader's first block.
func (ix *Indexer) checkTraces(ctx context.Context, r *reader, latest source.Header) error {
	tracer, ok := r.Source.(source.Tracer)
	if !ok || ix.cfg.Traces == tracesOff || r.traced.Load() {
		return nil
	}
	err := r.withGrowingTimeout(ctx, func(ctx context.Context) error { return tracer.CheckTraces(ctx, latest) })
	r.traced.Store(err == nil)
	return err
}

// open readies a reader for blocks below the live chain. Its node must have the newest published block that it has a
// height for, or its blocks could replace confirmed ones that the follower would have defended.
func (ix *Indexer) open(ctx context.Context, r *reader) (latest source.Header, err error) {
	latest, err = ix.latest(ctx, r)
	if err != nil {
		return latest, err
	}
	published, held := ix.trail.atOrBelow(latest.Number)
	if held && published.Hash != latest.Hash {
		theirs, err := r.Header(ctx, published.Number)
		if err != nil {
			return latest, fmt.Errorf("compare block %d: %w", published.Number, err)
		}
		if theirs.Hash != published.Hash {
			return latest, fmt.Errorf("its block %d is not the one that was published", published.Number)
		}
	}
	return latest, ix.checkTraces(ctx, r, latest)
}

// readBlock returns a whole block that the other nodes let stand.
func (ix *Indexer) readBlock(ctx context.Context, r *reader, number uint64) (block source.Block, err error) {
	began := time.Now()
	defer func() {
		block.ReadFrom = began
		block.ReadUntil = time.Now()
	}()
	err = r.withGrowingTimeout(ctx, func(ctx context.Context) (err error) {
		block, err = r.Block(ctx, number)
		return err
	})
	if err != nil {
		return block, err
	}
	return block, ix.approve(ctx, r.node, block.Header)
}

// withGrowingTimeout tells a slow node from a hung one by giving it twice as long the next time.
func (r *reader) withGrowingTimeout(ctx context.Context, read func(context.Context) error) error {
	limit := rpc.HangAfter + time.Duration(r.extra.Load())
	started := time.Now()
	err := read(rpc.WithHangAfter(ctx, limit))
	if errors.Is(err, rpc.ErrHung) {
		r.extra.Store(int64(min(2*limit, maxHangAfter) - rpc.HangAfter))
	} else if err == nil && time.Since(started) < limit/4 {
		r.extra.Store(r.extra.Load() * 9 / 10)
	}
	return err
}

func (r *reader) isSlotted() bool {
	_, ok := r.Source.(source.Slotted)
	return ok
}

// numberAt returns the number by which the node knows the block at a height.
func (r *reader) numberAt(ctx context.Context, height uint64) (uint64, error) {
	slotted, ok := r.Source.(source.Slotted)
	if !ok {
		return height, nil
	}
	return slotted.NumberAt(ctx, height)
}

// byHash gives [source.ErrNoBlock] if the node can't look a block up by its hash.
func (r *reader) byHash(ctx context.Context, hash string) (source.Header, error) {
	forks, ok := r.Source.(source.Forks)
	if !ok || hash == "" {
		return source.Header{}, source.ErrNoBlock
	}
	return forks.HeaderByHash(ctx, hash)
}

// firstFrom returns the first block with a number from one to another.
func (r *reader) firstFrom(ctx context.Context, from, to uint64) (source.Header, error) {
	for number := from; ; number++ {
		header, err := r.Header(ctx, number)
		if number >= to || !errors.Is(err, source.ErrNoBlock) {
			return header, err
		}
	}
}

// checkSynced gives [source.ErrSyncing] while the node says that it is catching up.
func (r *reader) checkSynced(ctx context.Context) error {
	if syncer, ok := r.Source.(source.Syncer); ok {
		return syncer.CheckSynced(ctx)
	}
	return nil
}

func lacksBlock(err error) bool {
	return errors.Is(err, source.ErrNoBlock) || errors.Is(err, source.ErrPruned)
}
