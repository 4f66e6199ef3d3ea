package chain

import (
	"cmp"
	"slices"
)

// blocksPerHead is each head's share of a pass over everything. Such a pass finds the blocks that have grown old by the
// clock, and lets go of what can no longer matter.
const blocksPerHead = 64

// settled is the main segment as the blocks were last judged by it.
type settled struct {
	main       *segment
	root, top  *head
	finalBelow uint64
}

// Watch says which depths the caller's triggers wait for, and holds for the open step. A head that only lengthens the
// chain may then leave out of Due the blocks that reach none of them and keep their state, which makes its cost
// independent of how many wait. Without it, every block is due after a head.
func (s *State) Watch(depths []int64) {
	s.watched, s.isWatching = depths, true
}

// settle judges the blocks by the step's inputs.
func (s *State) settle() {
	if !s.unsettled {
		return
	}
	sinceAll := int(s.heads.count - s.judgedAllAt)
	if s.isWatching && !s.reshaped && s.settled.main == s.heads.main() && sinceAll*s.blocksPerHead < len(s.blocks) {
		s.settleMoved()
	} else {
		s.settleAll()
	}
}

func (s *State) markSettled(main *segment) {
	s.unsettled, s.reshaped, s.settled = false, false, settled{}
	if main != nil {
		s.settled = settled{main, main.root, main.top, main.finalBelow}
	}
}

// settleMoved judges the blocks that can have changed, given that only the main segment has grown, at either end.
func (s *State) settleMoved() {
	c, was := &s.heads, s.settled
	main := was.main
	moved := s.fresh
	addHeads := func(from, to int) {
		for _, h := range c.chain[max(from, 0):max(to, 0)] {
			moved = s.appendBlocksOf(moved, h.hash)
			if h == main.root {
				moved = s.appendBlocksOf(moved, h.parent)
			}
		}
	}
	addHeights := func(from, to uint64) {
		moved = append(moved, s.blocks[s.placeOf(from):s.placeOf(to)]...)
	}
	place := func(height uint64) int {
		at, _ := find(c.chain, height)
		return at
	}

	root := place(main.root.height)
	top := place(main.top.height)
	grown := int(main.top.rank - was.top.rank)
	own := []int64{0, int64(s.policy.AfterBlocks), s.policy.maturity(), KeepDepth, int64(s.window)}
	for _, depth := range slices.Concat(own, s.watched) {
		// One head more, for a parent that the root vouches for.
		reached := top - int(depth)
		if grown > 0 && reached+1 >= root {
			addHeads(max(reached-grown+1, root), min(reached+2, top+1))
		}
	}
	if main.finalBelow > was.finalBelow {
		addHeads(max(place(was.finalBelow), root), min(max(place(main.finalBelow), root)+1, top+1))
	}
	if main.root != was.root {
		addHeads(root, place(was.root.height))
		addHeights(main.root.height-min(main.root.height, 1), was.root.height)
	}
	addHeights(was.top.height+1, main.top.height+1)
	addHeights(was.top.height-min(was.top.height, s.window), main.top.height-min(main.top.height, s.window))

	// Notifications go out by rising height.
	slices.SortFunc(moved, func(a, b *block) int {
		return cmp.Or(cmp.Compare(a.reportedHeight, b.reportedHeight), cmp.Compare(a.Hash, b.Hash), cmp.Compare(a.Class, b.Class))
	})
	moved = slices.DeleteFunc(slices.Compact(moved), func(b *block) bool {
		s.rejudge(b, main)
		if s.isDone(b) {
			s.remove(b)
			return true
		}
		return false
	})
	s.grown += int64(grown)
	for _, b := range moved {
		b.grown = s.grown
	}
	s.keepFresh(moved, main)
	s.markSettled(main)
}

func (s *State) remove(b *block) {
	delete(s.byKey, b.Key)
	at := s.placeOf(b.reportedHeight)
	at += slices.Index(s.blocks[at:], b)
	// It is nearly always among the lowest, so the blocks below it are the ones to move.
	copy(s.blocks[1:], s.blocks[:at])
	s.blocks = s.blocks[1:]
}

func (s *State) appendBlocksOf(blocks []*block, hash string) []*block {
	for class := range Aged + 1 {
		b := s.byKey[Key{hash, class}]
		if b != nil {
			blocks = append(blocks, b)
		}
	}
	return blocks
}

