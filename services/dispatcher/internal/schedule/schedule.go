// Package schedule decides which delivery goes next, and which must wait in the history. Arrivals, answers and the clock
// go in, and actions come out. It does no I/O and takes no lock.
package schedule

import (
	"time"
)

// Settings is what the scheduler needs to know of an endpoint.
type Settings struct {
	State                  State
	MaxInFlight, RateLimit int
	// Ordered sends the jobs of one entity one at a time, and parks them behind any of the entity's that are parked.
	Ordered bool
	// ClaimedElsewhere says that another dispatcher claims the endpoint's parked jobs.
	ClaimedElsewhere bool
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
	ProjectID, EndpointID string
	// Entity is set for a job whose order matters.
	Entity string
	// A test goes first, to a disabled endpoint too, and is parked only by a stop.
	IsTest bool
	// IsClaimed is set for a job that comes from the history.
	IsClaimed bool
	// MayRepeat is set for a job that may have been sent before. It is parked, since only the history can tell.
	MayRepeat bool
	Bytes     int
	// Delivery is the caller's own.
	Delivery any

	endpoint *endpoint
	arrived  time.Time
	// slice is the slice of time in which it was sent.
	slice int64
	// parkedUnder is set while it is on its way to the history, if later jobs must follow it.
	parkedUnder []*mark
}

// Arrived is when the scheduler was given the job.
func (j *Job) Arrived() time.Time { return j.arrived }

// Actions is what the scheduler asks for. None may block, or call the scheduler.
type Actions interface {
	// Send starts an attempt, which ends with Done. With a rate, it first waits for its place, and then calls Paced.
	// demand is how many of the endpoint's jobs are ready, this one included.
	Send(j *Job, rate, demand int)
	// Park puts a job in the history, or leaves it there if it was claimed, and then calls Parked.
	Park(j *Job)
	// Discard ends a job whose endpoint is gone.
	Discard(j *Job)
	// Refuse fails a test that has too many ahead of it.
	Refuse(j *Job)
	// Claim says that Wants has something to give.
	Claim()
}

// Answer is how a job's time in flight ended. With the zero value no attempt was made, and the job is parked.
type Answer struct {
	Attempted, TimedOut bool
	Took                time.Duration
	// Delivered says that the attempt succeeded, and Unanswered that nothing at all came back.
	Delivered, Unanswered bool
	// OwnFault says that a fault of ours prevented the attempt. The endpoint then rests.
	OwnFault bool
	// Wait is how long the endpoint has asked to be left alone, in place of an attempt.
	Wait time.Duration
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
	// busy counts the projects with an attempt in flight, and queued holds those whose endpoints wait to start.
	busy   int
	queued map[*project]bool
	// latest is the project of the latest arrival, and otherAt when another project last had one.
	latest  *project
	otherAt time.Time
	sweptAt time.Time

	// wanting holds the projects with endpoints that can take parked jobs, in round-robin order.
	wanting []*project
	// All that was parked before recordedUntil is in the history.
	recordedUntil time.Time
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
	e := s.endpoint(j.ProjectID, j.EndpointID)
	settings := s.settings(j.EndpointID)
	j.endpoint, j.arrived, e.usedAt = e, now, now
	if !settings.Ordered || j.IsTest {
		j.Entity = ""
	}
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
	case s.stopped || !j.IsTest && !s.mayQueue(j, settings):
		s.park(j)
		return
	case !j.IsTest:
		e.queue = append(e.queue, j)
	case len(e.tests) < s.limits.Tests:
		e.tests = append(e.tests, j)
	default:
		s.do.Refuse(j)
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
	e := j.endpoint
	p := j.endpoint.project
	settings := s.settings(j.EndpointID)
	e.learn(answer, settings.MaxInFlight, now)
	p.learn(answer, now)
	switch {
	case answer.Attempted:
	case settings.State == Gone:
		s.do.Discard(j)
	case j.Entity != "":
		s.evict(e, j)
	default:
		s.park(j)
	}
	delete(e.sending, j.Entity)
	e.inFlight--
	s.total.inFlight--
	p.inFlight--
	if p.inFlight == 0 {
		s.busy--
	}
	if j.slice == p.slice {
		p.starting--
	}
	s.startReady(p)
	s.start(e, settings)
	s.noteWant(e, settings)
}

// Tick is called at least once in each Slice.
func (s *Scheduler) Tick(now time.Time) {
	s.now = now
	for p := range s.queued {
		s.startReady(p)
	}
	if now.Sub(s.sweptAt) >= sweepEvery {
		s.sweptAt = now
		for _, e := range s.endpoints {
			s.sweep(e)
		}
	}
}

// Stop parks the jobs that haven't begun, and any that arrive later.
func (s *Scheduler) Stop() {
	s.stopped = true
	for _, e := range s.endpoints {
		s.empty(&e.tests, s.park)
		s.evict(e)
	}
}

// sweep parks an endpoint's jobs if they can't start soon, and forgets the endpoint if it is idle.
func (s *Scheduler) sweep(e *endpoint) {
	if e.isIdle() {
		if s.now.Sub(e.usedAt) > forgetAfter {
			s.forget(e)
		}
		return
	}
	settings := s.settings(e.id)
	s.start(e, settings)
	if len(e.queue) > 0 && (settings.State != Active || s.now.Sub(e.queue[0].arrived) > s.limits.LongestWait) {
		s.evict(e)
	}
	s.noteWant(e, settings)
}

// start sends as many of an endpoint's jobs as the budgets allow.
func (s *Scheduler) start(e *endpoint, settings Settings) {
	if settings.State == Gone {
		s.empty(&e.tests, s.do.Discard)
		s.empty(&e.queue, s.do.Discard)
	}
	for !e.isReady && s.startOne(e, settings) {
	}
}

// startOne reports whether it sent a job. An endpoint that only its project's budget holds back is marked ready.
func (s *Scheduler) startOne(e *endpoint, settings Settings) bool {
	if e.pacing || e.inFlight >= s.allowance(e, settings) {
		return false
	}
	from, at := e.next(settings, s.now)
	if at < 0 {
		return false
	}
	p := e.project
	if !s.mayStart(p) {
		s.markReady(e)
		return false
	}
	j := (*from)[at]
	// Moving the jobs before it, which are few, leaves the rest of a long queue alone.
	copy((*from)[1:at+1], (*from)[:at])
	(*from)[0] = nil
	*from = (*from)[1:]
	if j.Entity != "" {
		e.sending[j.Entity] = true
	}
	s.count(j, -1)
	e.inFlight++
	s.total.inFlight++
	p.inFlight++
	if p.inFlight == 1 {
		s.busy++
	}
	p.starting++
	j.slice, e.pacing = p.slice, settings.RateLimit > 0
	s.do.Send(j, settings.RateLimit, len(e.queue)+1)
	return true
}

// empty hands each job of a list to an action.
func (s *Scheduler) empty(list *[]*Job, action func(*Job)) {
	jobs := *list
	*list = nil
	for _, j := range jobs {
		s.count(j, -1)
		action(j)
	}
}
