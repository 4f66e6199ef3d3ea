package indexer

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

// follow looks at a chain on virtual time. It returns the looks for each block and the longest delay, after the first few blocks.
func follow(usual time.Duration, interval func(block int) time.Duration) (looks float64, slowest time.Duration) {
	const warmUp, blocks = 5, 200
	s, start := schedule{usual: usual}, time.Unix(1e9, 0)
	came := []time.Time{start}
	for block := range warmUp + blocks {
		came = append(came, came[block].Add(interval(block)))
	}
	for now, latest := start.Add(300*time.Millisecond), 0; latest < warmUp+blocks; now = s.next().Add(time.Millisecond) {
		if latest >= warmUp {
			looks++
		}
		for latest < warmUp+blocks && !came[latest+1].After(now) {
			latest++
			if latest > warmUp {
				slowest = max(slowest, now.Sub(came[latest]))
			}
		}
		s.look(now, source.Header{Number: uint64(latest), Time: came[latest].Truncate(time.Second)})
	}
	return looks / blocks, slowest
}

func TestSchedule(t *testing.T) {
	const slot = 12 * time.Second
	random := rand.New(rand.NewPCG(1, 2))
	steady := func(int) time.Duration { return slot }
	var late time.Duration
	for name, tc := range map[string]struct {
		usual    time.Duration
		interval func(block int) time.Duration
		looks    float64
		slowest  time.Duration
	}{
		"a listed chain":     {slot, steady, 3.2, 1100 * time.Millisecond},
		"an unlisted one":    {0, steady, 3.2, 1100 * time.Millisecond},
		"one listed as fast": {2 * time.Second, steady, 3.2, 1100 * time.Millisecond},
		"blocks that take up to a second to arrive": {slot, func(int) time.Duration {
			before := late
			late = time.Duration(random.Int64N(int64(time.Second)))
			return slot + late - before
		}, 4, longestPoll},
		"missed slots": {slot, func(block int) time.Duration { return slot * time.Duration(1+block%20/19) }, 4, 1100 * time.Millisecond},
		"a development chain with a listed id": {slot, func(block int) time.Duration {
			return time.Duration(1+block%2*4) * time.Second
		}, 3.1, 1100 * time.Millisecond},
		"proof of work": {10 * time.Minute, func(int) time.Duration {
			return time.Duration(random.ExpFloat64() * float64(10*time.Minute))
		}, 140, longestPoll + time.Millisecond},
	} {
		if looks, slowest := follow(tc.usual, tc.interval); looks > tc.looks || slowest > tc.slowest {
			t.Errorf("%s: %.1f looks for a block, which waits up to %s; want %.1f and %s", name, looks, slowest, tc.looks, tc.slowest)
		}
	}
}
