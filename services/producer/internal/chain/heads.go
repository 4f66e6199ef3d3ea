package chain

import (
	"cmp"
	"slices"
)

// head is a head that has been seen, on the chain or off it.
type head struct {
	hash, parent string
	height       uint64
	entry        uint64
	onChain      bool
	// rank counts up along the chain, so that the difference of two is the number of blocks between them.
	rank uint64
}

// heads is the chain as its heads describe it. Heights may be missing; two heads at adjacent heights are always linked.
type heads struct {
	known map[string]*head
	// arrived holds the known heads in order of arrival, which is close enough to their height for forgetting them.
	arrived []*head
	// chain holds the heads on the chain by rising height.
	chain []*head
	// root is the lowest head from which the links to the tip are unbroken.
	root *head
	// breaks counts the unlinked neighbours, and firstBreak is the height above the lowest such pair's lower head.
	breaks     int
	firstBreak uint64
	// start is the lowest height at which a head is expected.
	start uint64
}

func (c *heads) tip() *head {
	if len(c.chain) == 0 {
		return nil
	}
	return c.chain[len(c.chain)-1]
}

// find returns the place of a height in the chain, and whether a head is there.
func (c *heads) find(height uint64) (int, bool) {
	return slices.BinarySearchFunc(c.chain, height, func(h *head, height uint64) int { return cmp.Compare(h.height, height) })
}

func (c *heads) linked(i int) bool { return i > 0 && c.chain[i].parent == c.chain[i-1].hash }

// add takes a head that is not known yet.
func (c *heads) add(h *head) {
	tip := c.tip()
	c.known[h.hash] = h
	c.arrived = append(c.arrived, h)
	if tip != nil && h.parent == tip.hash && h.height > tip.height {
		h.onChain, h.rank = true, tip.rank+1
		c.chain = append(c.chain, h)
		return
	}

	at, taken := c.find(h.height)
	child := slices.IndexFunc(c.chain[at:], func(above *head) bool { return above.parent == h.hash && above.height > h.height })
	switch {
	case child >= 0:
		// It was missing, and the chain above already leads to it.
		c.descend(at + child)
	case taken || at == len(c.chain) || c.linked(at):
		c.replace(at, len(c.chain), h)
		c.descend(at)
	case c.chain[at].height == h.height+1:
		// The head above names another parent, so this one is late news of a losing branch.
		return
	default:
		c.replace(at, at, h)
		c.descend(at)
	}
	if tip == nil || c.chain[0].height < c.start {
		c.start = c.chain[0].height
	}
	c.measure()
}

// descend makes the chain below a head agree with its ancestors, which brings a replaced branch back.
func (c *heads) descend(at int) {
	for !c.linked(at) {
		h := c.chain[at]
		parent := c.known[h.parent]
		if parent == nil || parent.height >= h.height {
			if at > 0 && c.chain[at-1].height+1 == h.height {
				c.replace(at-1, at)
			}
			return
		}
		from, _ := c.find(parent.height)
		c.replace(from, at, parent)
		at = from
	}
}

func (c *heads) replace(from, to int, with ...*head) {
	for _, h := range c.chain[from:to] {
		h.onChain = false
	}
	for _, h := range with {
		h.onChain = true
	}
	c.chain = slices.Replace(c.chain, from, to, with...)
}

func (c *heads) measure() {
	c.breaks = 0
	for i, h := range c.chain {
		h.rank = uint64(i)
		if c.linked(i) {
			continue
		}
		c.root = h
		if i > 0 {
			if c.breaks++; c.breaks == 1 {
				c.firstBreak = c.chain[i-1].height + 1
			}
		}
	}
}

// forget drops the heads below floor, which is at or below the tip.
func (c *heads) forget(floor uint64) {
	for len(c.arrived) > 0 && c.arrived[0].height < floor {
		delete(c.known, c.arrived[0].hash)
		c.arrived = c.arrived[1:]
	}
	c.start = max(c.start, floor)
	at, _ := c.find(floor)
	if at == 0 || at == len(c.chain) {
		return
	}
	if c.linked(at) {
		c.start = c.chain[at].height
	}
	for _, h := range c.chain[:at] {
		delete(c.known, h.hash)
	}
	c.chain = c.chain[at:]
	if c.root = c.chain[0]; c.breaks > 0 {
		c.measure()
	}
}

// lowestMissing is the lowest height at which a head is expected and not known.
func (c *heads) lowestMissing() (uint64, bool) {
	if len(c.chain) > 0 && c.start < c.chain[0].height {
		return c.start, true
	}
	return c.firstBreak, c.breaks > 0
}

// depth is the number of blocks on top of one, if the links from it to the tip are unbroken.
func (c *heads) depth(b *block) (uint64, bool) {
	switch h := b.head; {
	case c.root == nil:
		return 0, false
	case h != nil && h.onChain && h.height >= c.root.height:
		return c.tip().rank - h.rank, true
	case h == nil && b.Height < c.root.height && c.root.parent == b.Hash:
		// Its own head never came, but its child vouches for it.
		return c.tip().rank - c.root.rank + 1, true
	}
	return 0, false
}

// excludes reports whether the chain leaves no room for a block whose head is not known.
func (c *heads) excludes(b *block) bool {
	at, taken := c.find(b.Height)
	if at == len(c.chain) {
		return false
	}
	above := c.chain[at]
	return taken || above.parent != b.Hash && (c.linked(at) || above.height == b.Height+1)
}
