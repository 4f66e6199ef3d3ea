package chain

import (
	"math"
	"slices"
)

// forget drops the heads that arrived before one, and reports whether there were any.
func (c *heads) forget(arrival uint64) (forgot bool) {
	reshaped := false
	tip := c.tip()
	for len(c.arrived) > 0 && c.arrived[0].arrival < arrival {
		h := c.arrived[0]
		c.arrived, forgot = c.arrived[1:], true
		c.drop(h)
		if h.segment == nil {
			reshaped = true
			continue
		}
		if h.height > tip.height {
			// It was a stray, and its height is still to be read.
			c.coverage.unread(h.height, h.height)
		}
		c.keepEdges(h)
		at, _ := find(c.chain, h.height)
		isRoot := h.segment.root == h && at+1 < len(c.chain) && c.linked(at+1)
		if isRoot {
			if h.height >= c.floor && (at == 0 || c.chain[at-1].height < c.floor) {
				c.origin = c.linkedFrom(h)
				c.floor = c.chain[at+1].height
			}
			h.segment.root = c.chain[at+1]
		}
		if at == 0 {
			c.chain = c.chain[1:]
		} else {
			c.chain = slices.Delete(c.chain, at, at+1)
		}
		reshaped = reshaped || !isRoot
	}
	if reshaped {
		c.measure()
	}
	return forgot
}

// drop takes a head out of the indexes by hash.
func (c *heads) drop(h *head) {
	delete(c.known, h.hash)
	siblings := slices.DeleteFunc(c.children[h.parent], func(other *head) bool { return other == h })
	c.children[h.parent] = siblings
	if len(siblings) == 0 {
		delete(c.children, h.parent)
	}
}

// rewind forgets the heads from a height up, and any finality that reaches it.
func (c *heads) rewind(from uint64) {
	at, _ := find(c.chain, from)
	for _, h := range c.chain[at:] {
		// Finality that stops short of the height stays with the highest head left.
		if at > 0 && h.segment == c.chain[at-1].segment && h.finalBelow <= from {
			c.chain[at-1].finalBelow = max(c.chain[at-1].finalBelow, h.finalBelow)
		}
	}
	unreadFrom := from
	if at < len(c.chain) && c.linked(at) {
		// Only the forgotten head said that the heights below it have no block.
		unreadFrom = c.chain[at-1].height + 1
	}
	c.chain = c.chain[:at]
	c.arrived = slices.DeleteFunc(c.arrived, func(h *head) bool {
		if h.height >= from {
			c.drop(h)
		}
		return h.height >= from
	})
	if at == 0 || from <= c.floor {
		c.floor = 0
	}
	c.coverage.unread(unreadFrom, math.MaxUint64)
	c.coverage.bound()
	c.rewindEdges(from)
	c.measure()
}

// linkedFrom is the lowest height from which heads led up to the root of a segment, those now forgotten included.
func (c *heads) linkedFrom(root *head) uint64 {
	if c.floor > 0 && root.height <= c.floor && c.floor <= root.segment.top.height {
		return min(c.origin, root.height)
	}
	return root.height
}

// backfill follows linked heads that come from below the floor. Once they reach the origin, an indexer need not link
// those blocks again.
type backfill struct {
	from uint64
	top  string
}

// extend reports whether the head lowered the origin.
func (f *backfill) extend(c *heads, h Head) bool {
	if h.Parent != f.top {
		f.from = h.Height
	}
	f.top = h.Hash
	if f.from >= c.origin || h.Height+1 < c.origin {
		return false
	}
	c.origin = f.from
	return true
}
