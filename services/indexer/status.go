package indexer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// slowAfter is how long one step may take before the indexer says what it is waiting for.
const slowAfter = 15 * time.Second

var (
	errStarting = errors.New("the indexer has not reached the node and Chainbell yet")
	errStopped  = errors.New("the indexer has stopped")
)

// awaited is who holds the indexer up: a node, by its label, or Chainbell.
type awaited struct{ chainGID, who string }

// status is what stands in the indexer's way, and since when.
type status struct {
	mu      sync.Mutex
	problem error
	what    awaited
	since   time.Time
}

func (s *status) set(problem error, what awaited) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.what == (awaited{}) {
		s.since = time.Now()
	}
	s.problem, s.what = problem, what
}

func (s *status) get() (awaited, time.Time, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.what, s.since, s.problem
}

// awaiting takes nil for Chainbell.
func (ix *Indexer) awaiting(n *node) awaited {
	if n == nil {
		return awaited{ix.chain.GID, "Chainbell"}
	}
	return awaited{ix.chain.GID, n.label}
}

// step reports a wait on a node, or on Chainbell if n is nil, unless done is called soon.
func (ix *Indexer) step(ctx context.Context, n *node, task string, number uint64) (done func()) {
	what := ix.awaiting(n)
	reported := make(chan struct{})
	timer := time.AfterFunc(slowAfter, func() {
		defer close(reported)
		err := fmt.Errorf("waiting for %s to %s block %d", what.who, task, number)
		ix.status.set(err, what)
		ix.log.WarnContext(ctx, "indexing is held up", "error", err)
	})
	return func() {
		if !timer.Stop() {
			<-reported
		}
	}
}
