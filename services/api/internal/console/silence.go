package console

import (
	"cmp"
	"math/big"
	"slices"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// maxSilences keeps the page of a project with thousands of subscriptions readable.
const maxSilences = 50

// silence is a subscription that has not notified of a transaction, and the likeliest cause.
type silence struct {
	ID, Why string
	// passed counts the tests that the transaction passed, so that near misses come first.
	passed int
}

// silences judges by the subscriptions as they are now, since their earlier settings are not kept.
func silences(subscriptions []model.Subscription, tx transactionView) (found []silence) {
	for _, s := range subscriptions {
		notified := slices.ContainsFunc(tx.Notifications, func(n model.Notification) bool { return model.Or(n.SubscriptionID, "") == s.ID })
		if notified || s.Trigger.Kind == catalog.TriggerEvent {
			continue
		}
		why, passed := whyFiltered(s.Filter, tx.transactionFacts)
		found = append(found, silence{s.ID, cmp.Or(why, whyUntriggered(s, tx)), passed})
	}
	slices.SortStableFunc(found, func(a, b silence) int { return b.passed - a.passed })
	return found
}

// whyFiltered is empty if an entry passes the filter. Otherwise it tells of the entry that came closest.
func whyFiltered(f model.Filter, tx transactionFacts) (why string, passed int) {
	lacks := func(list []string, form func(string) string, value string) bool {
		return len(list) > 0 && !slices.ContainsFunc(list, func(listed string) bool { return form(listed) == form(value) })
	}
	why, passed = "It was mined with none of this project's activity, as when a transaction reverts.", -1
	for _, entry := range tx.Activity {
		var least string
		for asset, amount := range f.MinAmounts {
			if address.Asset(asset) == address.Asset(entry.AssetGID) {
				least = amount
			}
		}
		tests := []struct {
			fails bool
			why   string
		}{
			{lacks(f.ChainGIDs, address.Chain, tx.ChainGID), "Its filter leaves out this chain."},
			{lacks(f.Addresses, address.Form, entry.Address), "Its filter leaves out this address."},
			{f.Direction != "" && f.Direction != entry.Direction, "Its filter takes only the direction “" + f.Direction + "”."},
			{lacks(f.AssetGIDs, address.Asset, entry.AssetGID) || len(f.MinAmounts) > 0 && least == "", "Its filter leaves out the asset " + entry.AssetGID + "."},
			{len(f.EntryKinds) > 0 && !slices.Contains(f.EntryKinds, entry.EntryKind), "Its filter leaves out entries of the kind “" + entry.EntryKind + "”."},
			{isBelow(entry.Delta.Base, least), "The amount is below its minimum of " + least + " base units."},
			{isBelow(entry.Delta.Base, f.MinAmount), "The amount is below its minimum of " + f.MinAmount + " base units."},
			{f.OnlySuccessful && tx.Failed, "The transaction failed, and its filter takes only successful ones."},
		}
		n := 0
		for n < len(tests) && !tests[n].fails {
			n++
		}
		if n == len(tests) {
			return "", n
		}
		if n > passed {
			why, passed = tests[n].why, n
		}
	}
	return why, passed
}

func isBelow(delta, least string) bool {
	amount, isAmount := new(big.Int).SetString(delta, 10)
	minimum, isMinimum := new(big.Int).SetString(least, 10)
	return isAmount && isMinimum && amount.CmpAbs(minimum) < 0
}

func whyUntriggered(s model.Subscription, tx transactionView) string {
	kind, wanted := s.Trigger.Kind, model.Or(s.Trigger.AfterBlocks, 0)
	switch needsBlock := kind == catalog.TriggerBlock || kind == catalog.TriggerNetwork; {
	case !s.Enabled:
		return "It is paused."
	case needsBlock && tx.Depth == nil:
		return "It waits for the transaction to be in a block."
	case kind == catalog.TriggerNetwork && tx.State != "confirmed":
		return "It waits for confirmation: " + tx.Progress() + "."
	case kind == catalog.TriggerBlock && int(*tx.Depth) < wanted:
		return "It waits for " + plural(wanted, "block") + " on top, and there are " + plural(int(*tx.Depth), "block") + "."
	case kind == catalog.TriggerMempool && tx.State != "mempool":
		return "It tells only of the mempool, and saw no report from there."
	case !needsBlock && kind != tx.State:
		return "It tells only of a transaction that is " + kind + "."
	case s.CreatedAt.After(tx.CreatedAt):
		return "It was created after the transaction. A rescan would have it notify."
	case s.UpdatedAt.After(tx.CreatedAt):
		return "It matches now, but was changed or resumed after the transaction. A rescan would have it notify."
	}
	return "It matches, so its notification is on its way, or is older than the history keeps."
}
