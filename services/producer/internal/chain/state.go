// Package chain follows one blockchain: which blocks are on it, how deep they are, and how that changes.
// It does no I/O, and says which inputs a journal must keep to rebuild it.
package chain

import (
	"cmp"
	"slices"
	"time"
)

// Policy says when a block is confirmed: once finalized, or else once AfterBlocks are on top of it.
type Policy struct {
	AfterBlocks uint64
	Finalized   bool
	// AlsoFinal makes AfterBlocks need finality too, once the chain's heads carry it.
	AlsoFinal bool
	// CoinbaseMaturity is the depth that a miner's reward waits for. 0 stands for Bitcoin's.
	CoinbaseMaturity uint64
}

func (p Policy) maturity() int64 { return int64(cmp.Or(p.CoinbaseMaturity, 100)) }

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
	// Time is the block's own, in nanoseconds since 1970, or 0.
	Time int64
	Read Read
	// Buried counts the forgotten heads that stand on it. The state sets it, for the journal.
	Buried int64
}

// Class divides a block's transactions by the rule that confirms them. Its values are stored.
type Class int32

// The classes.
const (
	Ordinary Class = iota
	// Coinbase is a miner's reward, which can't be spent until it matures.
	Coinbase
	// Aged transactions were more than a day old when they were reported.
	Aged
)

// Key names one class of one block.
type Key struct {
	Hash  string
	Class Class
}

// Report says that a block holds a tracked transaction. Times are in nanoseconds since 1970.
type Report struct {
	Key
	Height    uint64
	CreatedAt int64
}

// block is one class of a block's tracked transactions.
type block struct {
	Key
	// height is its head's once that is known. The list of blocks stays in the order of reportedHeight.
	height, reportedHeight uint64
	head                   *head
	// arrival is how many heads had come when it was first reported, and entry is the journal entry that holds it.
	arrival, entry       uint64
	firstSeen, createdAt int64
	// progress and told are what the last Due and the last Verdict said.
	progress Progress
	told     Ruling
	// If it isOnMain, it has gone deeper since then by as much as the state's grown has passed this one.
	isOnMain bool
	grown    int64
}

// State is one chain.
type State struct {
	window uint64
	policy Policy
	heads  heads
	refill backfill
	blocks []*block
	byKey  map[Key]*block

	// hasFinality is set once a head has carried a finalized height.
	hasFinality bool

	// unsettled is set while the blocks have not been judged by the latest inputs, and reshaped if those did more than
	// lengthen the main segment.
	unsettled, reshaped bool
	settled             settled
	// grown counts the heads that have gone on the main segment with only some of the blocks judged.
	grown int64
	// fresh are the blocks that have been reported since the main segment last grew.
	fresh []*block
	// judgedAllAt, forgotAt and carriedAt count the heads that had come by the last pass of each kind.
	judgedAllAt, forgotAt, carriedAt uint64
	blocksPerHead                    int

	step       Step
	watched    []int64
	isWatching bool
}

// New returns an empty chain that follows blocks until window heads stand on them.
func New(window uint64) *State {
	return &State{
		window: window, byKey: map[Key]*block{}, blocksPerHead: blocksPerHead,
		heads: heads{window: window, known: map[string]*head{}, children: map[string][]*head{}},
	}
}

// Begin opens a step, at a time and under a policy. Its inputs are a rewind or a skip, then reports, then heads, each optional.
// The sequence is no more than the one that its journal entry will have.
func (s *State) Begin(sequence uint64, at int64, policy Policy) {
	s.step = Step{Entry: Entry{Sequence: sequence, At: at, Policy: policy}}
	s.watched, s.isWatching = nil, false
	if policy != s.policy {
		s.policy, s.step.Changed = policy, true
		s.unsettleAll()
	}
}

func (s *State) unsettleAll() { s.unsettled, s.reshaped = true, true }

// End closes the step.
func (s *State) End() Step {
	s.settle()
	step := s.step
	step.Status = s.Status()
	step.Verdicts = lastVerdicts(step.Verdicts)
	step.Changed = step.Changed || len(step.Verdicts) > 0
	s.step = Step{Entry: Entry{Sequence: step.Sequence, At: step.At}}
	return step
}

// Report notes a tracked transaction, and returns how far its block has come.
func (s *State) Report(r Report) Progress {
	// Whole minutes keep a block's transactions from each needing a journal entry. None was made after it was reported.
	const minute = int64(time.Minute)
	r.CreatedAt = (min(r.CreatedAt, s.step.At) + minute - 1) / minute * minute
	b := s.byKey[r.Key]
	isNew := b == nil
	if isNew || r.CreatedAt > b.createdAt {
		s.step.Reports = append(s.step.Reports, r)
		s.step.Changed = true
		b = s.note(r)
	}
	main := s.heads.main()
	progress, ruling := s.judge(b, main)
	if isNew {
		s.setProgress(b, progress, main)
		if main != nil {
			s.fresh = append(s.fresh, b)
		}
		s.rule(b, ruling)
	}
	// Under a policy that has just become stricter this transaction waits, so its block must be confirmed anew.
	b.progress.Confirmed = b.progress.Confirmed && progress.Confirmed
	// A rescan's old blocks, or those of a chain with no heads, must not pile up until the next head.
	if uint64(len(s.blocks)) > s.window && (s.isDone(b) || len(s.heads.chain) == 0) {
		s.unsettleAll()
	}
	return progress
}

