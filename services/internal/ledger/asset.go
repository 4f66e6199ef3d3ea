// Package ledger has the rules of money: a transaction's deposits, balances, and an invoice's and a payout's status. It
// does no I/O.
package ledger

import (
	"cmp"
	"math/big"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/services/internal/family"
	"github.com/chainbell/chainbell/services/internal/record"
)

// Asset describes a coin or a token.
type Asset struct {
	GID      string  `json:"gid" doc:"Its CAIP-19 id, in its one form. Identify an asset by this alone."`
	Symbol   *string `json:"symbol" doc:"Null if it is unknown. Anyone can give a token any symbol."`
	Decimals *int    `json:"decimals" doc:"Null if they are unknown."`
	IsListed bool    `json:"is_listed" doc:"True for the chain's coin and the built-in list of well-known tokens."`
}

// AssetOf describes an asset by the built-in list, or else as a record does. tx may be nil.
func AssetOf(tx *record.Transaction, gid string) Asset {
	asset := Asset{GID: gid, IsListed: family.IsListedAsset(gid)}
	listed, isListed := family.TokenOf(gid)
	switch {
	case isListed:
		asset.Symbol = &listed.Symbol
		asset.Decimals = &listed.Decimals
	case tx != nil:
		published := tx.Token(gid)
		asset.Symbol = published.Symbol
		asset.Decimals = published.Decimals
	}
	return asset
}

// Quantity is an amount of an asset.
type Quantity struct {
	Base      string `json:"base" doc:"In the asset's smallest unit."`
	Formatted string `json:"formatted,omitzero" doc:"In whole units. Absent if the asset's decimals are unknown."`
}

// QuantityOf spells an amount of base units. Nothing is rounded, and a whole amount ends in ".0", as in a record.
func QuantityOf(base *big.Int, decimals *int) Quantity {
	q := Quantity{Base: base.String()}
	if decimals != nil {
		q.Formatted = canonical.WholeUnits(q.Base, *decimals)
	}
	return q
}

// IsNothing reports whether the amount is 0.
func (q Quantity) IsNothing() bool { return q.Base == "0" }

// AtLeast compares an amount that is not negative with digits that have no leading zeros.
func (q Quantity) AtLeast(least string) bool {
	return cmp.Or(cmp.Compare(len(q.Base), len(least)), cmp.Compare(q.Base, least)) >= 0
}
