package solana

import (
	"slices"
	"strconv"

	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

// wrappedMint is the token that stands for SOL, on every cluster.
const wrappedMint = "So11111111111111111111111111111111111111112"

// markConversions marks the gains that were their receiver's already: the lamports in its own token accounts that were
// closed, which are rent and wrapped SOL, and as much wrapped SOL as it paid in lamports. A larger gain is split in two.
func (tx *Transaction) markConversions(r *source.Transaction, keys []key, coinGID string) {
	if len(tx.Meta.TokensBefore)+len(tx.Meta.TokensAfter) == 0 {
		return
	}
	wrappedGID := r.Item.ChainGID + "/token:" + wrappedMint
	for i, entry := range r.Item.Activity {
		var own uint64
		switch {
		case entry.Direction != "in":
		case entry.AssetGID == coinGID:
			own = tx.releasedTo(entry.Address)
		case entry.AssetGID == wrappedGID:
			own = tx.paidBy(key(entry.Address), keys)
		}
		gain, err := strconv.ParseUint(entry.Delta.Base, 10, 64)
		switch {
		case own == 0 || err != nil:
		case gain <= own:
			r.Item.Activity[i].IsConversion = true
		default:
			r.Item.Activity[i].Delta.Base = strconv.FormatUint(gain-own, 10)
			r.In(entry.EntryKind, entry.AssetGID, entry.Address, strconv.FormatUint(own, 10)).IsConversion = true
		}
	}
}

// releasedTo sums the lamports that an owner's token accounts held before the transaction closed them.
func (tx *Transaction) releasedTo(owner string) (lamports uint64) {
	for _, b := range tx.Meta.TokensBefore {
		before, after := tx.lamports(b.Account)
		if b.Owner == owner && after == 0 {
			lamports += before
		}
	}
	return lamports
}

// paidBy returns the lamports that an address lost, its fee aside.
func (tx *Transaction) paidBy(address key, keys []key) uint64 {
	account := slices.Index(keys, address)
	if account < 0 {
		return 0
	}
	before, after := tx.lamports(account)
	return before - min(after, before)
}
