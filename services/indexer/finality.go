package indexer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
	"github.com/chainbell/chainbell/services/internal/family"
)

const (
	// refusalsToBelieve is how often in a row a node must refuse before it is taken to have no finality.
	refusalsToBelieve = 3
	// Such a node is left unasked for noFinalityPolls, and on a chain that stands still any node for idleFinalityPolls.
	noFinalityPolls   = 30
	idleFinalityPolls = 3
	// Finality stands still after this many times UnreadAfter: by default half an hour, or several of Ethereum's steps.
	stillFinalityFactor = 30
)

// finality is what the follower knows of final blocks.
type finality struct {
	// isNeeded says that the chain's policy waits for finality.
	isNeeded bool
	// told is the highest height that Chainbell was told is final.
	told *uint64

	// highest is the highest number that a node has called final.
	highest uint64

	failures                   int
	askedAt, movedAt, warnedAt time.Time
}

func hasNoFinality(err error) bool {
	return errors.Is(err, rpc.ErrRefused) || errors.Is(err, rpc.ErrNotYet)
}

// readFinalized returns nil if the node doesn't say. Blocks go on without it.
func (f *follower) readFinalized(ctx context.Context, n *node) *source.Header {
	state := &f.finality
	if !state.isNeeded && state.failures >= refusalsToBelieve && time.Since(state.askedAt) < noFinalityPolls*f.poll {
		return nil
	}
	header, err := n.live.Finalized(ctx)
	state.askedAt = time.Now()
	if err == nil {
		published, held := f.trail.atOrBelow(header.Number)
		if !held || published.Number != header.Number || header.Hash == "" || published.Hash == header.Hash {
			state.failures = 0
			f.noteFinalized(ctx, n, header.Number)
			return &header
		}
		err = fmt.Errorf("its final block %d is not the one that was published", header.Number)
	}
	state.failures++
	if state.failures >= refusalsToBelieve {
		f.warnOfFinality(ctx, fmt.Errorf("%s gives no finalized block: %w", n.label, err))
	}
	return nil
}

// noteFinalized only warns of finality that stands still. Another node's being further on may be that node's mistake.
func (f *follower) noteFinalized(ctx context.Context, n *node, number uint64) {
	state := &f.finality
	isAllFinal := number+1 >= f.next
	if number > state.highest || isAllFinal || state.movedAt.IsZero() {
		state.highest, state.movedAt = max(number, state.highest), time.Now()
	}
	still := time.Since(state.movedAt)
	if still > stillFinalityFactor*f.cfg.UnreadAfter {
		f.warnOfFinality(ctx, fmt.Errorf("%s has called no block after %d final for %s", n.label, number, still.Round(time.Minute)))
	} else {
		f.finalityProblem.Store(nil)
	}
}

func (f *follower) warnOfFinality(ctx context.Context, cause error) {
	if !f.finality.isNeeded || ctx.Err() != nil {
		return
	}
	f.finalityProblem.Store(new(fmt.Errorf("deposits wait for finality: %w", cause)))
	if time.Since(f.finality.warnedAt) > time.Minute {
		f.finality.warnedAt = time.Now()
		f.log.WarnContext(ctx, "this chain's deposits wait for finality", "chain_gid", f.chain.GID, "error", cause)
	}
}

// checkFinality fails a node that lacks the finality which the chain needs, if another has it.
func (f *follower) checkFinality(ctx context.Context, n *node) error {
	if !f.finality.isNeeded || f.finality.failures < refusalsToBelieve || len(f.nodes.all) == 1 || f.readFinalized(ctx, n) != nil {
		return nil
	}
	for _, other := range f.nodes.where(func(s *nodeState) bool { return s.isUsable() && !s.trails && s != &n.nodeState }) {
		if _, err := other.beside.Finalized(ctx); err == nil {
			return fmt.Errorf("it gives no finalized block, and %s does", other.label)
		}
	}
	return nil
}

// finalHeight returns a head's finalized_height.
func (ix *Indexer) finalHeight(block source.Header, finalized *source.Header) *uint64 {
	switch {
	case finalized == nil && family.ChainOf(ix.chain.GID).AlsoNeedsFinality: // or depth alone would confirm
		return new(uint64(0))
	case finalized == nil:
		return nil
	case block.Number <= finalized.Number:
		return new(block.Height)
	case block.Number == block.Height && block.ParentNumber == nil:
		return new(finalized.Number)
	}
	// A slot has a height only through a block. One below all that were published makes none of them final.
	if published, held := ix.trail.atOrBelow(finalized.Number); held {
		return new(published.Height)
	}
	return nil
}

// renewFinality publishes the last head again if finality has moved while the chain stood still.
func (f *follower) renewFinality(ctx context.Context, n *node) error {
	last := f.trail.last()
	state := &f.finality
	isAwaited := last != nil && last.Parent != "" && state.isNeeded && (state.told == nil || *state.told < last.Height)
	isStill := f.cfg.PollInterval > 0 || f.schedule.isLate(time.Now())
	if !isAwaited || !isStill || time.Since(state.askedAt) < idleFinalityPolls*f.poll {
		return nil
	}
	head := f.bareHead(*last, f.readFinalized(ctx, n))
	if head.FinalizedHeight == nil || state.told != nil && *head.FinalizedHeight <= *state.told {
		return nil
	}
	// It is this block's finality only if this block is still the node's.
	now, err := n.live.Header(ctx, last.Number)
	if err != nil || now.Hash != last.Hash {
		return err
	}
	defer f.step(ctx, nil, "take", last.Number)()
	if err := f.api.Publish(ctx, head); err != nil {
		return chainbellError{fmt.Errorf("publish the finality of block %d: %w", last.Number, err)}
	}
	state.told = head.FinalizedHeight
	return nil
}

// hasFinality decides a new chain's policy, which stays for good. So no single answer settles that there is none.
func (f *follower) hasFinality(ctx context.Context, n *node) (bool, error) {
	for refusals := 1; ; refusals++ {
		header, err := n.live.Finalized(ctx)
		switch {
		case err == nil:
			return header.Number > 0, nil // a node that calls only its genesis final may never call anything else so
		case !hasNoFinality(err):
			return false, err
		case refusals == refusalsToBelieve:
			return false, nil
		}
		rpc.Sleep(ctx, min(f.poll, defaultPoll)/2)
	}
}
