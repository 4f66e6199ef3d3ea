package solana

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
	"github.com/chainbell/chainbell/services/internal/family"
)

// A node that has started from a snapshot, or that serves an archive, may not know a block's parent, height or time.
// This file takes them from the blocks around it.

const (
	// noHash is 32 zero bytes, which a node gives for a parent that it doesn't have.
	noHash = "11111111111111111111111111111111"
	// maxNeighbours bounds the blocks that are asked for on each side.
	maxNeighbours = 32
	// nearTipSlots is about an hour, over which slots keep close enough to their usual length to tell the time by.
	nearTipSlots      = 10_000
	rememberedHeaders = 1024
)

var slotTime = family.ChainOf(family.SolanaMainnet).BlockTime

func isHash(text string) bool { return text != "" && text != noHash }

// complete fills in what the node left out of a header, or gives [rpc.ErrNotYet] so that another node is asked.
func (s *node) complete(ctx context.Context, slot uint64, h *Header) error {
	if slot == 0 {
		h.Parent, h.Height = noHash, new(uint64(0))
	} else if err := s.completeFromAncestors(ctx, slot, h); err != nil {
		return err
	}
	if h.Time <= 0 {
		if err := s.timeFromLater(ctx, slot, h); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.headers.Put(slot, *h)
	return nil
}

func (s *node) completeFromAncestors(ctx context.Context, slot uint64, h *Header) error {
	child := *h
	for steps := uint64(1); steps <= maxNeighbours && (!isHash(h.Parent) || h.Height == nil || h.Time <= 0); steps++ {
		at := *child.ParentSlot
		older, found, err := s.neighbour(ctx, at)
		if err != nil {
			return err
		}
		if !found || isHash(child.Parent) && child.Parent != older.Hash {
			break
		}
		if steps == 1 {
			h.Parent = older.Hash
		}
		if h.Height == nil && older.Height != nil {
			h.Height = new(*older.Height + steps)
		}
		if h.Time <= 0 && older.Time > 0 {
			h.Time = min(older.Time+seconds(slot-at), max(older.Time, time.Now().Unix()))
		}
		if at == 0 {
			break
		}
		child = older
	}
	switch {
	case !isHash(h.Parent):
		return fmt.Errorf("the node knows neither the block's previousBlockhash nor its parent: %w", rpc.ErrNotYet)
	case h.Height == nil:
		return fmt.Errorf("the node gives no blockHeight, as for blocks from before mid-2021: %w", rpc.ErrNotYet)
	}
	return nil
}

// timeFromLater tries the next blocks, and then the clock.
func (s *node) timeFromLater(ctx context.Context, slot uint64, h *Header) error {
	latest, err := s.Latest(ctx)
	if err != nil {
		return err
	}
	for at := slot + 1; at <= min(slot+maxNeighbours, latest.Number); at++ {
		later, found, err := s.neighbour(ctx, at)
		if err != nil {
			return err
		}
		if found && later.Time > 0 {
			h.Time = later.Time - seconds(at-slot)
			return nil
		}
	}
	behind := max(latest.Number, slot) - slot
	if behind > nearTipSlots {
		return fmt.Errorf("the node gives no blockTime for the block or those around it: %w", rpc.ErrNotYet)
	}
	h.Time = time.Now().Unix() - seconds(behind)
	return nil
}

func seconds(slots uint64) int64 { return int64(float64(slots) * slotTime.Seconds()) }

// neighbour returns a header as the node has it now, with what was worked out when it was last read. One that the
// node has lost since is still found.
func (s *node) neighbour(ctx context.Context, slot uint64) (_ Header, found bool, _ error) {
	block, err := s.fetch(ctx, slot, "none")
	s.mu.Lock()
	known, isKnown := s.headers.Get(slot)
	s.mu.Unlock()
	switch {
	case errors.Is(err, source.ErrNoBlock) || errors.Is(err, source.ErrPruned) || errors.Is(err, rpc.ErrNotYet):
		return known, isKnown, nil
	case err != nil:
		return Header{}, false, err
	case isKnown && known.Hash == block.Hash:
		known.Time = cmp.Or(max(block.Time, 0), known.Time)
		return known, true, nil
	}
	return block.Header, true, nil
}
