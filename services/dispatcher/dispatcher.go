// Package dispatcher signs and sends attempts, and reports what came of them.
//
// All channels share the queues of first attempts and of due retries. What a channel can't take now is parked in its
// own lane in the broker and drained from there, so that one endpoint never delays another.
package dispatcher

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/egress"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

const (
	// intakeBatch is small enough that replicas share a burst.
	intakeBatch = 256
	// DrainTime is the longest that a stop takes: an attempt's timeout, and time to store its outcome.
	DrainTime = 15 * time.Second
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
	transport *http.Transport
	// taking ends when the service is told to stop, and work when the drain's time is up.
	taking, work context.Context

	parker, reporter *batcher
	turns            turns
	// sending makes the attempts, and draining counts the goroutines that read lanes.
	sending  *workers
	draining sync.WaitGroup

	// mu guards what follows, and every lane.
	mu    sync.Mutex
	lanes map[string]*lane
	// held has every job that is not yet settled.
	held              map[source]*job
	inFlight, waiting int
}

// Run dispatches until ctx ends. It then hands back what it hasn't begun and finishes the attempts in flight.
func Run(ctx context.Context, cfg Config) error {
	work, cancel := broker.Grace(ctx, DrainTime)
	defer cancel()
	s := &service{
		Config: cfg, transport: cfg.Route.Transport(), taking: ctx, work: work,
		turns: newTurns(), sending: newWorkers(), lanes: map[string]*lane{}, held: map[source]*job{},
	}
	defer s.transport.CloseIdleConnections()
	s.parker, s.reporter = newBatcher(0, s.storeParked), newBatcher(reportLinger, s.storeOutcomes)
	defer telemetry.Gauge("chainbell.attempts.in_flight", "", "Attempts that this replica is making.", func(observe telemetry.Observe) {
		s.mu.Lock()
		defer s.mu.Unlock()
		observe(float64(s.inFlight))
	})()

	// What is parked is older than anything queued, and an ordered lane must know of it first.
	_ = s.Broker.Retry(ctx, "find the lanes", func() error { return s.findLanes(ctx) })
	var intake, upkeep sync.WaitGroup
	intake.Go(func() { s.Broker.Consume(ctx, broker.QueueFirstAttempts, intakeBatch, s.take) })
	intake.Go(func() { s.Broker.Consume(ctx, broker.QueueDue, intakeBatch, s.take) })
	intake.Go(func() { s.watchLanes(ctx) })
	upkeep.Go(func() {
		for broker.Sleep(work, sweepEvery) {
			s.sweep(time.Now())
			s.sending.retire()
		}
	})

	intake.Wait()
	s.handBack()
	s.draining.Wait()
	s.handBack()
	s.sending.stop()
	s.parker.close()
	s.reporter.close()
	cancel()
	upkeep.Wait()
	return nil
}

// take admits a batch from a shared queue. It waits only when the broker can't store what follows from earlier ones.
func (s *service) take(batch []jetstream.Msg) {
	s.parker.awaitRoom(s.taking)
	s.reporter.awaitRoom(s.taking)
	s.admit(s.read(batch, false))
}

// read decodes messages into jobs, and brings the catalog up to date for them.
func (s *service) read(batch []jetstream.Msg, parked bool) []*job {
	jobs := make([]*job, 0, len(batch))
	revision, current := s.Catalog.Revision(), true
	for _, msg := range batch {
		j, err := newJob(msg, parked)
		if err != nil {
			s.Broker.Reject(s.work, msg, err)
			continue
		}
		wanted := j.GetCatalogRevision()
		current = current && !parked && wanted != 0 && wanted <= revision
		jobs = append(jobs, j)
	}
	catchUp := s.Catalog.Fresh
	if !current {
		catchUp = s.Catalog.Sync
	}
	if s.Broker.Retry(s.taking, "catch up with the catalog", func() error { return catchUp(s.taking) }) != nil {
		for _, j := range jobs {
			broker.Nak(j.msg)
		}
		return nil
	}
	return jobs
}
