package evm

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

const (
	balanceOfSelector     = "0x70a08231" // balanceOf(address)
	balanceOf1155Selector = "0x00fdd58e" // balanceOf(address,uint256)
	ownerOfSelector       = "0x6352211e" // ownerOf(uint256)

	// noPastPolls is for how many poll intervals a node that lacked a confirmed block's state is asked at its tip.
	noPastPolls = 600
)

// Balances names the confirmed block by its hash (EIP-1898). A node that is no archive keeps the state of only its
// last blocks, geth of 128, and some take no hash. Those are asked at their tip.
func (s *node) Balances(ctx context.Context, confirmed *source.Header, lookups []ingest.BalanceLookup) ([]source.Balance, error) {
	if confirmed == nil || s.noPast.Remaining() > 0 {
		return s.latestBalances(ctx, lookups)
	}
	balances, err := s.balancesAt(ctx, *confirmed, map[string]string{"blockHash": confirmed.Hash}, lookups)
	if err == nil && !slices.ContainsFunc(balances, source.Balance.HasFailed) || errors.Is(err, rpc.ErrRateLimited) {
		return balances, err
	}
	balances, err = s.latestBalances(ctx, lookups)
	if err == nil && !slices.ContainsFunc(balances, source.Balance.HasFailed) {
		s.noPast.Extend(noPastPolls * s.opts.PollInterval)
	}
	return balances, err
}

// latestBalances asks by number, so the chain may grow meanwhile, and then makes sure that the block still stands.
func (s *node) latestBalances(ctx context.Context, lookups []ingest.BalanceLookup) ([]source.Balance, error) {
	tip, err := s.Latest(ctx)
	if err != nil {
		return nil, err
	}
	balances, err := s.balancesAt(ctx, tip, Uint(tip.Number), lookups)
	if err != nil {
		return nil, err
	}
	return balances, s.checkCanonical(ctx, Uint(tip.Number), Hash(tip.Hash))
}

// balancesAt takes a block, and the parameter that names it to the node.
func (s *node) balancesAt(
	ctx context.Context, block source.Header, parameter any, lookups []ingest.BalanceLookup,
) ([]source.Balance, error) {
	chain := s.chain.Load()
	balances := make([]source.Balance, len(lookups))
	var (
		questions []rpc.Question
		queries   []balanceQuery
		places    []int
	)
	for i, lookup := range lookups {
		query, err := chain.balanceQuery(lookup)
		balances[i] = source.Balance{Block: block, Err: err}
		if err == nil {
			questions = append(questions, rpc.Question{Method: query.method, Params: []any{query.subject, parameter}})
			queries = append(queries, query)
			places = append(places, i)
		}
	}
	answers, err := rpc.CallAll[string](ctx, s.client, questions)
	if err != nil {
		return nil, err
	}
	for i, answer := range answers {
		balance := &balances[places[i]]
		balance.Amount, balance.Err = queries[i].read(answer)
	}
	return balances, nil
}

// balanceQuery is how a node is asked for one balance.
type balanceQuery struct {
	method string
	// subject is the first parameter: an address, or a call.
	subject any
	// holder is set for an ERC-721 token, whose contract answers with its owner.
	holder Address
}

const ethCall = "eth_call"

func (c Chain) balanceQuery(lookup ingest.BalanceLookup) (balanceQuery, error) {
	var holder, contract Address
	if holder.UnmarshalText([]byte(lookup.Address)) != nil || holder == "" {
		return balanceQuery{}, source.ErrOtherAddress
	}
	if lookup.AssetGID == c.native.GID && !c.listed.HasNoCoin {
		return balanceQuery{method: "eth_getBalance", subject: holder}, nil
	}
	standard, reference, _ := strings.Cut(strings.TrimPrefix(lookup.AssetGID, c.GID+"/"), ":")
	contractText, idText, _ := strings.Cut(reference, "/")
	// A contract that mirrors the coin has no entries of its own to compare with.
	if contract.UnmarshalText([]byte(contractText)) != nil || contract == "" || c.mirrorsCoin(contract) {
		return balanceQuery{}, source.ErrOtherAsset
	}
	call := func(format string, args ...any) balanceQuery {
		return balanceQuery{method: ethCall, subject: map[string]string{"to": string(contract), "data": fmt.Sprintf(format, args...)}}
	}
	id, hasID := new(big.Int).SetString(idText, 10)
	hasID = hasID && id.Sign() >= 0 && id.BitLen() <= 8*wordBytes
	switch {
	case standard == "erc20":
		return call("%s%064s", balanceOfSelector, holder[len("0x"):]), nil
	case standard == "erc1155" && hasID:
		return call("%s%064s%064x", balanceOf1155Selector, holder[len("0x"):], id), nil
	case standard == "erc721" && hasID:
		query := call("%s%064x", ownerOfSelector, id)
		query.holder = holder
		return query, nil
	}
	return balanceQuery{}, source.ErrOtherAsset
}

func (q balanceQuery) read(answer rpc.Answer[string]) (*big.Int, error) {
	switch {
	case errors.Is(answer.Err, rpc.ErrReverted) && q.method == ethCall:
		return nil, source.ErrNotAToken
	case answer.Err != nil:
		return nil, answer.Err
	case q.method != ethCall && answer.Result == "0x":
		return nil, leftOut("the balance")
	case q.method != ethCall:
		var amount Big
		return amount.Int(), amount.UnmarshalText([]byte(answer.Result))
	}
	var result Data
	if err := result.UnmarshalText([]byte(answer.Result)); err != nil {
		return nil, fmt.Errorf("the result of eth_call: %w", err)
	}
	switch {
	case len(result) < wordBytes: // as from an address with no code
		return nil, source.ErrNotAToken
	case q.holder == "":
		return result.word(0).number(), nil
	case result.word(0).address() == q.holder:
		return big.NewInt(1), nil
	}
	return new(big.Int), nil
}
