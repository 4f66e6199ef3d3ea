package chain

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// driver keeps a journal as the producer does, so that a state can be restarted from what would be left of it.
type driver struct {
	*State
	policy   Policy
	journal  []Entry
	sequence uint64
	// progress is what Due last said of each block.
	progress map[string]Progress
}

func newDriver(window uint64, policy Policy) *driver {
	return &driver{State: New(window), policy: policy, progress: map[string]Progress{}}
}

func (d *driver) step(input func()) Step {
	d.Begin(d.sequence+1, 1, d.policy)
	input()
	d.CarryForward()
	step := d.End()
	if step.Changed {
		d.sequence++
		d.journal = append(d.journal, step.Entry)
	}
	for _, due := range step.Due {
		d.progress[due.Hash] = due.To
	}
	return step
}

func (d *driver) restart(isTrimmed bool) {
	if len(d.journal) == 0 {
		return
	}
	if isTrimmed {
		oldest := min(d.OldestEntry(), d.sequence)
		d.journal = slices.DeleteFunc(d.journal, func(e Entry) bool { return e.Sequence < oldest })
	}
	d.State = New(d.window)
	last := len(d.journal) - 1
	for _, e := range d.journal[:last] {
		d.Replay(e)
	}
	d.Resume(d.journal[last])
}

func headAt(height uint64, read Read) Head {
	return Head{Block: Block{fmt.Sprint(height, "a"), height}, Parent: fmt.Sprint(height-1, "a"), Read: read}
}

// run takes inputs such as "5..9", those heads in that order; "5..9:none"; "9b<6a:no_traces"; "skip:5..9"; "rewind:5";
// "tx:5"; and "restart". With "!" after them, heads call themselves final.
func (d *driver) run(script string) {
	number := func(text string) uint64 {
		n, _ := strconv.ParseUint(strings.TrimRight(text, "ab"), 10, 64)
		return n
	}
	reads := map[string]Read{"none": ReadNone, "no_traces": ReadNoTraces}
	for input := range strings.FieldsSeq(script) {
		input, isFinal := strings.CutSuffix(input, "!")
		verb, argument, _ := strings.Cut(input, ":")
		publish := func(h Head) {
			if isFinal {
				h.Finalized = new(h.Height)
			}
			d.step(func() { d.Head(h) })
		}
		name, parent, isNamed := strings.Cut(verb, "<")
		switch {
		case verb == "restart":
			d.restart(true)
		case verb == "rewind":
			d.step(func() { d.Rewind(number(argument)) })
		case verb == "skip":
			from, to, _ := strings.Cut(argument, "..")
			d.step(func() { d.Skip(number(from), number(to)) })
		case verb == "tx":
			key := Key{Hash: argument + "a"}
			d.step(func() { d.progress[key.Hash] = d.Report(Report{Key: key, Height: number(argument), CreatedAt: 1}) })
		case isNamed:
			publish(Head{Block: Block{name, number(name)}, Parent: parent, Read: reads[argument]})
		default:
			first, last, _ := strings.Cut(verb, "..")
			height := number(first)
			for publish(headAt(height, reads[argument])); last != "" && height != number(last); publish(headAt(height, reads[argument])) {
				if height < number(last) {
					height++
				} else {
					height--
				}
			}
		}
	}
}

// describe spells the coverage up to the tip.
func (d *driver) describe() string {
	status := d.Status()
	c := status.Coverage
	if c == nil {
		return "nothing"
	}
	to := c.To
	if status.Tip != nil {
		to = status.Tip.Height
	}
	said := fmt.Sprintf("%d-%d", c.From, to)
	for _, g := range c.Gaps {
		if g.From <= to {
			reason := map[Reason]string{Unread: "unread", NoTraces: "no_traces", Skipped: "skipped"}[g.Reason]
			said += fmt.Sprintf(", %s %d-%d", reason, g.From, min(g.To, to))
		}
	}
	return said
}

