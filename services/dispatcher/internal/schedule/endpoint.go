package schedule

import "time"

const (
	// An endpoint whose replies take longer than slowReply is slow.
	slowReply = time.Second
	// After a fault of ours an endpoint rests for firstRest, and then for twice as long each time, up to longestRest.
	firstRest, longestRest = time.Second, 16 * time.Second
	// lookAhead is how far into a queue the scheduler looks for a job whose entity is free.
	lookAhead = 1024
)

type endpoint struct {
	id           string
	project      *project
	queue, tests []*Job
	// claimed counts the jobs in the queue that came from the history.
	claimed  int
	inFlight int
	// sending has the entities with an attempt in flight.
	sending map[string]bool
	// pacing says that a job is waiting for the rate limit, and isReady that the endpoint is in project.ready.
	pacing, isReady bool
	usedAt          time.Time

	// earned rises with each answer and halves with each timeout, so hung endpoints can't use up the sockets.
	earned int
	// stalled says that the last attempt timed out, slow that it took long, and delivers that it succeeded.
	stalled, slow, delivers bool
	// replyTime is a moving average, and 0 before the first reply.
	replyTime time.Duration
	// rest is the length of the latest rest, and 0 once an attempt has been made since.
	rest      time.Duration
	restUntil time.Time

	// hasParked says that the history may have jobs that are due, and isWanting that it is in its project's list.
	hasParked, isWanting bool
	order                order
}

func (s *Scheduler) endpoint(projectID, id string) *endpoint {
	e := s.endpoints[id]
	if e == nil {
		if s.projects[projectID] == nil {
			s.projects[projectID] = &project{id: projectID}
		}
		e = &endpoint{id: id, project: s.projects[projectID], earned: 1, sending: map[string]bool{}, usedAt: s.now}
		s.endpoints[id] = e
		e.project.endpoints++
	}
	return e
}

func (s *Scheduler) forget(e *endpoint) {
	delete(s.endpoints, e.id)
	e.project.endpoints--
	if e.project.endpoints == 0 {
		delete(s.projects, e.project.id)
	}
}

func (e *endpoint) isIdle() bool {
	holdsJobs := len(e.queue)+len(e.tests)+e.inFlight > 0
	return !holdsJobs && !e.isReady && !e.hasParked && !e.isWanting && len(e.order.parked) == 0
}

// next finds the first job that may start, in one of the endpoint's lists. Its place is -1 if there is none.
func (e *endpoint) next(settings Settings, now time.Time) (from *[]*Job, at int) {
	if len(e.tests) > 0 && settings.State != Gone {
		return &e.tests, 0
	}
	if settings.State != Active || now.Before(e.restUntil) {
		return nil, -1
	}
	for i, j := range e.queue[:min(len(e.queue), lookAhead)] {
		if !e.sending[j.Entity] {
			return &e.queue, i
		}
	}
	return nil, -1
}

func (e *endpoint) learn(answer Answer, most int, now time.Time) {
	// Attempts that were in flight together count as one fault.
	if answer.OwnFault && !now.Before(e.restUntil) {
		e.rest = min(max(2*e.rest, firstRest), longestRest)
		e.restUntil = now.Add(e.rest)
	}
	if answer.Wait > 0 {
		// The sender keeps to a longer wait by itself, and forgets it when the channel is edited.
		e.restUntil = now.Add(min(answer.Wait, longestRest))
	}
	if !answer.Attempted || answer.OwnFault {
		return
	}
	e.rest, e.restUntil = 0, time.Time{}
	e.stalled, e.slow = answer.TimedOut, answer.Took > slowReply
	e.delivers = answer.Delivered
	if answer.TimedOut {
		e.earned = max(e.earned/2, 1)
		return
	}
	e.earned = max(min(e.earned+1, most), 1)
	if e.replyTime == 0 {
		e.replyTime = answer.Took
	}
	e.replyTime += (answer.Took - e.replyTime) / 8
}
