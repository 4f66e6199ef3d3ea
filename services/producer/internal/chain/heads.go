package chain

import (
	"cmp"
	"math"
	"slices"
)

// head is a head that has been seen, on the chain or off it.
type head struct {
	hash, parent string
	height       uint64
	// arrival counts the heads up to this one, and entry is the journal entry that holds it.
	arrival, entry uint64
	// cameAt is the time of the step that brought it.
	cameAt int64
	// finalBelow is one more than the finalized_height that it gave, or 0.
	finalBelow uint64
	// rank goes up by one with each link, so that two linked heads' ranks differ by the blocks between them.
	rank int64
	// segment is nil for a head that is off the chain.
	segment *segment
	// time is its block's, or 0, and buried counts the forgotten heads that stand on it.
	time, buried int64
	read         Read
	// isCovered is set while the coverage counts it.
	isCovered bool
}

// segment is a stretch of the chain in which each head is the child of the one before.
// Only a segment proves anything: a height alone doesn't, since one mistaken head can carry any height.
type segment struct {
	root, top *head
	// finalBelow is the height below which its blocks are final.
	finalBelow uint64
	// latest is the arrival of its newest head.
	latest uint64
	// buried counts the forgotten heads that stand on its top.
	buried int64
}

func (seg *segment) depthOf(rank int64) int64 { return seg.top.rank + seg.buried - rank }

// heads is the chain as its heads describe it. Heights may be missing; two heads at adjacent heights are always linked.
type heads struct {
	// window is how far a lone head must be above the rest to be taken for a stray.
	window uint64
	known  map[string]*head
	// children holds the known heads by their parent's hash.
	children map[string][]*head
	// arrived holds the known heads in order of arrival, which is the order in which they are forgotten.
	arrived []*head
	count   uint64
	// chain holds the heads on the chain, replaced those off it, and segments the chain's segments, all by rising height.
	chain, replaced []*head
	segments        []*segment
	// coverage is nil until a block has been read.
	coverage *Coverage
	// Heads below floor have been forgotten. From origin up to there, they were linked.
	floor, origin uint64
}

// main is the segment that ends in the tip. A lone head far above is passed over once the chain has gone on without it.
func (c *heads) main() *segment {
	for i, seg := range slices.Backward(c.segments) {
		if seg.root != seg.top || !slices.ContainsFunc(c.segments[:i], func(below *segment) bool {
			return below.root != below.top && below.latest > seg.latest && seg.top.height-below.top.height > c.window
		}) {
			return seg
		}
	}
	return nil
}

func (c *heads) tip() *head {
	seg := c.main()
	if seg != nil {
		return seg.top
	}
	return nil
}

// find returns the place of a height among heads in order, and whether a head is there.
func find(heads []*head, height uint64) (int, bool) {
	return slices.BinarySearchFunc(heads, height, func(h *head, height uint64) int { return cmp.Compare(h.height, height) })
}

func (c *heads) linked(i int) bool { return i > 0 && c.chain[i].parent == c.chain[i-1].hash }

// child returns a head's lowest child on the chain, or nil.
func (c *heads) child(h *head) (child *head) {
	for _, above := range c.children[h.hash] {
		if above.segment != nil && above.height > h.height && (child == nil || above.height < child.height) {
			child = above
		}
	}
	return child
}

// extends returns the segment that a new head goes on top of, if it touches nothing else.
func (c *heads) extends(h *head) *segment {
	parent := c.known[h.parent]
	if parent == nil || parent.segment == nil || parent.segment.top != parent || h.height <= parent.height {
		return nil
	}
	next, _ := find(c.chain, parent.height+1)
	if len(c.children[h.hash]) > 0 || next < len(c.chain) && c.chain[next].height <= h.height+1 {
		return nil
	}
	return parent.segment
}

// precedes returns the segment that a new head goes right below, if it touches nothing else.
func (c *heads) precedes(h *head) *segment {
	child := c.child(h)
	if child == nil || len(c.children[h.hash]) > 1 || c.known[h.parent] != nil || h.buried > 0 {
		return nil
	}
	at, _ := find(c.chain, child.height)
	if at > 0 && c.chain[at-1].height+1 >= h.height {
		return nil
	}
	return child.segment
}

