package chain

import "testing"

func TestStateOf(t *testing.T) {
	s := New(100)
	play(s, Policy{AfterBlocks: 2}, "5a<4a 6a<5a 7a<6a 6b<5a 7b<6b 8b<7b")
	for named, want := range map[Block]BlockState{
		{"4a", 4}: Confirmed, {"6b", 6}: Confirmed, {"7b", 7}: Included, {"9b", 9}: Included,
		{"6a", 6}: Orphaned, {"5c", 5}: Orphaned, {"6b", 5}: Orphaned,
	} {
		if got, isRemembered := s.StateOf(named); got != want || !isRemembered {
			t.Errorf("StateOf(%v) = %v, %t; want %v", named, got, isRemembered, want)
		}
	}
}

func TestHeightAfter(t *testing.T) {
	s := New(100)
	for i, name := range []string{"a", "b", "c"} {
		s.Begin(1, int64(10*(i+1)), Policy{})
		s.Head(Head{Block: Block{name, uint64(5 + i)}, Parent: string(name[0] - 1)})
		s.End()
	}
	for at, want := range map[int64]uint64{5: 5, 15: 6, 20: 6, 35: 8} {
		if got := s.HeightAfter(at); got != want {
			t.Errorf("HeightAfter(%d) = %d, want %d", at, got, want)
		}
	}
}
