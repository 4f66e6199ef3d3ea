package recorder

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

// After a step of the fold, the recorder rests for some times as long while other rows are being written. So balances keep
// up with an ordinary load, and fall behind in a burst rather than slow it. Whoever needs them sooner folds them itself.
const (
	foldRest, burstFoldRest = 9, 99
	// idleAfter is the time without a write after which there is no need to rest.
	idleAfter = 250 * time.Millisecond
	// A write that takes burstWrite shows more rows than a fold with foldRest could keep up with. The next comes within
	// burstMemory, if the burst goes on.
	burstWrite, burstMemory = maxLinger / 6, maxLinger + time.Second
)

// foldBalances brings all projects' balances up to date, a step of one after another.
func (s *service) foldBalances(ctx context.Context) error {
	for {
		projectIDs, err := s.History.Balances.UnfoldedProjects(ctx)
		for left := projectIDs; len(left) > 0; {
			began := time.Now()
			var stepErr error
			left, stepErr = s.History.Balances.FoldSome(ctx, left)
			err = errors.Join(err, stepErr)
			s.restFromFolding(ctx, time.Since(began))
		}
		if err != nil || len(projectIDs) == 0 || ctx.Err() != nil || s.isWriting() {
			return err
		}
	}
}

func (s *service) isInBurst() bool { return time.Since(time.Unix(0, s.burstAt.Load())) < burstMemory }

func (s *service) isWriting() bool {
	return s.isInBurst() || time.Since(time.Unix(0, s.wroteAt.Load())) < idleAfter
}

func (s *service) restFromFolding(ctx context.Context, step time.Duration) {
	began := time.Now()
	// SQLite's lock has no queue, so another process gets it only by finding it free.
	broker.Sleep(ctx, step/8)
	for s.isWriting() {
		rest := foldRest * step
		if s.isInBurst() {
			rest = burstFoldRest * step
		}
		left := rest - time.Since(began)
		if left <= 0 || !broker.Sleep(ctx, min(idleAfter, left)) {
			return
		}
	}
}

// newDifferenceCounter returns the pass that keeps the gauge of differing balances.
func (s *service) newDifferenceCounter() (pass func(context.Context) error, stop func()) {
	var counts atomic.Pointer[map[string]int64]
	counts.Store(&map[string]int64{})
	stop = telemetry.Gauge("chainbell.balances.differing", "", "Balances that differ from the chain's.", func(observe telemetry.Observe) {
		for chainGID, count := range *counts.Load() {
			observe(float64(count), "chain", chainGID)
		}
	})
	return func(ctx context.Context) error {
		all, err := s.History.Balances.Differing(ctx)
		if err != nil {
			return err
		}
		byChain := map[string]int64{}
		for _, chain := range s.Catalog.Blockchains.All() {
			byChain[chain.GID] = 0
		}
		for _, d := range all {
			// Nobody can accept a deleted project's.
			if s.Catalog.Projects.Get(d.ProjectID) != nil {
				byChain[d.ChainGID] += d.Balances
			}
		}
		counts.Store(&byChain)
		return nil
	}, stop
}