// add takes a head that is not known yet.
func (c *heads) add(h *head) {
	below := c.extends(h)
	above := c.precedes(h)
	c.count++
	h.arrival = c.count
	c.known[h.hash] = h
	c.arrived = append(c.arrived, h)
	c.children[h.parent] = append(c.children[h.parent], h)
	at, taken := find(c.chain, h.height)
	seg := cmp.Or(below, above)
	if seg != nil {
		if seg == below {
			h.rank = seg.top.rank + 1
			seg.top, seg.buried = h, max(seg.buried-1, h.buried)
		} else {
			h.rank = seg.root.rank - 1
			seg.root = h
		}
		h.segment, seg.latest, seg.finalBelow = seg, h.arrival, max(seg.finalBelow, h.finalBelow)
		c.chain = slices.Insert(c.chain, at, h)
		c.cover(h)
		return
	}

	h.rank = int64(h.height)
	tip := c.tip()
	if tip != nil {
		h.rank = tip.rank
	}
	child := c.child(h)
	switch {
	case child != nil:
		// It was missing, and the chain above already leads to it.
		above, _ := find(c.chain, child.height)
		c.descend(above)
	case at == len(c.chain):
		c.chain = append(c.chain, h)
		c.descend(at)
	case (taken || c.linked(at)) && h.height < c.floor:
		// A rival this far down replaces only the heads that came to fill the gap.
		floor, _ := find(c.chain, c.floor)
		c.chain = slices.Replace(c.chain, at, floor, h)
		c.descend(at)
	case taken || c.linked(at):
		c.coverage.unread(h.height, math.MaxUint64)
		c.chain = append(c.chain[:at], h)
		c.descend(at)
	case c.chain[at].height > h.height+1:
		c.chain = slices.Insert(c.chain, at, h)
		c.descend(at)
	case c.outgrows(h, c.chain[at]):
		c.chain[at] = h
		c.descend(at)
	default:
		// The head above names another parent, so this one is late news of a losing branch.
	}
	c.measure()
	c.recount()
}

// outgrows reports whether a head's branch has kept growing up to a lone head, which is then the mistaken one.
func (c *heads) outgrows(h, above *head) bool {
	parent := c.known[h.parent]
	return above.segment.top == above && parent != nil && parent.segment != nil && parent.arrival > above.arrival
}

// descend makes the chain below a head agree with its ancestors, which brings a replaced branch back.
func (c *heads) descend(at int) {
	for !c.linked(at) {
		h := c.chain[at]
		parent := c.known[h.parent]
		if parent == nil || parent.height >= h.height {
			if at > 0 && c.chain[at-1].height+1 == h.height {
				c.chain = slices.Delete(c.chain, at-1, at)
			}
			return
		}
		from, _ := find(c.chain, parent.height)
		c.chain = slices.Replace(c.chain, from, at, parent)
		at = from
	}
}

// measure finds the segments again, after any change but an extension.
func (c *heads) measure() {
	for _, h := range c.arrived {
		h.segment = nil
	}
	c.segments = c.segments[:0]
	for from, to := 0, 1; to <= len(c.chain); to++ {
		if to == len(c.chain) || !c.linked(to) {
			c.segments = append(c.segments, newSegment(c.chain[from:to]))
			from = to
		}
	}

	c.replaced = c.replaced[:0]
	for _, h := range c.arrived {
		if h.segment == nil {
			c.replaced = append(c.replaced, h)
		}
	}
	slices.SortStableFunc(c.replaced, func(a, b *head) int { return cmp.Compare(a.height, b.height) })
	// What a replaced head said of finality holds for its own ancestors, and never for its rivals.
	inherited := map[*head]uint64{}
	for _, h := range slices.Backward(c.replaced) {
		parent := c.known[h.parent]
		if parent != nil && parent.height < h.height {
			finalBelow := min(max(h.finalBelow, inherited[h]), parent.height+1)
			inherited[parent] = max(inherited[parent], finalBelow)
			if parent.segment != nil {
				parent.segment.finalBelow = max(parent.segment.finalBelow, finalBelow)
			}
		}
	}
}

// newSegment ranks linked heads from the one that came first, so that as few ranks as possible change.
func newSegment(linked []*head) *segment {
	seg := &segment{root: linked[0], top: linked[len(linked)-1]}
	first := 0
	for i, h := range linked {
		h.segment, seg.finalBelow, seg.latest = seg, max(seg.finalBelow, h.finalBelow), max(seg.latest, h.arrival)
		seg.buried = max(seg.buried-1, h.buried)
		if h.arrival < linked[first].arrival {
			first = i
		}
	}
	base := linked[first].rank - int64(first)
	for i, h := range linked {
		h.rank = base + int64(i)
	}
	return seg
}

// locate returns the segment that stands on a block and the block's rank in it, or nil.
func (c *heads) locate(b *block) (*segment, int64) {
	if b.head != nil {
		return b.head.segment, b.head.rank
	}
	// Its own head never came, but its child may vouch for it.
	at, taken := find(c.chain, b.height)
	if !taken && at < len(c.chain) && c.chain[at].parent == b.Hash {
		return c.chain[at].segment, c.chain[at].rank - 1
	}
	return nil, 0
}

// excludes reports whether the chain leaves no room for a block whose head is not known. Transactions come before their
// head, so a rival counts only once its segment has grown after the block was reported.
func (c *heads) excludes(b *block) bool {
	at, taken := find(c.chain, b.height)
	if at == len(c.chain) {
		return false
	}
	above := c.chain[at]
	return above.segment.latest > b.arrival && (taken || c.linked(at) || above.height == b.height+1)
}

// hasRival reports whether a head known at a block's height, on the chain or off it, is another block.
func (c *heads) hasRival(b *block) bool {
	at, taken := find(c.chain, b.height)
	_, replaced := find(c.replaced, b.height)
	return replaced || taken && c.chain[at].hash != b.Hash
}
