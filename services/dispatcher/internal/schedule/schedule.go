// Package schedule decides which delivery goes next. Arrivals, answers and the clock go in, and actions come out.
// It does no I/O and takes no lock.
package schedule

import (
	"slices"
	"time"
)

// Settings is what the scheduler needs to know of an endpoint.
type Settings struct {
	State                  State
	MaxInFlight, RateLimit int
	// Ordered keeps new work behind what is parked, and sends the jobs of one entity one at a time.
	Ordered bool
}

// State says whether an endpoint takes deliveries.
type State int

// The states.
const (
	Gone State = iota
	Disabled
	Active
)

// Job is a delivery, from its arrival until an action other than Send, or the call of Done.
type Job struct {
	ProjectID, EndpointID, Entity string
	// A test goes first, to a disabled endpoint too, and is never parked.
	IsTest bool
	// FromLane is set for a job that was parked before.
	FromLane bool
	Bytes    int
	// Delivery is the caller's own.
	Delivery any

	endpoint *endpoint
	arrived  time.Time
	// slice is the slice of time in which it was sent.
	slice int64
}

// Actions is what the scheduler asks for. None may block, or call the scheduler.
type Actions interface {
	// Send starts an attempt, which ends with Done. With a rate, it first waits for its place, and then calls Paced.
	// demand is how many of the endpoint's jobs are ready, this one included.
	Send(j *Job, rate, demand int)
	// Park moves a job to its endpoint's lane, and then calls Parked.
	Park(j *Job)
	// Return hands a job back to the queue or lane that it came from.
	Return(j *Job)
	// Discard ends a job whose endpoint is gone.
	Discard(j *Job)
	// Refuse fails a test that has too many ahead of it.
	Refuse(j *Job)
	// Read says that an endpoint's lane may hold jobs, and that Want may have changed.
	Read(projectID, endpointID string)
}

// Answer is how an attempt ended. The zero value says that none was made.
type Answer struct {
	Attempted, TimedOut bool
	Took                time.Duration
}

// Scheduler holds the jobs of one dispatcher.
type Scheduler struct {
	limits   Limits
	settings func(endpointID string) Settings
	do       Actions

	now       time.Time
	stopped   bool
	endpoints map[string]*endpoint
	projects  map[string]*project
	total     usage
	// busy counts the projects with an attempt in flight, and queued holds those whose endpoints wait for a turn.
	busy   int
	queued map[*project]bool
	// latest is the project of the latest arrival, and otherAt when another project last had one.
	latest  *project
	otherAt time.Time
	sweptAt time.Time
}

// New returns a scheduler with no jobs. It reads an endpoint's settings whenever it needs them.
func New(limits Limits, settings func(endpointID string) Settings, do Actions) *Scheduler {
	return &Scheduler{
		limits: limits, settings: settings, do: do,
		endpoints: map[string]*endpoint{}, projects: map[string]*project{}, queued: map[*project]bool{},
	}
}

// InFlight counts the jobs that have been sent and are not done.
func (s *Scheduler) InFlight() int { return s.total.inFlight }

// Arrive sends, queues or parks a job.
func (s *Scheduler) Arrive(j *Job, now time.Time) {
	s.now = now
	e, settings := s.endpoint(j.ProjectID, j.EndpointID), s.settings(j.EndpointID)
	j.endpoint, j.arrived, e.usedAt = e, now, now
	if s.latest != e.project {
		if s.latest != nil {
			s.otherAt = now
		}
		s.latest = e.project
	}
	switch {
	case settings.State == Gone:
		s.do.Discard(j)
		return
	case s.stopped:
		s.do.Return(j)
		return
	case j.IsTest && len(e.tests) >= s.limits.Tests:
		s.do.Refuse(j)
		return
	case j.IsTest:
		e.tests = append(e.tests, j)
	case j.FromLane || settings.State == Active && s.mayWait(e, settings):
		e.queue = append(e.queue, j)
	default:
		// The queue goes first, so that the lane is in order.
		s.parkQueue(e)
		s.park(j)
		return
	}
	s.count(j, +1)
	s.start(e, settings)
}

// Paced says that a job has had its place under the rate limit, so that the next may wait for one.
func (s *Scheduler) Paced(j *Job, now time.Time) {
	s.now, j.endpoint.pacing = now, false
	s.start(j.endpoint, s.settings(j.EndpointID))
}

