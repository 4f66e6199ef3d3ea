package indexer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
	"github.com/chainbell/chainbell/services/internal/family"
)

const (
	// maxProbes bounds the search for the first block from some number on.
	maxProbes = 64
	// newChainFor is how long after its genesis a chain may well have no other block.
	newChainFor = 24 * time.Hour
)

// firstStart is what has been learnt while a chain has no head.
type firstStart struct {
	// number is where it starts, once that is known.
	number *uint64
	// sawGenesis says that the node had no other block at one time.
	sawGenesis bool
	// unanswered counts the times in a row that the node failed to say whether it is syncing.
	unanswered int
}

// start finds the chain, registers it if need be, and decides which block comes next.
func (ix *Indexer) start(ctx context.Context, n *node) (*follower, error) {
	if err := ix.nameChain(ctx, n); err != nil {
		return nil, err
	}
	now := time.Now()
	latest, err := ix.latest(ctx, n.live)
	if err != nil {
		return nil, err
	}
	tip, err := ix.tip(ctx)
	isNew := errors.Is(err, ingest.ErrNotFound)
	if isNew {
		err = ix.chooseFirst(ctx, n)
	} else if err != nil {
		_ = ix.chooseFirst(ctx, n) // so that a new chain misses no block of the outage; it is done again after it
		err = chainbellError{err}
	}
	if err != nil {
		return nil, err
	}

	f := &follower{Indexer: ix, progress: progress{out: ix.cfg.Progress}, next: latest.Number}
	if err := f.register(ctx, n); err != nil {
		return nil, err
	}
	if ix.cfg.FromBlock != nil {
		f.next, f.staysInOrder = *ix.cfg.FromBlock, true
	} else if isNew {
		f.next = min(*ix.first.number, f.lastWanted())
	}
	if !isNew {
		if err := f.resume(ctx, n, tip, latest); err != nil {
			return nil, fmt.Errorf("resume from Chainbell's tip, at height %d: %w", tip.BlockHeight, err)
		}
	}
	ix.reached.Store(f.next)
	f.schedule = ix.firstSchedule(ctx, n, latest)
	f.schedule.look(now, latest)
	ix.log.InfoContext(ctx, "indexing", "chain_gid", ix.chain.GID, "node", n.label,
		"from_block", f.next, "latest_block", latest.Number)
	return f, nil
}

func (ix *Indexer) nameChain(ctx context.Context, n *node) error {
	if ix.chain.GID != "" {
		return nil
	}
	chain, err := n.live.Chain(ctx)
	if err != nil {
		return err
	}
	if err := ix.member.claim(chain.GID); err != nil {
		return err
	}
	ix.chain = chain
	ix.blockTime.Store(int64(chain.BlockTime))
	ix.nodes.identify(n, true)
	n.live.checked.Store(true)
	return nil
}

// chooseFirst takes a node's latest block as the chain's first, unless the node is not to be believed in that.
func (ix *Indexer) chooseFirst(ctx context.Context, n *node) error {
	// A node that keeps failing at this question, and at no other, has no way to say.
	if err := n.live.checkSynced(ctx); err != nil {
		ix.first.unanswered++
		if isAny(err, source.ErrSyncing, rpc.ErrRateLimited) {
			ix.first.unanswered = 0
		}
		if ix.first.unanswered < refusalsToBelieve {
			return fmt.Errorf("a chain's first start waits for a synced node: %w", err)
		}
	}
	// It may have finished syncing since it was last asked.
	latest, err := ix.latest(ctx, n.live)
	if err != nil {
		return err
	}
	// A node that has found no peer yet doesn't know that it is behind. Development chains have no usual block time.
	isPublic := ix.chain.BlockTime > 0 || ix.chain.PrefersFinality
	if latest.Number == 0 && isPublic && time.Since(latest.Time) > newChainFor {
		ix.first.sawGenesis = true
		return fmt.Errorf("it has only the genesis block: %w", source.ErrSyncing)
	}
	if ix.first.number != nil {
		return nil
	}
	if len(ix.nodes.all) > 1 && ix.cfg.FromBlock == nil {
		header, err := n.live.Header(ctx, latest.Number)
		if err != nil {
			return err
		}
		if err := ix.vote(ctx, n, header, 1, ""); err != nil {
			return fmt.Errorf("start at block %d: %w", latest.Number, err)
		}
	}
	ix.first.number = &latest.Number
	if ix.first.sawGenesis && latest.Number <= recentBlocks { // the chain was new after all
		ix.first.number = new(uint64(0))
	}
	return nil
}

// firstSchedule learns the time between an unlisted chain's blocks from its last three, if they are fresh.
func (ix *Indexer) firstSchedule(ctx context.Context, n *node, latest source.Header) schedule {
	s := schedule{usual: ix.chain.BlockTime}
	if s.usual > 0 || ix.cfg.PollInterval > 0 || latest.Number < 3 || time.Since(latest.Time) > slowChain {
		return s
	}
	for later := latest; len(s.recent) < 2; {
		earlier, err := n.live.Header(ctx, later.Number-1)
		if err != nil || earlier.Time.IsZero() || !earlier.Time.Before(later.Time) {
			return schedule{}
		}
		s.recent = append(s.recent, later.Time.Sub(earlier.Time))
		later = earlier
	}
	if s.period() == 0 {
		return schedule{}
	}
	return s
}

// register never overwrites: the registration holds the operator's confirmation policy, for every tenant.
func (f *follower) register(ctx context.Context, n *node) error {
	asking, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	registration, err := f.api.Blockchain(asking, f.chain.GID)
	if errors.Is(err, ingest.ErrNotFound) {
		registration, err = f.registerNew(ctx, n)
	} else if err != nil {
		err = chainbellError{err}
	}
	f.finality.isNeeded = registration.Confirmation.Finalized || family.ChainOf(f.chain.GID).AlsoNeedsFinality
	return err
}

func (f *follower) registerNew(ctx context.Context, n *node) (ingest.Blockchain, error) {
	registration := f.chain.Registration
	if f.chain.PrefersFinality {
		has, err := f.hasFinality(ctx, n)
		if err != nil {
			return registration, fmt.Errorf("learn whether %s has finality, to register it (or register it yourself): %w",
				f.chain.GID, err)
		}
		if has {
			registration.Confirmation = ingest.Confirmation{Finalized: true}
		}
	}
	registration, err := f.api.AddBlockchain(ctx, f.chain.GID, registration)
	if err != nil {
		return registration, chainbellError{err}
	}
	policy := "finalized"
	blocks := registration.Confirmation.AfterBlocks
	if blocks != nil {
		policy = fmt.Sprintf("after %d blocks", *blocks)
	}
	f.log.InfoContext(ctx, "registered the chain", "chain_gid", f.chain.GID, "name", registration.Name, "confirmation", policy)
	return registration, nil
}
