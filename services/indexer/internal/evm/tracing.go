package evm

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

var traceMethods = []string{"debug_traceBlockByHash", "debug_traceBlockByNumber", "trace_block"}

// CheckTraces finds a node without traces even on a chain whose blocks are empty. It tries a second block, in case
// the fault is the latest block's.
func (s *node) CheckTraces(ctx context.Context, latest source.Header) error {
	// Nothing is known of its transactions, so only whether the node answers matters.
	_, err := s.traces(ctx, Block{Header: Header{Number: Uint(latest.Number), Hash: Hash(latest.Hash)}})
	if isOfOneBlock(err) && latest.Number > 1 {
		_, err = s.traces(ctx, Block{Header: Header{Number: Uint(latest.Number - 1), Hash: Hash(latest.Parent)}})
	}
	switch {
	case errors.Is(err, rpc.ErrNotYet), isOfOneBlock(err) && latest.Number <= 1:
		return nil
	case isOfOneBlock(err):
		return fmt.Errorf("%w: %w", source.ErrNoTraces, err)
	}
	return err
}

// tracesLaterBlock tells a node without traces from one that refuses those of a block, as too old or too large.
func (s *node) tracesLaterBlock(ctx context.Context, number uint64) bool {
	latest, err := s.Latest(ctx)
	return err == nil && latest.Number > number && s.CheckTraces(ctx, latest) == nil
}

// isOfOneBlock reports whether a failure to trace may leave other blocks traceable.
func isOfOneBlock(err error) bool {
	return err != nil && !errors.Is(err, source.ErrNoTraces) && !errors.Is(err, rpc.ErrRateLimited)
}

// traces returns nil if they are not wanted. It tries each method, from the one that worked last.
func (s *node) traces(ctx context.Context, block Block) (map[Hash]*Trace, error) {
	if s.opts.NoTraces || !s.chain.Load().needsTraces() {
		return nil, nil
	}
	var absent, failure error
	first := int(s.traceMethod.Load())
	for i := range traceMethods {
		at := (first + i) % len(traceMethods)
		traces, err := s.traceBy(ctx, traceMethods[at], block)
		switch {
		case err == nil:
			s.traceMethod.Store(int32(at))
			return traces, nil
		case ctx.Err() != nil || errors.Is(err, rpc.ErrRateLimited) || errors.Is(err, rpc.ErrHung):
			return nil, err
		case isPruned(err):
			return nil, fmt.Errorf("its traces: %w: %w", source.ErrPruned, err)
		case isAbsent(err):
			absent = cmp.Or(absent, err)
		default:
			failure = cmp.Or(failure, err)
		}
	}
	if failure != nil {
		return nil, fmt.Errorf("its traces: %w", failure)
	}
	return nil, fmt.Errorf("%w: %w", source.ErrNoTraces, absent)
}

func isPruned(err error) bool {
	return rpc.Says(err.Error(), "missing trie node", "historical state", "pruned", "state is not available",
		"state not available", "insufficient changesets")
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
