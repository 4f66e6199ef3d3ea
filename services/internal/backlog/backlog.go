// Package backlog reports how much work waits at each stage. The figures are the whole installation's, and every service
// reports them, so that they are still there when the service that is behind is down.
package backlog

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/capacity"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/cluster"
	"github.com/chainbell/chainbell/services/internal/retrytimer"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

var stages = map[string][]broker.Queue{
	"dispatch": {broker.QueueFirstAttempts, broker.QueueOrdered},
	"retry":    {broker.QueueDue},
	"schedule": {broker.QueueFailures},
	"record":   {broker.QueueRecordBatches, broker.QueueRecordDeferred, broker.QueueRecordOutcomes, broker.QueueRecordAudit},
}

type stage struct {
	messages uint64
	oldest   time.Duration
}

type snapshot struct {
	stages         map[string]stage
	waiting, aside uint64
	storage        capacity.Storage
	// missing counts the streams' missing replicas, by server.
	missing map[string]int
}

type reader struct {
	broker  *broker.Broker
	catalog *catalog.Catalog
	log     *slog.Logger

	mu     sync.Mutex
	last   *snapshot
	lastAt time.Time
}

// Register adds the gauges, until stop is called.
func Register(b *broker.Broker, c *catalog.Catalog, log *slog.Logger) (stop func()) {
	r := &reader{broker: b, catalog: c, log: log}
	var stops []func()
	gauge := func(name, unit, description string, report func(*snapshot, telemetry.Observe)) {
		stops = append(stops, telemetry.Gauge(name, unit, description, func(observe telemetry.Observe) {
			s := r.snapshot()
			if s != nil {
				report(s, observe)
			}
		}))
	}
	single := func(name, unit, description string, value func(*snapshot) uint64) {
		gauge(name, unit, description, func(s *snapshot, observe telemetry.Observe) { observe(float64(value(s))) })
	}
	gauge(
		"chainbell.backlog.messages",
		"",
		"Work that a stage has not finished: about how many deliveries, or else messages.",
		func(s *snapshot, observe telemetry.Observe) {
			for name, stage := range s.stages {
				observe(float64(stage.messages), "stage", name)
			}
		},
	)
	gauge(
		"chainbell.backlog.oldest_age",
		"s",
		"The age of the oldest message that a stage has not finished.",
		func(s *snapshot, observe telemetry.Observe) {
			for name, stage := range s.stages {
				observe(stage.oldest.Seconds(), "stage", name)
			}
		},
	)
	gauge(
		"chainbell.broker.missing_replicas",
		"",
		"Streams whose replica on a server doesn't answer.",
		func(s *snapshot, observe telemetry.Observe) {
			// This series is always given, so that 0 tells "none missing" from "not known".
			observe(float64(s.missing[cluster.NoServer]), "server", cluster.NoServer)
			for server, streams := range s.missing {
				if server != cluster.NoServer {
					observe(float64(streams), "server", server)
				}
			}
		},
	)
	single("chainbell.retries.waiting", "", "Retries on the broker's timer.", func(s *snapshot) uint64 { return s.waiting })
	single("chainbell.aside.messages", "", "Messages set aside that wait for the operator.", func(s *snapshot) uint64 { return s.aside })
	single(
		"chainbell.storage.used",
		"By",
		"Disk space used by one replica of the streams.",
		func(s *snapshot) uint64 { return s.storage.Used },
	)
	single(
		"chainbell.storage.limit",
		"By",
		"Disk space that the streams may use; 0 if not known.",
		func(s *snapshot) uint64 { return s.storage.Limit },
	)
	stops = append(stops,
		telemetry.Gauge("chainbell.channels.disabled", "", "Disabled channels, by reason.", r.disabled),
		telemetry.Gauge("chainbell.broker.up", "", "1 while this process reaches the broker.", func(observe telemetry.Observe) {
			if r.snapshot() == nil {
				observe(0)
				return
			}
			observe(1)
		}))
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}

func (r *reader) disabled(observe telemetry.Observe) {
	counts := map[string]float64{catalog.DisabledByTenant: 0, catalog.DisabledExhausted: 0, catalog.DisabledGone: 0}
	for _, channel := range r.catalog.Channels.All() {
		if channel.DisabledReason != "" {
			counts[channel.DisabledReason]++
		}
	}
	for reason, count := range counts {
		observe(count, "reason", reason)
	}
}

// snapshot reads the broker once for all the gauges of a collection. It is nil if the broker doesn't answer.
func (r *reader) snapshot() *snapshot {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.lastAt) < 250*time.Millisecond {
		return r.last
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	var err error
	r.last, err = r.read(ctx)
	if err != nil {
		r.log.Debug("could not read the backlog", "error", err)
	}
	r.lastAt = time.Now()
	return r.last
}

func (r *reader) read(ctx context.Context) (*snapshot, error) {
	ingest, err1 := r.broker.Info(ctx, broker.StreamIngest)
	timers, err2 := retrytimer.List(ctx, r.broker)
	aside, err3 := r.broker.Info(ctx, broker.StreamAside)
	storage, err4 := capacity.Read(ctx, r.broker)
	missing, err5 := cluster.MissingReplicas(ctx, r.broker)
	if err := errors.Join(err1, err2, err3, err4, err5); err != nil {
		return nil, err
	}
	s := &snapshot{stages: map[string]stage{"ingest": {}}, aside: aside.Msgs, storage: storage, missing: missing}
	if ingest.Msgs > 0 {
		s.stages["ingest"] = stage{ingest.Msgs, time.Since(ingest.FirstTime)}
	}
	for _, timer := range timers {
		s.waiting += timer.Retries
	}
	for name, queues := range stages {
		var sum stage
		for _, queue := range queues {
			backlog, err := measure(ctx, r.broker, queue)
			if err != nil {
				return nil, err
			}
			sum.messages += backlog.Deliveries
			if !backlog.OldestAt.IsZero() {
				sum.oldest = max(sum.oldest, time.Since(backlog.OldestAt))
			}
		}
		s.stages[name] = sum
	}
	return s, nil
}
