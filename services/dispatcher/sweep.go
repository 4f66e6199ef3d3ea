package dispatcher

import (
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
)

const (
	sweepEvery = 500 * time.Millisecond
	// touchEvery keeps a job from expiring while it waits, however long that is.
	touchEvery = broker.AckWait / 4
	// forgetAfter is how long an idle lane remembers what its channel has earned.
	forgetAfter = 5 * time.Minute
)

// sweep keeps held jobs alive, moves out those that can't start soon, and forgets idle lanes.
func (s *service) sweep(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range s.held {
		if now.Sub(j.touched) > touchEvery && j.msg.InProgress() == nil {
			j.touched = now
		}
	}
	for id, l := range s.lanes {
		if len(l.queue)+len(l.tests) == 0 {
			if l.inFlight+l.parking == 0 && !l.draining && now.Sub(l.usedAt) > forgetAfter {
				delete(s.lanes, id)
			}
			continue
		}
		channel := s.Catalog.Channels.Get(id)
		s.pump(l, channel)
		if len(l.queue) > 0 && (!channel.Active() || now.Sub(l.queue[0].arrived) > laneWait) {
			s.evict(l)
		}
		if !channel.Active() {
			s.waiting -= len(l.queue)
			s.settleLocked(false, l.queue...)
			l.queue = nil
		}
	}
}
