package chain

import "slices"

// Entry is what a journal keeps of a step: the inputs that changed something, and what readers were told.
type Entry struct {
	Sequence uint64
	At       int64
	Policy   Policy

	RewindFrom *uint64
	Reports    []Report
	// A head with no parent was seen before, and only its finality is new.
	Heads []Head

	Status   Status
	Verdicts []Verdict
}

// Step is what came of a step.
type Step struct {
	Entry
	// Changed says whether the entry must be journalled.
	Changed bool
	Due     []Due
	// Abandoned lists the blocks that are no longer followed because the chain has too many and no heads.
	Abandoned []Key
}

// Replay applies an entry of the journal, without judging anything. Resume must follow the last.
func (s *State) Replay(e Entry) {
	s.Begin(e.Sequence, e.At, e.Policy)
	if e.RewindFrom != nil {
		s.Rewind(*e.RewindFrom)
	}
	for _, r := range e.Reports {
		s.note(r)
	}
	for _, h := range e.Heads {
		s.apply(h)
	}
	s.recall(e.Verdicts)
	s.step.Status = e.Status
}

func (s *State) recall(verdicts []Verdict) {
	for _, v := range verdicts {
		if b := s.byKey[v.Key]; b != nil {
			b.told = v.Ruling
		}
	}
}

// Resume ends a replay with the journal's last entry, and returns that step again: a crash may have kept its blocks from
// being notified.
func (s *State) Resume(last Entry) Step {
	s.restore(s.step.Status)
	main := s.heads.main()
	s.blocks = slices.DeleteFunc(s.blocks, func(b *block) bool {
		b.progress, _ = s.judge(b, main)
		// The block was finished, and the heads that proved it have been trimmed from the journal.
		if b.told.Standing == Confirmed && !b.progress.Confirmed && b.height < s.heads.floor {
			delete(s.byKey, b.Key)
		}
		return s.byKey[b.Key] == nil
	})
	before := make(map[*block]Ruling, len(s.blocks))
	for _, b := range s.blocks {
		before[b] = b.told
	}

	s.unsettled = false
	s.Begin(last.Sequence, last.At, last.Policy)
	if last.RewindFrom != nil {
		s.Rewind(*last.RewindFrom)
	}
	for _, r := range last.Reports {
		s.Report(r)
	}
	for _, h := range last.Heads {
		s.Head(h)
	}
	step := s.End()

	// Readers know only what the journal says. Where this release judges otherwise, the next step tells them.
	for _, b := range s.blocks {
		b.told = before[b]
	}
	s.recall(last.Verdicts)
	s.restore(last.Status)
	s.unsettled = true
	return step
}

// restore puts back what the journal's trimmed start would have told.
func (s *State) restore(status Status) {
	c := &s.heads
	tip := c.tip()
	if tip == nil || status.Tip == nil {
		return
	}
	c.floor, c.origin, c.start = status.Floor, status.Origin, c.chain[0].height
	if status.LowestMissing != nil {
		c.start = min(c.start, *status.LowestMissing)
	}
	shift := status.TipRank - tip.rank
	for _, h := range c.arrived {
		h.rank += shift
	}
	if status.Floor > 0 {
		if at, taken := find(c.chain, status.Floor); taken && at > 0 {
			c.forget(c.chain[at].arrival)
			c.origin = status.Origin
			for _, b := range s.blocks {
				b.link(c.known[b.Hash])
			}
		}
	}
}

// OldestEntry is the lowest sequence under which anything still in the state came. Older entries need no replay.
func (s *State) OldestEntry() uint64 {
	oldest := s.step.Sequence
	if len(s.heads.arrived) > 0 {
		oldest = min(oldest, s.heads.arrived[0].entry)
	}
	for _, b := range s.blocks {
		oldest = min(oldest, b.entry)
	}
	return oldest
}

// CarryForward puts the blocks that have outwaited every known head into this step's entry again. Otherwise one block
// whose head never comes would keep the whole journal after it.
func (s *State) CarryForward() {
	if len(s.heads.arrived) == 0 {
		return
	}
	oldest := s.heads.arrived[0]
	for _, b := range s.blocks {
		if b.arrival+s.window < oldest.arrival && b.entry < oldest.entry && b.progress.Depth != Outside {
			b.entry, b.arrival, s.step.Changed = s.step.Sequence, s.heads.count, true
			s.step.Reports = append(s.step.Reports, Report{b.Key, b.reportedHeight, b.createdAt})
			s.step.Verdicts = append(s.step.Verdicts, Verdict{b.Key, b.told})
		}
	}
}
