package chain

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
)

// play takes inputs such as "tx:5a", a transaction in block 5a, and "6b<5a", a head with its parent. It describes what
// the last one caused.
func play(s *State, script string) string {
	block := func(name string) Block {
		height, _ := strconv.ParseUint(name[:len(name)-1], 10, 64)
		return Block{name, height}
	}
	var effects Effects
	for input := range strings.FieldsSeq(script) {
		var due Due
		if name, ok := strings.CutPrefix(input, "tx:"); ok {
			due, _ = s.Report(block(name), 1)
		} else {
			name, parent, _ := strings.Cut(input, "<")
			s.Head(Head{Block: block(name), Parent: parent})
		}
		if effects = s.Take(); due.To > 0 {
			effects.Due = append(effects.Due, due)
		}
	}
	var said []string
	for _, v := range effects.Verdicts {
		said = append(said, v.Hash+" "+[]string{"included", "confirmed", "orphaned"}[v.Standing])
	}
	for _, d := range effects.Due {
		said = append(said, strings.Replace(fmt.Sprintf("%s due %d-%d", d.Hash, d.From, d.To), fmt.Sprint(uint64(math.MaxUint64)), "any", 1))
	}
	if missing := s.Status().LowestMissing; missing != nil {
		said = append(said, fmt.Sprint("missing ", *missing))
	}
	return strings.Join(said, ", ")
}

func TestState(t *testing.T) {
	for name, tc := range map[string]struct{ script, want string }{
		"a depth that nobody waits for is not due":          {"tx:5a 5a<4a 6a<5a", ""},
		"the policy confirms":                               {"tx:5a 5a<4a 6a<5a 7a<6a", "5a confirmed, 5a due 1-2"},
		"a rival doesn't orphan a block before its head":    {"5a<4a tx:5b", ""},
		"a later head on the rival does":                    {"5a<4a tx:5b 6a<5a", "5b orphaned"},
		"a new hash orphans what is above it":               {"5a<4a tx:6a 6a<5a 5b<4a", "6a orphaned"},
		"a replaced head again changes nothing":             {"tx:5a 5a<4a 5b<4a 5a<4a", ""},
		"a descendant brings a branch back":                 {"tx:5a 5a<4a 5b<4a 6a<5a", "5a included"},
		"a shorter branch takes a confirmation back":        {"tx:5a 5a<4a 6a<5a 7a<6a 6b<5a", "5a included"},
		"and regaining it repeats nothing":                  {"tx:5a 5a<4a 6a<5a 7a<6a 6b<5a 7b<6b", "5a confirmed"},
		"an unknown parent leaves a gap":                    {"4a<3a tx:5a 5a<4a 6b<5b", "5a orphaned, missing 5"},
		"a gap makes triggers wait":                         {"tx:5a 5a<4a 7a<6a 8a<7a", "missing 6"},
		"late news of a losing branch keeps the tip":        {"tx:7a 5a<4a 7a<6a 6b<5a 8a<7a 9a<8a", "7a confirmed, 7a due 1-2, missing 6"},
		"a child vouches for a block with no head":          {"tx:5a 6a<5a 7a<6a", "5a confirmed, 5a due 1-2"},
		"skipped heights are no gap and no blocks":          {"tx:5a 5a<4a 9a<5a 12a<9a", "5a confirmed, 5a due 1-2"},
		"exactly the window below the tip is not yet final": {"tx:5a 5a<4a 15a<14a", "missing 6"},
		"further below is final, even across a gap":         {"tx:5a 5a<4a 16a<15a", "5a confirmed, 5a due 0-any, missing 6"},
		"but not if it is known to be off the chain":        {"tx:5a 5a<4a 5b<4a 16b<15b", "missing 6"},
		"a report below the floor fires at once":            {"16a<15a tx:5a", "5a confirmed, 5a due 0-any"},
		"a head below the floor is ignored":                 {"tx:16a 16a<15a 5b<4b", ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := New(10)
			s.Depths = []uint64{2, 7}
			s.SetPolicy(Policy{AfterBlocks: 2})
			if got := play(s, tc.script); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestTheStateStaysWithinItsWindow(t *testing.T) {
	following, headless := New(10), New(10)
	for height := 1; height < 500; height++ {
		play(following, fmt.Sprintf("tx:%db %[1]db<%da tx:%[1]da %[1]da<%[2]da", height, height-1))
		play(headless, fmt.Sprintf("tx:%da", height))
	}
	if got := len(following.heads.known) + len(following.byHash); got > 2*2*11 || len(headless.byHash) > 10 {
		t.Errorf("kept %d heads and blocks, and %d blocks without heads", got, len(headless.byHash))
	}
}

// BenchmarkHead has a tracked transaction in every block of a full window.
func BenchmarkHead(b *testing.B) {
	s := New(10_000)
	s.SetPolicy(Policy{AfterBlocks: 12})
	height := uint64(0)
	grow := func() {
		height++
		block := Block{strconv.FormatUint(height, 10), height}
		s.Report(block, 1)
		s.Head(Head{Block: block, Parent: strconv.FormatUint(height-1, 10)})
		s.Take()
	}
	for range 10_000 {
		grow()
	}
	for b.Loop() {
		grow()
	}
}
