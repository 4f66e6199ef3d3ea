package chain

import (
	"cmp"
	"slices"
)

// MaxGaps bounds a coverage, which every journal entry holds whole. Past it the closest gaps are joined, so a block that
// was read may be called a gap, but never the reverse.
const MaxGaps = 256

// Read says how much of a block was published before its head. Lower is better, and the values are stored.
type Read int32

// The values of Read.
const (
	ReadAll Read = iota
	ReadNoTraces
	// ReadNone is a head that is published only to link others.
	ReadNone
)

// Reason says why heights are a gap. Its values are stored.
type Reason int32

// The reasons.
const (
	noGap Reason = iota
	Unread
	NoTraces
	// Skipped heights are unread ones that the operator has given up on.
	Skipped
)

// Gap is a range of heights, both ends included, that was not read in full.
type Gap struct {
	From, To uint64
	Reason   Reason
	// Edges is set as the heads next to the gap are forgotten.
	Edges
}

// Coverage says what has been read of the heights From to To. To may be above the tip, after a rewind or a stray head.
// Gaps is in rising order and never changed in place, so a copy of a Coverage is a snapshot.
type Coverage struct {
	From, To uint64
	Gaps     []Gap
}

// improve notes that heights were read. It never makes one worse. A nil coverage starts with the first that was read.
func (c *Coverage) improve(from, to uint64, read Read) *Coverage {
	switch {
	case c == nil && read == ReadNone:
		return nil
	case c == nil:
		c = &Coverage{From: from, To: to}
		c.unread(from, to)
	case from == c.To+1 && read == ReadAll:
		c.To = to
		return c
	}
	above := c.To + 1
	if to >= above {
		c.To = to
		c.unread(above, to)
	}
	if read == ReadNone {
		return c
	}
	start := c.From
	if from < start {
		c.From = from
		c.unread(from, start-1)
	}
	c.change(from, to, func(was Reason) Reason {
		if was == noGap || read == ReadAll {
			return noGap
		}
		return NoTraces
	})
	return c
}

// unread takes back what was read of some heights. Those that were skipped stay so.
func (c *Coverage) unread(from, to uint64) {
	c.change(from, to, func(was Reason) Reason {
		if was == Skipped {
			return Skipped
		}
		return Unread
	})
}

func (c *Coverage) skip(from, to uint64) {
	c.change(from, to, func(was Reason) Reason {
		if was == Unread {
			return Skipped
		}
		return was
	})
}

// change gives a new reason to each of the heights that the coverage includes.
func (c *Coverage) change(from, to uint64, reasonFor func(was Reason) Reason) {
	if c == nil {
		return
	}
	from, to = max(from, c.From), min(to, c.To)
	var gaps []Gap
	keep := func(g Gap, low, high uint64, reason Reason) {
		low, high = max(low, g.From), min(high, g.To)
		if low <= high && reason != noGap {
			gaps = appendGap(gaps, g.part(low, high, reason))
		}
	}
	cut := func(g Gap) {
		if from > 0 {
			keep(g, 0, from-1, g.Reason)
		}
		keep(g, from, to, reasonFor(g.Reason))
		keep(g, max(from, to+1), c.To, g.Reason)
	}
	next := c.From
	for _, g := range c.Gaps {
		if next < g.From {
			cut(Gap{From: next, To: g.From - 1})
		}
		cut(g)
		next = g.To + 1
	}
	cut(Gap{From: next, To: c.To})
	c.Gaps = gaps
}

// part keeps an edge only where it still ends the gap.
func (g Gap) part(from, to uint64, reason Reason) Gap {
	part := Gap{From: from, To: to, Reason: reason}
	if from == g.From {
		part.Below = g.Below
	}
	if to == g.To {
		part.Above = g.Above
	}
	return part
}

func appendGap(gaps []Gap, g Gap) []Gap {
	last := len(gaps) - 1
	if last < 0 || gaps[last].To+1 != g.From || gaps[last].Reason != g.Reason {
		return append(gaps, g)
	}
	gaps[last].To, gaps[last].Above = g.To, g.Above
	return gaps
}

