package indexer

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

// passFor bounds a pass of a backfill, so that finality and the choice of node stay fresh.
const passFor = 5 * time.Second

var errBehind = errors.New("the node is behind")

// follower publishes a chain's blocks in order, but for those that it leaves to the [filler]. One goroutine owns it.
type follower struct {
	*Indexer
	progress progress
	finality finality
	schedule schedule
	stuck    stuck

	// next is the number to publish next.
	next uint64
	// confirmed is the highest height that Chainbell is known to have confirmed.
	confirmed *uint64
	// replacedUpTo is the number of the last block that a reorganisation has replaced.
	replacedUpTo *uint64
	// staysInOrder keeps it from jumping to recent blocks until it has caught up.
	staysInOrder bool
}

func (f *follower) lastWanted() uint64 {
	if f.cfg.ToBlock != nil {
		return *f.cfg.ToBlock
	}
	return math.MaxInt64
}

// pass publishes what one node has, or walks back if the chain has changed under it. It returns the wait before the next.
func (f *follower) pass(ctx context.Context, n *node) (time.Duration, error) {
	if f.next > f.lastWanted() {
		return 0, errDone
	}
	latest, err := f.look(ctx, n)
	if err != nil {
		return 0, err
	}
	replaced := f.replacedBy(ctx, n, latest)
	switch {
	case replaced != nil:
		err = f.rewind(ctx, n, replaced, latest.Number)
		return f.poll, err // a node that contradicts itself is not polled without pause
	case latest.Number+1 < f.next:
		return 0, behind(f.next, latest)
	case latest.Number < f.next:
		err = f.renewFinality(ctx, n)
	default:
		err = f.advance(ctx, n, latest)
	}
	switch {
	case errors.Is(err, errForked):
		err = f.rewind(ctx, n, f.trail.upTo(f.next-1), latest.Number)
		return f.poll, err
	case err != nil || f.next <= latest.Number || f.next > f.lastWanted():
		return 0, err
	}
	f.staysInOrder = false
	if f.cfg.PollInterval > 0 {
		return f.cfg.PollInterval, nil
	}
	return time.Until(f.schedule.next()), nil
}

// look returns a node's latest block, if the node is fit to be read.
func (f *follower) look(ctx context.Context, n *node) (source.Header, error) {
	defer f.step(ctx, n, "give", f.next)()
	now := time.Now()
	latest, err := f.latest(ctx, n.live)
	if err != nil {
		return latest, fmt.Errorf("look for block %d: %w", f.next, err)
	}
	f.schedule.look(now, latest)
	f.blockTime.Store(int64(f.schedule.blockTime()))
	f.position(ctx, latest.Number)
	if err := f.checkTraces(ctx, n.live, latest); err != nil {
		f.stuck.note(f.next, n, err)
		return latest, fmt.Errorf("read block %d: %w", f.next, err)
	}
	return latest, f.checkFinality(ctx, n)
}

func behind(next uint64, latest source.Header) error {
	return fmt.Errorf("%w: the next block is %d but the node is at %d; if its chain was reset, set --from-block and --reread",
		errBehind, next, latest.Number)
}

// advance publishes from the next block on, and goes past what would hold up the latest.
func (f *follower) advance(ctx context.Context, n *node, latest source.Header) error {
	// Finality is read before the blocks, so that a block read at or below it is the final one.
	finalized := f.readFinalized(ctx, n)
	publish := func(block source.Block) error {
		if err := f.publishNext(ctx, block, finalized); err != nil {
			return err
		}
		f.status.set(nil, awaited{})
		f.position(ctx, latest.Number)
		return nil
	}
	from := f.next
	began := time.Now()
	w := f.walkFrom(ctx, n, from, latest)
	w.last = f.trail.last()
	err := w.run(ctx, publish)
	if err == nil && w.next > w.to {
		f.next = w.next
	}
	if err != nil && !isOfBlock(ctx, err) {
		return err
	}
	if err != nil {
		f.stuck.note(f.next, n, err)
	}
	isLongStop := f.isLongStop(latest.Number, f.next-from, time.Since(began), err)
	if !isLongStop && (err == nil || !f.hasTriedEnough()) {
		return err
	}
	return f.skip(ctx, n, latest, f.landings(latest.Number, isLongStop), err, publish)
}

func (f *follower) walkFrom(ctx context.Context, n *node, next uint64, latest source.Header) *walk {
	w := f.newWalk(n.live, next, f.lastWanted(), latest.Number, time.Now().Add(passFor))
	w.waiting = func(number uint64) func() { return f.step(ctx, n, "give", number) }
	return w
}

func (f *follower) position(ctx context.Context, latest uint64) {
	latest = min(latest, f.lastWanted())
	lag := latest + 1 - min(f.next, latest+1)
	f.reached.Store(f.next)
	f.lag.Store(lag)
	f.progress.report(time.Now(), f.next, latest)
	f.metrics.height.Record(ctx, int64(max(f.next, 1)-1), f.onChain())
	f.metrics.lag.Record(ctx, int64(lag), f.onChain())
}

func (f *follower) publishNext(ctx context.Context, block source.Block, finalized *source.Header) error {
	defer f.step(ctx, nil, "take", block.Number)()
	head, err := f.publishBlock(ctx, block, finalized)
	if err != nil {
		return err
	}
	f.trail.add(block.Header)
	f.next = block.Number + 1
	f.owe(block.Height)
	f.finality.told = highest(f.finality.told, head.FinalizedHeight)
	return nil
}

func (f *follower) moveTo(next uint64) {
	f.next = next
	f.trail.cut(next)
	f.reached.Store(next)
}
