package chain

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
)

// Edges is what the forgotten heads next to a gap proved. With it, a gap that is filled long after links to the chain.
type Edges struct {
	// Below is the fingerprint of the block below the gap, or 0.
	Below uint64
	Above Burial
}

// Burial says that forgotten heads stand on a gap's highest block.
type Burial struct {
	// Block is that block's fingerprint, or 0.
	Block uint64
	// Depth counts the linked heads on it, and IsFinal says whether one of them called it final.
	Depth   int64
	IsFinal bool
}

// fingerprint stands for a block's hash in 8 bytes.
func fingerprint(hash string) uint64 {
	sum := sha256.Sum256([]byte(hash))
	return binary.BigEndian.Uint64(sum[:])
}

// keepEdges notes what a head on the chain proves of the gaps next to it, before the head is forgotten.
func (c *heads) keepEdges(h *head) {
	seg := h.segment
	depth := seg.depthOf(h.rank)
	if seg.root == h && depth == 0 && h.height != c.floor {
		// A lone head may be a stray, which must not keep the true blocks out.
		return
	}
	edit := func(at int) *Gap {
		c.coverage.Gaps = slices.Clone(c.coverage.Gaps)
		return &c.coverage.Gaps[at]
	}
	at, ok := c.coverage.gapAt(h.height + 1)
	if ok && c.coverage.Gaps[at].From == h.height+1 {
		edit(at).Below = fingerprint(h.hash)
	}
	at, ok = c.coverage.gapAt(h.height)
	if ok && c.coverage.Gaps[at].To == h.height && depth > 0 {
		edit(at).Above = Burial{fingerprint(h.hash), depth, h.height < seg.finalBelow}
	}
	at, ok = c.coverage.gapAt(h.height - 1)
	if ok && c.coverage.Gaps[at].To == h.height-1 {
		edit(at).Above = Burial{fingerprint(h.parent), depth + 1, h.height <= seg.finalBelow}
	}
}

// admit completes a new head with what forgotten heads proved of it, and reports whether to take it. Below the floor only
// a head that may close a gap is taken, since any other may be one that was replaced, published again.
func (c *heads) admit(h *Head) bool {
	at, isInGap := c.coverage.gapAt(h.Height)
	if isInGap {
		gap := c.coverage.Gaps[at]
		if gap.Above.Block != fingerprint(h.Hash) {
			isRival := h.Height == gap.To && gap.Above.Block != 0
			return h.Height >= c.floor || !isRival
		}
		h.Buried = gap.Above.Depth
		if gap.Above.IsFinal {
			h.Finalized = new(h.Height)
		}
		return true
	}
	if h.Height >= c.floor || c.coverage == nil || h.Height < c.coverage.From {
		return true
	}
	parent := c.known[h.Parent]
	return parent != nil && parent.segment != nil && parent.segment.top == parent && parent.segment.buried == 0
}

// rewindEdges takes back what the heads from a height up had proved.
func (c *heads) rewindEdges(from uint64) {
	below := func(height uint64, depth int64) int64 { return min(depth, int64(from-min(from, height+1))) }
	for _, h := range c.arrived {
		h.buried = below(h.height, h.buried)
	}
	if c.coverage == nil {
		return
	}
	c.coverage.Gaps = slices.Clone(c.coverage.Gaps)
	for i := range c.coverage.Gaps {
		g := &c.coverage.Gaps[i]
		if g.From > from {
			g.Below = 0
		}
		depth := below(g.To, g.Above.Depth)
		switch depth {
		case 0:
			g.Above = Burial{}
		case g.Above.Depth:
		default:
			g.Above = Burial{Block: g.Above.Block, Depth: depth}
		}
	}
}
