package parking

import (
	"testing"
	"time"
)

func TestTheBudget(t *testing.T) {
	const limit, share = 64 << 20, 4 << 20
	projectOf := func(lane string) string { return lane[:1] }
	for name, tc := range map[string]struct {
		lanes map[string]uint64
		want  int
	}{
		"an empty broker gives a whole share":    {map[string]uint64{}, share >> 10},
		"a project's lanes count together":       {map[string]uint64{"a1": 3000, "a2": 1000}, 96},
		"another project's backlog takes none":   {map[string]uint64{"b1": 4096, "c1": 4096}, share >> 10},
		"full lanes still leave each a little":   {map[string]uint64{"b1": 4096, "c1": 4096, "d1": 4096, "e1": 4096}, share >> 14},
		"a backlog from before the share counts": {map[string]uint64{"a1": 50_000}, 0},
	} {
		o := occupancy{limit: limit, lanes: tc.lanes}
		for _, count := range tc.lanes {
			o.laneCount, o.laneBytes = o.laneCount+count, o.laneBytes+count<<10
		}
		b, got := newBudget(o, projectOf), 0
		for b.takeLane("a", "a1", 1<<10) {
			got++
		}
		if got != tc.want {
			t.Errorf("%s: parked %d KiB, want %d", name, got, tc.want)
		}
	}

	crowded := newBudget(occupancy{timerCount: mostTimers}, projectOf)
	if crowded.takeTimer(1, time.Hour) || !crowded.takeTimer(1, time.Second) {
		t.Error("with many timers, want one only for a retry that is due soon")
	}
	if newBudget(occupancy{limit: limit, timerBytes: 2 * share}, projectOf).takeTimer(1, time.Second) {
		t.Error("a retry got a timer past the retries' share")
	}
}
