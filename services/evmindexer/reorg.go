package evmindexer

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/chainbell/chainbell/services/evmindexer/internal/evm"
	"github.com/chainbell/chainbell/services/evmindexer/internal/node"
)

const (
	// maxReorgDepth is where Chainbell itself takes blocks as final.
	maxReorgDepth = 10_000
	// blindDepth is how far back to publish again when neither the fork nor a final block is known.
	blindDepth = 128
)

// remember notes a block that Chainbell has, and through it the parent.
func (f *follower) remember(block evm.Header) {
	height := uint64(block.Number)
	f.published[height] = block.Hash
	if height > 0 {
		f.published[height-1] = block.ParentHash
	}
	if height > maxReorgDepth {
		delete(f.published, height-maxReorgDepth-1)
	}
}

func (f *follower) moveTo(next uint64) {
	f.next = next
	maps.DeleteFunc(f.published, func(height uint64, _ evm.Hash) bool { return height >= next })
}

// rewind moves back to the fork, given a height where the node no longer has the published block. It is worked out
// from what we published and not from Chainbell's tip, which stays on the other branch until a new head arrives.
func (f *follower) rewind(ctx context.Context, replaced uint64) error {
	// Another chain's node behind the same URL looks just like a reorganisation.
	id, err := f.node.ChainID(ctx)
	if err != nil {
		return err
	}
	if gid := evm.NewChain(id).GID; gid != f.chain.GID {
		return fmt.Errorf("the node at --rpc-url now serves %s, not %s", gid, f.chain.GID)
	}

	fork, err := f.findFork(ctx, replaced)
	if err != nil {
		return fmt.Errorf("walk back from block %d: %w", replaced, err)
	}
	f.moveTo(min(f.next, fork))
	f.metrics.reorganisations.Add(ctx, 1, onChain(f.chain))
	f.log.InfoContext(ctx, "the chain has reorganised", "chain_gid", f.chain.GID, "replaced_block", replaced, "from_block", f.next)
	return nil
}

// findFork returns the lowest height that has to be published again.
func (f *follower) findFork(ctx context.Context, replaced uint64) (uint64, error) {
	height, hash := replaced, f.published[replaced]
	for ; height > 0 && replaced-height < maxReorgDepth; height-- {
		parent, known := f.published[height-1]
		if !known {
			// After a restart only the tip and its parent are known, and the node may have kept the old branch.
			old, err := f.node.HeaderByHash(ctx, hash)
			if errors.Is(err, node.ErrNotYet) || errors.Is(err, node.ErrRefused) {
				return f.safeHeight(height), nil
			}
			if err != nil {
				return 0, err
			}
			parent = old.ParentHash
		}
		current, err := f.node.HeaderAt(ctx, height-1)
		if err != nil {
			return 0, err
		}
		if current.Hash == parent {
			break
		}
		hash = parent
	}
	return height, nil
}

// safeHeight is a height below an unknown fork. Too low costs only time: the heads up to the fork change nothing.
func (f *follower) safeHeight(replaced uint64) uint64 {
	if f.knownFinal != nil && *f.knownFinal < replaced {
		return max(*f.knownFinal+1, replaced-min(replaced, maxReorgDepth))
	}
	return replaced - min(replaced, blindDepth)
}
