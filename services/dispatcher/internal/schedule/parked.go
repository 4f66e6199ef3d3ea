package schedule

import "time"

// claimAhead is how much sending an endpoint's claimed jobs should last for.
const claimAhead = time.Second

// Want asks the history for an endpoint's parked jobs.
type Want struct {
	EndpointID string
	Jobs       int
}

func (s *Scheduler) park(j *Job) {
	if j.Entity != "" {
		j.parkedUnder = append(j.parkedUnder, j.endpoint.order.markOf(j.Entity, s.limits.ParkedEntities))
	}
	for _, m := range j.parkedUnder {
		m.unstored++
	}
	s.do.Park(j)
}

// evict parks some jobs that were sent and made no attempt, and then an endpoint's whole queue.
func (s *Scheduler) evict(e *endpoint, unsent ...*Job) {
	park := func(j *Job) {
		if j.Entity != "" {
			j.parkedUnder = append(j.parkedUnder, &e.order.evicted)
		}
		s.park(j)
	}
	for _, j := range unsent {
		park(j)
	}
	s.empty(&e.queue, park)
}

// Parked says that the broker has taken a parked job for the history.
func (s *Scheduler) Parked(j *Job, now time.Time) {
	for _, m := range j.parkedUnder {
		m.unstored--
		m.storedAt = now
	}
}

// FoundParked says that the history has jobs that are due for an endpoint.
func (s *Scheduler) FoundParked(projectID, endpointID string, now time.Time) {
	s.now = now
	settings := s.settings(endpointID)
	if settings.State == Active && !settings.ClaimedElsewhere {
		e := s.endpoint(projectID, endpointID)
		e.hasParked, e.usedAt = true, now
		s.noteWant(e, settings)
	}
}

// Inherit is FoundParked for an ordered endpoint whose jobs another dispatcher parked. Their entities are not known, so
// all new jobs go behind them.
func (s *Scheduler) Inherit(projectID, endpointID string, now time.Time) {
	s.FoundParked(projectID, endpointID, now)
	s.endpoint(projectID, endpointID).order.markOf(anyEntity, 0)
}

// noteWant puts an endpoint in line for the next claim, if it can take parked jobs.
func (s *Scheduler) noteWant(e *endpoint, settings Settings) {
	if e.hasParked && (settings.State != Active || settings.ClaimedElsewhere) {
		e.hasParked = false
	}
	if !e.hasParked || e.isWanting || s.room(e, settings) == 0 {
		return
	}
	p := e.project
	if len(p.wanting) == 0 {
		s.wanting = append(s.wanting, p)
	}
	p.wanting = append(p.wanting, e)
	e.isWanting = true
	s.do.Claim()
}

// room is how many parked jobs an endpoint can take: those that can start, and those that will soon. It is 0 until a
// claim is worth making.
func (s *Scheduler) room(e *endpoint, settings Settings) int {
	if s.stopped || settings.State != Active || s.now.Before(e.restUntil) || e.order.isUnsettled(s.recordedUntil) {
		return 0
	}
	limit := s.allowance(e, settings)
	if settings.RateLimit > 0 {
		limit = 1
	}
	ahead := 0
	if e.replyTime > 0 && s.hasMemory(e.project) {
		ahead = min(s.capacity(e, settings, claimAhead), 2*s.limits.Claimed)
	}
	// New jobs may keep a quick endpoint busy for good, and its parked ones must get their share all the same.
	room := max(limit-e.inFlight, 0) + ahead - e.claimed
	if room < max(ahead/2, 1) {
		return 0
	}
	return min(room, s.limits.Claimed)
}

// Wants says what to claim. It goes round-robin over projects, and over each one's endpoints. Claimed must follow.
func (s *Scheduler) Wants(now time.Time) (wants []Want) {
	s.now = now
	for total := 0; len(s.wanting) > 0 && total < s.limits.Claimed; {
		p := s.wanting[0]
		e := p.wanting[0]
		s.wanting, p.wanting = s.wanting[1:], p.wanting[1:]
		if len(p.wanting) > 0 {
			s.wanting = append(s.wanting, p)
		}
		e.isWanting = false
		jobs := s.room(e, s.settings(e.id))
		if jobs > 0 {
			// Clearing it now keeps a FoundParked that comes before the claim's answer.
			e.hasParked, e.usedAt = false, now
			wants = append(wants, Want{e.id, jobs})
			total += jobs
		}
	}
	return wants
}

// Claimed ends a claim, whose jobs have arrived. drained has the wanted endpoints that have no more.
func (s *Scheduler) Claimed(wants []Want, drained map[string]bool, now time.Time) {
	s.now = now
	for i := range wants {
		// The first may have filled the whole answer, so it goes last.
		e := s.endpoints[wants[(i+1)%len(wants)].EndpointID]
		if e == nil {
			// It was forgotten during a long outage. The next listing finds its jobs.
			continue
		}
		if drained[e.id] {
			e.order.drained(s.recordedUntil)
		} else {
			e.hasParked = true
		}
		s.noteWant(e, s.settings(e.id))
	}
}

// Recorded says that all that was parked before a time is in the history. It comes before the rest of a claim's answer.
func (s *Scheduler) Recorded(until time.Time) {
	if until.After(s.recordedUntil) {
		s.recordedUntil = until
	}
}

// FoundOnly says that no endpoints but these have a parked job that is due.
func (s *Scheduler) FoundOnly(due map[string]bool) {
	for id, e := range s.endpoints {
		if !due[id] {
			e.order.drained(s.recordedUntil)
		}
	}
}
