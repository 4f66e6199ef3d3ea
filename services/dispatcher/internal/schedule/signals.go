package schedule

import "time"

// reachedFor is how long a reply from one of a project's endpoints outweighs the silence of its others.
const reachedFor = time.Minute

// Scales reports whether an endpoint's parked jobs would go sooner with more than so many dispatchers. Each may have
// MaxInFlight attempts, but they share the rate limit, and more attempts don't help an endpoint that fails.
func (s *Scheduler) Scales(endpointID string, dispatchers int) bool {
	e := s.endpoints[endpointID]
	settings := s.settings(endpointID)
	if e == nil || !e.delivers || e.rest > 0 || settings.State != Active || settings.Ordered {
		return false
	}
	// That is how many attempts are in flight when the rate limit is reached.
	atLimit := float64(settings.RateLimit) * e.replyTime.Seconds()
	return settings.RateLimit == 0 || float64(dispatchers*settings.MaxInFlight) < atLimit
}

// Reach counts the projects with recent attempts, by whether any of their endpoints replied. A project counts once
// however much it sends, so that no tenant's fault can pass for one of the network.
func (s *Scheduler) Reach() (reached, unreached int) {
	for _, p := range s.projects {
		switch {
		case p.unansweredAt.After(p.answeredAt.Add(reachedFor)):
			unreached++
		case !p.answeredAt.IsZero():
			reached++
		}
	}
	return reached, unreached
}

func (p *project) learn(answer Answer, now time.Time) {
	switch {
	case answer.Unanswered:
		p.unansweredAt = now
	case answer.Attempted && !answer.OwnFault:
		p.answeredAt = now
	}
}
