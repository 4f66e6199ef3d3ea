package indexer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

const (
	// maxReorgDepth is where Chainbell itself takes blocks as final.
	maxReorgDepth = 10_000
	// blindDepth is how far back to publish again when neither the fork nor a final block is known.
	blindDepth = 128
)

// find returns the place of a number among the published blocks, and whether a block has it.
func (f *follower) find(number uint64) (int, bool) {
	return slices.BinarySearchFunc(f.published, number, func(h source.Header, number uint64) int { return cmp.Compare(h.Number, number) })
}

func (f *follower) moveTo(next uint64) {
	at, _ := f.find(next)
	f.next, f.published = next, f.published[:at]
}

// rewind moves back to the fork, given the place of a published block that the node no longer has, and reports whether
// it found the fork. It works from what was published and not from Chainbell's tip, which stays on the other branch until
// a new head arrives.
func (f *follower) rewind(ctx context.Context, n *node, at int) (found bool, err error) {
	if err := f.checkChain(ctx, n.live); err != nil {
		return false, err
	}
	replaced := f.published[at]
	lowest, kept, err := f.findFork(ctx, n.live, at)
	if err != nil {
		return false, fmt.Errorf("walk back from block %d: %w", replaced.Number, err)
	}
	if final := f.finality.told; final != nil && lowest.Height <= *final {
		if n != f.nodes.all[0] {
			return false, fmt.Errorf("it has another block at height %d, which is final; only the first node is believed in that", lowest.Height)
		}
		f.log.ErrorContext(ctx, "the node has replaced a final block; check the deposits from there up", "chain_gid", f.chain.GID, "block_height", lowest.Height)
	}

	top := f.last().Height
	if quiet := f.finality.quietUpTo; quiet == nil || *quiet < top {
		f.finality.quietUpTo = &top
	}
	if kept == nil {
		f.moveTo(min(f.next, f.safeNumber(lowest)))
	} else {
		f.moveTo(min(f.next, kept.Number+1))
		if len(f.published) == 0 && f.next == kept.Number+1 {
			f.published = append(f.published, *kept)
		}
	}
	if f.pending != nil {
		f.pending.reorganised()
	}
	f.metrics.reorganisations.Add(ctx, 1, f.onChain())
	f.log.InfoContext(ctx, "the chain has reorganised", "chain_gid", f.chain.GID, "replaced_block", replaced.Number, "from_block", f.next)
	return kept != nil, nil
}

// findFork returns the lowest block that is known to be replaced, and its parent if the node still has that.
func (f *follower) findFork(ctx context.Context, r *reader, at int) (lowest source.Header, kept *source.Header, err error) {
	lowest = f.published[at]
	for depth := 0; lowest.Number > 0 && depth < maxReorgDepth; depth++ {
		parent, remembered := source.Header{Number: lowest.Number - 1, Height: max(lowest.Height, 1) - 1, Hash: lowest.Parent}, at > 0
		if remembered {
			at--
			parent = f.published[at]
		}
		now, err := r.header(ctx, parent.Number)
		switch {
		case err == nil && now.Hash == parent.Hash:
			return lowest, &now, nil
		case err != nil && !errors.Is(err, source.ErrNoBlock):
			return lowest, nil, err
		case !remembered:
			// After a restart only the tip and its parent's hash are known, but the node may have kept the old branch.
			old, err := r.byHash(ctx, parent.Hash)
			if errors.Is(err, source.ErrNoBlock) {
				return parent, nil, nil
			}
			if err != nil {
				return lowest, nil, err
			}
			parent = old
		}
		lowest = parent
	}
	return lowest, nil, nil
}

// safeNumber is a number below an unknown fork. Too low costs only time: the heads up to the fork change nothing.
func (f *follower) safeNumber(replaced source.Header) uint64 {
	depth := uint64(blindDepth)
	if final := f.finality.told; final != nil && *final < replaced.Height {
		depth = min(replaced.Height-*final-1, maxReorgDepth)
		if replaced.Number != replaced.Height {
			depth = 2*depth + blindDepth // slots outnumber heights
		}
	}
	return replaced.Number - min(replaced.Number, depth)
}
