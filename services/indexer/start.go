package indexer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

// maxProbes bounds the search for the first block from --from-block on.
const maxProbes = 64

// start finds the chain, registers it if need be, and decides which block comes next.
func (ix *Indexer) start(ctx context.Context, n *node) (*follower, error) {
	if ix.chain.GID == "" {
		chain, err := ask(ctx, n.live.Chain)
		if err != nil {
			return nil, err
		}
		if err := ix.member.claim(chain.GID); err != nil {
			return nil, err
		}
		ix.chain = chain
		n.live.checked.Store(true)
	}
	latest, err := ix.latest(ctx, n.live)
	if err != nil {
		return nil, err
	}
	f := &follower{Indexer: ix, progress: progress{out: ix.cfg.Progress}, next: latest.Number, mendAt: time.Now().Add(mendEvery)}
	if err := f.register(ctx, n); err != nil {
		return nil, err
	}

	if ix.cfg.FromBlock != nil {
		f.next = *ix.cfg.FromBlock
	} else if ix.cfg.ToBlock != nil {
		f.next = min(f.next, *ix.cfg.ToBlock)
	}
	switch tip, err := ask(ctx, func(ctx context.Context) (ingest.Tip, error) { return ix.api.Tip(ctx, ix.chain.GID) }); {
	case err == nil:
		if err := f.resume(ctx, n, tip, latest.Number); err != nil {
			return nil, fmt.Errorf("resume from Chainbell's tip, at height %d: %w", tip.BlockHeight, err)
		}
	case !errors.Is(err, ingest.ErrNotFound):
		return nil, chainbellError{err}
	}
	ix.log.InfoContext(ctx, "indexing", "chain_gid", ix.chain.GID, "node", n.label, "from_block", f.next, "latest_block", latest.Number)
	return f, nil
}

// register never overwrites: the registration holds the operator's confirmation policy, for every tenant.
func (f *follower) register(ctx context.Context, n *node) error {
	registration, err := ask(ctx, func(ctx context.Context) (ingest.Blockchain, error) { return f.api.Blockchain(ctx, f.chain.GID) })
	if err == nil {
		f.finality.needed = registration.Confirmation.Finalized
		return nil
	}
	if !errors.Is(err, ingest.ErrNotFound) {
		return chainbellError{err}
	}
	registration = f.chain.Registration
	if f.chain.PrefersFinality {
		has, err := f.hasFinality(ctx, n)
		if err != nil {
			return fmt.Errorf("learn whether %s has finality, to register it (or register it yourself): %w", f.chain.GID, err)
		}
		if has {
			registration.Confirmation = ingest.Confirmation{Finalized: true}
		}
	}
	if err := f.api.PutBlockchain(ctx, f.chain.GID, registration); err != nil {
		return chainbellError{err}
	}
	f.finality.needed = registration.Confirmation.Finalized
	policy := "finalized"
	if blocks := registration.Confirmation.AfterBlocks; blocks != nil {
		policy = fmt.Sprintf("after %d blocks", *blocks)
	}
	f.log.InfoContext(ctx, "registered the chain", "chain_gid", f.chain.GID, "name", registration.Name, "confirmation", policy)
	return nil
}

func (f *follower) resume(ctx context.Context, n *node, tip ingest.Tip, latest uint64) (err error) {
	from, done := f.cfg.FromBlock, false
	if from != nil && !f.cfg.Reread {
		if done, err = f.isDone(ctx, n.live, tip, latest); err != nil {
			return err
		}
	}
	top := source.Header{Height: tip.BlockHeight, Hash: oneForm(tip.BlockHash), Parent: oneForm(tip.ParentHash)}
	if top.Number, err = n.live.numberAt(ctx, tip.BlockHeight); err != nil {
		if from != nil && !done { // the way past a tip that the node has pruned or never had
			f.log.WarnContext(ctx, "the node can't find Chainbell's tip; starting at --from-block", "tip", tip.BlockHeight, "error", err)
			return nil
		}
		return err
	}
	switch {
	case done:
		f.next, f.mendFrom = top.Number+1, tip.LinkedFrom
		f.log.InfoContext(ctx, "Chainbell has the blocks from --from-block to its tip, so resuming; --reread reads them again", "tip", tip.BlockHeight)
	case from == nil:
		f.next, f.mendFrom = top.Number+1, new(uint64(0))
		if f.mended = tip.LowestMissingHeight; f.mended != nil {
			gap, err := n.live.numberAt(ctx, *f.mended)
			if err != nil {
				return err
			}
			f.next = min(f.next, gap)
		}
	case *from > top.Number+1:
		f.log.WarnContext(ctx, "--from-block leaves a gap above Chainbell's tip, and depth triggers wait across a gap", "tip", tip.BlockHeight, "from_block", *from)
	}
	f.published, f.finality.told = []source.Header{top}, tip.FinalizedHeight

	if latest >= top.Number {
		// If the node has no block there, the next block's parent will tell.
		now, err := n.live.header(ctx, top.Number)
		if err != nil && !errors.Is(err, source.ErrNoBlock) && !errors.Is(err, source.ErrPruned) {
			return err
		}
		if err == nil && now.Hash != top.Hash {
			found, err := f.rewind(ctx, n, 0)
			if err == nil && !found && from != nil { // it may be a development chain that was reset
				f.moveTo(min(f.next, *from))
			}
			return err
		}
		if err == nil {
			f.published[0] = now
		}
	}
	if f.moveTo(f.next); f.next > top.Number+1 {
		f.published = nil
	}
	return nil
}

// isDone reports whether Chainbell has every block from --from-block to its tip.
func (f *follower) isDone(ctx context.Context, r *reader, tip ingest.Tip, latest uint64) (bool, error) {
	from := *f.cfg.FromBlock
	_, slotted := r.Source.(source.Slotted)
	switch {
	case tip.LinkedFrom == nil || from > latest:
		return false, nil
	case latest < tip.BlockHeight/2: // no node trails so far: its chain was reset
		return false, nil
	case !slotted && *tip.LinkedFrom <= from:
		return from <= tip.BlockHeight, nil
	}
	// The number may be a slot, or have no block.
	for number := from; number <= min(latest, from+maxProbes); number++ {
		first, err := r.header(ctx, number)
		if err == nil {
			return *tip.LinkedFrom <= first.Height && first.Height <= tip.BlockHeight, nil
		}
		if errors.Is(err, source.ErrPruned) {
			break
		}
		if !errors.Is(err, source.ErrNoBlock) {
			return false, err
		}
		if !slotted && number-from >= f.family.MaxGap {
			break
		}
	}
	if !slotted {
		return false, nil
	}
	// A Solana node keeps days, so a flag that is left in place soon names a slot that it has forgotten.
	f.log.WarnContext(ctx, "the node no longer has --from-block, so it can't tell whether Chainbell has that block", "from_block", from)
	return true, nil
}

// oneForm lowers a hash in hex, which another indexer may have spelt in upper case. Base58 has no other spelling.
func oneForm(hash string) string {
	if lower := strings.ToLower(hash); strings.Trim(strings.TrimPrefix(lower, "0x"), "0123456789abcdef") == "" {
		return lower
	}
	return hash
}
