package tron

import (
	"context"
	"errors"
	"fmt"

	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
	"github.com/chainbell/chainbell/services/internal/family"
)

// No answer says whether a node keeps internal transactions. But mainnet has some in nearly every block, so a long streak
// of contract calls with none shows that it doesn't, or didn't when it ran those blocks.

const (
	// longStreak is that many calls. If one call in fifty has an internal transaction, one streak in 600 million is as long.
	longStreak = 1000
	// minCallsPerBlock ends the search among blocks too quiet to tell by, which mainnet's have not been for years.
	minCallsPerBlock = 5
	// quietBlocks are looked at whatever they hold.
	quietBlocks = 3
)

// calls sums up a block's successful contract calls.
type calls struct {
	count       int
	hasInternal bool
}

func countCalls(infos []Info) (c calls) {
	for i := range infos {
		if infos[i].Receipt.Result == "SUCCESS" {
			c.count++
		}
		c.hasInternal = c.hasInternal || len(infos[i].Internal) > 0
	}
	return c
}

// CheckTraces judges the node by its newest blocks.
func (s *node) CheckTraces(ctx context.Context, latest source.Header) error {
	isLong, err := s.endsLongStreak(ctx, latest.Number)
	if err != nil || !isLong {
		return err
	}
	return fmt.Errorf("%w: none of its last %d contract calls has an internal transaction, so it needs vm.saveInternalTx = true",
		source.ErrNoTraces, longStreak)
}

// checkInternal refuses a block whose contract calls may have paid more than the node shows.
func (s *node) checkInternal(ctx context.Context, number uint64, c calls) error {
	s.mu.Lock()
	s.calls.Put(number, c)
	s.mu.Unlock()
	if c.count == 0 {
		return nil
	}
	isLong, err := s.endsLongStreak(ctx, number)
	if err != nil || !isLong {
		return err
	}
	latest, err := s.Latest(ctx)
	if err != nil {
		return err
	}
	if err := s.CheckTraces(ctx, latest); err != nil {
		return err
	}
	return fmt.Errorf("%w: it ran this block without vm.saveInternalTx, and kept no internal transactions", source.ErrPruned)
}

// endsLongStreak goes down from a block until it meets an internal transaction, or has counted a long streak without one.
func (s *node) endsLongStreak(ctx context.Context, number uint64) (bool, error) {
	if s.chain.Load().GID != family.TronMainnet {
		return false, nil
	}
	streak := 0
	for depth := 0; uint64(depth) < number && streak >= (depth-quietBlocks+1)*minCallsPerBlock; depth++ {
		c, err := s.callsIn(ctx, number-uint64(depth))
		if err != nil || c.hasInternal {
			return false, err
		}
		streak += c.count
		if streak >= longStreak {
			// The operator may put another node at this URL.
			s.mu.Lock()
			s.calls = source.Recent[uint64, calls]{Limit: rememberedBlocks}
			s.mu.Unlock()
			return true, nil
		}
	}
	return false, nil
}

func (s *node) callsIn(ctx context.Context, number uint64) (calls, error) {
	s.mu.Lock()
	c, isKnown := s.calls.Get(number)
	s.mu.Unlock()
	if isKnown {
		return c, nil
	}
	infos, err := s.infos(ctx, number)
	switch {
	case err == nil:
	case errors.Is(err, rpc.ErrRateLimited) || ctx.Err() != nil:
		return calls{}, err
	default:
		// A block that the node lacks or can't print tells nothing, and must not hold up the ones above it.
		return calls{}, nil
	}
	c = countCalls(infos)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls.Put(number, c)
	return c, nil
}
