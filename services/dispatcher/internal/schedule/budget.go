package schedule

import "time"

const (
	// Slice is how long an attempt counts as starting. Until then it mostly uses a processor, and later it mostly waits.
	Slice = 25 * time.Millisecond
	// sharedFor is how long after another project's arrival a project's starts stay limited.
	sharedFor = time.Second
	// An attempt that takes longer than slowReply marks its endpoint as slow.
	slowReply  = time.Second
	sweepEvery = 500 * time.Millisecond
	// forgetAfter is how long an idle endpoint keeps what it has earned.
	forgetAfter = 5 * time.Minute
)

// Limits are the budgets of endpoints and projects.
type Limits struct {
	// Below Spare attempts in flight in all, an endpoint may use its whole MaxInFlight. From there it gets what it has earned.
	Spare int
	// InFlight is divided among the projects that are sending. Past its part, a project's slow endpoints get one attempt each.
	InFlight int
	// Starting is how many of a project's attempts may be starting while another project has work.
	Starting int
	// These bound the jobs that wait in memory, so that a busy, healthy endpoint parks nothing.
	EndpointJobs, ProjectJobs, ProjectBytes int
	// Once all projects together have four projects' worth waiting, each may have only LeastJobs.
	LeastJobs int
	// Patience is how long a job waits in memory before it is parked.
	Patience time.Duration
	// Tests is how many test deliveries may wait for one endpoint.
	Tests int
}

// Usual are the limits of a dispatcher.
var Usual = Limits{
	Spare: 512, InFlight: 4096, Starting: 128,
	EndpointJobs: 512, ProjectJobs: 4096, ProjectBytes: 64 << 20, LeastJobs: 64, Patience: 2 * time.Second, Tests: 64,
}

type usage struct{ inFlight, jobs, bytes int }

type project struct {
	id string
	usage
	endpoints int
	// starting counts the attempts in flight that began in slice.
	starting int
	slice    int64
	// turns holds the endpoints that wait to start: those known to answer quickly, and the others.
	turns [2][]*endpoint
	taken int
}

type endpoint struct {
	id           string
	project      *project
	queue, tests []*Job
	inFlight     int
	// entities are those with an attempt in flight.
	entities map[string]bool
	// earned rises with each answer and halves with each timeout, so hung endpoints can't use up the sockets.
	earned int
	// stalled says that the last attempt timed out, and slow that it took long.
	stalled, slow bool
	// pacing says that a job is waiting for the rate limit, and inTurn that the endpoint is in its project's turns.
	pacing, inTurn bool
	// hasLane says that jobs may be parked. parks counts those ever parked, and parking those still on their way.
	hasLane        bool
	parks, parking int
	usedAt         time.Time
}

func (s *Scheduler) endpoint(projectID, id string) *endpoint {
	e := s.endpoints[id]
	if e == nil {
		if s.projects[projectID] == nil {
			s.projects[projectID] = &project{id: projectID}
		}
		e = &endpoint{id: id, project: s.projects[projectID], earned: 1, entities: map[string]bool{}, usedAt: s.now}
		s.endpoints[id] = e
		e.project.endpoints++
	}
	return e
}

// next finds the first job that may start, in one of the endpoint's lists. Its place is -1 if there is none.
func (e *endpoint) next(settings Settings) (from *[]*Job, at int) {
	if len(e.tests) > 0 && settings.State != Gone {
		return &e.tests, 0
	}
	for i, j := range e.queue {
		if settings.State == Active && !e.entities[j.Entity] {
			return &e.queue, i
		}
	}
	return nil, -1
}

func (e *endpoint) learn(answer Answer, most int) {
	e.stalled, e.slow = answer.TimedOut, answer.Took > slowReply
	if answer.TimedOut {
		e.earned = max(e.earned/2, 1)
	} else {
		e.earned = max(min(e.earned+1, most), 1)
	}
}

// allowance is how many attempts an endpoint may have in flight. It is never 0, so no endpoint waits for another's reply.
func (s *Scheduler) allowance(e *endpoint, settings Settings) int {
	switch {
	case e.slow && e.project.inFlight*s.busy >= s.limits.InFlight:
		return 1
	case e.stalled || s.total.inFlight >= s.limits.Spare:
		return min(e.earned, settings.MaxInFlight)
	}
	return settings.MaxInFlight
}

// count adds a waiting job to the budgets, or takes it off.
func (s *Scheduler) count(j *Job, sign int) {
	for _, u := range []*usage{&s.total, &j.endpoint.project.usage} {
		u.jobs, u.bytes = u.jobs+sign, u.bytes+sign*j.Bytes
	}
}

func (s *Scheduler) hasMemory(p *project) bool {
	l := &s.limits
	crowded := s.total.jobs >= 4*l.ProjectJobs || s.total.bytes >= 4*l.ProjectBytes
	return p.jobs < l.ProjectJobs && p.bytes < l.ProjectBytes && (!crowded || p.jobs < l.LeastJobs)
}

// mayWait reports whether a job from a shared queue may stay in memory.
func (s *Scheduler) mayWait(e *endpoint, settings Settings) bool {
	isNext := len(e.queue) == 0 && !e.pacing && e.inFlight < s.allowance(e, settings)
	if e.hasLane {
		return isNext && !settings.Ordered
	}
	return isNext || !e.stalled && len(e.queue) < s.limits.EndpointJobs && s.hasMemory(e.project)
}

// mayStart keeps one project's burst from filling the processors' queues ahead of another's attempts.
func (s *Scheduler) mayStart(p *project) bool {
	if slice := s.now.UnixNano() / int64(Slice); slice != p.slice {
		p.slice, p.starting = slice, 0
	}
	return p.starting < s.limits.Starting || p == s.latest && s.now.Sub(s.otherAt) > sharedFor
}

func (s *Scheduler) awaitTurn(e *endpoint) {
	kind := 1
	if e.earned > 1 && !e.slow {
		kind = 0
	}
	e.inTurn, e.project.turns[kind], s.queued[e.project] = true, append(e.project.turns[kind], e), true
}

// takeTurns gives each waiting endpoint one start, from the two kinds in turn, while the project's budget lasts.
func (s *Scheduler) takeTurns(p *project) {
	for len(p.turns[0])+len(p.turns[1]) > 0 && s.mayStart(p) {
		p.taken++
		kind := p.taken % 2
		if len(p.turns[kind]) == 0 {
			kind = 1 - kind
		}
		e := p.turns[kind][0]
		p.turns[kind], e.inTurn = p.turns[kind][1:], false
		if s.startOne(e, s.settings(e.id)) {
			s.awaitTurn(e)
		}
	}
	if len(p.turns[0])+len(p.turns[1]) == 0 {
		delete(s.queued, p)
	}
}
