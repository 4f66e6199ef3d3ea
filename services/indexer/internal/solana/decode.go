package solana

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/btcsuite/btcd/btcutil/base58"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

const (
	family = "solana"

	voteProgram   = "Vote111111111111111111111111111111111111111"
	budgetProgram = "ComputeBudget111111111111111111111111111111"
	memoProgram   = "MemoSq4gqABAXKb96qnH8TysNcWxMyWCqXgDLGmfcHr"
	memoProgramV1 = "Memo1UhkJRfHyvLMcVucJwxXeuD728EqVDDwQDxFMNo"

	maxMemoBytes = 4 << 10

	mainnet = "solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp"
)

// knownMints names a few of mainnet's tokens. A balance gives a mint's decimals, but a name would take other programs' accounts.
var knownMints = map[string]struct{ symbol, name string }{
	mainnet + "/token:EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v": {"USDC", "USD Coin"},
	mainnet + "/token:Es9vMFrzaCERmJfrF4H2FYD4KCoNkY11McCe8BenwNYB": {"USDT", "Tether USD"},
	mainnet + "/token:So11111111111111111111111111111111111111112":  {"WSOL", "Wrapped SOL"},
}

var errNoHeight = errors.New("the node gives no blockHeight, as for blocks from before mid-2021")

func (b *Block) link(slot uint64) (source.Header, error) {
	if b.Height == nil || b.Hash == "" {
		return source.Header{}, errNoHeight
	}
	header := source.Header{Number: slot, Height: *b.Height, Hash: b.Hash, Parent: b.Parent, ParentNumber: new(b.ParentSlot)}
	if b.Parent == b.Hash { // the genesis block names itself
		header.Parent = strings.Repeat("1", 32)
	}
	return header, nil
}

// Decode turns the block at a slot into records.
func Decode(chainGID string, slot uint64, block *Block) (source.Block, error) {
	header, err := block.link(slot)
	if err != nil {
		return source.Block{}, err
	}
	out, coin := source.Block{Header: header}, ingest.Token{GID: chainGID + "/slip44:501", Symbol: "SOL", Name: "Solana", Decimals: 9}
	for i := range block.Transactions {
		tx := &block.Transactions[i]
		keys, ok := tx.accounts()
		if !ok {
			return source.Block{}, fmt.Errorf("transaction %d lacks its balances or accounts: %w", i, rpc.ErrNotYet)
		}
		if tx.isVote(keys) {
			continue
		}
		r := source.NewTransaction(chainGID, family, tx.Body.Signatures[0], &header, block.Time)
		details := &r.Item.Details
		details.IsSuccess, details.Slot, details.Memo = len(tx.Meta.Err) == 0 || tx.Meta.Err.Kind() == 'n', &slot, tx.memo(keys)
		details.Fee.Base = strconv.FormatUint(tx.Meta.Fee, 10)
		r.Out(source.Fee, coin.GID, string(keys[0]), details.Fee.Base)
		for account, address := range keys {
			if before, after := tx.lamports(account); before != after {
				change(&r, source.NativeTransfer, coin.GID, string(address), new(big.Int).Sub(new(big.Int).SetUint64(after), new(big.Int).SetUint64(before)))
			}
		}
		tokens := map[string]ingest.Token{coin.GID: coin}
		tx.Meta.tokenChanges(&r, keys, tokens)
		r.Describe(coin.GID, tokens)
		out.Transactions = append(out.Transactions, r)
	}
	return out, nil
}

// accounts returns the addresses in the order of the balances, or false if they don't match.
func (tx *Transaction) accounts() ([]key, bool) {
	m, keys := tx.Meta, tx.Body.Message.Keys
	if m == nil || len(tx.Body.Signatures) == 0 {
		return nil, false
	}
	if len(keys) < len(m.Before) {
		keys = slices.Concat(keys, m.Loaded.Writable, m.Loaded.Readonly)
	}
	outside := func(b tokenBalance) bool { return b.Account < 0 || b.Account >= len(keys) || b.Mint == "" }
	return keys, len(keys) > 0 && len(keys) == len(m.Before) && len(keys) == len(m.After) &&
		!slices.ContainsFunc(m.TokensBefore, outside) && !slices.ContainsFunc(m.TokensAfter, outside)
}

// lamports returns an account's balances, with the fee set aside.
func (tx *Transaction) lamports(account int) (before, after uint64) {
	before, after = tx.Meta.Before[account], tx.Meta.After[account]
	if account == 0 {
		after += tx.Meta.Fee
	}
	return before, after
}

func (i *instruction) program(keys []key) string {
	if i.Program == "" && 0 <= i.Place && i.Place < len(keys) {
		return string(keys[i.Place])
	}
	return i.Program
}

// isVote is false for a call to the vote program that moves lamports, such as a validator's withdrawal.
func (tx *Transaction) isVote(keys []key) (votes bool) {
	for _, call := range tx.Body.Message.Instructions {
		program := call.program(keys)
		if program != voteProgram && program != budgetProgram {
			return false
		}
		votes = votes || program == voteProgram
	}
	for account := range keys {
		if before, after := tx.lamports(account); before != after {
			return false
		}
	}
	return votes
}

// memo joins the memos, those that programs wrote last.
func (tx *Transaction) memo(keys []key) string {
	var memos []string
	add := func(calls []instruction) {
		for _, call := range calls {
			if program := call.program(keys); program == memoProgram || program == memoProgramV1 {
				memos = append(memos, cmp.Or(string(call.Text), string(call.raw), string(base58.Decode(call.Data))))
			}
		}
	}
	add(tx.Body.Message.Instructions)
	for _, inner := range tx.Meta.Inner {
		add(inner.Instructions)
	}
	joined := strings.Join(memos, "; ")
	return strings.ToValidUTF8(joined[:min(len(joined), maxMemoBytes)], "\uFFFD")
}

// tokenChanges adds an entry for each owner and mint. An account that is opened or closed has a balance on one side
// only, and one that changes owner moves its balance. With no owner given, the token account stands in.
func (m *meta) tokenChanges(r *source.Transaction, keys []key, tokens map[string]ingest.Token) {
	type holding struct{ owner, asset string }
	var order []holding
	net := map[holding]*big.Int{}
	add := func(balances, otherSide []tokenBalance, apply func(sum, x, y *big.Int) *big.Int) {
		for _, b := range balances {
			h := holding{b.Owner, r.Item.ChainGID + "/token:" + b.Mint}
			if h.owner == "" {
				h.owner = string(keys[b.Account])
				if i := slices.IndexFunc(otherSide, func(o tokenBalance) bool { return o.Account == b.Account && o.Owner != "" }); i >= 0 {
					h.owner = otherSide[i].Owner
				}
			}
			if net[h] == nil {
				net[h], order = new(big.Int), append(order, h)
				known := knownMints[h.asset]
				tokens[h.asset] = ingest.Token{GID: h.asset, Symbol: known.symbol, Name: known.name, Decimals: int(b.Amount.Decimals)}
			}
			apply(net[h], net[h], new(big.Int).SetUint64(b.Amount.Base))
		}
	}
	add(m.TokensBefore, m.TokensAfter, (*big.Int).Sub)
	add(m.TokensAfter, m.TokensBefore, (*big.Int).Add)
	for _, h := range order {
		change(r, source.TokenTransfer, h.asset, h.owner, net[h])
	}
}

func change(r *source.Transaction, kind, asset, address string, delta *big.Int) {
	switch delta.Sign() {
	case 1:
		r.In(kind, asset, address, delta.String())
	case -1:
		r.Out(kind, asset, address, delta.Neg(delta).String())
	}
}
