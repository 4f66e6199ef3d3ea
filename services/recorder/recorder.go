// Package recorder keeps the history: it writes what the other services publish into the database, and does the upkeep
// that needs both the broker and the database. While the database is down its work waits in the broker.
package recorder

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chainbell/chainbell/services/internal/aside"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/history"
)

// Config is what the recorder needs.
type Config struct {
	Broker  *broker.Broker
	Catalog *catalog.Catalog
	History *history.Store
	// Retention is how long finished and held notifications are kept.
	Retention time.Duration
	// TransactionRetention is how long transactions are, or 0 for good.
	TransactionRetention time.Duration
	// The broker keeps the batches of the last Window, and about WindowSize notifications' worth at most.
	Window     time.Duration
	WindowSize int
	Logger     *slog.Logger
}

type service struct {
	Config
	// All that the broker was given before recordedUntil, in Unix nanoseconds, is in the history.
	recordedUntil atomic.Int64
	// lastEventAt is when the outbox last had an event, in Unix nanoseconds.
	lastEventAt atomic.Int64
	// parked is nil before the first count.
	parked atomic.Pointer[parkedCounts]
	// wroteAt is when a write to the history last began or ended, and burstAt when a long one last ended, in Unix nanoseconds.
	wroteAt, burstAt atomic.Int64
	// asides belongs to the pass that meets deadlines.
	asides aside.Chains
}

// Run records until ctx ends.
func Run(ctx context.Context, cfg Config) error {
	s := &service{Config: cfg}
	if err := s.upgrade(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	work, cancel := broker.Grace(ctx, 5*time.Second)
	defer cancel()
	trim, stop, err := s.newTrimmer()
	if err != nil {
		return err
	}
	defer stop()
	countDifferences, stopCounting := s.newDifferenceCounter()
	defer stopCounting()

	var running sync.WaitGroup
	running.Go(func() { s.record(ctx, work) })
	running.Go(func() { s.recordDeferred(ctx, work) })
	running.Go(func() { s.watchParked(ctx) })
	// Each pass is safe to run in several replicas at once.
	every := func(period time.Duration, what string, pass func(context.Context) error) {
		running.Go(func() { s.Broker.Every(ctx, period, what, pass) })
	}
	every(0, "answer the other services", s.answer)
	every(0, "publish the outbox", s.publishOutbox)
	every(lookEvery, "expire invoices and find stuck payouts", s.meetDeadlines)
	every(lookEvery, "see how far the history is", s.noteProgress)
	every(lookEvery, "send the parked retries of enabled channels", s.newHastener())
	every(time.Second, "trim the duplicate window", trim)
	every(time.Second, "fold the balances", s.foldBalances)
	every(time.Second, "count the balances that differ", countDifferences)
	shortest := min(cfg.Retention, cmp.Or(cfg.TransactionRetention, cfg.Retention))
	every(min(max(shortest/10, time.Second), 10*time.Minute), "expire the history", s.expire)
	running.Wait()
	return nil
}

func (s *service) expire(ctx context.Context) error {
	// A channel that has just been enabled must not lose what it holds.
	if err := s.Catalog.Sync(ctx); err != nil {
		return err
	}
	disabled, deleted := catalog.Inactive(s.Catalog.Channels.All())
	var transactionsBefore time.Time
	if s.TransactionRetention > 0 {
		transactionsBefore = time.Now().Add(-s.TransactionRetention)
	}
	if _, err := s.History.Expire(ctx, time.Now().Add(-s.Retention), transactionsBefore, disabled, deleted); err != nil {
		return err
	}
	return s.forgetDeleted(ctx, deleted)
}
