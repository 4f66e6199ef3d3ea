package recorder

import (
	"context"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
)

// meetDeadlines expires invoices and finds stuck payouts. It first waits for every recorder to write what was published
// before the deadlines passed, so that a payment that is still on its way to the history is never missed.
func (s *service) meetDeadlines(ctx context.Context) error {
	due, err := s.History.Payments.Deadlines(ctx, time.Now())
	if err != nil || due.IsEmpty() {
		return err
	}
	if err := s.Broker.Await(ctx, broker.QueueRecordBatches); err != nil {
		return err
	}
	asideAt, err := s.asides.Latest(ctx, s.Broker)
	if err != nil {
		return err
	}
	// What has just been requeued is no longer aside, and not yet in the history.
	if s.asides.HadAny() {
		if err := s.awaitRequeued(ctx, due.Chains()); err != nil {
			return err
		}
	}
	return s.History.Payments.MeetDeadlines(ctx, due, asideAt)
}

func (s *service) awaitRequeued(ctx context.Context, chainGIDs []string) error {
	for _, gid := range chainGIDs {
		if err := s.Broker.AwaitIngest(ctx, gid); err != nil {
			return err
		}
	}
	return s.Broker.Await(ctx, broker.QueueRecordBatches, broker.QueueRecordDeferred)
}
