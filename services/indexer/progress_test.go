package indexer

import (
	"strings"
	"testing"
	"time"
)

func TestProgress(t *testing.T) {
	var out strings.Builder
	p, start := progress{out: &out}, time.Now()
	for _, step := range []struct{ second, next, latest uint64 }{
		{0, 99, 100}, // following, not backfilling
		{0, 101, 200}, {1, 111, 200}, {5, 151, 200}, {10, 203, 202}, {20, 203, 203},
	} {
		p.report(start.Add(time.Duration(step.second)*time.Second), step.next, step.latest)
	}
	const want = "backfilling blocks 101 to 200\n" +
		"block 150 of 200 (50%), 10.0 blocks/s, about 5s left\n" +
		"caught up at block 202: 102 blocks in 10s\n"
	if out.String() != want {
		t.Errorf("shown:\n%swant:\n%s", &out, want)
	}
}
