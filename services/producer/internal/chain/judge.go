package chain

import (
	"math"
	"slices"
	"time"
)

const (
	// OldAfter is the age at which a transaction far below the tip needs no heads.
	OldAfter = int64(24 * time.Hour)
	// KeepDepth is how deep a confirmed block is followed closely even if no trigger waits that long.
	KeepDepth     = 128
	coinbaseDepth = 100
)

// Progress is how far a block has come.
type Progress struct {
	// Depth is the number of linked heads on it, or one of the two values below.
	Depth     int64
	Confirmed bool
}

// Depths that are not counts.
const (
	// Outside is the depth of a transaction that is in no block of the chain.
	Outside = -1
	// Old is the depth of a block that is too old to need heads.
	Old = math.MaxInt64
)

// Due says how a block has moved. After a head every block is due, even one that stood still, since a trigger may have
// been edited to wait for less.
type Due struct {
	Key
	From, To Progress
}

// Standing is where a block that holds tracked transactions stands.
type Standing int

// The standings.
const (
	Included Standing = iota
	Confirmed
	Orphaned
)

// Ruling is what readers are told of a block. A block starts with the zero value.
type Ruling struct {
	Standing Standing
	// Count is the block's depth, unless it Deepens: its depth is then the tip's rank less Count, so that a new head
	// needs no new ruling.
	Deepens bool
	Count   int64
}

// Verdict is a change in a block's ruling.
type Verdict struct {
	Key
	Ruling
}

// judge holds the rules of confirmation.
func (s *State) judge(b *block, main *run) (Progress, Ruling) {
	r, rank := s.heads.locate(b)
	if r == nil && (b.head != nil || b.told.Standing == Orphaned || s.heads.excludes(b)) {
		return Progress{Depth: Outside}, Ruling{Standing: Orphaned}
	}
	var p Progress
	if r != nil {
		p.Depth = r.top.rank - rank
		if p.Confirmed = b.height < r.finalBelow; !s.policy.Finalized {
			p.Confirmed = uint64(p.Depth) >= s.policy.AfterBlocks
		}
		p.Confirmed = p.Confirmed && (b.Cohort != Coinbase || p.Depth >= coinbaseDepth)
	}
	ruling := Ruling{Count: p.Depth}
	if r != nil && r == main {
		ruling = Ruling{Deepens: true, Count: rank}
	}

	switch {
	case s.isOld(b, main):
		if p = (Progress{Depth: Old, Confirmed: true}); r != main {
			ruling = Ruling{Deepens: true, Count: main.top.rank - int64(main.top.height-b.height)}
		}
	case r != main && p.Confirmed && p.Depth >= KeepDepth:
		// Below a gap, every head of a backfill would need a verdict for each of thousands of blocks.
		if ruling = (Ruling{Deepens: true, Count: main.top.rank - p.Depth}); b.told.Deepens {
			ruling = b.told
		}
	}
	if ruling.Standing = Included; p.Confirmed {
		ruling.Standing = Confirmed
	}
	return p, ruling
}

func (s *State) isAged(b *block) bool { return b.Cohort == Aged || s.step.At-b.createdAt > OldAfter }

func (s *State) isOld(b *block, main *run) bool {
	return main != nil && main.top.height > b.height+s.window && s.isAged(b) && !s.heads.hasRival(b)
}

// isDone reports whether nothing more can happen to a block.
func (s *State) isDone(b *block) bool {
	if b.progress.Depth == Outside {
		return s.heads.count-b.arrival > s.window
	}
	return b.progress.Confirmed && uint64(b.progress.Depth) >= s.window
}

func (s *State) rule(b *block, ruling Ruling) {
	if b.told != ruling {
		b.told = ruling
		s.step.Verdicts = append(s.step.Verdicts, Verdict{b.Key, ruling})
	}
}

func lastVerdicts(verdicts []Verdict) (last []Verdict) {
	seen := map[Key]bool{}
	for _, v := range slices.Backward(verdicts) {
		if !seen[v.Key] {
			seen[v.Key], last = true, append(last, v)
		}
	}
	return last
}

// settle judges every block, and lets go of the blocks and heads that can no longer matter.
func (s *State) settle() {
	if !s.unsettled {
		return
	}
	main := s.heads.main()
	// Finality may stall for longer than the window, and the links above a waiting block must outlast it.
	waiting := map[*run]uint64{}
	s.blocks = slices.DeleteFunc(s.blocks, func(b *block) bool {
		progress, ruling := s.judge(b, main)
		s.rule(b, ruling)
		s.advance(b, progress)
		if s.isDone(b) {
			delete(s.byKey, b.Key)
			return true
		}
		if r, _ := s.heads.locate(b); r != nil && !s.isAged(b) {
			if lowest, ok := waiting[r]; !ok || b.height < lowest {
				waiting[r] = b.height
			}
		}
		return false
	})
	s.unsettled = false

	if excess := len(s.blocks) - int(s.window); main == nil && excess > 0 {
		for _, b := range s.blocks[:excess] {
			delete(s.byKey, b.Key)
			s.step.Abandoned = append(s.step.Abandoned, b.Key)
		}
		s.blocks = slices.Delete(s.blocks, 0, excess)
	}
	// Twice the window leaves room for rivals, and for a transaction that is reported late.
	keepFrom := s.heads.count - min(2*s.window, s.heads.count)
	for _, h := range s.heads.arrived {
		on := h
		if parent := s.heads.known[h.parent]; h.run == nil && parent != nil {
			// A replaced head may still have made its ancestors final.
			on = parent
		}
		if h.arrival >= keepFrom+s.window {
			break
		}
		if lowest, ok := waiting[on.run]; ok && on.height >= lowest {
			// The heads before it stay too, so that a replay meets the same rivals.
			keepFrom = h.arrival - min(s.window, h.arrival)
			break
		}
	}
	if s.heads.forget(keepFrom) {
		for _, b := range s.blocks {
			if b.head != nil && b.head.arrival < keepFrom {
				b.head = nil
			}
		}
	}
}

func (s *State) advance(b *block, to Progress) {
	from := b.progress
	b.progress = to
	if to != from || len(s.step.Heads) > 0 {
		s.step.Due = append(s.step.Due, Due{b.Key, from, to})
	}
}
