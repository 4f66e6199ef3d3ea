package chain

import "math"

// Status is where a chain stands.
type Status struct {
	// Tip is nil until the first head.
	Tip                      *Block
	Finalized, LowestMissing *uint64
	Floor                    uint64
}

// Status reads the chain's status.
func (s *State) Status() Status {
	status := Status{Finalized: s.finalized, Floor: s.floor}
	if tip := s.heads.tip(); tip != nil {
		status.Tip = &Block{tip.hash, tip.height}
	}
	if missing, ok := s.heads.lowestMissing(); ok {
		status.LowestMissing = &missing
	}
	return status
}

// Restore puts back what a journal's trimmed start would have told. Call it after replaying each entry.
func (s *State) Restore(status Status) {
	if s.finalize(status.Finalized) {
		s.settle()
	}
	s.raiseFloor(status.Floor)
	if len(s.heads.chain) > 0 {
		s.heads.start = s.heads.chain[0].height
		if status.LowestMissing != nil {
			s.heads.start = min(s.heads.start, *status.LowestMissing)
		}
	}
}

// OldestEntry is the lowest Entry under which anything still in the state came. Older inputs need no replay.
func (s *State) OldestEntry() uint64 {
	oldest := s.Entry
	for _, h := range s.heads.known {
		oldest = min(oldest, h.entry)
	}
	for _, b := range s.blocks {
		oldest = min(oldest, b.entry)
	}
	return oldest
}

// Gaps counts the breaks in the parent links, and the unconfirmed blocks that wait below one.
func (s *State) Gaps() (breaks, waiting int) {
	for _, b := range s.blocks {
		if _, linked := s.heads.depth(b); !linked && !b.confirmed && b.standing == Included && s.heads.root != nil && b.Height < s.heads.root.height {
			waiting++
		}
	}
	breaks = s.heads.breaks
	if _, missing := s.heads.lowestMissing(); breaks == 0 && (missing || waiting > 0) {
		breaks = 1
	}
	return breaks, waiting
}

// KnownSince is the earliest time at which a transaction now reported at this height can have been reported in the
// same block, or in one that this block replaces.
func (s *State) KnownSince(height uint64) int64 {
	if height < s.floor {
		return 0
	}
	since := int64(math.MaxInt64)
	for i := len(s.blocks) - 1; i >= 0 && s.blocks[i].Height >= height; i-- {
		since = min(since, s.blocks[i].firstSeen)
	}
	return since
}

// Orphans lists the blocks that are off the chain.
func (s *State) Orphans() []string {
	return s.hashes(func(b *block) bool { return b.standing == Orphaned })
}

// Unsettled lists the blocks that are not both confirmed and as deep as this.
func (s *State) Unsettled(depth uint64) []string {
	return s.hashes(func(b *block) bool { return b.standing != Confirmed || b.reached < depth })
}

func (s *State) hashes(keep func(*block) bool) []string {
	var hashes []string
	for _, b := range s.blocks {
		if keep(b) {
			hashes = append(hashes, b.Hash)
		}
	}
	return hashes
}
