// Package recorder keeps the history: it writes what the other services publish into the database, and does the upkeep
// that needs both the broker and the database. While the database is down its work waits in the broker.
package recorder

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/parking"
)

// Config is what the recorder needs.
type Config struct {
	Broker  *broker.Broker
	Catalog *catalog.Catalog
	History *history.Store
	// Retention is how long finished and held notifications are kept.
	Retention time.Duration
	// The broker itself recognises the notifications of the last Window, but at most the last WindowSize.
	Window     time.Duration
	WindowSize int
	// HeldLimit is how many of a disabled channel's notifications stay in the broker. The rest move to the history.
	HeldLimit int
	Logger    *slog.Logger
}

type service struct {
	Config
	owners *ownerFinder
}

// Run records until ctx ends.
func Run(ctx context.Context, cfg Config) error {
	s := service{cfg, &ownerFinder{Config: cfg}}
	defer s.owners.release(0)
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

	var running sync.WaitGroup
	running.Go(func() { s.record(ctx, work) })
	running.Go(func() { s.checkDuplicates(ctx) })
	running.Go(func() { s.every(ctx, time.Second, "trim the duplicate window", trim) })
	keeper := &parking.Keeper{Broker: s.Broker, Catalog: s.Catalog, History: s.History, HeldLimit: s.HeldLimit, HeldFor: min(24*time.Hour, s.Retention/2), Logger: s.Logger}
	running.Go(func() {
		// Retry ends only with ctx.
		_ = s.Broker.Retry(ctx, "keep the parked deliveries", func() error { return keeper.Run(ctx) })
	})
	running.Go(func() {
		s.every(ctx, min(max(cfg.Retention/10, time.Second), 10*time.Minute), "expire the history", s.expire)
	})
	running.Wait()
	return nil
}

// every repeats a pass. Each is safe to run in several replicas at once.
func (s service) every(ctx context.Context, period time.Duration, what string, pass func(context.Context) error) {
	for broker.Sleep(ctx, period) {
		if err := s.Broker.Retry(ctx, what, func() error { return pass(ctx) }); err != nil && ctx.Err() == nil {
			s.Logger.Error("upkeep failed", "to", what, "error", err)
		}
	}
}

func (s service) expire(ctx context.Context) error {
	s.owners.release(time.Minute)
	// A channel that has just been enabled must not lose what it holds.
	if err := s.Catalog.Sync(ctx); err != nil {
		return err
	}
	disabled, deleted := catalog.Inactive(s.Catalog.Channels.All())
	if _, err := s.History.Expire(ctx, time.Now().Add(-s.Retention), disabled, deleted); err != nil {
		return err
	}
	return s.forgetDeleted(ctx, deleted)
}
