package schedule

import "time"

// Want is what the reader of an endpoint's lane needs to know.
type Want struct {
	// Open is false once the lane is not to be read.
	Open bool
	// Jobs is how many to read; 0 until it is worth a request.
	Jobs int
	// Stalled says that the endpoint's last attempt timed out, and Idle that none is in flight.
	Stalled, Idle bool
	// Parking says that jobs are still on their way to the lane.
	Parking bool
	parks   int
}

func (s *Scheduler) park(j *Job) {
	e := j.endpoint
	e.hasLane = true
	e.parks++
	e.parking++
	s.do.Park(j)
}

// parkQueue parks the waiting jobs that came from a shared queue.
func (s *Scheduler) parkQueue(e *endpoint) {
	s.remove(&e.queue, func(j *Job) bool { return !j.FromLane }, s.park)
}

// Parked says that a job has reached the broker, or has been handed back.
func (s *Scheduler) Parked(j *Job) {
	j.endpoint.parking--
	s.do.Read(j.ProjectID, j.EndpointID)
}

// FoundLane says that an endpoint has parked jobs, which another dispatcher may have left.
func (s *Scheduler) FoundLane(projectID, endpointID string, now time.Time) {
	s.now = now
	e := s.endpoint(projectID, endpointID)
	e.hasLane, e.usedAt = true, now
	s.do.Read(projectID, endpointID)
}

// Want says how many of an endpoint's parked jobs it can take: those that can start, and as many again as will soon.
func (s *Scheduler) Want(endpointID string) Want {
	e, settings := s.endpoints[endpointID], s.settings(endpointID)
	if e == nil || !e.hasLane || settings.State != Active || s.stopped {
		return Want{}
	}
	limit := s.allowance(e, settings)
	if settings.RateLimit > 0 {
		limit = min(limit, settings.RateLimit)
	}
	ahead := limit
	switch {
	case e.stalled || !s.hasMemory(e.project):
		ahead = 0
	case settings.Ordered:
		// Far enough to see past an entity with many events.
		ahead = s.limits.EndpointJobs
	case !e.slow:
		ahead = 2 * limit
	}
	want := Want{Open: true, Stalled: e.stalled, Idle: e.inFlight == 0 && !e.inTurn, Parking: e.parking > 0, parks: e.parks}
	if room := limit + ahead - e.inFlight - len(e.queue); room > 0 && room >= ahead/2 {
		want.Jobs = room
	}
	return want
}

// FoundNothing says that a read made for a Want found the lane empty. Unless a job was parked meanwhile, that closes it.
func (s *Scheduler) FoundNothing(endpointID string, want Want) {
	if e := s.endpoints[endpointID]; e != nil && !want.Parking && e.parks == want.parks {
		e.hasLane = false
	}
}
