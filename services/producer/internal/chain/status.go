package chain

import (
	"iter"
	"math"
	"slices"
)

// Status is where a chain stands.
type Status struct {
	// Tip is nil until the first head.
	Tip                      *Head
	TipRank                  int64
	Finalized, LowestMissing *uint64
	// LinkedFrom is the lowest height from which heads have been linked up to the tip.
	LinkedFrom uint64
	// Heads below Floor have been forgotten. From Origin up to there, they were linked.
	Floor, Origin uint64
}

// Status reads the chain's status.
func (s *State) Status() Status {
	c := &s.heads
	main := c.main()
	if main == nil {
		return Status{}
	}
	tip := main.top
	status := Status{
		Tip: &Head{Block: Block{tip.hash, tip.height}, Parent: tip.parent}, TipRank: tip.rank,
		LinkedFrom: c.linkedFrom(main.root), Floor: c.floor, Origin: c.origin,
	}
	var finalBelow uint64
	for _, r := range c.runs[:slices.Index(c.runs, main)+1] {
		finalBelow = max(finalBelow, r.finalBelow)
	}
	if finalBelow > 0 {
		status.Finalized = new(finalBelow - 1)
	}
	switch first := c.runs[0]; {
	case c.start < first.root.height:
		status.LowestMissing = new(c.start)
	case first != main:
		status.LowestMissing = new(first.top.height + 1)
	}
	return status
}

// Gaps counts the breaks in the links below the tip, and the unconfirmed blocks that no run links to it.
func (s *State) Gaps() (breaks, waiting int) {
	main := s.heads.main()
	if main == nil {
		return 0, 0
	}
	for _, b := range s.blocks {
		if b.reportedHeight >= main.root.height {
			break
		}
		if r, _ := s.heads.locate(b); r != main && !b.progress.Confirmed && b.progress.Depth != Outside {
			waiting++
		}
	}
	if breaks = slices.Index(s.heads.runs, main); breaks == 0 && (waiting > 0 || s.heads.start < main.root.height) {
		breaks = 1
	}
	return breaks, waiting
}

// KnownSince is the earliest time at which a transaction now reported at this height can have been reported in the
// same block, or in one that this block replaces.
func (s *State) KnownSince(height uint64) int64 {
	if tip := s.heads.tip(); tip != nil && height+s.window <= tip.height {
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
			if !yield(b.Key, b.progress) {
				return
			}
		}
	}
}

// IsOrphaned reports whether a block is known to be off the chain.
func (s *State) IsOrphaned(hash string) bool {
	for cohort := range Aged + 1 {
		if b := s.byKey[Key{hash, cohort}]; b != nil && b.progress.Depth == Outside {
			return true
		}
	}
	h := s.heads.known[hash]
	return h != nil && h.run == nil
}
