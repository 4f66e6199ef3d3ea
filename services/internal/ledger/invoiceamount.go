package ledger

import (
	"math/big"
	"strings"
)

// BaseUnits reads an amount that has been checked. Empty text is 0.
func BaseUnits(digits string) *big.Int {
	n, ok := new(big.Int).SetString(digits, 10)
	if !ok {
		return new(big.Int)
	}
	return n
}

// WholeUnits writes base units as a person would type them into a wallet. It is empty if the decimals are not known.
func WholeUnits(base string, asset Asset) string {
	return strings.TrimSuffix(QuantityOf(BaseUnits(base), asset.Decimals).Formatted, ".0")
}

// Spell writes an amount with its unit, for people.
func Spell(base string, asset Asset) string {
	if asset.Symbol == nil || asset.Decimals == nil {
		return base + " base units"
	}
	return WholeUnits(base, asset) + " " + *asset.Symbol
}
