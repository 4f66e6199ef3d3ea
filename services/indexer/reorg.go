package indexer

import (
	"context"
	"errors"
	"fmt"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

const (
	// maxReorgDepth is where Chainbell itself takes blocks as final.
	maxReorgDepth = 10_000
	// blindDepth is how far back to publish again when neither the fork nor a final block is known.
	blindDepth = 128
)

// fork is where a node's chain leaves what was published.
type fork struct {
	// lowest is the lowest block that is known to be replaced, and kept is its parent if the node still has that.
	lowest source.Header
	kept   *source.Header
}

// replacedBy returns published blocks, of which a node's latest takes the place of the last. It is nil if that is no rival.
func (f *follower) replacedBy(ctx context.Context, n *node, latest source.Header) []source.Header {
	last := f.trail.last()
	if last == nil || latest.Number > last.Number {
		return nil
	}
	if latest.Hash == "" && latest.Number < last.Number {
		latest, _ = n.live.Header(ctx, latest.Number) // without it, the node is just behind
	}
	if latest.Hash == "" {
		return nil
	}
	if published, held := f.trail.atOrBelow(latest.Number); held {
		if published.Hash == latest.Hash {
			return nil
		}
		return f.trail.upTo(latest.Number)
	}
	// The trail is short after a restart or a gap, but a node that has its last block knows what lies below.
	for _, other := range f.nodes.others(n) {
		theirs, err := other.beside.Header(ctx, last.Number)
		if err != nil || theirs.Hash != last.Hash {
			continue
		}
		published, err := other.beside.Header(ctx, latest.Number)
		if err == nil && published.Hash != latest.Hash {
			return []source.Header{published}
		}
	}
	return nil
}

// rewind moves back to the fork, given published blocks of which the node no longer has the last, and its latest number.
// It works from what was published and not from Chainbell's tip, which stays on the other branch until a new head arrives.
func (f *follower) rewind(ctx context.Context, n *node, published []source.Header, latest uint64) error {
	if err := f.checkChain(ctx, n.live); err != nil {
		return err
	}
	replaced := published[len(published)-1].Number
	at, err := f.findFork(ctx, n.live, published)
	if err != nil {
		return fmt.Errorf("walk back from block %d: %w", replaced, err)
	}
	next := f.safeNumber(at.lowest)
	if at.kept != nil {
		next = at.kept.Number + 1
	}
	if err := f.allow(ctx, n, at, latest); err != nil {
		return fmt.Errorf("replace block %d: %w", at.lowest.Number, err)
	}

	f.replacedUpTo = highest(f.replacedUpTo, &f.trail.last().Number)
	f.moveTo(min(f.next, next))
	if at.kept != nil && f.next == next && f.trail.last() == nil {
		f.trail.add(*at.kept)
	}
	if f.pending != nil {
		f.pending.reorganised()
	}
	f.metrics.reorganisations.Add(ctx, 1, f.onChain())
	f.log.InfoContext(ctx, "the chain has reorganised", "chain_gid", f.chain.GID, "replaced_block", replaced, "from_block", f.next)
	return nil
}

// allow puts the node's branch to the vote. To replace a confirmed block, or one at an unknown depth, it needs a
// majority of all the nodes.
func (f *follower) allow(ctx context.Context, n *node, at fork, latest uint64) error {
	tip, err := f.tip(ctx)
	if err != nil && !errors.Is(err, ingest.ErrNotFound) {
		return chainbellError{err}
	}
	// It is remembered, or a node could lower it by shortening the chain in steps.
	f.confirmed = highest(f.confirmed, highest(tip.ConfirmedHeight, f.finality.told))
	isConfirmed := f.confirmed != nil && at.lowest.Height <= *f.confirmed

	if len(f.nodes.all) > 1 {
		from := min(at.lowest.Number, latest)
		if at.kept != nil {
			from = min(at.kept.Number+1, latest)
		}
		rival, err := n.live.firstFrom(ctx, from, min(from+maxProbes, latest))
		if err != nil {
			return err
		}
		enough, rule := f.cfg.Quorum, "--quorum"
		majority := f.nodes.majority()
		if majority > enough && (isConfirmed || at.kept == nil && f.confirmed != nil) {
			enough, rule = majority, "replacing a confirmed block needs a majority of all the nodes, which"
		}
		if err := f.vote(ctx, n, rival, enough, rule); err != nil {
			return err
		}
	}
	if isConfirmed {
		f.log.ErrorContext(ctx, "a confirmed block has been replaced; check the deposits from there up",
			"chain_gid", f.chain.GID, "block_height", at.lowest.Height)
		below := new(max(at.lowest.Height, 1) - 1)
		f.confirmed = below
		told := f.finality.told
		if told != nil && *told > *below {
			f.finality.told = below
		}
	}
	return nil
}

func highest(a, b *uint64) *uint64 {
	if a == nil || b != nil && *b > *a {
		return b
	}
	return a
}

// findFork takes published blocks, of which the node no longer has the last.
func (f *follower) findFork(ctx context.Context, r *reader, published []source.Header) (fork, error) {
	at := len(published) - 1
	lowest := published[at]
	for depth := 0; lowest.Number > 0 && depth < maxReorgDepth; depth++ {
		parent := source.Header{Number: lowest.Number - 1, Height: max(lowest.Height, 1) - 1, Hash: lowest.Parent}
		remembered := at > 0
		if remembered {
			at--
			parent = published[at]
		}
		now, err := r.Header(ctx, parent.Number)
		switch {
		case err == nil && now.Hash == parent.Hash:
			return fork{lowest, &now}, nil
		case err != nil && !errors.Is(err, source.ErrNoBlock):
			return fork{}, err
		case !remembered:
			// After a restart only the tip and its parent's hash are known, but some node may have kept the old branch.
			old, err := f.findReplaced(ctx, r, parent.Hash)
			if errors.Is(err, source.ErrNoBlock) {
				return fork{lowest: parent}, nil
			}
			if err != nil {
				return fork{}, err
			}
			parent = old
		}
		lowest = parent
	}
	return fork{lowest: lowest}, nil
}

// findReplaced asks the other nodes too, since one that is outvoted may be the only one to have a block.
func (f *follower) findReplaced(ctx context.Context, r *reader, hash string) (source.Header, error) {
	header, err := r.byHash(ctx, hash)
	if !errors.Is(err, source.ErrNoBlock) {
		return header, err
	}
	for _, other := range f.nodes.others(r.node) {
		header, err := other.beside.byHash(ctx, hash)
		if err == nil && header.Hash == hash {
			return header, nil
		}
	}
	return header, err
}

// safeNumber is a number below an unknown fork. Too low costs only time: the heads up to the fork change nothing.
func (f *follower) safeNumber(replaced source.Header) uint64 {
	depth := uint64(blindDepth)
	final := f.finality.told
	if final != nil && *final < replaced.Height {
		depth = min(replaced.Height-*final-1, maxReorgDepth)
		if replaced.Number != replaced.Height {
			depth = 2*depth + blindDepth // slots outnumber heights
		}
	}
	return replaced.Number - min(replaced.Number, depth)
}
