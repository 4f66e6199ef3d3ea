// Package gains tells what came to a project from outside from what only moved between its own addresses. The server
// and the receivers' package both use it, so it needs only the standard library.
package gains

import (
	"math/big"
	"strings"
)

// Holding is one address's stake in one asset, both in their one form.
type Holding struct{ Address, AssetGID string }

// Entry is a change of one of the project's holdings that is no fee.
type Entry struct {
	Holding
	Delta        *big.Int
	IsConversion bool
}

// Transfer is a movement between two addresses, in their one form.
type Transfer struct {
	From, To, AssetGID string
	Amount             *big.Int
}

// Gain is what a holding gained in one transaction. At least one of its amounts is above zero.
type Gain struct {
	Holding
	// Outside came from outside the project, and Internal from its own addresses or a conversion.
	Outside, Internal *big.Int
}

// IsTransfer reports whether an event of this kind moves value between its two addresses.
func IsTransfer(kind string) bool { return strings.HasSuffix(kind, "transfer") }

// Split returns the gains of the entries' holdings, in the order of their first entries. The entries' addresses are the
// project's own, and transfers that are not between two of them are ignored.
//
// A holding's flow with the outside is its net change less what own addresses sent it, plus what it sent them. Starting
// from the entries means that missing or false transfers can never raise the project's total.
func Split(entries []Entry, transfers []Transfer) []Gain {
	type sums struct{ net, flow big.Int }
	var order []Holding
	byHolding := map[Holding]*sums{}
	for _, e := range entries {
		if byHolding[e.Holding] == nil {
			byHolding[e.Holding] = &sums{}
			order = append(order, e.Holding)
		}
		s := byHolding[e.Holding]
		s.net.Add(&s.net, e.Delta)
		// What a conversion takes counts as spent, or the same money could be credited in both assets.
		if !e.IsConversion || e.Delta.Sign() < 0 {
			s.flow.Add(&s.flow, e.Delta)
		}
	}
	for _, t := range transfers {
		from := byHolding[Holding{t.From, t.AssetGID}]
		to := byHolding[Holding{t.To, t.AssetGID}]
		if from != nil && to != nil {
			from.flow.Add(&from.flow, t.Amount)
			to.flow.Sub(&to.flow, t.Amount)
		}
	}

	spent := map[string]*big.Int{}
	for _, h := range order {
		if spent[h.AssetGID] == nil {
			spent[h.AssetGID] = new(big.Int)
		}
		if byHolding[h].flow.Sign() < 0 {
			spent[h.AssetGID].Sub(spent[h.AssetGID], &byHolding[h].flow)
		}
	}
	var gains []Gain
	for _, h := range order {
		s := byHolding[h]
		outside := new(big.Int)
		if s.flow.Sign() > 0 {
			outside = excess(&s.flow, spent[h.AssetGID])
			spent[h.AssetGID] = excess(spent[h.AssetGID], &s.flow)
		}
		internal := excess(&s.net, outside)
		if outside.Sign() > 0 || internal.Sign() > 0 {
			gains = append(gains, Gain{h, outside, internal})
		}
	}
	return gains
}

// excess is a less b, or zero if that is negative.
func excess(a, b *big.Int) *big.Int {
	if a.Cmp(b) <= 0 {
		return new(big.Int)
	}
	return new(big.Int).Sub(a, b)
}
