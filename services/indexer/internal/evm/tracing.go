package evm

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

const (
	// refusalsToBelieve is how often in a row a node must refuse a method before it is taken not to have it.
	refusalsToBelieve = 3
	// A node without traces is asked again after this many poll intervals.
	untracedPolls = 10
	// failingTracesFor is how long a node that has never given a trace may fail without saying why, before it is taken to have none.
	failingTracesFor = 8 * time.Second
)

var traceMethods = []string{"debug_traceBlockByHash", "debug_traceBlockByNumber", "trace_block"}

// tracing is what has been learnt of one node's traces.
type tracing struct {
	mu sync.Mutex
	// preferred is the place of the method that worked last.
	preferred                   int
	untracedUntil, failingSince time.Time
}

// TryTraces makes a node without traces known at the start, even on a chain whose blocks are empty.
func (s *node) TryTraces(ctx context.Context, latest source.Header) {
	if s.opts.Traces == "off" {
		s.opts.Traced(ctx, false)
		return
	}
	// Nothing is known of its transactions, so only whether the node answers matters.
	_, _ = s.traces(ctx, Block{Header: Header{Number: Uint(latest.Number), Hash: Hash(latest.Hash)}})
}

// traces returns nil for a node that has none. Once any of the chain's nodes has given a trace, no block goes without:
// a method that is gone for a while, or a fallback that lacks it, would lose deposits.
func (s *node) traces(ctx context.Context, block Block) (map[Hash]*Trace, error) {
	state := &s.tracing
	required := func() bool { return s.opts.Traces == "on" || s.shared.traced.Load() }
	state.mu.Lock()
	untracedUntil := state.untracedUntil
	state.mu.Unlock()
	if s.opts.Traces == "off" || !required() && time.Now().Before(untracedUntil) {
		return nil, nil
	}

	for refusals := 1; ; refusals++ {
		traces, absent, err := s.tryEachMethod(ctx, block)
		switch {
		case err == nil:
			s.shared.traced.Store(true)
			s.opts.Traced(ctx, true)
			return traces, nil
		case ctx.Err() != nil || errors.Is(err, rpc.ErrRateLimited):
			return nil, err
		case rpc.Says(err.Error(), "missing trie node", "historical state", "pruned", "state is not available", "state not available", "insufficient changesets"):
			return nil, fmt.Errorf("%w (--traces off goes on without internal transfers): %w", source.ErrPruned, err)
		case required() || !absent && untracedUntil.IsZero() && !state.hasFailedLong():
			return nil, fmt.Errorf("no traces (--traces off goes on without internal transfers): %w", err)
		case absent && untracedUntil.IsZero() && refusals < refusalsToBelieve:
			rpc.Sleep(ctx, min(s.opts.PollInterval, time.Second)/4)
			continue
		}
		state.mu.Lock()
		state.untracedUntil = time.Now().Add(untracedPolls * s.opts.PollInterval)
		state.mu.Unlock()
		s.opts.Traced(ctx, false)
		return nil, nil
	}
}

func (t *tracing) hasFailedLong() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failingSince.IsZero() {
		t.failingSince = time.Now()
	}
	return time.Since(t.failingSince) > failingTracesFor
}

// tryEachMethod says whether all of them are absent, and otherwise gives the error of one that is not.
func (s *node) tryEachMethod(ctx context.Context, block Block) (_ map[Hash]*Trace, absent bool, failure error) {
	s.tracing.mu.Lock()
	first := s.tracing.preferred
	s.tracing.mu.Unlock()
	absent = true
	for i := range traceMethods {
		at := (first + i) % len(traceMethods)
		traces, err := s.traceBy(ctx, traceMethods[at], block)
		if err == nil {
			s.tracing.mu.Lock()
			s.tracing.preferred = at
			s.tracing.mu.Unlock()
			return traces, false, nil
		}
		if ctx.Err() != nil || errors.Is(err, rpc.ErrRateLimited) {
			return nil, false, err
		}
		if missing := isAbsent(err); failure == nil || absent && !missing {
			failure, absent = err, missing
		}
	}
	return nil, absent, failure
}

// isAbsent tells a method that a node lacks or a provider withholds from one that has failed.
func isAbsent(err error) bool {
	return rpc.Code(err) == rpc.MethodNotFound || errors.Is(err, rpc.ErrRefused) && (rpc.Code(err) == 0 || rpc.Says(err.Error(),
		"method", "support", "not allowed", "not enabled", "disabled", "not implemented", "whitelist", "plan", "tier", "upgrade", "api key", "unauthorized", "forbidden"))
}

func (s *node) traceBy(ctx context.Context, method string, block Block) (map[Hash]*Trace, error) {
	if method == "trace_block" {
		calls, err := rpc.Call[[]flatCall](ctx, s.client, method, block.Number)
		if err != nil {
			return nil, err
		}
		return fromFlatCalls(block, calls)
	}
	var which any = block.Hash
	if method == "debug_traceBlockByNumber" {
		which = block.Number
	}
	traces, err := rpc.Call[[]callTrace](ctx, s.client, method, which, map[string]string{"tracer": "callTracer"})
	if err != nil && block.Number == 0 && rpc.Says(err.Error(), "genesis") {
		return map[Hash]*Trace{}, nil
	}
	if err == nil && which == block.Number {
		// The same transactions may have run differently in a rival block.
		err = s.checkCanonical(ctx, block.Number, block.Hash)
	}
	if err != nil {
		return nil, err
	}
	if block.Transactions == nil {
		return map[Hash]*Trace{}, nil
	}
	return fromCallTracer(block, traces)
}
