package indexer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

const (
	// recentBlocks is how many blocks a node can trace unless it is an archive.
	recentBlocks = 128
	// probeGap is how many numbers in a row may lack a block where the indexer only tries its luck.
	probeGap = 8
	// Blocks are read in order, which extended keys rely on, if that catches up within so long or so many block times.
	shortCatchUp, shortCatchUpBlocks = 30 * time.Second, 4
)

// stuck is a block that has not been read.
type stuck struct {
	number   uint64
	since    time.Time
	failures int
	// tried holds the nodes that have failed at it, and for each whether waiting would not help.
	tried map[*node]bool
}

func (s *stuck) note(number uint64, n *node, err error) {
	if s.tried == nil || s.number != number {
		*s = stuck{number: number, since: time.Now(), tried: map[*node]bool{}}
	}
	s.failures++
	s.tried[n] = isAny(err, source.ErrPruned, source.ErrNoTraces)
}

// isOfBlock reports whether a later block might be published in spite of an error.
func isOfBlock(ctx context.Context, err error) bool {
	_, isChainbells := errors.AsType[chainbellError](err)
	return !isChainbells && ctx.Err() == nil && !isAny(err, errForked, errHeld, errOutvoted, source.ErrNoTraces, rpc.ErrRateLimited)
}

// hasTriedEnough waits for no node that has pruned the block, since that one goes on to forget the next.
func (f *follower) hasTriedEnough() bool {
	waited := time.Since(f.stuck.since)
	for _, n := range f.nodes.where(func(s *nodeState) bool { return s.isUsable() && s.latest.Number >= f.next }) {
		isHopeless, isTried := f.stuck.tried[n]
		if !isHopeless && waited < f.cfg.UnreadAfter || !isTried && waited < 2*f.cfg.UnreadAfter {
			return false
		}
	}
	return true
}

// isLongStop reports whether recent blocks should go first. read is how many numbers a pass got through in some time,
// and failure is why it read no more, or nil.
func (f *follower) isLongStop(latest, read uint64, took time.Duration, failure error) bool {
	if latest <= f.next+recentBlocks || f.staysInOrder || f.cfg.ToBlock != nil {
		return false
	}
	if failure != nil {
		return f.stuck.failures > 1
	}
	left := took.Seconds() * float64(latest-f.next) / float64(max(read, 1))
	return left > max(shortCatchUp, shortCatchUpBlocks*time.Duration(f.blockTime.Load())).Seconds()
}

// landings returns where to go on if the next block is left for later, nearest first.
func (f *follower) landings(latest uint64, isLongStop bool) (numbers []uint64) {
	latest = min(latest, f.lastWanted())
	if !isLongStop {
		numbers = []uint64{f.next + 1, f.next + 2, f.next + 4, f.next + 16}
	}
	// Half of the recent blocks leave time to read them before the node forgets. The filler takes the other half.
	numbers = append(numbers, latest-min(latest, recentBlocks/2), latest-min(latest, probeGap), latest)
	slices.Sort(numbers)
	return slices.DeleteFunc(slices.Compact(numbers), func(number uint64) bool { return number <= f.next || number > latest })
}

// skip goes on at the first of some later blocks that can be read. Chainbell records what lies between as a gap. If it
// reads none, it moves nowhere and returns failure, which is why the next block was not read, or nil.
func (f *follower) skip(ctx context.Context, n *node, latest source.Header, landings []uint64, failure error,
	publish func(source.Block) error,
) error {
	from := f.next
	if len(landings) == 0 {
		return failure
	}
	// No parent will show a reorganisation below the gap.
	last := f.trail.last()
	if last != nil {
		now, err := n.live.Header(ctx, last.Number)
		if err == nil && now.Hash != last.Hash {
			return errForked
		}
		if err != nil && !lacksBlock(err) {
			return errors.Join(failure, err)
		}
	}
	for _, landing := range landings {
		w := f.walkFrom(ctx, n, landing, latest)
		w.maxGap, w.isProbe = min(w.maxGap, probeGap), true
		err := w.run(ctx, func(block source.Block) error {
			if f.next == from {
				if err := f.leave(ctx, n, block.Header, failure); err != nil {
					return err
				}
			}
			return publish(block)
		})
		if f.next != from || err != nil && !isOfBlock(ctx, err) {
			return err
		}
	}
	return failure
}

// leave prepares for a gap from the next block up to another.
func (f *follower) leave(ctx context.Context, n *node, above source.Header, failure error) error {
	// Chainbell would go on counting the replaced blocks as read, and their deposits as valid.
	replaced := f.replacedUpTo
	if replaced != nil && *replaced >= f.next {
		to := min(*replaced, above.Number-1)
		for from := f.next; from <= to; from += linkBatch {
			if _, err := f.link(ctx, n.live, from, min(from+linkBatch-1, to), nil); err != nil {
				return fmt.Errorf("replace block %d: %w", from, err)
			}
		}
	}
	last := f.trail.last()
	if last != nil {
		f.numbers.put(*last)
		f.owe(last.Height + 1)
	} else if f.replacedUpTo == nil {
		f.owe(above.Height - min(above.Height, above.Number-f.next))
	}
	f.staysInOrder = true
	f.skips.Add(1)
	fields := []any{"chain_gid", f.chain.GID, "from_block", f.next, "to_block", above.Number - 1}
	if failure != nil {
		fields = append(fields, "error", failure)
	}
	f.log.WarnContext(ctx, "leaving blocks unread for now, so that later ones need not wait", fields...)
	return nil
}
