package chain

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
)

// Judging only the blocks that can have moved must tell the same as judging all, at each depth that is watched.
func TestWatchingChangesNoOutcome(t *testing.T) {
	watched := []int64{1, 6}
	policies := []Policy{{AfterBlocks: 3}, {Finalized: true}, {AfterBlocks: 2, AlsoFinal: true, CoinbaseMaturity: 9}}
	outcome := func(step Step) map[string]bool {
		said := map[string]bool{}
		for _, v := range step.Verdicts {
			said[fmt.Sprint(v)] = true
		}
		for _, due := range step.Due {
			for _, depth := range append(watched, 0, Old) {
				if (due.From.Depth < depth) != (due.To.Depth < depth) || due.From.Confirmed != due.To.Confirmed {
					said[fmt.Sprint(due)] = true
				}
			}
		}
		return said
	}
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 4))
		policy := policies[seed%3]
		all, some := newDriver(1000, policy), newDriver(1000, policy)
		some.blocksPerHead = 0
		var top, root uint64 = 5000, 5000
		for i := range 100 {
			var reports []Report
			for range random.IntN(3) {
				height := []uint64{top + 2, root + 1, top - 990}[random.IntN(3)] - random.Uint64N(6)
				key := Key{fmt.Sprint(height, string("aaab"[random.IntN(4)])), Class(random.IntN(3))}
				reports = append(reports, Report{Key: key, Height: height, CreatedAt: 1})
			}
			var heads []Head
			for range random.IntN(4) {
				h := headAt(top+1, ReadAll)
				switch roll := random.IntN(40); {
				case roll < 24:
					top++
				case roll < 33:
					h = headAt(root, ReadNone)
					root--
				case roll < 37:
					h = headAt(top-random.Uint64N(3), ReadAll)
				case roll < 39:
					h.Hash = fmt.Sprint(h.Height, "b")
				default:
					top += 3
					h.Hash, h.Height = fmt.Sprint(top, "a"), top
				}
				if random.IntN(3) == 0 {
					h.Finalized = new(h.Height - random.Uint64N(12))
				}
				heads = append(heads, h)
			}
			play := func(d *driver) map[string]bool {
				return outcome(d.step(func() {
					for _, r := range reports {
						d.Report(r)
					}
					for _, h := range heads {
						d.Head(h)
					}
					if d == some {
						d.Watch(watched)
					}
				}))
			}
			if want, got := play(all), play(some); !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d, step %d:\n got %v\nwant %v", seed, i, got, want)
			}
		}
	}
}

func grow(s *State, height uint64, policy Policy) {
	head := headAt(height, ReadAll)
	head.Finalized = new(uint64(0))
	s.Begin(height, 1, policy)
	s.Report(Report{Key: Key{Hash: head.Hash}, Height: height, CreatedAt: 1})
	s.Head(head)
	s.CarryForward()
	s.Watch([]int64{0, 3})
	s.End()
	s.Gaps()
}

// BenchmarkHead has a tracked transaction in every block. While finality stalls, they all wait.
func BenchmarkHead(b *testing.B) {
	for _, tc := range []struct {
		name   string
		blocks uint64
		policy Policy
	}{
		{"confirming", 30_000, Policy{AfterBlocks: 12}},
		{"stalled at 2000", 2000, Policy{Finalized: true}},
		{"stalled at 60000", 60_000, Policy{Finalized: true}},
	} {
		b.Run(tc.name, func(b *testing.B) {
			s, height := New(10_000), uint64(1)
			for ; height <= tc.blocks; height++ {
				grow(s, height, tc.policy)
			}
			for b.Loop() {
				grow(s, height, tc.policy)
				height++
			}
		})
	}
}

// BenchmarkLinkDownwards is a rescan that links heads below 1,000 blocks with tracked transactions, one to a step.
func BenchmarkLinkDownwards(b *testing.B) {
	for _, count := range []uint64{1000, 9000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			policy := Policy{AfterBlocks: 12}
			for b.Loop() {
				b.StopTimer()
				s := New(10_000)
				for height := range uint64(1000) {
					grow(s, 10_000+height, policy)
				}
				b.StartTimer()
				for i := range count {
					s.Begin(i, 1, policy)
					s.Head(headAt(9999-i, ReadNone))
					s.Watch([]int64{0, 3})
					s.End()
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/float64(count), "ns/head")
		})
	}
}
