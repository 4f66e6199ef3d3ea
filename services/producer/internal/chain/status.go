package chain

import (
	"iter"
	"math"
	"slices"
)

// Status is where a chain stands.
type Status struct {
	// Tip is nil until the first head.
	Tip     *Head
	TipRank int64
	// Confirmed is the highest block that meets the policy, and LowestMissing the lowest unread one up to the tip.
	Finalized, Confirmed, LowestMissing *uint64
	// LinkedFrom is the lowest height from which heads have been linked up to the tip.
	LinkedFrom uint64
	// Heads below Floor have been forgotten. From Origin up to there, they were linked.
	Floor, Origin uint64
	// Coverage is nil until a block has been read. It outlasts the heads, even a rewind of them all.
	Coverage *Coverage
	// HasFinality is set once a head has carried a finalized height.
	HasFinality bool
}

// Status reads the chain's status.
func (s *State) Status() Status {
	c := &s.heads
	main := c.main()
	if main == nil {
		return Status{Coverage: c.coverage.snapshot()}
	}
	tip := main.top
	status := Status{
		Tip: &Head{Block: Block{tip.hash, tip.height}, Parent: tip.parent, Time: tip.time}, TipRank: tip.rank,
		LinkedFrom: c.linkedFrom(main.root), Floor: c.floor, Origin: c.origin, HasFinality: s.hasFinality,
		Coverage: c.coverage.snapshot(), LowestMissing: c.coverage.lowestUnread(tip.height),
	}
	var finalBelow uint64
	for _, seg := range slices.Backward(c.segments[:slices.Index(c.segments, main)+1]) {
		finalBelow = max(finalBelow, seg.finalBelow)
		if status.Confirmed == nil {
			status.Confirmed = s.highestConfirmed(seg)
		}
	}
	if finalBelow > 0 {
		status.Finalized = new(finalBelow - 1)
	}
	return status
}

// highestConfirmed returns the height of a segment's highest block that meets the policy, or nil.
func (s *State) highestConfirmed(seg *segment) *uint64 {
	c := &s.heads
	height := seg.top.height
	below := int64(s.policy.AfterBlocks) - seg.buried
	if !s.policy.Finalized && below > 0 {
		if below > seg.top.rank-seg.root.rank {
			return nil
		}
		top, _ := find(c.chain, height)
		height = c.chain[top-int(below)].height
	}
	if s.needsFinality() {
		if seg.finalBelow <= c.linkedFrom(seg.root) {
			return nil
		}
		height = min(height, seg.finalBelow-1)
	}
	return &height
}

// Gaps counts the unread gaps up to the tip, and the unconfirmed blocks that no segment links to it. If a block waits so,
// there is a gap, though it may be skipped or below the coverage.
func (s *State) Gaps() (unread, waiting int) {
	main := s.heads.main()
	if main == nil {
		return 0, 0
	}
	for _, b := range s.blocks {
		if b.reportedHeight >= main.root.height {
			break
		}
		seg, _ := s.heads.locate(b)
		if seg != main && !b.progress.Confirmed && b.progress.Depth != Outside {
			waiting++
		}
	}
	coverage := s.heads.coverage
	if coverage != nil {
		for _, g := range coverage.Gaps {
			if g.Reason == Unread && g.From <= main.top.height {
				unread++
			}
		}
	}
	return max(unread, min(waiting, 1)), waiting
}

// KnownSince is the earliest time at which a transaction now reported at this height can have been reported in the
// same block, or in one that this block replaces.
func (s *State) KnownSince(height uint64) int64 {
	tip := s.heads.tip()
	if tip != nil && height+s.window <= tip.height {
		return 0
	}
	since := int64(math.MaxInt64)
	for i := len(s.blocks) - 1; i >= 0 && s.blocks[i].reportedHeight >= height; i-- {
		since = min(since, s.blocks[i].firstSeen)
	}
	return since
}

// Blocks lists the blocks that are followed, with how far each has come.
func (s *State) Blocks() iter.Seq2[Key, Progress] {
	return func(yield func(Key, Progress) bool) {
		for _, b := range s.blocks {
			if !yield(b.Key, s.progressOf(b)) {
				return
			}
		}
	}
}

// IsOrphaned reports whether a block is known to be off the chain.
func (s *State) IsOrphaned(hash string) bool {
	for class := range Aged + 1 {
		b := s.byKey[Key{hash, class}]
		if b != nil && b.progress.Depth == Outside {
			return true
		}
	}
	h := s.heads.known[hash]
	return h != nil && h.segment == nil
}

// Ruling is what the last verdict on a block said. It gives false for a block that is not followed.
func (s *State) Ruling(key Key) (Ruling, bool) {
	b := s.byKey[key]
	if b != nil {
		return b.told, true
	}
	return Ruling{}, false
}
