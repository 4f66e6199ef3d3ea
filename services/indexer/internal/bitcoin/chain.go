// Package bitcoin reads nodes with Bitcoin Core's RPC, which Litecoin's and Dogecoin's have too.
package bitcoin

import (
	"context"
	"errors"
	"fmt"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
	"github.com/chainbell/chainbell/services/internal/family"
)

const (
	decimals = 8
	// idDigits is how much of the genesis hash names a chain.
	idDigits = 32
)

// Chain names a chain and its coin.
type Chain struct {
	family.Chain
	// tokens holds the coin, if it is known.
	tokens map[string]ingest.Token
}

// NewChain takes the first 32 digits of a genesis hash.
func NewChain(id string) *Chain {
	c := &Chain{Chain: family.ChainOf("bip122:" + id)}
	if c.IsListed {
		c.tokens = map[string]ingest.Token{c.Coin.GID: source.Token(c.Coin)}
	}
	return c
}

func (s *node) Chain(ctx context.Context) (source.Chain, error) {
	genesis, err := rpc.Call[string](ctx, s.client, "getblockhash", 0)
	if rpc.Code(err) == warmingUp {
		err = fmt.Errorf("%w: %w", source.ErrSyncing, err)
	}
	if err != nil {
		return source.Chain{}, err
	}
	if len(genesis) < idDigits {
		return source.Chain{}, errors.New("getblockhash: the answer is not a hash")
	}
	chain := NewChain(genesis[:idDigits])
	s.chain.Store(chain)
	s.mayBeFork.Store(chain.GID == family.BitcoinMainnet)
	if err := s.refuseFork(ctx, family.BitcoinForkHeight); err != nil {
		return source.Chain{}, err
	}
	return source.NewChain(chain.Chain, "bip122 "+genesis[:8], "bip122"+genesis[:8]), nil
}

var errFork = fmt.Errorf("the node has Bitcoin's genesis but not its block %d, so it is Bitcoin Cash or another fork, "+
	"whose coins are not BTC: give a Bitcoin node", family.BitcoinForkHeight)

// refuseFork is called before a block at some height is believed. Below the fork the chains are the same, so a node
// that has not come so far is asked again when it has.
func (s *node) refuseFork(ctx context.Context, height uint64) error {
	if height < family.BitcoinForkHeight || !s.mayBeFork.Load() {
		return nil
	}
	hash, err := s.hash(ctx, family.BitcoinForkHeight)
	switch {
	case isOutOfRange(err):
		return nil
	case err != nil:
		// Its cause is only quoted, or the block that was asked for would pass for absent.
		return fmt.Errorf("block %d, which tells Bitcoin from its forks, can't be read: %s", family.BitcoinForkHeight, err.Error())
	case hash != family.BitcoinForkHash:
		return errFork
	}
	s.mayBeFork.Store(false)
	return nil
}

// CheckSynced goes by getblockchaininfo.
func (s *node) CheckSynced(ctx context.Context) error {
	info, err := rpc.Call[struct {
		Network   string `json:"chain"`
		Blocks    uint64 `json:"blocks"`
		Headers   uint64 `json:"headers"`
		IsSyncing *bool  `json:"initialblockdownload"`
	}](ctx, s.client, "getblockchaininfo")
	switch {
	case rpc.Code(err) == warmingUp:
		return fmt.Errorf("%w: %w", source.ErrSyncing, err)
	case errors.Is(err, rpc.ErrRefused) || errors.Is(err, rpc.ErrNotYet):
		return nil
	case err != nil:
		return err
	}
	// An older node doesn't say, but has a new block's header only a moment before the block.
	isSyncing := info.Headers > info.Blocks+1
	if info.IsSyncing != nil {
		// A regtest node says so whenever it has mined nothing for a day.
		isSyncing = *info.IsSyncing && (info.Network != "regtest" || info.Headers > info.Blocks)
	}
	if isSyncing {
		return fmt.Errorf("%w: it has block %d of %d", source.ErrSyncing, info.Blocks, info.Headers)
	}
	return nil
}
