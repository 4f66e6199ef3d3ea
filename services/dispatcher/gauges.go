package dispatcher

import (
	"time"

	"github.com/chainbell/chainbell/services/internal/telemetry"
)

// registerGauges adds the gauges that read the scheduler, until stop is called.
func (s *service) registerGauges() (stop func()) {
	var stops []func()
	gauge := func(name, description string, read func(telemetry.Observe)) {
		stops = append(stops, telemetry.Gauge(name, "", description, func(observe telemetry.Observe) {
			s.decide(func(time.Time) { read(observe) })
		}))
	}
	gauge("chainbell.attempts.in_flight", "Attempts that this replica is making.", func(observe telemetry.Observe) {
		observe(float64(s.scheduler.InFlight()))
	})
	gauge("chainbell.projects.attempted", "Projects with recent attempts, by whether any got a reply.", func(observe telemetry.Observe) {
		reached, unreached := s.scheduler.Reach()
		observe(float64(reached), "reached", "true")
		observe(float64(unreached), "reached", "false")
	})
	gauge("chainbell.scalable_backlog", "Parked deliveries that more dispatchers would send sooner.", func(observe telemetry.Observe) {
		observe(float64(s.scalableBacklog()))
	})
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}

// scalableBacklog is the whole installation's, since every dispatcher claims for every endpoint that has a backlog.
// It is 0 while the history is away, as no dispatcher can then claim.
func (s *service) scalableBacklog() (deliveries uint64) {
	if !s.claimer.answered.Load() {
		return 0
	}
	dispatchers := s.Replicas()
	for id, count := range s.claimer.dueCounts {
		if s.scheduler.Scales(id, dispatchers) {
			deliveries += count
		}
	}
	return deliveries
}