// Done ends a job's time in flight.
func (s *Scheduler) Done(j *Job, answer Answer, now time.Time) {
	s.now = now
	e, p, settings := j.endpoint, j.endpoint.project, s.settings(j.EndpointID)
	if answer.Attempted {
		e.learn(answer, settings.MaxInFlight)
	}
	if !j.IsTest {
		delete(e.entities, j.Entity)
	}
	e.inFlight--
	s.total.inFlight--
	if p.inFlight--; p.inFlight == 0 {
		s.busy--
	}
	if j.slice == p.slice {
		p.starting--
	}
	s.takeTurns(p)
	if s.start(e, settings); e.hasLane {
		s.do.Read(p.id, e.id)
	}
}

// Postpone is Done for a job that found its endpoint disabled, and has to wait.
func (s *Scheduler) Postpone(j *Job, now time.Time) {
	if j.FromLane {
		s.do.Return(j)
	} else {
		s.park(j)
	}
	s.Done(j, Answer{}, now)
}

// Tick is called at least once in each Slice.
func (s *Scheduler) Tick(now time.Time) {
	s.now = now
	for p := range s.queued {
		s.takeTurns(p)
	}
	if now.Sub(s.sweptAt) >= sweepEvery {
		s.sweptAt = now
		s.sweep()
	}
}

// Stop returns the jobs that haven't begun, and any that arrive later.
func (s *Scheduler) Stop() {
	s.stopped = true
	for _, e := range s.endpoints {
		s.remove(&e.tests, func(*Job) bool { return true }, s.do.Return)
		s.remove(&e.queue, func(*Job) bool { return true }, s.do.Return)
	}
}

// sweep moves out the jobs that can't start soon, and forgets idle endpoints.
func (s *Scheduler) sweep() {
	for id, e := range s.endpoints {
		if len(e.queue)+len(e.tests) == 0 {
			if e.inFlight+e.parking == 0 && !e.inTurn && s.now.Sub(e.usedAt) > forgetAfter {
				delete(s.endpoints, id)
				if e.project.endpoints--; e.project.endpoints == 0 {
					delete(s.projects, e.project.id)
				}
			}
			continue
		}
		settings := s.settings(id)
		s.start(e, settings)
		first := slices.IndexFunc(e.queue, func(j *Job) bool { return !j.FromLane })
		if first >= 0 && (settings.State != Active || s.now.Sub(e.queue[first].arrived) > s.limits.Patience) {
			s.parkQueue(e)
		}
		if settings.State != Active {
			s.remove(&e.queue, func(*Job) bool { return true }, s.do.Return)
		}
	}
}

// start sends as many of an endpoint's jobs as the budgets allow.
func (s *Scheduler) start(e *endpoint, settings Settings) {
	if settings.State == Gone {
		s.remove(&e.tests, func(*Job) bool { return true }, s.do.Discard)
		s.remove(&e.queue, func(*Job) bool { return true }, s.do.Discard)
	}
	for !e.inTurn && s.startOne(e, settings) {
	}
}

// startOne reports whether it sent a job. An endpoint that only its project's budget holds back waits for a turn.
func (s *Scheduler) startOne(e *endpoint, settings Settings) bool {
	if e.pacing || e.inFlight >= s.allowance(e, settings) {
		return false
	}
	from, at := e.next(settings)
	if at < 0 {
		return false
	}
	p := e.project
	if !s.mayStart(p) {
		s.awaitTurn(e)
		return false
	}
	j := (*from)[at]
	if at == 0 {
		(*from)[0], *from = nil, (*from)[1:]
	} else {
		*from = slices.Delete(*from, at, at+1)
	}
	if settings.Ordered && j.Entity != "" && !j.IsTest {
		e.entities[j.Entity] = true
	}
	s.count(j, -1)
	e.inFlight++
	s.total.inFlight++
	if p.inFlight++; p.inFlight == 1 {
		s.busy++
	}
	p.starting++
	j.slice, e.pacing = p.slice, settings.RateLimit > 0
	s.do.Send(j, settings.RateLimit, len(e.queue)+1)
	return true
}

// remove takes waiting jobs out of a list, and hands each to an action.
func (s *Scheduler) remove(jobs *[]*Job, which func(*Job) bool, action func(*Job)) {
	*jobs = slices.DeleteFunc(*jobs, func(j *Job) bool {
		if !which(j) {
			return false
		}
		s.count(j, -1)
		action(j)
		return true
	})
}