// bound joins gaps until there are no more than MaxGaps: first those of one reason, and of those the closest.
func (c *Coverage) bound() {
	if c == nil || len(c.Gaps) <= MaxGaps {
		return
	}
	gaps := slices.Clone(c.Gaps)
	cost := func(i int) uint64 {
		distance := gaps[i+1].From - gaps[i].To
		if gaps[i].Reason != gaps[i+1].Reason {
			return distance | 1<<63
		}
		return distance
	}
	for len(gaps) > MaxGaps {
		at := 0
		for i := range len(gaps) - 1 {
			if cost(i) < cost(at) {
				at = i
			}
		}
		low, high := &gaps[at], gaps[at+1]
		low.To, low.Above = high.To, high.Above
		if low.Reason == NoTraces || high.Reason == Unread {
			low.Reason = high.Reason
		}
		gaps = slices.Delete(gaps, at+1, at+2)
	}
	c.Gaps = gaps
}

// gapAt returns the place of the gap that holds a height, and whether one does.
func (c *Coverage) gapAt(height uint64) (int, bool) {
	if c == nil {
		return 0, false
	}
	at, _ := slices.BinarySearchFunc(c.Gaps, height, func(g Gap, height uint64) int { return cmp.Compare(g.To, height) })
	return at, at < len(c.Gaps) && c.Gaps[at].From <= height
}

// lowestUnread returns the lowest unread height up to the tip's, or nil.
func (c *Coverage) lowestUnread(tip uint64) *uint64 {
	if c == nil {
		return nil
	}
	for _, g := range c.Gaps {
		if g.Reason == Unread && g.From <= tip {
			return new(g.From)
		}
	}
	return nil
}

func (c *Coverage) snapshot() *Coverage {
	if c == nil {
		return nil
	}
	return new(*c)
}

// cover counts a head that is on the chain, and the heights beside it that have no block. Those take the better read of
// the two heads that they lie between, so that they never split a gap.
func (c *heads) cover(h *head) {
	h.isCovered = true
	c.coverage = c.coverage.improve(h.height, h.height, h.read)
	// Heads that only link may have come before the first block was read.
	highest := c.chain[len(c.chain)-1].height
	c.coverage = c.coverage.improve(highest, highest, ReadNone)
	between := func(low, high uint64, read Read) {
		if c.coverage != nil && low+1 < high && low >= c.coverage.From {
			c.coverage.improve(low+1, high-1, read)
		}
	}
	parent := c.known[h.parent]
	below, hasBelow := c.coverage.gapAt(h.height - 1)
	if parent != nil && parent.segment == h.segment {
		between(parent.height, h.height, min(parent.read, h.read))
	} else if hasBelow && c.coverage.Gaps[below].Below == fingerprint(h.parent) {
		between(c.coverage.Gaps[below].From-1, h.height, h.read)
	}
	child := c.child(h)
	above, hasAbove := c.coverage.gapAt(h.height + 1)
	if child != nil && child.segment == h.segment {
		between(h.height, child.height, min(child.read, h.read))
	} else if hasAbove && c.coverage.Gaps[above].Above.Block == fingerprint(h.hash) {
		between(h.height, c.coverage.Gaps[above].To+1, h.read)
	}
	c.coverage.bound()
}

// recount brings the coverage up to date with the heads that have left or joined the chain.
func (c *heads) recount() {
	for _, h := range c.replaced {
		if !h.isCovered {
			continue
		}
		h.isCovered = false
		from := h.height
		parent := c.known[h.parent]
		if parent != nil {
			from = min(from, parent.height+1)
		}
		c.coverage.unread(from, h.height)
		// Heads that stay may lie among those heights, or span them.
		low, _ := find(c.chain, from)
		high, _ := find(c.chain, h.height)
		for _, stays := range c.chain[low:min(high+1, len(c.chain))] {
			stays.isCovered = false
		}
	}
	for _, h := range c.chain {
		if !h.isCovered {
			c.cover(h)
		}
	}
	c.coverage.bound()
}

// Skip gives up on the unread heights in a range. It proves nothing of their blocks, and reading them later still counts.
func (s *State) Skip(from, to uint64) {
	tip := s.heads.tip()
	if tip != nil {
		to = min(to, tip.height)
	}
	s.heads.coverage.skip(from, to)
	s.heads.coverage.bound()
	s.step.Changed = true
}
