package dispatcher

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/lease"
)

const (
	// intakeSize is how many batches a replica fetches ahead. It is small enough that replicas share a burst.
	intakeSize = 64
	// orderLease is held by the one dispatcher that makes the outbound endpoints' first attempts.
	orderLease = "dispatcher.ordered"
	// inheritWait is how long a new holder of that lease waits to learn what is parked. Past it, order gives way.
	inheritWait = 2 * time.Second
)

func (s *service) consume(ctx context.Context, queue broker.Queue) {
	s.Broker.Consume(ctx, queue, intakeSize, func(messages []jetstream.Msg) {
		for _, msg := range messages {
			// It waits only when the broker can't store what came of earlier batches.
			s.reporter.awaitRoom(s.taking)
			s.take(msg)
		}
	})
}

// take gives a batch's deliveries to the scheduler.
func (s *service) take(msg jetstream.Msg) {
	meta, err1 := msg.Metadata()
	b, deliveries, err2 := broker.DecodeBatch(msg.Headers(), msg.Data())
	if err := errors.Join(err1, err2); err != nil {
		s.Broker.Reject(s.work, msg, err)
		return
	}
	if len(deliveries) == 0 {
		broker.Ack(msg)
		return
	}
	if s.catchUp(b.GetCatalogRevision()) != nil {
		broker.Nak(msg)
		return
	}
	// Most of a batch that comes again may have been sent. While the history can't tell, sending again beats waiting.
	mayRepeat := meta.NumDelivered > 1 && s.claimer.reachesHistory()
	open := s.acks.begin(msg, position{meta.Stream, meta.Sequence.Stream}, len(deliveries), time.Now())
	if open == nil {
		return
	}
	s.observeQueueWait(deliveries[0], time.Now())
	jobs := newJobs(deliveries, open)
	s.decide(func(now time.Time) {
		for _, j := range jobs {
			j.MayRepeat = j.MayRepeat || mayRepeat
			s.scheduler.Arrive(&j.Job, now)
		}
	})
}

// catchUp brings the catalog to a revision, or to the latest if that is 0. It fails only when the service stops.
func (s *service) catchUp(revision uint64) error {
	catchUp := s.Catalog.Sync
	if revision != 0 && revision <= s.Catalog.Revision() {
		catchUp = s.Catalog.Fresh
	}
	if err := s.taking.Err(); err != nil {
		return err
	}
	return s.Broker.Retry(s.taking, "catch up with the catalog", func() error { return catchUp(s.taking) })
}

// consumeOrdered takes the ordered queue whenever this replica has its lease. The lease is kept until work ends, so that
// a successor finds all that this replica parks as it stops.
func (s *service) consumeOrdered(keeping *sync.WaitGroup) {
	s.Broker.Every(s.taking, 0, "take the outbound endpoints' queue", func(ctx context.Context) error {
		held, err := lease.Acquire(ctx, s.Broker, orderLease)
		if err != nil {
			return err
		}
		holding, lost := context.WithCancel(ctx)
		defer lost()
		keeping.Go(func() { held.Keep(s.work, lost) })
		s.holdsOrder.Store(true)
		defer s.holdsOrder.Store(false)
		s.inheritOrder(holding)
		s.consume(holding, broker.QueueOrdered)
		return nil
	})
}

// inheritOrder puts new events behind those that the lease's last holder parked.
func (s *service) inheritOrder(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, inheritWait)
	defer cancel()
	_ = s.Broker.Retry(ctx, "find parked events", func() error {
		if err := s.Broker.Await(ctx, broker.QueueRecordOutcomes); err != nil {
			return err
		}
		due, err := s.claimer.listDue(ctx)
		s.decide(func(now time.Time) {
			for _, id := range due {
				endpoint := s.Catalog.Channels.Get(id)
				if endpoint.Active() && endpoint.Profile().Ordered {
					s.scheduler.Inherit(endpoint.ProjectID, id, now)
				}
			}
		})
		return err
	})
}
