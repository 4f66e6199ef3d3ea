package chain

import "slices"

// Entry is what a journal keeps of a step: the inputs that changed something, and what readers were told.
type Entry struct {
	Sequence uint64
	At       int64
	Policy   Policy

	RewindFrom *uint64
	Reports    []Report
	// A head with no parent was seen before, and only its finality or its read is new.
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
		s.forgetBefore(h)
		s.apply(h)
	}
	s.recall(e.Verdicts)
	s.step.Status = e.Status
	s.heads.floor = e.Status.Floor
	if e.Status.Coverage != nil {
		s.heads.coverage = e.Status.Coverage.snapshot()
	}
}

// forgetBefore makes room for a head that the journal holds twice, because it was forgotten and then filled a gap.
func (s *State) forgetBefore(h Head) {
	known := s.heads.known[h.Hash]
	if known != nil && h.Parent != "" && known.height < s.heads.floor {
		s.forget(known.arrival + 1)
	}
}

func (s *State) recall(verdicts []Verdict) {
	for _, v := range verdicts {
		b := s.byKey[v.Key]
		if b != nil {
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
		progress, _ := s.judge(b, main)
		s.setProgress(b, progress, main)
		// The block was finished, and the heads that proved it have been trimmed from the journal.
		if b.told.BlockState == Confirmed && !b.progress.Confirmed && b.height < s.heads.floor {
			delete(s.byKey, b.Key)
		}
		return s.byKey[b.Key] == nil
	})
	before := make(map[*block]Ruling, len(s.blocks))
	for _, b := range s.blocks {
		before[b] = b.told
	}

	s.unsettled, s.fresh = false, nil
	s.Begin(last.Sequence, last.At, last.Policy)
	if last.RewindFrom != nil {
		s.Rewind(*last.RewindFrom)
	}
	for _, r := range last.Reports {
		s.Report(r)
	}
	for _, h := range last.Heads {
		s.forgetBefore(h)
		s.Head(h)
	}
	step := s.End()

	// Readers know only what the journal says. Where this release judges otherwise, the next step tells them.
	for _, b := range s.blocks {
		b.told = before[b]
	}
	s.recall(last.Verdicts)
	s.restore(last.Status)
	s.unsettleAll()
	return step
}

// restore puts back what the journal's trimmed start would have told.
func (s *State) restore(status Status) {
	c := &s.heads
	defer s.restoreCoverage(status)
	s.hasFinality = s.hasFinality || status.HasFinality
	tip := c.tip()
	if tip == nil || status.Tip == nil {
		return
	}
	c.floor, c.origin = status.Floor, status.Origin
	shift := status.TipRank - tip.rank
	for _, h := range c.arrived {
		h.rank += shift
	}
	if status.Floor > 0 {
		at, taken := find(c.chain, status.Floor)
		if taken && at > 0 {
			c.forget(c.chain[at].arrival)
			c.origin = status.Origin
			for _, b := range s.blocks {
				b.link(c.known[b.Hash])
			}
		}
	}
}

// restoreCoverage takes the journal's coverage. Before format 3 it had none, and every head counted as read: the replayed
// ones, and the forgotten ones that led up to them.
func (s *State) restoreCoverage(status Status) {
	c := &s.heads
	if status.Coverage != nil || c.coverage == nil {
		c.coverage = status.Coverage.snapshot()
		return
	}
	if status.Floor > 0 {
		c.coverage.improve(status.Origin, status.Floor, ReadAll)
	}
	missing, start := status.LowestMissing, c.coverage.From
	if missing != nil && *missing < start {
		c.coverage.From = *missing
		c.coverage.unread(*missing, start-1)
	}
	c.coverage.bound()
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
	if len(s.heads.arrived) == 0 || !s.isChoreDue(&s.carriedAt) {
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