// placeOf returns the place of the first block that was reported at a height or above.
func (s *State) placeOf(height uint64) int {
	at, _ := slices.BinarySearchFunc(s.blocks, height, func(b *block, height uint64) int {
		return cmp.Compare(b.reportedHeight, height)
	})
	return at
}

func (s *State) keepFresh(blocks []*block, main *segment) {
	s.fresh = nil
	for _, b := range blocks {
		if main != nil && b.arrival >= main.latest {
			s.fresh = append(s.fresh, b)
		}
	}
}

// progressOf is how far a block had come when the blocks were last settled.
func (s *State) progressOf(b *block) Progress {
	p := b.progress
	if b.isOnMain && p.Depth != Old {
		p.Depth += s.grown - b.grown
	}
	return p
}

func (s *State) setProgress(b *block, p Progress, main *segment) {
	seg, _ := s.heads.locate(b)
	b.progress, b.grown, b.isOnMain = p, s.grown, seg != nil && seg == main
}

func (s *State) rejudge(b *block, main *segment) {
	from := s.progressOf(b)
	to, ruling := s.judge(b, main)
	s.rule(b, ruling)
	s.setProgress(b, to, main)
	if to != from || len(s.step.Heads) > 0 {
		s.step.Due = append(s.step.Due, Due{b.Key, from, to})
	}
}

// settleAll judges every block, and lets go of the blocks and heads that can no longer matter.
func (s *State) settleAll() {
	main := s.heads.main()
	s.blocks = slices.DeleteFunc(s.blocks, func(b *block) bool {
		s.rejudge(b, main)
		if s.isDone(b) {
			delete(s.byKey, b.Key)
			return true
		}
		return false
	})
	excess := len(s.blocks) - int(s.window)
	if main == nil && excess > 0 {
		for _, b := range s.blocks[:excess] {
			delete(s.byKey, b.Key)
			s.step.Abandoned = append(s.step.Abandoned, b.Key)
		}
		s.blocks = slices.Delete(s.blocks, 0, excess)
	}
	if s.isChoreDue(&s.forgotAt) {
		s.forgetHeads(main)
	}
	s.judgedAllAt = s.heads.count
	s.keepFresh(s.blocks, main)
	s.markSettled(s.heads.main())
	// Forgetting may have cut a segment in two, and the next step must judge by that.
	s.reshaped = s.settled.main != main
}

// isChoreDue spaces out a pass over the window's heads. lastAt counts the heads that had come by the last one.
func (s *State) isChoreDue(lastAt *uint64) bool {
	if s.heads.count-*lastAt < s.window/blocksPerHead {
		return false
	}
	*lastAt = s.heads.count
	return true
}

func (s *State) forgetHeads(main *segment) {
	c := &s.heads
	// Finality may stall for longer than the window, and the links above a waiting block must outlast it.
	waiting := map[*segment]uint64{}
	for _, b := range s.blocks {
		seg, _ := c.locate(b)
		if seg != nil && !s.isAged(b) {
			lowest, ok := waiting[seg]
			if !ok || b.height < lowest {
				waiting[seg] = b.height
			}
		}
	}
	// Twice the window leaves room for rivals, and for a transaction that is reported late.
	keepFrom := c.count - min(2*s.window, c.count)
	for _, h := range c.arrived {
		on := h
		parent := c.known[h.parent]
		if h.segment == nil && parent != nil {
			// A replaced head may still have made its ancestors final.
			on = parent
		}
		if h.arrival >= keepFrom+s.window {
			break
		}
		lowest, ok := waiting[on.segment]
		if ok && on.height >= lowest {
			// The heads before it stay too, so that a replay meets the same rivals.
			keepFrom = h.arrival - min(s.window, h.arrival)
			break
		}
	}
	if main != nil {
		// Filling a long gap must not push out the tip of a chain that is slower than the filling.
		const tipWindows = 10
		top, _ := find(c.chain, main.top.height)
		recent := c.chain[top-int(min(main.top.rank-main.root.rank, KeepDepth, int64(s.window))) : top+1]
		for _, h := range recent {
			keepFrom = min(keepFrom, max(h.arrival, c.count-min(tipWindows*s.window, c.count)))
		}
	}
	s.forget(keepFrom)
}

func (s *State) forget(arrival uint64) {
	if !s.heads.forget(arrival) {
		return
	}
	for _, b := range s.blocks {
		if b.head != nil && b.head.arrival < arrival {
			b.head = nil
		}
	}
}
