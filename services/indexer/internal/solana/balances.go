package solana

import (
	"context"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/btcsuite/btcd/btcutil/base58"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
	"github.com/chainbell/chainbell/services/internal/family"
)

// accountsAtOnce is the limit of getMultipleAccounts.
const accountsAtOnce = 100

// accountOptions asks for the finalized state: a node has no older one.
type accountOptions struct {
	Commitment string     `json:"commitment"`
	Encoding   string     `json:"encoding"`
	Slice      *dataSlice `json:"dataSlice,omitzero"`
}

type dataSlice struct {
	Offset int `json:"offset"`
	Length int `json:"length"`
}

// atSlot is an answer that says which slot it is of.
type atSlot[T any] struct {
	Context struct {
		Slot *uint64 `json:"slot"`
	} `json:"context"`
	Value []T `json:"value"`
}

func (a atSlot[T]) isWhole() bool { return a.Context.Slot != nil && a.Value != nil }

var errPartAnswer = fmt.Errorf("the node left out an account, its balance or the slot: %w", rpc.ErrNotYet)

type tokenAccount struct {
	Account struct {
		Data struct {
			Parsed struct {
				Info struct {
					Amount struct {
						Base *uint64 `json:"amount,string"`
					} `json:"tokenAmount"`
				} `json:"info"`
			} `json:"parsed"`
		} `json:"data"`
	} `json:"account"`
}

// Balances reads lamports a hundred accounts at a time, and a token with a call for each owner.
func (s *node) Balances(ctx context.Context, _ *source.Header, lookups []ingest.BalanceLookup) ([]source.Balance, error) {
	gid := *s.gid.Load()
	coinGID := family.ChainOf(gid).Coin.GID
	balances := make([]source.Balance, len(lookups))
	var ofCoin, ofTokens []int
	var questions []rpc.Question
	for i, lookup := range lookups {
		mint, isToken := strings.CutPrefix(lookup.AssetGID, gid+"/token:")
		switch {
		case !isAddress(lookup.Address):
			balances[i].Err = source.ErrOtherAddress
		case lookup.AssetGID == coinGID:
			ofCoin = append(ofCoin, i)
		case isToken && isAddress(mint):
			ofTokens = append(ofTokens, i)
			questions = append(questions, rpc.Question{Method: "getTokenAccountsByOwner", Params: []any{
				lookup.Address, map[string]string{"mint": mint}, accountOptions{Commitment: "finalized", Encoding: "jsonParsed"},
			}})
		default:
			balances[i].Err = source.ErrOtherAsset
		}
	}
	for places := range slices.Chunk(ofCoin, accountsAtOnce) {
		if err := s.readLamports(ctx, lookups, places, balances); err != nil {
			return nil, err
		}
	}
	answers, err := rpc.CallAll[atSlot[tokenAccount]](ctx, s.client, questions)
	if err != nil {
		return nil, err
	}
	for i, answer := range answers {
		balances[ofTokens[i]] = sumTokenAccounts(answer)
	}
	return balances, s.nameBlocks(ctx, balances)
}

func isAddress(text string) bool { return len(base58.Decode(text)) == 32 }

// readLamports fills in the balances at some places, with the slot as their block's number.
func (s *node) readLamports(ctx context.Context, lookups []ingest.BalanceLookup, places []int, balances []source.Balance) error {
	type account struct {
		Lamports *uint64 `json:"lamports"`
	}
	addresses := make([]string, len(places))
	for i, place := range places {
		addresses[i] = lookups[place].Address
	}
	noData := accountOptions{Commitment: "finalized", Encoding: "base64", Slice: &dataSlice{}}
	answer, err := rpc.Call[atSlot[*account]](ctx, s.client, "getMultipleAccounts", addresses, noData)
	if err != nil {
		return err
	}
	if !answer.isWhole() || len(answer.Value) != len(places) {
		return errPartAnswer
	}
	for i, found := range answer.Value {
		balance := source.Balance{Amount: new(big.Int), Block: source.Header{Number: *answer.Context.Slot}}
		switch {
		case found == nil: // an account with no lamports doesn't exist
		case found.Lamports == nil:
			balance.Err = errPartAnswer
		default:
			balance.Amount.SetUint64(*found.Lamports)
		}
		balances[places[i]] = balance
	}
	return nil
}

// sumTokenAccounts adds up an owner's accounts of one mint, of which it may have any number.
func sumTokenAccounts(answer rpc.Answer[atSlot[tokenAccount]]) source.Balance {
	switch {
	case rpc.Code(answer.Err) == invalidParams && rpc.Says(answer.Err.Error(), "mint", "token program"):
		return source.Balance{Err: source.ErrNotAToken}
	case answer.Err != nil:
		return source.Balance{Err: answer.Err}
	case !answer.Result.isWhole():
		return source.Balance{Err: errPartAnswer}
	}
	sum := new(big.Int)
	for _, account := range answer.Result.Value {
		amount := account.Account.Data.Parsed.Info.Amount.Base
		if amount == nil {
			return source.Balance{Err: errPartAnswer}
		}
		sum.Add(sum, new(big.Int).SetUint64(*amount))
	}
	return source.Balance{Amount: sum, Block: source.Header{Number: *answer.Result.Context.Slot}}
}

// nameBlocks turns each balance's slot into its block's height and hash.
func (s *node) nameBlocks(ctx context.Context, balances []source.Balance) error {
	blocks := map[uint64]source.Header{}
	for i, balance := range balances {
		if balance.Err != nil {
			continue
		}
		slot := balance.Block.Number
		if _, isKnown := blocks[slot]; !isKnown {
			header, err := s.Header(ctx, slot)
			if err != nil {
				return err
			}
			blocks[slot] = header
		}
		balances[i].Block = blocks[slot]
	}
	return nil
}
