// Package dispatcher sends attempts, and reports what came of them. Package schedule decides which goes next, and package
// send makes it; the rest connects the two to the broker.
//
// All endpoints share the queues of first attempts and of due retries. What an endpoint can't take now is parked, and read
// back from its own lane, so that one endpoint never delays another.
package dispatcher

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/dispatcher/internal/schedule"
	"github.com/chainbell/chainbell/services/dispatcher/internal/send"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/egress"
	"github.com/chainbell/chainbell/services/internal/parking"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

const (
	// intakeBatch is small enough that replicas share a burst.
	intakeBatch = 256
	// DrainTime is the longest that a stop takes: an attempt's timeout, and time to store its outcome.
	DrainTime   = 15 * time.Second
	upkeepEvery = 500 * time.Millisecond
)

// Config is what the dispatcher needs.
type Config struct {
	Broker  *broker.Broker
	Catalog *catalog.Catalog
	Route   egress.Route
	// UserAgent is sent unless a channel has its own.
	UserAgent string
	Logger    *slog.Logger
}

type service struct {
	Config
	// taking ends when the service is told to stop, and work when the drain's time is up.
	taking, work context.Context

	sender           *send.Sender
	lot              *parking.Lot
	bodies           *parking.Bodies
	parker, reporter *batcher
	hand             hand
	pacers           pacers
	turns            *turns
	// sending makes the attempts, and reading counts the goroutines that read lanes.
	sending *workers
	reading sync.WaitGroup

	// mu guards the scheduler, and the lanes' readers by endpoint.
	mu        sync.Mutex
	scheduler *schedule.Scheduler
	readers   map[string]*reader
}

// Run dispatches until ctx ends. It then hands back what it hasn't begun and finishes the attempts in flight.
func Run(ctx context.Context, cfg Config) error {
	work, cancel := broker.Grace(ctx, DrainTime)
	defer cancel()
	s := &service{
		Config: cfg, taking: ctx, work: work, sender: send.New(cfg.Route, cfg.Catalog.Box, cfg.UserAgent),
		lot: parking.NewLot(cfg.Broker, cfg.Catalog), bodies: parking.NewBodies(cfg.Broker), turns: newTurns(), sending: newWorkers(), readers: map[string]*reader{},
	}
	defer s.sender.Close()
	s.scheduler = schedule.New(schedule.Usual, s.settingsOf, actions{s})
	s.parker, s.reporter = newBatcher(0, s.storeParked), newBatcher(reportLinger, s.storeOutcomes)
	defer telemetry.Gauge("chainbell.attempts.in_flight", "", "Attempts that this replica is making.", func(observe telemetry.Observe) {
		s.decide(func(time.Time) { observe(float64(s.scheduler.InFlight())) })
	})()

	// What is parked is older than anything queued, and an ordered endpoint must know of it first.
	_ = s.Broker.Retry(ctx, "find the lanes", func() error { return s.findLanes(ctx) })
	var intake, upkeep sync.WaitGroup
	intake.Go(func() { s.Broker.Consume(ctx, broker.QueueFirstAttempts, intakeBatch, s.take) })
	intake.Go(func() { s.Broker.Consume(ctx, broker.QueueDue, intakeBatch, s.take) })
	intake.Go(func() { s.watchLanes(ctx) })
	upkeep.Go(func() {
		for broker.Sleep(work, schedule.Slice) {
			s.decide(s.scheduler.Tick)
		}
	})
	upkeep.Go(func() {
		for broker.Sleep(work, upkeepEvery) {
			s.hand.touch(time.Now())
			s.pacers.tidy(time.Now())
			s.sending.retire()
		}
	})

	<-ctx.Done()
	s.decide(func(time.Time) { s.scheduler.Stop() })
	intake.Wait()
	s.reading.Wait()
	s.sending.stop()
	s.parker.close()
	s.reporter.close()
	cancel()
	upkeep.Wait()
	return nil
}

// decide gives the scheduler an input.
func (s *service) decide(input func(now time.Time)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	input(time.Now())
}

func (s *service) settingsOf(endpointID string) schedule.Settings {
	endpoint := s.Catalog.Channels.Get(endpointID)
	if endpoint.Gone() {
		return schedule.Settings{State: schedule.Gone}
	}
	settings := schedule.Settings{State: schedule.Disabled, MaxInFlight: endpoint.MaxInFlight, RateLimit: endpoint.RateLimit, Ordered: endpoint.Profile().Ordered}
	if endpoint.Active() {
		settings.State = schedule.Active
	}
	return settings
}

// take admits a batch from a shared queue. It waits only when the broker can't store what follows from earlier ones.
func (s *service) take(batch []jetstream.Msg) {
	s.parker.awaitRoom(s.taking)
	s.reporter.awaitRoom(s.taking)
	s.admit(batch, false)
}

// admit decodes messages, brings the catalog up to date for them, and gives them to the scheduler.
func (s *service) admit(batch []jetstream.Msg, fromLane bool) {
	jobs := make([]*job, 0, len(batch))
	revision, current := s.Catalog.Revision(), true
	for _, msg := range batch {
		if broker.IsBodySubject(msg.Subject()) {
			broker.Ack(msg)
			continue
		}
		j, err := newJob(msg, fromLane)
		if err != nil {
			s.Broker.Reject(s.work, msg, err)
			continue
		}
		wanted := j.delivery.GetCatalogRevision()
		current = current && !fromLane && wanted != 0 && wanted <= revision
		jobs = append(jobs, j)
	}
	catchUp := s.Catalog.Fresh
	if !current {
		catchUp = s.Catalog.Sync
	}
	jobs = s.hand.take(jobs)
	if s.Broker.Retry(s.taking, "catch up with the catalog", func() error { return catchUp(s.taking) }) != nil {
		s.hand.settle(handBack, jobs...)
		return
	}
	s.decide(func(now time.Time) {
		for _, j := range jobs {
			s.scheduler.Arrive(&j.Job, now)
		}
	})
}

// actions carries out what the scheduler decides.
type actions struct{ *service }

func (a actions) Send(j *schedule.Job, rate, demand int) {
	a.sending.run(func() { a.run(jobOf(j), rate, demand) })
}

func (a actions) Park(j *schedule.Job)    { a.parker.add(jobOf(j)) }
func (a actions) Return(j *schedule.Job)  { a.hand.settle(handBack, jobOf(j)) }
func (a actions) Discard(j *schedule.Job) { a.hand.settle(finish, jobOf(j)) }
func (a actions) Refuse(j *schedule.Job)  { a.refuseTest(jobOf(j)) }

func (a actions) Read(projectID, endpointID string) { a.wakeReader(projectID, endpointID) }
