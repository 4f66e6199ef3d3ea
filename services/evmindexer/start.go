package evmindexer

import (
	"context"
	"errors"
	"fmt"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/evmindexer/internal/evm"
)

// start finds the chain, registers it if need be, and decides which block comes next.
func (ix *Indexer) start(ctx context.Context) (*follower, error) {
	id, err := ix.node.ChainID(ctx)
	if err != nil {
		return nil, err
	}
	latest, err := ix.node.Latest(ctx)
	if err != nil {
		return nil, err
	}
	f := newFollower(ix, evm.NewChain(id))
	if err := f.register(ctx); err != nil {
		return nil, err
	}

	f.next = uint64(latest.Number)
	if ix.cfg.FromBlock != nil {
		f.next = *ix.cfg.FromBlock
	}
	tip, err := ix.api.Tip(ctx, f.chain.GID)
	if err == nil {
		err = f.resume(ctx, tip, uint64(latest.Number))
	}
	if err != nil && !errors.Is(err, ingest.ErrNotFound) {
		return nil, err
	}
	ix.log.InfoContext(ctx, "indexing", "chain_gid", f.chain.GID, "from_block", f.next, "latest_block", uint64(latest.Number))
	return f, nil
}

// register never overwrites: the registration holds the operator's confirmation policy, for every tenant.
func (f *follower) register(ctx context.Context) error {
	if _, err := f.api.Blockchain(ctx, f.chain.GID); !errors.Is(err, ingest.ErrNotFound) {
		return err
	}
	finalized, err := f.readFinalized(ctx)
	if err != nil { // a guess made during an outage would stay for good
		return fmt.Errorf("learn whether %s has finality, to register it (or register it yourself): %w", f.chain.GID, err)
	}
	// A node that calls only its genesis final may never call anything else so.
	registration := f.chain.Registration(finalized != nil && *finalized > 0)
	if err := f.api.PutBlockchain(ctx, f.chain.GID, registration); err != nil {
		return err
	}
	policy := "finalized"
	if blocks := registration.Confirmation.AfterBlocks; blocks != nil {
		policy = fmt.Sprintf("after %d blocks", *blocks)
	}
	f.log.InfoContext(ctx, "registered the chain", "chain_gid", f.chain.GID, "name", registration.Name, "confirmation", policy)
	return nil
}

func (f *follower) resume(ctx context.Context, tip ingest.Tip, latest uint64) error {
	if f.cfg.FromBlock == nil {
		f.next = tip.BlockHeight + 1
		if tip.LowestMissingHeight != nil {
			f.next = min(f.next, *tip.LowestMissingHeight)
		}
	} else if f.next > tip.BlockHeight+1 {
		f.log.WarnContext(ctx, "--from-block leaves a gap above Chainbell's tip, and depth triggers wait across a gap",
			"tip", tip.BlockHeight, "from_block", f.next)
	}
	f.highest, f.knownFinal = tip.BlockHeight, tip.FinalizedHeight

	// Another indexer may have spelled the hashes in upper case. One that is no hash stays empty, and matches nothing.
	header := evm.Header{Number: evm.Uint(tip.BlockHeight)}
	_ = header.Hash.UnmarshalText([]byte(tip.BlockHash))
	_ = header.ParentHash.UnmarshalText([]byte(tip.ParentHash))
	f.remember(header)

	if latest >= tip.BlockHeight {
		current, err := f.node.HeaderAt(ctx, tip.BlockHeight)
		if err != nil {
			return err
		}
		if current.Hash != header.Hash {
			return f.rewind(ctx, tip.BlockHeight)
		}
	}
	f.moveTo(f.next)
	return nil
}
