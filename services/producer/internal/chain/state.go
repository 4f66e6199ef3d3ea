// Package chain follows one blockchain: which blocks are on it, how deep they are, and which triggers that makes due.
// It does no I/O, and the same inputs in the same order give the same state, so a journal of them rebuilds it.
package chain

import (
	"cmp"
	"math"
	"slices"
)

// Policy says when a block is confirmed: once finalized, or else once AfterBlocks are on top of it.
type Policy struct {
	AfterBlocks uint64
	Finalized   bool
}

// Block names a block.
type Block struct {
	Hash   string
	Height uint64
}

// Head is a published head.
type Head struct {
	Block
	Parent    string
	Finalized *uint64
}

// Due says that a block's depth has passed from From to To, and whether that confirmed it.
type Due struct {
	Block
	From, To  uint64
	Confirmed bool
}

// Standing is where a block that holds tracked transactions stands.
type Standing int

// The standings.
const (
	Included Standing = iota
	Confirmed
	Orphaned
)

// Verdict is a change in a block's standing.
type Verdict struct {
	Hash     string
	Standing Standing
}

// Effects is what the inputs since the last Take have caused.
type Effects struct {
	Due      []Due
	Verdicts []Verdict
}

// block is a block that holds tracked transactions.
type block struct {
	Block
	head      *head
	entry     uint64
	firstSeen int64
	standing  Standing
	// reached and confirmed are what has been made due. They survive a reorganisation, so a return repeats nothing.
	reached   uint64
	confirmed bool
	// judged is set once a head has come after the block. Transactions precede their head, so until then a rival
	// at its height doesn't orphan it.
	judged bool
}

// State is one chain.
type State struct {
	// Depths are the depths that some trigger waits for, sorted. Passing any other makes nothing due.
	Depths []uint64
	// Entry is the caller's mark for the inputs that follow; see OldestEntry.
	Entry uint64

	window    uint64
	policy    Policy
	floor     uint64
	finalized *uint64
	heads     heads
	// blocks are sorted by height.
	blocks  []*block
	byHash  map[string]*block
	effects Effects
}

// New returns an empty chain that takes blocks more than window below its tip as final.
func New(window uint64) *State {
	return &State{window: window, heads: heads{known: map[string]*head{}}, byHash: map[string]*block{}}
}

// Take returns the effects so far, and forgets them.
func (s *State) Take() Effects {
	effects := s.effects
	s.effects = Effects{}
	return effects
}

// SetPolicy reports whether the policy is new.
func (s *State) SetPolicy(policy Policy) bool {
	if policy == s.policy {
		return false
	}
	s.policy = policy
	s.settle()
	return true
}

// Report notes that a block holds a tracked transaction, seen at a time. It returns what is due for that transaction
// at once, and whether the state changed.
func (s *State) Report(reported Block, at int64) (due Due, changed bool) {
	b := s.byHash[reported.Hash]
	if b == nil && reported.Height < s.floor {
		s.effects.Verdicts = append(s.effects.Verdicts, Verdict{reported.Hash, Confirmed})
		return Due{Block: reported, To: math.MaxUint64, Confirmed: true}, true
	}
	if changed = b == nil; changed {
		b = &block{Block: reported, head: s.heads.known[reported.Hash], entry: s.Entry, firstSeen: at, reached: math.MaxUint64, confirmed: true}
		i, _ := slices.BinarySearchFunc(s.blocks, b.Height+1, func(b *block, height uint64) int { return cmp.Compare(b.Height, height) })
		s.blocks, s.byHash[b.Hash] = slices.Insert(s.blocks, i, b), b
		if s.heads.tip() == nil && uint64(len(s.blocks)) > s.window {
			// A chain whose indexer sends no heads must not grow for ever.
			s.drop(1)
		}
	}
	depth, confirmed := s.judge(b)
	// If the block has been deeper than it is now, this transaction wasn't there then: go over that stretch again.
	if b.reached > depth || b.confirmed && !confirmed {
		b.reached, b.confirmed, changed = min(b.reached, depth), b.confirmed && confirmed, true
	}
	return Due{Block: b.Block, To: depth, Confirmed: confirmed}, changed
}

// Head applies a head, and reports whether the state changed.
func (s *State) Head(h Head) bool {
	raised := s.finalize(h.Finalized)
	isNew := s.heads.known[h.Hash] == nil && h.Height >= s.floor
	if isNew {
		added := &head{hash: h.Hash, parent: h.Parent, height: h.Height, entry: s.Entry}
		s.heads.add(added)
		if b := s.byHash[h.Hash]; b != nil {
			b.head = added
		}
		for _, b := range s.blocks {
			b.judged = true
		}
	}
	if !isNew && !raised {
		return false
	}
	s.settle()
	if tip := s.heads.tip(); tip != nil && tip.height > s.window {
		s.raiseFloor(tip.height - s.window)
	}
	return true
}

func (s *State) finalize(height *uint64) (raised bool) {
	if raised = height != nil && (s.finalized == nil || *height > *s.finalized); raised {
		s.finalized = height
	}
	return raised
}

// judge returns a block's depth and whether it is confirmed, and notes a change in its standing.
func (s *State) judge(b *block) (depth uint64, confirmed bool) {
	depth, linked := s.heads.depth(b)
	if s.policy.Finalized {
		confirmed = linked && s.finalized != nil && b.Height <= *s.finalized
	} else {
		confirmed = linked && depth >= s.policy.AfterBlocks
	}
	switch {
	case confirmed:
		s.rule(b, Confirmed)
	case !linked && (b.head != nil && !b.head.onChain || b.head == nil && b.judged && s.heads.excludes(b)):
		s.rule(b, Orphaned)
	case linked || b.head != nil || b.standing != Orphaned:
		s.rule(b, Included)
	}
	return depth, confirmed
}

func (s *State) rule(b *block, standing Standing) {
	if b.standing != standing {
		b.standing = standing
		s.effects.Verdicts = append(s.effects.Verdicts, Verdict{b.Hash, standing})
	}
}

func (s *State) settle() {
	for _, b := range s.blocks {
		depth, confirmed := s.judge(b)
		s.advance(b, depth, confirmed)
	}
}

func (s *State) advance(b *block, depth uint64, confirmed bool) {
	due := Due{Block: b.Block, From: b.reached, To: max(depth, b.reached), Confirmed: confirmed && !b.confirmed}
	b.reached, b.confirmed = due.To, b.confirmed || confirmed
	next, _ := slices.BinarySearch(s.Depths, due.From+1)
	if due.Confirmed || next < len(s.Depths) && s.Depths[next] <= due.To {
		s.effects.Due = append(s.effects.Due, due)
	}
}

// raiseFloor takes what falls below the floor as final, even across a gap, unless it is known to be off the chain.
func (s *State) raiseFloor(floor uint64) {
	if floor <= s.floor {
		return
	}
	s.floor = floor
	below := 0
	for ; below < len(s.blocks) && s.blocks[below].Height < floor; below++ {
		if b := s.blocks[below]; b.standing != Orphaned {
			s.rule(b, Confirmed)
			s.advance(b, math.MaxUint64, true)
		}
	}
	s.drop(below)
	s.heads.forget(floor)
}

func (s *State) drop(lowest int) {
	for _, b := range s.blocks[:lowest] {
		delete(s.byHash, b.Hash)
	}
	s.blocks = s.blocks[lowest:]
}
