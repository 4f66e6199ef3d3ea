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
	KeepDepth = 128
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
// been edited to wait for less. Watch spares the caller that.
type Due struct {
	Key
	From, To Progress
}

// BlockState is where a block that holds tracked transactions stands.
type BlockState int

// The blockStates.
const (
	Included BlockState = iota
	Confirmed
	Orphaned
)

// Ruling is what readers are told of a block. A block starts with the zero value.
type Ruling struct {
	BlockState BlockState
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
func (s *State) judge(b *block, main *segment) (Progress, Ruling) {
	seg, rank := s.heads.locate(b)
	if seg == nil && (b.head != nil || b.told.BlockState == Orphaned || s.heads.excludes(b)) {
		return Progress{Depth: Outside}, Ruling{BlockState: Orphaned}
	}
	var p Progress
	if seg != nil {
		p.Depth = seg.depthOf(rank)
		isDeep := s.policy.Finalized || uint64(p.Depth) >= s.policy.AfterBlocks
		isFinal := !s.needsFinality() || b.height < seg.finalBelow
		p.Confirmed = isDeep && isFinal && (b.Class != Coinbase || p.Depth >= s.policy.maturity())
	}
	ruling := Ruling{Count: p.Depth}
	if seg != nil && seg == main {
		ruling = Ruling{Deepens: true, Count: rank}
	}

	switch {
	case s.isOld(b, main):
		p = (Progress{Depth: Old, Confirmed: true})
		if seg != main {
			ruling = Ruling{Deepens: true, Count: main.top.rank - int64(main.top.height-b.height)}
		}
	case seg != main && p.Confirmed && p.Depth >= KeepDepth:
		// Below a gap, every head of a backfill would need a verdict for each of thousands of blocks.
		ruling = (Ruling{Deepens: true, Count: main.top.rank - p.Depth})
		if b.told.Deepens {
			ruling = b.told
		}
	}
	ruling.BlockState = Included
	if p.Confirmed {
		ruling.BlockState = Confirmed
	}
	return p, ruling
}

func (s *State) needsFinality() bool {
	return s.policy.Finalized || s.policy.AlsoFinal && s.hasFinality
}

func (s *State) isAged(b *block) bool { return b.Class == Aged || s.step.At-b.createdAt > OldAfter }

func (s *State) isOld(b *block, main *segment) bool {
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
			seen[v.Key] = true
			last = append(last, v)
		}
	}
	return last
}