func TestCoverage(t *testing.T) {
	for name, tc := range map[string]struct{ script, want string }{
		"links alone read nothing":          {"5..7:none", "nothing"},
		"it starts at the first block read": {"5..7:none 8..9", "8-9"},
		"even below links":                  {"5..7:none 4", "4-7, unread 5-7"},
		"a jump":                            {"1..3 8..9", "1-9, unread 4-7"},
		"a block left unread":               {"1..3 4:none 5", "1-5, unread 4-4"},
		"a later head improves":             {"1..3 4..5:none 6 4:no_traces 5", "1-6, no_traces 4-4"},
		"and never worsens":                 {"1..3 2:none 3:no_traces", "1-3"},
		"a rescan's links erase no gap":     {"1..3 8..9 7..4:none", "1-9, unread 4-7"},
		"and open none":                     {"8..9 7..2:none", "8-9"},
		"a backfill lowers the start":       {"8..9 2..3", "2-9, unread 4-7"},
		"heights with no block":             {"1..3 7a<3a 8", "1-8"},
		"whichever head comes first":        {"1..2 7a<3a 8 3", "1-8"},
		"beside an unread block":            {"1..3 7a<3a:none 8", "1-8, unread 7-7"},
		"they split no gap":                 {"1..3:no_traces 7a<3a:no_traces", "1-7, no_traces 1-7"},
		"a rival that was not read":         {"1..4 3b<2a:none 4b<3b", "1-4, unread 3-3"},
		"a rival that is missing":           {"1..4 5b<4b", "1-5, unread 4-4"},
		"a branch that returns":             {"1..2 3:no_traces 3b<2a 4", "1-4, no_traces 3-3"},
		"a rival where there was no block":  {"1..3 7a<3a 5b<4b", "1-5, unread 4-4"},
		"a skip takes only what is unread":  {"1 2:no_traces 8 skip:1..5", "1-8, no_traces 2-2, skipped 3-5, unread 6-7"},
		"nor what is above the tip":         {"1..3 skip:1..9 8", "1-8, unread 4-7"},
		"a skipped block can be read":       {"1 8 skip:2..7 2 7..3:none", "1-8, skipped 3-7"},
		"a skip outlasts a rewind":          {"1 8 skip:2..7 rewind:2 9", "1-9, skipped 2-7, unread 8-8"},
		"a gap outlasts a rewind":           {"1..3 8..12 rewind:10", "1-9, unread 4-7"},
		"a rewind of every head":            {"5..9 rewind:5", "5-9, unread 5-9"},
		"and the next head":                 {"5..9 rewind:5 restart 12", "5-12, unread 5-11"},
		"to the lowest head held":           {"1..100 rewind:80 restart 101", "1-101, unread 80-100"},
		"into heights with no block":        {"1..3 7a<3a rewind:6 6", "1-6, unread 4-5"},
		"a stray that is rewound":           {"1..3 900 rewind:900", "1-3"},
		"a stray that is passed over":       {"1..3 900 4..5", "1-5"},
		"and forgotten":                     {"1..3 900 4..40 899a<40a 901..902", "1-902, unread 900-900"},
		"an old gap":                        {"1..3 8..100 restart 101..200", "1-200, unread 4-7"},
		"is filled":                         {"1..3 8..100 restart 4..5 restart 101..200 6..7", "1-200"},
		"also if its ends have no block":    {"1..3 12a<8a 13..100 restart 7a<3a 8", "1-100"},
		"but not by a rival":                {"1..3 5..100 4b<3a", "1-100, unread 4-4"},
		"whose rivals move no tip":          {"1..3 8..100 4..5:none 4b<3a", "1-100, unread 5-7"},
		"a long fill keeps the tip":         {"1 80..81 2..70", "1-81, unread 71-79"},
	} {
		d := newDriver(10, Policy{AfterBlocks: 2})
		d.run(tc.script)
		if got := d.describe(); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
		d.restart(true)
		if got := d.describe(); got != tc.want {
			t.Errorf("%s, after a restart: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestADepositInAGapIsConfirmed(t *testing.T) {
	deep, final := Policy{AfterBlocks: 3}, Policy{Finalized: true}
	both := Policy{AfterBlocks: 3, AlsoFinal: true}
	for name, tc := range map[string]struct {
		policy Policy
		script string
		want   bool
	}{
		"by the heads that fill the gap":     {deep, "1..4 20..100 tx:5 5..8", true},
		"but not by too few":                 {deep, "1..4 20..100 tx:5 5..7", false},
		"by forgotten heads":                 {deep, "1..4 6..100 restart tx:5 5", true},
		"through the gap's other blocks":     {deep, "1..4 7..100 tx:5 5 restart 6", true},
		"whose own link was forgotten":       {deep, "1..4 5:none 6..100 tx:5 5", true},
		"not if too few were linked to it":   {deep, "1..4 6..7 20..100 tx:5 5", false},
		"nor after those are rewound":        {deep, "1..4 6..100 rewind:7 tx:5 5", false},
		"by forgotten finality":              {final, "1..4 6..100! tx:5 5", true},
		"but not by depth in its place":      {final, "1..4 6..100 tx:5 5", false},
		"by depth until heads have finality": {both, "tx:5 5..8", true},
		"then not by depth alone":            {both, "4! restart tx:5 5..9", false},
		"nor by finality alone":              {both, "tx:5 5..7!", false},
		"but by both":                        {both, "4! tx:5 5..8 5!", true},
	} {
		d := newDriver(10, tc.policy)
		d.run(tc.script)
		if got := d.progress["5a"]; got.Confirmed != tc.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestACoinbaseWaitsForItsChainsMaturity(t *testing.T) {
	d := newDriver(1000, Policy{AfterBlocks: 40, CoinbaseMaturity: 240})
	d.step(func() { d.Report(Report{Key: Key{"1a", Coinbase}, Height: 1, CreatedAt: 1}) })
	d.run("1..240")
	early := d.progress["1a"]
	d.run("241")
	if mature := d.progress["1a"]; early.Confirmed || !mature.Confirmed {
		t.Errorf("got %+v and then %+v", early, mature)
	}
}

func TestConfirmedHeight(t *testing.T) {
	for _, tc := range []struct {
		policy       Policy
		script, want string
	}{
		{Policy{AfterBlocks: 2}, "5..6", "none"},
		{Policy{AfterBlocks: 2}, "5..7", "5"},
		{Policy{AfterBlocks: 2}, "5..6 9a<6a 10", "6"},
		{Policy{AfterBlocks: 2}, "5..8 20..21", "6"},
		{Policy{Finalized: true}, "5..9", "none"},
		{Policy{Finalized: true}, "5..6! 7..9", "6"},
		{Policy{AfterBlocks: 2, AlsoFinal: true}, "5! 6..9", "5"},
	} {
		d := newDriver(100, tc.policy)
		d.run(tc.script)
		got := "none"
		if height := d.Status().Confirmed; height != nil {
			got = fmt.Sprint(*height)
		}
		if got != tc.want {
			t.Errorf("%+v, %s: got %s, want %s", tc.policy, tc.script, got, tc.want)
		}
	}
}

func TestAJournalWithoutCoverageKeepsItsGaps(t *testing.T) {
	for script, want := range map[string]string{
		"5..9 20..22":   "5-22, unread 10-19",
		"5..100":        "5-100",
		"5..90 95..100": "5-100, unread 91-94",
	} {
		d := newDriver(10, Policy{AfterBlocks: 2})
		d.run(script)
		for i := range d.journal {
			d.journal[i].Status.Coverage = nil
		}
		d.restart(true)
		if got := d.describe(); got != want {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

func TestTooManyGapsAreJoinedAndNoneIsLost(t *testing.T) {
	d := newDriver(10, Policy{})
	for height := uint64(1); height < 10*MaxGaps; height++ {
		d.step(func() { d.Head(headAt(height, Read((height+2)%3))) })
	}
	c := d.Status().Coverage
	for height := uint64(3); height <= c.To; height += 3 {
		if at, ok := c.gapAt(height); !ok || c.Gaps[at].Reason != Unread || len(c.Gaps) > MaxGaps {
			t.Fatalf("block %d is not among the %d gaps as unread", height, len(c.Gaps))
		}
	}
}

// The model is the best read of each height since it was last rewound. The chain never forks here.
func TestCoverageAgreesWithAModel(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 3))
		d := newDriver(8, Policy{AfterBlocks: 2})
		best, skipped := map[uint64]Read{}, map[uint64]bool{}
		var tip, from uint64 = 100, 0
		// A lone head above the tip has been passed over as a stray, and stops counting when it is forgotten.
		dropStrays := func() {
			last := d.Status().Tip
			maps.DeleteFunc(best, func(height uint64, _ Read) bool {
				at, isGap := d.heads.coverage.gapAt(height)
				return last != nil && height > last.Height && isGap && d.heads.coverage.Gaps[at].Reason == Unread
			})
		}
		publish := func(height uint64, read Read) {
			d.step(func() { d.Head(headAt(height, read)) })
			dropStrays()
			if was, ok := best[height]; read != ReadNone && (!ok || read < was) {
				best[height] = read
				delete(skipped, height)
			}
			if read != ReadNone && (from == 0 || height < from) {
				from = height
			}
			tip = max(tip, height)
		}
		for range 150 {
			read := []Read{ReadAll, ReadAll, ReadAll, ReadNoTraces, ReadNone}[random.IntN(5)]
			switch roll := random.IntN(20); {
			case roll < 11:
				publish(tip+1, read)
			case roll < 12:
				height := tip + 2 + random.Uint64N(5)
				publish(height, read)
				publish(height+1, read)
			case roll < 16:
				publish(90+random.Uint64N(tip-90), read)
			case roll < 18:
				d.restart(roll == 16)
			case roll < 19 && from > 0 && d.Status().Tip != nil:
				low := 90 + random.Uint64N(tip-90)
				d.step(func() { d.Skip(low, low+3) })
				dropStrays()
				for height := max(low, from); height <= min(low+3, d.Status().Tip.Height); height++ {
					_, isRead := best[height]
					skipped[height] = !isRead
				}
			case roll == 19:
				low := tip - random.Uint64N(min(tip-91, 30))
				d.step(func() { d.Rewind(low) })
				maps.DeleteFunc(best, func(height uint64, _ Read) bool { return height >= low })
				dropStrays()
				if d.Status().Tip == nil || random.IntN(2) == 0 {
					publish(tip+1, read)
					publish(tip+1, read)
				}
				tip = max(d.Status().Tip.Height, 92)
			}
			c := d.Status().Coverage
			if (c == nil) != (from == 0) || c != nil && c.From != from {
				t.Fatalf("seed %d: got %s, want a start of %d", seed, d.describe(), from)
			}
			if last := d.Status().Tip; c != nil && last != nil && c.To < last.Height {
				t.Fatalf("seed %d: the coverage ends at %d, below the tip", seed, c.To)
			}
			for height := from; c != nil && height <= c.To; height++ {
				want, got := Unread, noGap
				if read, ok := best[height]; ok {
					want = []Reason{noGap, NoTraces}[read]
				} else if skipped[height] {
					want = Skipped
				}
				if at, ok := c.gapAt(height); ok {
					got = c.Gaps[at].Reason
				}
				if got != want {
					t.Fatalf("seed %d: block %d has reason %d, want %d, in %s", seed, height, got, want, d.describe())
				}
			}
		}
	}
}

// While every head is held, the coverage must be what the heads on the chain say, however they came to be there.
func TestCoverageFollowsForks(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 5))
		d := newDriver(1000, Policy{AfterBlocks: 2})
		d.run("10")
		tree := []Head{headAt(10, ReadAll)}
		for i := range 60 {
			parent := tree[len(tree)-1-random.IntN(min(len(tree), 1+4*random.IntN(2)))]
			height := parent.Height + []uint64{1, 1, 1, 1, 3}[random.IntN(5)]
			tree = append(tree, Head{Block: Block{fmt.Sprint("b", i), height}, Parent: parent.Hash})
			h := tree[len(tree)-1-random.IntN(min(len(tree), 1+8*random.IntN(2)))]
			h.Read = Read(random.IntN(3))
			d.step(func() { d.Head(h) })
			switch random.IntN(30) {
			case 0:
				d.step(func() { d.Rewind(max(h.Height-2, 11)) })
			case 1:
				d.restart(true)
			}

			want := map[uint64]Read{}
			for at, on := range d.heads.chain {
				want[on.height] = on.read
				if d.heads.linked(at) {
					below := d.heads.chain[at-1]
					for empty := below.height + 1; empty < on.height; empty++ {
						want[empty] = min(below.read, on.read)
					}
				}
			}
			c := d.Status().Coverage
			for height := c.From; height <= c.To; height++ {
				wanted, got := Unread, noGap
				if read, ok := want[height]; ok {
					wanted = []Reason{noGap, NoTraces, Unread}[read]
				}
				if at, ok := c.gapAt(height); ok {
					got = c.Gaps[at].Reason
				}
				if got != wanted {
					t.Fatalf("seed %d, head %d: block %d has reason %d, want %d, in %s", seed, i, height, got, wanted, d.describe())
				}
			}
		}
	}
}
