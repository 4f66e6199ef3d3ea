package recorder

import (
	"context"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
)

// meetDeadlines expires invoices and finds stuck payouts. It first waits for every recorder to write what was published
// before the deadlines passed, so that a payment that is still on its way to the history is never missed.
func (s *service) meetDeadlines(ctx context.Context) error {
	due, err := s.History.Deadlines(ctx, time.Now())
	if err != nil || due.IsEmpty() {
		return err
	}
	if err := s.Broker.Await(ctx, broker.QueueRecordBatches); err != nil {
		return err
	}
	return s.History.MeetDeadlines(ctx, due)
}
