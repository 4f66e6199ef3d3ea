package retryscheduler

import (
	"testing"
	"time"
)

func TestWhichRetriesGetATimer(t *testing.T) {
	for name, c := range map[string]struct {
		room  timerRoom
		wait  time.Duration
		taken bool
		left  timerRoom
	}{
		"with room":                          {timerRoom{bytes: 500, timers: 2}, time.Hour, true, timerRoom{bytes: 400, timers: 1}},
		"the last bytes":                     {timerRoom{bytes: 1, timers: 2}, time.Hour, true, timerRoom{bytes: -99, timers: 1}},
		"no bytes":                           {timerRoom{timers: 2}, time.Second, false, timerRoom{timers: 2}},
		"too many timers":                    {timerRoom{bytes: 500}, soon + 1, false, timerRoom{bytes: 500}},
		"too many timers, but it's due soon": {timerRoom{bytes: 500}, soon, true, timerRoom{bytes: 400, timers: -1}},
	} {
		if taken := c.room.take(100, c.wait); taken != c.taken || c.room != c.left {
			t.Errorf("%s: taken is %v, and %+v is left", name, taken, c.room)
		}
	}
}