func (s *State) note(r Report) *block {
	b := s.byKey[r.Key]
	if b == nil {
		b = &block{
			Key:            r.Key,
			height:         r.Height,
			reportedHeight: r.Height,
			arrival:        s.heads.count,
			entry:          s.step.Sequence,
			firstSeen:      min(s.step.At, r.CreatedAt),
		}
		b.link(s.heads.known[r.Hash])
		s.blocks = slices.Insert(s.blocks, s.placeOf(r.Height+1), b)
		s.byKey[r.Key] = b
	}
	b.createdAt = max(b.createdAt, r.CreatedAt)
	return b
}

func (b *block) link(h *head) {
	b.head = h
	if h != nil {
		b.height = h.height
	}
}

// Head applies a head. A finalized height above its own is ignored.
func (s *State) Head(h Head) {
	known, c := s.heads.known[h.Hash], &s.heads
	if known != nil {
		h.Height, h.Parent = known.height, ""
	}
	if h.Finalized != nil && *h.Finalized > h.Height {
		h.Finalized = nil
	}
	if known != nil && finalBelow(h) <= known.finalBelow && h.Read >= known.read {
		return
	}
	if known == nil && h.Height < c.floor && s.refill.extend(c, h) {
		s.step.Changed = true
	}
	if known == nil && !c.admit(&h) {
		return
	}
	var touched *segment
	if known != nil {
		touched = known.segment
	} else {
		added := &head{hash: h.Hash, parent: h.Parent, height: h.Height, buried: h.Buried}
		touched = cmp.Or(c.extends(added), c.precedes(added))
	}
	// Lengthening a segment only adds depth, so many such heads are judged once. Around anything else, each state counts.
	reshapes := known == nil && touched == nil
	if reshapes && s.unsettled {
		s.settleAll()
	}
	if touched == nil || touched != s.settled.main || h.Buried > 0 || h.Finalized != nil && !s.hasFinality {
		s.reshaped = true
	}
	s.step.Heads = append(s.step.Heads, h)
	s.step.Changed = true
	s.unsettled = true
	s.apply(h)
	if reshapes {
		s.settleAll()
	}
}

func finalBelow(h Head) uint64 {
	if h.Finalized == nil || *h.Finalized > h.Height {
		return 0
	}
	return *h.Finalized + 1
}

func (s *State) apply(h Head) {
	c := &s.heads
	s.hasFinality = s.hasFinality || finalBelow(h) > 0
	known := c.known[h.Hash]
	if known == nil {
		if h.Parent != "" {
			s.add(h)
		}
		return
	}
	known.finalBelow = max(known.finalBelow, finalBelow(h))
	known.read = min(known.read, h.Read)
	if known.segment == nil {
		c.measure()
		return
	}
	known.segment.finalBelow = max(known.segment.finalBelow, known.finalBelow)
	c.cover(known)
}

func (s *State) add(h Head) {
	added := &head{
		hash: h.Hash, parent: h.Parent, height: h.Height, entry: s.step.Sequence, finalBelow: finalBelow(h),
		time: h.Time, read: h.Read, buried: h.Buried, cameAt: s.step.At,
	}
	s.heads.add(added)
	for _, b := range s.appendBlocksOf(nil, h.Hash) {
		b.link(added)
	}
}

// Rewind forgets the heads from a height up, and any finality that reaches it. Their blocks wait for heads again. An
// orphaned one waits as that, or it would compete for the transactions that went on to another block.
func (s *State) Rewind(from uint64) {
	s.step.RewindFrom, s.step.Changed = &from, true
	s.unsettleAll()
	s.heads.rewind(from)
	s.hasFinality = s.hasFinality && len(s.heads.chain) > 0
	chain := s.heads.chain
	if len(chain) > 0 && chain[len(chain)-1].finalBelow > 0 {
		// The finality that it has kept may be from heads that the journal will no longer hold.
		top := chain[len(chain)-1]
		s.step.Heads = append(s.step.Heads, Head{Block: Block{top.hash, top.height}, Finalized: new(top.finalBelow - 1), Read: top.read})
	}
	for _, b := range s.blocks {
		if b.height < from {
			continue
		}
		b.head, b.height, b.arrival = nil, b.reportedHeight, s.heads.count
		if b.told.BlockState != Orphaned {
			s.rule(b, Ruling{})
		}
	}
}
