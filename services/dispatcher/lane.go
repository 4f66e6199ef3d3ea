package dispatcher

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/chainbell/chainbell/services/internal/catalog"
)

const (
	// spareInFlight is how many attempts may be in flight in all before a channel is held to what it has earned.
	spareInFlight = 512
	// maxInFlight is how many may be in flight in all before a slow channel is held to one.
	maxInFlight = 4096
	// A lane keeps up to laneQueue jobs waiting in memory, for up to laneWait, so that a busy healthy channel parks
	// nothing. All lanes together keep up to maxWaiting.
	laneQueue  = 512
	laneWait   = 2 * time.Second
	maxWaiting = 4096
	// maxTests is how many test deliveries may wait for one channel. They are never parked.
	maxTests  = 64
	slowReply = time.Second
)

// lane is one channel's state in this replica.
type lane struct {
	id    string
	queue []*job
	// tests go before the queue, and on a disabled channel too.
	tests    []*job
	inFlight int
	// entities are those with a first attempt in flight.
	entities map[string]bool

	// earned rises with each answer and halves with each timeout, so hung endpoints can't use up the sockets.
	earned int
	// stalled says that the last attempt timed out, and slow that it took long.
	stalled, slow bool
	// pacing says that a job is waiting for the rate limit. It alone uses the pacer.
	pacing bool
	pacer  pacer
	target atomic.Pointer[target]

	// backlog says that the broker may hold parked jobs. parks counts those sent there, and parking those on their way.
	backlog        bool
	parks, parking int
	draining       bool
	// wake tells the lane's drainer that something has changed.
	wake   chan struct{}
	usedAt time.Time
}

func (s *service) lane(id string) *lane {
	l := s.lanes[id]
	if l == nil {
		l = &lane{id: id, earned: 1, entities: map[string]bool{}, wake: make(chan struct{}, 1)}
		s.lanes[id] = l
	}
	return l
}

// limit is how many attempts the lane may have in flight, given how many all lanes have.
func (l *lane) limit(channel *catalog.Channel, all int) int {
	switch {
	case all >= maxInFlight && l.slow:
		return 1
	case l.stalled || all >= spareInFlight:
		return min(l.earned, channel.MaxInFlight)
	}
	return channel.MaxInFlight
}

// learn adjusts the allowance to how an attempt ended.
func (l *lane) learn(took time.Duration, timedOut bool, most int) {
	l.stalled, l.slow = timedOut, took > slowReply
	if timedOut {
		l.earned = max(l.earned/2, 1)
	} else {
		l.earned = min(l.earned+1, most)
	}
}

// next removes and returns the first job that may start.
func (l *lane) next(active bool) *job {
	if len(l.tests) > 0 {
		j := l.tests[0]
		l.tests = slices.Delete(l.tests, 0, 1)
		return j
	}
	if !active {
		return nil
	}
	for i, j := range l.queue {
		if !l.entities[j.entity()] {
			if i == 0 {
				l.queue[0], l.queue = nil, l.queue[1:]
			} else {
				l.queue = slices.Delete(l.queue, i, i+1)
			}
			return j
		}
	}
	return nil
}

func (l *lane) signal() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// admit starts, queues or parks each job.
func (s *service) admit(jobs []*job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range jobs {
		if s.held[j.source] != nil {
			// The broker missed our progress and sent it again. Settling the first copy settles both.
			continue
		}
		s.held[j.source] = j
		j.lane = s.lane(j.GetNotification().GetChannelId())
		j.lane.usedAt = j.arrived
		s.place(j, s.Catalog.Channels.Get(j.lane.id))
	}
}

func (s *service) place(j *job, channel *catalog.Channel) {
	l := j.lane
	switch {
	case channel.Gone():
		s.settleLocked(true, j)
		return
	case j.isTest() && len(l.tests) >= maxTests:
		s.refuseTest(j)
		return
	case j.isTest():
		l.tests = append(l.tests, j)
	case j.parked || channel.Active() && s.hasRoom(l, channel):
		l.queue = append(l.queue, j)
	default:
		// The queue goes first, so that the lane in the broker is in order.
		s.evict(l)
		s.park(j)
		return
	}
	s.waiting++
	s.pump(l, channel)
}

// hasRoom reports whether a job from a shared queue may stay in memory.
func (s *service) hasRoom(l *lane, channel *catalog.Channel) bool {
	startsNow := len(l.queue) == 0 && !l.pacing && l.inFlight < l.limit(channel, s.inFlight)
	if l.backlog {
		return startsNow && !profileOf(channel).ordered
	}
	return startsNow || !l.stalled && len(l.queue) < laneQueue && s.waiting < maxWaiting
}

// pump starts as many of the lane's jobs as it may.
func (s *service) pump(l *lane, channel *catalog.Channel) {
	if channel.Gone() {
		s.settleLocked(true, s.clear(l)...)
		return
	}
	for s.taking.Err() == nil && !l.pacing && l.inFlight < l.limit(channel, s.inFlight) {
		j := l.next(channel.Active())
		if j == nil {
			return
		}
		if entity := j.entity(); entity != "" {
			l.entities[entity] = true
		}
		s.waiting--
		s.inFlight++
		l.inFlight++
		l.pacing = channel.RateLimit > 0
		rate, demand := channel.RateLimit, len(l.queue)+1
		s.sending.run(func() { s.run(j, rate, demand) })
	}
}

// release ends a job's time in flight.
func (s *service) release(j *job) {
	l := j.lane
	delete(l.entities, j.entity())
	s.inFlight--
	l.inFlight--
	s.pump(l, s.Catalog.Channels.Get(l.id))
	l.signal()
}

// evict parks the waiting jobs that came from a shared queue.
func (s *service) evict(l *lane) {
	l.queue = slices.DeleteFunc(l.queue, func(j *job) bool {
		if !j.parked {
			s.waiting--
			s.park(j)
		}
		return !j.parked
	})
}

// clear removes and returns all the waiting jobs.
func (s *service) clear(l *lane) []*job {
	jobs := slices.Concat(l.tests, l.queue)
	l.tests, l.queue = nil, nil
	s.waiting -= len(jobs)
	return jobs
}

// handBack returns the jobs that haven't begun to the broker, for another replica.
func (s *service) handBack() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.lanes {
		s.settleLocked(false, s.clear(l)...)
	}
}
