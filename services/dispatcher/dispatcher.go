// Package dispatcher sends attempts, and reports what came of them. Package schedule decides which goes next, and package
// send makes it; the rest connects the two to the broker.
//
// All endpoints share the queues of first attempts and of due retries. What an endpoint can't take now is parked in the
// history, and claimed back when it can, so that one endpoint never delays another.
package dispatcher

import (
	"context"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chainbell/chainbell/services/dispatcher/internal/schedule"
	"github.com/chainbell/chainbell/services/dispatcher/internal/send"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/egress"
)

const (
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
	// ConsoleURL is where the links of chat messages lead, and TelegramURL is the Bot API's.
	ConsoleURL, TelegramURL string
	// Replicas counts the dispatchers that are running.
	Replicas func() int
	Logger   *slog.Logger
}

type service struct {
	Config
	// taking ends when the service is told to stop, and work when the drain's time is up.
	taking, work context.Context

	sender  *send.Sender
	records *records
	pacers  pacers
	// sending makes the attempts, and reporter stores what came of each job.
	sending  *workers
	reporter *batcher
	acks     acks
	claimer  *claimer
	// holdsOrder is set while this replica has the ordered queue.
	holdsOrder atomic.Bool

	// mu guards the scheduler.
	mu        sync.Mutex
	scheduler *schedule.Scheduler
}

// Run dispatches until ctx ends. It then parks what it hasn't begun and finishes the attempts in flight.
func Run(ctx context.Context, cfg Config) error {
	work, cancel := broker.Grace(ctx, DrainTime)
	defer cancel()
	s := &service{
		Config: cfg, taking: ctx, work: work, records: newRecords(cfg.Broker), sending: newWorkers(),
		sender: send.New(send.Config{
			Route: cfg.Route, Box: cfg.Catalog.Box, UserAgent: cfg.UserAgent, Broker: cfg.Broker.Conn,
			ConsoleURL: cfg.ConsoleURL, TelegramURL: cfg.TelegramURL,
		}),
	}
	defer s.sender.Close()
	s.scheduler = schedule.New(schedule.Usual, s.settingsOf, actions{s})
	s.reporter = newBatcher(reportLinger, s.report)
	s.claimer = newClaimer(s)
	defer s.registerGauges()()

	var intake, upkeep sync.WaitGroup
	intake.Go(func() { s.consume(ctx, broker.QueueFirstAttempts) })
	intake.Go(func() { s.consume(ctx, broker.QueueDue) })
	intake.Go(func() { s.consumeOrdered(&upkeep) })
	intake.Go(func() { s.Broker.Every(ctx, 0, "claim parked deliveries", s.claimer.run) })
	upkeep.Go(func() {
		for broker.Sleep(work, schedule.Slice) {
			s.decide(s.scheduler.Tick)
		}
	})
	upkeep.Go(func() {
		for broker.Sleep(work, upkeepEvery) {
			s.acks.touch(time.Now())
			s.pacers.tidy(time.Now())
			s.sending.retire()
		}
	})

	<-ctx.Done()
	s.decide(func(time.Time) { s.scheduler.Stop() })
	intake.Wait()
	s.sending.stop()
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
	ordered := endpoint.Profile().Ordered
	settings := schedule.Settings{
		State: schedule.Disabled, MaxInFlight: endpoint.MaxInFlight, RateLimit: endpoint.RateLimit,
		Ordered: ordered, ClaimedElsewhere: ordered && !s.holdsOrder.Load(),
	}
	if endpoint.ServiceGapSeconds > 0 {
		// The scheduler plans in whole attempts a second. The pacer keeps the exact gap.
		settings.RateLimit = 1
	}
	if endpoint.Active() {
		settings.State = schedule.Active
	}
	return settings
}

// actions carries out what the scheduler decides.
type actions struct{ *service }

func (a actions) Send(j *schedule.Job, rate, demand int) {
	a.sending.run(func() { a.run(jobOf(j), rate, demand) })
}

func (a actions) Park(scheduled *schedule.Job) {
	j := jobOf(scheduled)
	if j.IsTest && !j.IsClaimed {
		// In the history it would wait for its channel to be enabled. A test has a batch to itself, which can go back.
		a.acks.settle([]*job{j}, false)
		return
	}
	j.isParked = true
	if !j.IsClaimed {
		parked.Add(a.work, 1)
	}
	a.reporter.add(j)
}

func (a actions) Discard(j *schedule.Job) { a.reporter.add(jobOf(j)) }

func (a actions) Refuse(scheduled *schedule.Job) {
	j := jobOf(scheduled)
	j.fail(strconv.Itoa(schedule.Usual.Tests) + " test deliveries are already waiting for this endpoint")
	a.reporter.add(j)
}

func (a actions) Claim() { a.claimer.wake() }
