package tron

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

// No answer about an account names its block, so each is read between two equal readings of the tip. The one route that
// takes a past block, /wallet/getaccountbalance, answers 0 on a node that keeps no history, and so is never asked.

const (
	// lookupsPerTip is few enough to end well within a block's 3 seconds.
	lookupsPerTip = 16
	// settlePolls is two blocks' time, in poll intervals.
	settlePolls = 6

	errNoTokenBalances source.UnsupportedError = "the node runs no contract for a caller: it needs vm.supportConstant"
)

var errUnsettled = fmt.Errorf("the balance is changing, and the node has no /walletsolidity: %w", rpc.ErrNotYet)

// Balances prefers the solid block, since the state under /wallet includes transactions that are still pending. There,
// a balance counts only if it is the same two blocks later, when whatever was pending has been mined.
func (s *node) Balances(ctx context.Context, _ *source.Header, lookups []ingest.BalanceLookup) ([]source.Balance, error) {
	if s.noSolidity.Remaining() <= 0 {
		balances, err := s.balancesUnder(ctx, "/walletsolidity", lookups)
		if err == nil || errors.Is(err, rpc.ErrRateLimited) || errors.Is(err, rpc.ErrHung) {
			return balances, err
		}
		if errors.Is(err, rpc.ErrRefused) {
			s.noSolidity.Extend(solidityRetry)
		}
	}
	earlier, err := s.balancesUnder(ctx, "/wallet", lookups)
	if err != nil {
		return nil, err
	}
	rpc.Sleep(ctx, settlePolls*s.opts.PollInterval)
	balances, err := s.balancesUnder(ctx, "/wallet", lookups)
	for i, later := range balances {
		if later.Err == nil && (earlier[i].Err != nil || earlier[i].Amount.Cmp(later.Amount) != 0) {
			balances[i].Err = errUnsettled
		}
	}
	return balances, err
}

func (s *node) balancesUnder(ctx context.Context, api string, lookups []ingest.BalanceLookup) ([]source.Balance, error) {
	tip := func(ctx context.Context) (source.Header, error) {
		header, err := s.header(ctx, api, nil)
		return header.Header, err
	}
	read := func(ctx context.Context, lookup ingest.BalanceLookup) (source.Balance, error) {
		amount, err := s.balance(ctx, api, lookup)
		if source.IsUnsupported(err) {
			return source.Balance{Err: err}, nil
		}
		return source.Balance{Amount: amount}, err
	}
	size := lookupsPerTip
	if s.client.IsPaced() {
		size = 1
	}
	var all []source.Balance
	for some := range slices.Chunk(lookups, size) {
		balances, err := source.AtTip(ctx, tip, func() ([]source.Balance, error) {
			return source.Each(ctx, s.client.MaxInFlight(), some, read)
		})
		if err != nil {
			return nil, err
		}
		all = append(all, balances...)
	}
	return all, nil
}

func (s *node) balance(ctx context.Context, api string, lookup ingest.BalanceLookup) (*big.Int, error) {
	chain := s.chain.Load()
	holder := readAddress(lookup.Address)
	if holder == "" {
		return nil, source.ErrOtherAddress
	}
	contract, ok := strings.CutPrefix(lookup.AssetGID, tokenPrefix(chain.GID))
	if ok && readAddress(contract) != "" {
		return s.trc20Balance(ctx, api, readAddress(contract), holder)
	}
	trc10, isTRC10 := strings.CutPrefix(lookup.AssetGID, chain.GID+"/trc10:")
	if !isTRC10 && lookup.AssetGID != chain.Coin.GID {
		return nil, source.ErrOtherAsset
	}
	found, err := rpc.Post[account](ctx, s.client, api+"/getaccount", map[string]string{"address": holder.hex()})
	switch {
	case errors.Is(err, rpc.ErrNotYet): // {} is the answer for an address that has never been paid TRX or a TRC-10 token
		return new(big.Int), nil
	case err != nil:
		return nil, err
	case found.Address != holder:
		return nil, fmt.Errorf("getaccount gave another account: %w", rpc.ErrNotYet)
	case isTRC10:
		return found.trc10(trc10), nil
	}
	return found.trx(), nil
}

func readAddress(text string) (a address) {
	_ = a.UnmarshalText([]byte(text)) // it refuses nothing
	return a
}

func (s *node) trc20Balance(ctx context.Context, api string, contract, holder address) (*big.Int, error) {
	argument := fmt.Sprintf("%064s", holder.hex()[len("41"):])
	result, err := s.callWith(ctx, api, contract, "balanceOf(address)", argument)
	switch {
	case errors.Is(err, errNoConstants):
		return nil, errNoTokenBalances
	case errors.Is(err, rpc.ErrReverted), err == nil && len(result) < wordBytes:
		return nil, source.ErrNotAToken
	case err != nil:
		return nil, err
	}
	return new(big.Int).SetBytes(result[:wordBytes]), nil
}

// account is the answer of getaccount, which leaves out any amount that is zero.
type account struct {
	Address address `json:"address"`
	Balance uint64  `json:"balance"`
	Assets  []struct {
		ID     string `json:"key"`
		Amount uint64 `json:"value"`
	} `json:"assetV2"`

	Staked []struct {
		Amount uint64 `json:"amount"`
	} `json:"frozenV2"`
	Unstaking []struct {
		Amount uint64 `json:"unfreeze_amount"`
	} `json:"unfrozenV2"`
	Delegated uint64 `json:"delegated_frozenV2_balance_for_bandwidth"`
	Energy    struct {
		Delegated uint64 `json:"delegated_frozenV2_balance_for_energy"`
	} `json:"account_resource"`
}

// trx includes what is staked, since staking gives no entry. The first way to stake, which closed in 2023, is left out.
func (a *account) trx() *big.Int {
	total := a.Balance + a.Delegated + a.Energy.Delegated
	for _, stake := range a.Staked {
		total += stake.Amount
	}
	for _, stake := range a.Unstaking {
		total += stake.Amount
	}
	return new(big.Int).SetUint64(total)
}

func (a *account) trc10(id string) *big.Int {
	for _, asset := range a.Assets {
		if asset.ID == id {
			return new(big.Int).SetUint64(asset.Amount)
		}
	}
	return new(big.Int)
}
