package chain

import "testing"

func TestClock(t *testing.T) {
	for name, tc := range map[string]struct {
		// times are those of the heads from height 1 up. -1 leaves a head out.
		times []int64
		span  int
		want  Clock
	}{
		"nothing is confirmed":       {[]int64{10, 20}, 1, Clock{}},
		"the confirmed head's time":  {[]int64{10, 20, 30, 40}, 1, Clock{Time: 20}},
		"when a head came":           {[]int64{0, 0, 0, 0}, 1, Clock{Time: 1}},
		"over a gap":                 {[]int64{10, -1, -1, 40, 50, 60}, 1, Clock{Time: 40, ReadFrom: 4}},
		"below a gap":                {[]int64{10, 20, 30, -1, 50}, 1, Clock{Time: 10, ReadFrom: 5}},
		"the median of eleven":       {[]int64{999, 10, 20, 30, 40, 50, 60, 70, 80, 90, 999, 15, 999, 999}, 11, Clock{Time: 50}},
		"six heads prove the oldest": {[]int64{10, 20, 30, 40, 50, 60, 70, 80}, 11, Clock{Time: 10}},
		"five prove nothing":         {[]int64{10, 20, 30, 40, 50, 60, 70}, 11, Clock{}},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDriver(100, Policy{AfterBlocks: 2})
			for i, time := range tc.times {
				head := headAt(uint64(i+1), ReadAll)
				head.Time = time
				if time >= 0 {
					d.step(func() { d.Head(head) })
				}
			}
			for _, when := range []string{"at first", "after a restart"} {
				if got := d.Clock(d.Status(), tc.span); got != tc.want {
					t.Errorf("%s: got %+v, want %+v", when, got, tc.want)
				}
				d.restart(false)
			}
		})
	}
}
