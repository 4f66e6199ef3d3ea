package chain

import "slices"

// forget drops the heads that arrived before one, and reports whether there were any.
func (c *heads) forget(arrival uint64) (forgot bool) {
	reshaped := false
	for ; len(c.arrived) > 0 && c.arrived[0].arrival < arrival; c.arrived, forgot = c.arrived[1:], true {
		h := c.arrived[0]
		delete(c.known, h.hash)
		if at, _ := find(c.chain, h.height); h.run != nil && at == 0 && len(c.chain) > 1 && c.linked(1) {
			c.origin = c.linkedFrom(h)
			c.chain = c.chain[1:]
			h.run.root, c.floor, c.start = c.chain[0], c.chain[0].height, c.chain[0].height
			continue
		} else if h.run != nil {
			c.chain = slices.Delete(c.chain, at, at+1)
		}
		if reshaped = true; len(c.chain) > 0 {
			c.start = c.chain[0].height
		}
	}
	if reshaped {
		c.measure()
	}
	return forgot
}

// rewind forgets the heads from a height up, and any finality that reaches it.
func (c *heads) rewind(from uint64) {
	at, _ := find(c.chain, from)
	for _, h := range c.chain[at:] {
		// Finality that stops short of the height stays with the highest head left.
		if at > 0 && h.run == c.chain[at-1].run && h.finalBelow <= from {
			c.chain[at-1].finalBelow = max(c.chain[at-1].finalBelow, h.finalBelow)
		}
	}
	c.chain = c.chain[:at]
	c.arrived = slices.DeleteFunc(c.arrived, func(h *head) bool {
		if h.height >= from {
			delete(c.known, h.hash)
		}
		return h.height >= from
	})
	if at == 0 {
		c.floor = 0
	}
	c.measure()
}

// linkedFrom is the lowest height from which heads led up to the root of a run, those now forgotten included.
func (c *heads) linkedFrom(root *head) uint64 {
	if c.floor > 0 && root.height == c.floor {
		return c.origin
	}
	return root.height
}

// backfill follows linked heads that come from below the floor. They prove nothing, but once they reach the origin an
// indexer need not read those blocks again.
type backfill struct {
	from uint64
	top  string
}

// extend reports whether the head lowered the origin.
func (f *backfill) extend(c *heads, h Head) bool {
	if h.Parent != f.top {
		f.from = h.Height
	}
	if f.top = h.Hash; f.from >= c.origin || h.Height+1 < c.origin {
		return false
	}
	c.origin = f.from
	return true
}
