package solana

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/btcsuite/btcd/btcutil/base58"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
	"github.com/chainbell/chainbell/services/internal/family"
)

const (
	voteProgram   = "Vote111111111111111111111111111111111111111"
	budgetProgram = "ComputeBudget111111111111111111111111111111"
)

var (
	// memoPrograms are versions 1, 2 and 3, which share an address, and 4.
	memoPrograms = []string{
		"Memo1UhkJRfHyvLMcVucJwxXeuD728EqVDDwQDxFMNo",
		"MemoSq4gqABAXKb96qnH8TysNcWxMyWCqXgDLGmfcHr",
		"Memo4c2pN8afCj432Lb7RMVKi9PbQnnW7ewFFaV3oAH",
	}
	tokenPrograms = []key{"TokenkegQfeZyiNwAJbNbGKPFXCWuBvf9Ss623VQ5DA", "TokenzQdBNbLqP5VEhdkAS6EPFLC1PHnBqCXEpPxuEb"}
)

// link takes a header that has its height.
func (h *Header) link(slot uint64) source.Header {
	return source.Header{
		Number: slot, Height: *h.Height, Hash: h.Hash, Parent: h.Parent, ParentNumber: h.ParentSlot,
		Time: source.BlockTime(uint64(h.Time)),
	}
}

// Decode turns the block at a slot, whose header is complete, into records.
func Decode(chainGID string, slot uint64, block *Block) (source.Block, error) {
	header := block.link(slot)
	out := source.Block{Header: header}
	coin := source.Token(family.ChainOf(chainGID).Coin)
	for i := range block.Transactions {
		tx := &block.Transactions[i]
		keys, ok := tx.accounts()
		if !ok || tx.lacksTokenBalances(keys) {
			return source.Block{}, fmt.Errorf("transaction %d lacks its balances or accounts: %w", i, rpc.ErrNotYet)
		}
		if tx.isVote(keys) {
			continue
		}
		r := source.NewTransaction(chainGID, family.Solana, tx.Body.Signatures[0], &header, uint64(block.Time))
		details := &r.Item.Details
		details.IsSuccess = tx.Meta.succeeded()
		details.Slot = &slot
		details.Memo = tx.memo(keys)
		details.Fee.Base = strconv.FormatUint(tx.Meta.Fee, 10)
		r.Out(source.Fee, coin.GID, string(keys[0]), details.Fee.Base)
		for account, address := range keys {
			before, after := tx.lamports(account)
			if before != after {
				change(
					&r,
					source.NativeTransfer,
					coin.GID,
					string(address),
					new(big.Int).Sub(new(big.Int).SetUint64(after), new(big.Int).SetUint64(before)),
				)
			}
		}
		tokens := map[string]ingest.Token{coin.GID: coin}
		out.Unclassified += tx.Meta.tokenChanges(&r, keys, tokens)
		tx.markConversions(&r, keys, coin.GID)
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
	isOdd := func(b tokenBalance) bool {
		return b.Account < 0 || b.Account >= len(keys) || b.Mint == "" || b.Amount.Base == nil
	}
	return keys, len(keys) > 0 && len(keys) == len(m.Before) && len(keys) == len(m.After) &&
		!slices.ContainsFunc(m.TokensBefore, isOdd) && !slices.ContainsFunc(m.TokensAfter, isOdd)
}

func (m *meta) succeeded() bool { return len(m.Err) == 0 || m.Err.Kind() == 'n' }

// lacksTokenBalances tells a list that the node didn't record, which is null, from an empty one. With no balances before,
// all that an account holds would pass for a deposit.
func (tx *Transaction) lacksTokenBalances(keys []key) bool {
	m := tx.Meta
	if m.TokensBefore != nil && m.TokensAfter != nil {
		return false
	}
	isTokenProgram := func(k key) bool { return slices.Contains(tokenPrograms, k) }
	return len(m.TokensBefore)+len(m.TokensAfter) > 0 || m.succeeded() && slices.ContainsFunc(keys, isTokenProgram)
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
		before, after := tx.lamports(account)
		if before != after {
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
			if slices.Contains(memoPrograms, call.program(keys)) {
				memos = append(memos, cmp.Or(string(call.Text), string(call.raw), string(base58.Decode(call.Data))))
			}
		}
	}
	add(tx.Body.Message.Instructions)
	for _, inner := range tx.Meta.Inner {
		add(inner.Instructions)
	}
	joined := strings.Join(memos, "; ")
	return strings.ToValidUTF8(joined[:min(len(joined), source.MaxMemoBytes)], "\uFFFD")
}

// tokenChanges adds an entry for each owner and mint. An account that is opened or closed has a balance on one side
// only, and one that changes owner moves its balance. With no owner given, the token account stands in, and
// the change is counted, since its owner is not told.
func (m *meta) tokenChanges(r *source.Transaction, keys []key, tokens map[string]ingest.Token) (ownerless int) {
	type holding struct{ owner, asset string }
	isStandIn := map[holding]bool{}
	var order []holding
	net := map[holding]*big.Int{}
	add := func(balances, otherSide []tokenBalance, apply func(sum, x, y *big.Int) *big.Int) {
		for _, b := range balances {
			h := holding{b.Owner, r.Item.ChainGID + "/token:" + b.Mint}
			if h.owner == "" {
				i := slices.IndexFunc(otherSide, func(o tokenBalance) bool { return o.Account == b.Account && o.Owner != "" })
				if i >= 0 {
					h.owner = otherSide[i].Owner
				} else {
					h.owner = string(keys[b.Account])
					isStandIn[h] = true
				}
			}
			if net[h] == nil {
				net[h] = new(big.Int)
				order = append(order, h)
				// A balance gives a mint's decimals, but a name would take other programs' accounts.
				listed, _ := family.TokenOf(h.asset)
				tokens[h.asset] = ingest.Token{
					GID: h.asset, Symbol: listed.Symbol, Name: listed.Name, Decimals: int(b.Amount.Decimals),
				}
			}
			apply(net[h], net[h], new(big.Int).SetUint64(*b.Amount.Base))
		}
	}
	add(m.TokensBefore, m.TokensAfter, (*big.Int).Sub)
	add(m.TokensAfter, m.TokensBefore, (*big.Int).Add)
	for _, h := range order {
		if isStandIn[h] && net[h].Sign() != 0 {
			ownerless++
		}
		change(r, source.TokenTransfer, h.asset, h.owner, net[h])
	}
	return ownerless
}

func change(r *source.Transaction, kind, asset, address string, delta *big.Int) {
	switch delta.Sign() {
	case 1:
		r.In(kind, asset, address, delta.String())
	case -1:
		r.Out(kind, asset, address, delta.Neg(delta).String())
	}
}
