package match

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/record"
)

// rule is a subscription with its assets in their one form. Its chains and addresses are applied by the index.
type rule struct {
	*catalog.Subscription
	assets     map[string]bool
	minAmount  amount
	minAmounts map[string]amount
}

// amount is decimal digits with no leading zeros, so that the longer number is the larger.
type amount []byte

func amountOf(digits string) amount { return bytes.TrimLeft([]byte(digits), "0") }

func (a amount) atLeast(least amount) bool {
	return cmp.Or(cmp.Compare(len(a), len(least)), bytes.Compare(a, least)) >= 0
}

func newRule(s *catalog.Subscription) *rule {
	r := &rule{Subscription: s, minAmount: amountOf(s.Filter.MinAmount)}
	if len(s.Filter.AssetGIDs) > 0 {
		r.assets = map[string]bool{}
	}
	for _, asset := range s.Filter.AssetGIDs {
		r.assets[address.Asset(asset)] = true
	}
	if len(s.Filter.MinAmounts) > 0 {
		r.minAmounts = map[string]amount{}
	}
	for asset, least := range s.Filter.MinAmounts {
		r.minAmounts[address.Asset(asset)] = amountOf(least)
	}
	return r
}

func (r *rule) passes(tx *record.Transaction, a *record.Activity) bool {
	f := &r.Filter
	least, listed := r.minAmounts[a.AssetGID]
	return (r.assets == nil || r.assets[a.AssetGID]) &&
		(f.Direction == "" || f.Direction == a.Direction) &&
		amount(a.Amount).atLeast(r.minAmount) &&
		(r.minAmounts == nil || listed && amount(a.Amount).atLeast(least)) &&
		(len(f.EntryKinds) == 0 || slices.Contains(f.EntryKinds, a.EntryKind)) &&
		(!f.OnlySuccessful || !tx.Failed)
}

func takesChain(f *catalog.Filter, chainGID string) bool {
	return len(f.ChainGIDs) == 0 || slices.ContainsFunc(f.ChainGIDs, func(gid string) bool { return address.Chain(gid) == address.Chain(chainGID) })
}
