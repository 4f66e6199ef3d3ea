package match

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/record"
)

// rule is a subscription with its assets in their one form. Its chains and addresses are applied by the index.
type rule struct {
	*catalog.Subscription
	takesChain bool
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

func newRule(s *catalog.Subscription, chainGID string) *rule {
	r := &rule{Subscription: s, takesChain: takesChain(&s.Filter, chainGID), minAmount: amountOf(s.Filter.MinAmount)}
	if len(s.Filter.AssetGIDs) > 0 {
		r.assets = map[string]bool{}
	}
	for _, asset := range s.Filter.AssetGIDs {
		r.assets[canonical.Asset(asset)] = true
	}
	if len(s.Filter.MinAmounts) > 0 {
		r.minAmounts = map[string]amount{}
	}
	for asset, least := range s.Filter.MinAmounts {
		r.minAmounts[canonical.Asset(asset)] = amountOf(least)
	}
	return r
}

// Skip says why a subscription passed over a transaction. Reason names the filter, and Detail what that turned on.
type Skip struct{ SubscriptionID, Reason, Detail string }

// The reasons for a skip that are no part of a filter.
const (
	reasonPaused     = "paused"
	reasonNoActivity = "no_activity"
	reasonNoDeposit  = "no_deposit"
)

// filters are in the order tested, so the later that an entry fails, the closer it came.
var filters = []string{"direction", "asset_gids", "entry_kinds", "min_amount", "only_successful"}

// check returns the filter that an entry fails, or "".
func (r *rule) check(tx *record.Transaction, a *record.Activity) (reason, detail string) {
	reason, detail = r.checkBesidesAmount(tx, a)
	least := r.least(a.AssetGID)
	if (reason == "" || reason == "only_successful") && !amount(a.Amount).atLeast(least) {
		return "min_amount", string(least)
	}
	return reason, detail
}

func (r *rule) checkBesidesAmount(tx *record.Transaction, a *record.Activity) (reason, detail string) {
	f := &r.Filter
	_, listed := r.minAmounts[a.AssetGID]
	switch {
	case f.Direction != "" && f.Direction != a.Direction:
		return "direction", f.Direction
	case r.assets != nil && !r.assets[a.AssetGID], r.minAmounts != nil && !listed:
		return "asset_gids", a.AssetGID
	case len(f.EntryKinds) > 0 && !slices.Contains(f.EntryKinds, a.EntryKind):
		return "entry_kinds", a.EntryKind
	case f.OnlySuccessful && tx.Failed:
		return "only_successful", ""
	}
	return "", ""
}

// least is the higher of the two minimums that a filter may set for an asset.
func (r *rule) least(assetGID string) amount {
	if r.minAmount.atLeast(r.minAmounts[assetGID]) {
		return r.minAmount
	}
	return r.minAmounts[assetGID]
}

func (r *rule) isForDeposits() bool { return r.Trigger.Kind == catalog.TriggerDeposit }

func takesChain(f *catalog.Filter, chainGID string) bool {
	return len(f.ChainGIDs) == 0 ||
		slices.ContainsFunc(f.ChainGIDs, func(gid string) bool { return canonical.Chain(gid) == canonical.Chain(chainGID) })
}
