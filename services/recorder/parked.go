package recorder

import (
	"context"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/request"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

const (
	lookEvery  = 250 * time.Millisecond
	countEvery = 10 * time.Second
	// longestRetryWait is past twice the longest step of a retry schedule.
	longestRetryWait = 15 * 24 * time.Hour
)

// noteProgress finds how far the recorders together have come. A claim needs that, since a row's notification or its
// outcome may still be in the broker.
func (s *service) noteProgress(ctx context.Context) error {
	began := time.Now()
	err := s.Broker.Await(ctx, broker.QueueRecordBatches, broker.QueueRecordOutcomes)
	if err == nil {
		s.recordedUntil.Store(began.UnixNano())
	}
	return err
}

// newHastener returns the pass that makes a channel's parked retries due once it has been enabled.
func (s *service) newHastener() func(context.Context) error {
	var seen uint64
	hastened := map[string]uint64{}
	return func(ctx context.Context) error {
		changes := s.Catalog.Channels.Changes()
		if changes == seen {
			return nil
		}
		// Its retries may be on their way to the table.
		if err := s.Broker.Await(ctx, broker.QueueRecordOutcomes); err != nil {
			return err
		}
		for _, c := range s.Catalog.Channels.All() {
			if c.EnabledEpoch == hastened[c.ID] || !c.Active() || time.Since(c.UpdatedAt) > longestRetryWait {
				continue
			}
			if err := s.History.Parked.Hasten(ctx, c.ID, c.EnabledEpoch, time.Now()); err != nil {
				return err
			}
			hastened[c.ID] = c.EnabledEpoch
			request.SignalParked(s.Broker, c.ID)
		}
		seen = changes
		return nil
	}
}

// parkedCounts are the whole installation's.
type parkedCounts struct {
	due, later, held int
	// dueOf is by endpoint.
	dueOf map[string]uint64
}

// dueCounts returns the last count of each of the endpoints that had deliveries due.
func (s *service) dueCounts(endpointIDs []string) map[string]uint64 {
	last := s.parked.Load()
	if last == nil {
		return nil
	}
	counts := map[string]uint64{}
	for _, id := range endpointIDs[:min(len(endpointIDs), countedEndpoints)] {
		count := last.dueOf[id]
		if count > 0 {
			counts[id] = count
		}
	}
	return counts
}

// watchParked counts the parked deliveries, and drops those of deleted endpoints, until ctx ends.
func (s *service) watchParked(ctx context.Context) {
	defer telemetry.Gauge(
		"chainbell.history.parked",
		"",
		"Deliveries of active endpoints that wait in the history, by whether they are due.",
		func(observe telemetry.Observe) {
			c := s.parked.Load()
			if c != nil {
				observe(float64(c.due), "due", "true")
				observe(float64(c.later), "due", "false")
			}
		},
	)()
	defer telemetry.Gauge(
		"chainbell.history.held",
		"",
		"Deliveries of disabled channels that wait in the history.",
		func(observe telemetry.Observe) {
			c := s.parked.Load()
			if c != nil {
				observe(float64(c.held))
			}
		},
	)()
	for ctx.Err() == nil {
		began := time.Now()
		// Retry ends only with ctx.
		_ = s.Broker.Retry(ctx, "count the parked deliveries", func() error {
			counts, err := s.countParked(ctx)
			if err == nil {
				s.parked.Store(&counts)
			}
			return err
		})
		// Counting reads every row, so a long table is counted less often.
		broker.Sleep(ctx, min(max(100*time.Since(began), lookEvery), countEvery))
	}
}

func (s *service) countParked(ctx context.Context) (sum parkedCounts, err error) {
	counts, err := s.History.Parked.Count(ctx, time.Now())
	if err != nil || len(counts) == 0 {
		return sum, err
	}
	// An endpoint may be too new for this process's copy of the catalog.
	if err := s.Catalog.Sync(ctx); err != nil {
		return sum, err
	}
	sum.dueOf = map[string]uint64{}
	for id, c := range counts {
		channel := s.Catalog.Channels.Get(id)
		switch {
		case channel.Gone():
			if err := s.History.Parked.Drop(ctx, id); err != nil {
				return sum, err
			}
		case channel.Active():
			sum.due += c.Due
			sum.dueOf[id] = uint64(c.Due)
			sum.later += c.Later
		default:
			sum.held += c.Due + c.Later
		}
	}
	return sum, nil
}
