package indexer

import (
	"context"
	"errors"
	"strings"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

// resume goes on after Chainbell's tip, or at --from-block if Chainbell has not been there. Gaps are the filler's.
func (f *follower) resume(ctx context.Context, n *node, tip ingest.Tip, latest source.Header) (err error) {
	from := f.cfg.FromBlock
	if from != nil && !f.cfg.Reread {
		isCovered, err := f.isCovered(ctx, n.live, tip, latest.Number)
		if err != nil {
			return err
		}
		if isCovered {
			from, f.next, f.staysInOrder = nil, latest.Number, false
			f.log.InfoContext(ctx, "Chainbell has been past --from-block, so resuming; --reread reads from there again",
				"tip", tip.BlockHeight)
		}
	}
	top := source.Header{Height: tip.BlockHeight, Hash: oneForm(tip.BlockHash), Parent: oneForm(tip.ParentHash)}
	top.Number, err = n.live.numberAt(ctx, tip.BlockHeight)
	if err != nil && (from != nil || errors.Is(err, source.ErrPruned)) {
		f.log.WarnContext(ctx, "the node can't find Chainbell's tip; what lies above it is left unread for now",
			"tip", tip.BlockHeight, "error", err)
		return nil
	}
	if err != nil {
		return err
	}
	f.finality.told = tip.FinalizedHeight
	f.numbers.put(top)
	if from == nil {
		f.next = top.Number + 1
		f.reached.Store(f.next)
	}
	if latest.Number < top.Number && from == nil {
		f.trail.cut(0)
		f.trail.add(top)
		replaced := f.replacedBy(ctx, n, latest)
		if replaced != nil {
			return f.rewind(ctx, n, replaced, latest.Number)
		}
		return behind(f.next, latest)
	}
	if latest.Number >= top.Number {
		if err := f.checkTop(ctx, n, top, latest); err != nil {
			return err
		}
	}
	last := f.trail.last()
	if last == nil || last.Number+1 != f.next {
		f.trail.cut(0)
	}
	if f.next > top.Number+1 {
		f.log.WarnContext(ctx, "--from-block leaves a gap above Chainbell's tip, to be filled behind the live chain",
			"tip", tip.BlockHeight, "from_block", f.next)
	}
	return nil
}

// checkTop walks back if the node no longer has Chainbell's tip. If it has no block there, the next block's parent will tell.
func (f *follower) checkTop(ctx context.Context, n *node, top, latest source.Header) error {
	now, err := n.live.Header(ctx, top.Number)
	if err != nil && !lacksBlock(err) {
		return err
	}
	isReplaced := err == nil && now.Hash != top.Hash
	if err == nil && !isReplaced {
		top = now
	}
	f.trail.cut(0)
	f.trail.add(top)
	if !isReplaced {
		return nil
	}
	if err := f.rewind(ctx, n, []source.Header{top}, latest.Number); err != nil {
		return err
	}
	from := f.cfg.FromBlock
	if from != nil && f.trail.last() == nil { // it may be a development chain that was reset
		f.moveTo(min(f.next, *from))
	}
	return nil
}

// isCovered reports whether --from-block lies within what Chainbell has read, its gaps included.
func (f *follower) isCovered(ctx context.Context, r *reader, tip ingest.Tip, latest uint64) (bool, error) {
	from, coverage := *f.cfg.FromBlock, tip.Coverage
	switch {
	case coverage == nil || from > latest:
		return false, nil
	case f.cfg.ToBlock != nil && len(coverage.Gaps) > 0: // such an indexer may be meant to fill one
		return false, nil
	case latest < tip.BlockHeight/2: // no node trails so far: its chain was reset
		return false, nil
	case !r.isSlotted() && coverage.FromHeight <= from:
		return from <= coverage.ToHeight, nil
	}
	// The number may be a slot, or have no block.
	first, err := r.firstFrom(ctx, from, min(latest, from+min(f.family.MaxGap, maxProbes)))
	switch {
	case err == nil:
		return coverage.FromHeight <= first.Height && first.Height <= coverage.ToHeight, nil
	case !lacksBlock(err):
		return false, err
	case !r.isSlotted():
		return false, nil
	}
	// A Solana node keeps days, so a flag that is left in place soon names a slot that it has forgotten.
	f.log.WarnContext(ctx, "the node no longer has --from-block, so it can't tell whether Chainbell has that block",
		"from_block", from)
	return true, nil
}

// oneForm lowers a hash in hex, which another indexer may have spelt in upper case. Base58 has no other spelling.
func oneForm(hash string) string {
	lower := strings.ToLower(hash)
	if strings.Trim(strings.TrimPrefix(lower, "0x"), "0123456789abcdef") == "" {
		return lower
	}
	return hash
}
