package schedule

import (
	"math"
	"time"
)

const (
	// Slice is how long an attempt counts as starting. Until then it mostly uses a processor, and later it mostly waits.
	Slice = 25 * time.Millisecond
	// sharedFor is how long after another project's arrival a project's starts stay limited.
	sharedFor  = time.Second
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
	// These bound a project's jobs that wait in memory.
	ProjectJobs, ProjectBytes int
	// Once all projects together have twice that waiting, each may have only LeastJobs.
	LeastJobs int
	// LongestWait is how long a job waits in memory before it is parked. An endpoint queues what it can send in half of it.
	LongestWait time.Duration
	// Tests is how many test deliveries may wait for one endpoint.
	Tests int
	// Claimed is the most parked jobs that one claim asks for, and ParkedEntities the most entities that an ordered
	// endpoint remembers as having some.
	Claimed, ParkedEntities int
}

// Usual are the limits of a dispatcher.
var Usual = Limits{
	Spare: 512, InFlight: 4096, Starting: 128,
	ProjectJobs: 16 << 10, ProjectBytes: 48 << 20, LeastJobs: 64, LongestWait: 5 * time.Second,
	Tests: 64, Claimed: 512, ParkedEntities: 16 << 10,
}

type usage struct{ inFlight, jobs, bytes int }

type project struct {
	id string
	usage
	endpoints int
	// starting counts the attempts in flight that began in slice.
	starting int
	slice    int64
	// ready holds the endpoints that wait to start: those known to answer quickly, and the others.
	ready [2][]*endpoint
	taken int
	// wanting holds the endpoints that can take parked jobs.
	wanting []*endpoint
	// These are the times of its latest attempts with a reply and without one.
	answeredAt, unansweredAt time.Time
}

// allowance is how many attempts an endpoint may have in flight. It is never 0, so no endpoint waits for another's reply.
func (s *Scheduler) allowance(e *endpoint, settings Settings) int {
	switch {
	case e.rest > 0, e.slow && e.project.inFlight*s.busy >= s.limits.InFlight:
		return 1
	case e.stalled || s.total.inFlight >= s.limits.Spare:
		return min(e.earned, settings.MaxInFlight)
	}
	return settings.MaxInFlight
}

// capacity is about how many jobs an endpoint can send in a time. One that has not answered yet is trusted.
func (s *Scheduler) capacity(e *endpoint, settings Settings, within time.Duration) int {
	jobs := math.MaxInt32
	switch {
	case e.stalled || e.rest > 0:
		return 0
	case e.replyTime > 0:
		jobs = int(min(time.Duration(settings.MaxInFlight)*within/e.replyTime, math.MaxInt32))
	}
	if settings.RateLimit > 0 {
		jobs = min(jobs, int(float64(settings.RateLimit)*within.Seconds()))
	}
	return jobs
}

// count adds a waiting job to the budgets, or takes it off.
func (s *Scheduler) count(j *Job, sign int) {
	for _, u := range []*usage{&s.total, &j.endpoint.project.usage} {
		u.jobs += sign
		u.bytes += sign * j.Bytes
	}
	if j.IsClaimed && !j.IsTest {
		j.endpoint.claimed += sign
	}
}

func (s *Scheduler) hasMemory(p *project) bool {
	l := &s.limits
	crowded := s.total.jobs >= 2*l.ProjectJobs || s.total.bytes >= 2*l.ProjectBytes
	return p.jobs < l.ProjectJobs && p.bytes < l.ProjectBytes && (!crowded || p.jobs < l.LeastJobs)
}

// mayQueue reports whether a job that has arrived may wait in memory.
func (s *Scheduler) mayQueue(j *Job, settings Settings) bool {
	e := j.endpoint
	switch {
	case settings.State != Active || s.now.Before(e.restUntil):
		return false
	case j.IsClaimed:
		return !e.order.isUnsettled(s.recordedUntil)
	case j.MayRepeat || e.order.isBehind(j.Entity):
		return false
	case len(e.queue) == 0 && !e.pacing && e.inFlight < s.allowance(e, settings):
		return true
	}
	return len(e.queue) < s.capacity(e, settings, s.limits.LongestWait/2) && s.hasMemory(e.project)
}

// mayStart keeps one project's burst from filling the processors' queues ahead of another's attempts.
func (s *Scheduler) mayStart(p *project) bool {
	slice := s.now.UnixNano() / int64(Slice)
	if slice != p.slice {
		p.slice, p.starting = slice, 0
	}
	return p.starting < s.limits.Starting || p == s.latest && s.now.Sub(s.otherAt) > sharedFor
}

func (s *Scheduler) markReady(e *endpoint) {
	kind := 1
	if e.earned > 1 && !e.slow {
		kind = 0
	}
	e.isReady = true
	e.project.ready[kind] = append(e.project.ready[kind], e)
	s.queued[e.project] = true
}

// startReady gives each waiting endpoint one start, from the two kinds alternately, while the project's budget lasts.
func (s *Scheduler) startReady(p *project) {
	for len(p.ready[0])+len(p.ready[1]) > 0 && s.mayStart(p) {
		p.taken++
		kind := p.taken % 2
		if len(p.ready[kind]) == 0 {
			kind = 1 - kind
		}
		e := p.ready[kind][0]
		p.ready[kind], e.isReady = p.ready[kind][1:], false
		if s.startOne(e, s.settings(e.id)) {
			s.markReady(e)
		}
	}
	if len(p.ready[0])+len(p.ready[1]) == 0 {
		delete(s.queued, p)
	}
}
