// Package chainwatch watches every chain for unread gaps, which it shows the operator, and for stalls, of which it tells
// the tenants.
package chainwatch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/chainstatus"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

const (
	watchEvery = 2 * time.Second
	// stuckAfter is how long a gap must keep its size to count as not shrinking.
	stuckAfter = 10 * time.Second
)

// Watcher is one process's view of the chains. Any number may run at once.
type Watcher struct {
	Broker  *broker.Broker
	Catalog *catalog.Catalog
	Logger  *slog.Logger
	// Announces makes this process one of those that tell the tenants.
	Announces bool

	chains atomic.Pointer[[]watched]
}

// watched is a chain that has had a head.
type watched struct {
	gid       string
	unread    []chainstatus.UnreadGap
	isStalled bool
}

// Run watches until ctx ends.
func (w *Watcher) Run(ctx context.Context) error {
	defer w.registerGauges()()
	// Retry ends only with ctx.
	_ = w.Broker.Retry(ctx, "watch the chains", func() error {
		for {
			if err := w.pass(ctx, time.Now()); err != nil {
				return err
			}
			if !broker.Sleep(ctx, watchEvery) {
				return nil
			}
		}
	})
	return nil
}

func (w *Watcher) last() []watched {
	chains := w.chains.Load()
	if chains != nil {
		return *chains
	}
	return nil
}

func (w *Watcher) pass(ctx context.Context, now time.Time) error {
	var chains []watched
	var failures []error
	for _, listed := range w.Catalog.Blockchains.All() {
		var before *watched
		i := slices.IndexFunc(w.last(), func(c watched) bool { return c.gid == listed.GID })
		if i >= 0 {
			before = &w.last()[i]
		}
		chain, err := w.look(ctx, listed.GID, before, now)
		if err != nil {
			// What was last known stands, and the other chains are still watched.
			chain = before
			failures = append(failures, err)
		}
		if chain != nil {
			chains = append(chains, *chain)
		}
	}
	w.chains.Store(&chains)
	return errors.Join(failures...)
}

func (w *Watcher) look(ctx context.Context, gid string, before *watched, now time.Time) (*watched, error) {
	status, err := chainstatus.Read(ctx, w.Broker, gid)
	if err != nil || status.GetTip() == nil && status.GetCoverage() == nil {
		return nil, err
	}
	chain := &watched{gid: gid, unread: chainstatus.FirstUnread(status)}
	if before != nil {
		chain.unread = chainstatus.FollowUnread(before.unread, status, now)
	}
	chain.isStalled, err = w.followStall(ctx, gid, status, now)
	return chain, err
}

// Problem describes the unread gaps that are not shrinking, a line for each chain. It is nil if there are none.
func (w *Watcher) Problem() error {
	var problems []error
	now := time.Now()
	for _, chain := range w.last() {
		stuck := slices.DeleteFunc(slices.Clone(chain.unread), func(g chainstatus.UnreadGap) bool {
			return now.Sub(g.Since) < stuckAfter
		})
		if len(stuck) > 0 {
			problems = append(problems, fmt.Errorf("%s: %s", chain.gid, chainstatus.Advise(chain.gid, stuck, now)))
		}
	}
	return errors.Join(problems...)
}

func (w *Watcher) registerGauges() (stop func()) {
	var stops []func()
	gauge := func(name, unit, description string, value func(watched) float64) {
		stops = append(stops, telemetry.Gauge(name, unit, description, func(observe telemetry.Observe) {
			for _, chain := range w.last() {
				observe(value(chain), "chain", chain.gid)
			}
		}))
	}
	gauge("chainbell.chain.unread.blocks", "", "Heights in the chain's unread gaps.", func(c watched) (blocks float64) {
		for _, g := range c.unread {
			blocks += float64(g.To - g.From + 1)
		}
		return blocks
	})
	gauge("chainbell.chain.unread.age", "s", "The longest that an unread gap has not shrunk.", func(c watched) (age float64) {
		for _, g := range c.unread {
			age = max(age, time.Since(g.Since).Seconds())
		}
		return age
	})
	gauge("chainbell.chain.stalled", "", "1 while the chain's heads have stopped or come late.", func(c watched) float64 {
		if c.isStalled {
			return 1
		}
		return 0
	})
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}
