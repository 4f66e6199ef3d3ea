package chain

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"testing"
)

// play takes inputs such as "tx:5a", a transaction in block 5a, "6b<5a", a head with its parent, "6b<5a!4", one that
// calls height 4 final, and "rewind:5". "old:" and "mined:" stand for "tx:" with an old or a coinbase transaction.
// It describes the first block that was reported.
func play(s *State, policy Policy, script string) string {
	block := func(name string) Block {
		height, _ := strconv.ParseUint(strings.TrimRight(name, "abc"), 10, 64)
		return Block{name, height}
	}
	classes := map[string]Class{"tx": Ordinary, "old": Aged, "mined": Coinbase}
	var first Key
	said := "unreported"
	describe := func(p Progress) {
		said = map[int64]string{Outside: "orphaned", Old: "old"}[p.Depth]
		said = cmp.Or(said, fmt.Sprint(p.Depth, " deep"))
		if p.Confirmed {
			said += ", confirmed"
		}
	}
	for input := range strings.FieldsSeq(script) {
		s.Begin(1, 1, policy)
		switch verb, name, _ := strings.Cut(input, ":"); {
		case verb == "rewind":
			s.Rewind(block(name).Height)
		case name != "":
			key := Key{name, classes[verb]}
			if p := s.Report(Report{Key: key, Height: block(name).Height, CreatedAt: 1}); first.Hash == "" {
				first = key
				describe(p)
			}
		default:
			input, final, claims := strings.Cut(input, "!")
			name, parent, _ := strings.Cut(input, "<")
			head := Head{Block: block(name), Parent: parent}
			if claims {
				head.Finalized = new(block(final).Height)
			}
			s.Head(head)
		}
		for _, due := range s.End().Due {
			if due.Key == first {
				describe(due.To)
			}
		}
	}
	if missing := s.Status().LowestMissing; missing != nil {
		said += fmt.Sprint("; missing ", *missing)
	}
	return said
}

func TestDepth(t *testing.T) {
	for name, tc := range map[string]struct{ script, want string }{
		"one head short":      {"tx:5a 5a<4a 6a<5a", "1 deep"},
		"the policy confirms": {"tx:5a 5a<4a 6a<5a 7a<6a", "2 deep, confirmed"},
		"a rival doesn't orphan a block before its head": {"5a<4a tx:5b", "0 deep"},
		"a later head on the rival does":                 {"5a<4a tx:5b 6a<5a", "orphaned"},
		"a new hash orphans what is above it":            {"5a<4a tx:6a 6a<5a 5b<4a", "orphaned"},
		"a replaced head again changes nothing":          {"tx:5a 5a<4a 5b<4a 5a<4a", "orphaned"},
		"a descendant brings a branch back":              {"tx:5a 5a<4a 5b<4a 6a<5a", "1 deep"},
		"a shorter branch takes a confirmation back":     {"tx:5a 5a<4a 6a<5a 7a<6a 6b<5a", "1 deep"},
		"an unknown parent leaves a gap":                 {"4a<3a tx:5a 5a<4a 6b<5b", "orphaned; missing 5"},
		"a gap makes triggers wait":                      {"tx:5a 5a<4a 7a<6a 8a<7a", "0 deep; missing 6"},
		"late news of a losing branch keeps the tip":     {"tx:7a 5a<4a 7a<6a 6b<5a 8a<7a 9a<8a", "2 deep, confirmed; missing 6"},
		"a child vouches for a block with no head":       {"tx:5a 6a<5a 7a<6a", "2 deep, confirmed"},
		"skipped heights are no gap and no blocks":       {"tx:5a 5a<4a 9a<5a", "1 deep"},
		"a stray head confirms nothing":                  {"tx:5a 5a<4a 900a<899a", "0 deep; missing 6"},
		"and the chain goes on without it":               {"tx:5a 5a<4a 900a<899a 6a<5a 7a<6a", "2 deep, confirmed"},
		"nor does a report far below it":                 {"900a<899a tx:5a", "0 deep"},
		"one far head on the true parent is one block":   {"tx:5a 5a<4a 900a<5a", "1 deep"},
		"an old one exactly the window below the tip":    {"old:5a 15a<14a", "0 deep"},
		"an old one further below":                       {"old:5a 16a<15a", "old, confirmed"},
		"but not if another block is known there":        {"5b<4a 16b<15b old:5a", "0 deep; missing 6"},
		"a coinbase waits for 100":                       {"mined:5a 5a<4a 6a<5a 7a<6a", "2 deep"},
		"a rewind makes it wait again":                   {"tx:5a 5a<4a 6a<5a 7a<6a rewind:6", "0 deep"},
		"and the same heads count again":                 {"tx:5a 5a<4a 6a<5a rewind:5 5a<4a 6a<5a 7a<6a", "2 deep, confirmed"},
	} {
		if got := play(New(10), Policy{AfterBlocks: 2}, tc.script); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestFinality(t *testing.T) {
	stall := "tx:1a"
	for height := 1; height <= 50; height++ {
		stall += fmt.Sprintf(" %da<%da!0", height, height-1)
	}
	for name, tc := range map[string]struct{ script, want string }{
		"its own head":                     {"tx:5a 5a<4a!5", "0 deep, confirmed"},
		"a linked head":                    {"tx:5a 5a<4a 6a<5a!5", "1 deep, confirmed"},
		"a head again, with more finality": {"tx:5a 5a<4a!4 5a<4a!5", "0 deep, confirmed"},
		"a head that is not linked":        {"tx:5a 5a<4a 8a<7a!7", "0 deep; missing 6"},
		"a head that overstates":           {"4a<3a!999 tx:5a 5a<4a", "0 deep"},
		"a rival's finality":               {"4a<3a 5b<4a!5 tx:5a 5a<4a", "0 deep"},
		"a stall past the window":          {stall, "49 deep"},
		"and its end":                      {stall + " 51a<50a!1", "50 deep, confirmed"},
		"rewound":                          {"tx:5a 5a<4a 6a<5a!6 rewind:6", "0 deep"},
	} {
		if got := play(New(10), Policy{Finalized: true}, tc.script); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestTheStateStaysWithinItsWindow(t *testing.T) {
	following, headless := New(10), New(10)
	for height := 1; height < 500; height++ {
		play(following, Policy{}, fmt.Sprintf("tx:%db %[1]db<%da tx:%[1]da %[1]da<%[2]da", height, height-1))
		play(headless, Policy{}, fmt.Sprintf("tx:%da", height))
	}
	if got := len(following.heads.known) + len(following.byKey); got > 3*2*11 || len(headless.byKey) > 10 {
		t.Errorf("kept %d heads and blocks, and %d blocks without heads", got, len(headless.byKey))
	}
}

func TestAReportUnderAStricterPolicyIsConfirmedByAHeadOfTheSameStep(t *testing.T) {
	s := New(10)
	play(s, Policy{}, "tx:5a 5a<4a")
	s.Begin(2, 1, Policy{AfterBlocks: 1})
	reported := s.Report(Report{Key: Key{Hash: "5a"}, Height: 5, CreatedAt: 1})
	s.Head(Head{Block: Block{"6a", 6}, Parent: "5a"})
	if due := s.End().Due; reported.Confirmed || len(due) != 1 || due[0].From.Confirmed || !due[0].To.Confirmed {
		t.Errorf("reported as %+v, and then due as %+v", reported, due)
	}
}
