package console

import (
	"maps"
	"slices"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/services/api/internal/console/format"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// maxSilences keeps the page of a project with thousands of subscriptions readable.
const maxSilences = 50

// silence is a subscription that has not notified of a transaction, and what is known of the cause.
type silence struct{ ID, Why string }

// silences gives the recorded reasons first. It never judges by a filter, which may have changed since.
func silences(subscriptions []model.Subscription, tx transactionView, skips []model.Skip) []silence {
	var recorded, others []silence
	for _, s := range subscriptions {
		notified := slices.ContainsFunc(tx.Notifications, func(n model.Notification) bool { return model.Or(n.SubscriptionID, "") == s.ID })
		if notified || s.Trigger.Kind == catalog.TriggerEvent {
			continue
		}
		place := slices.IndexFunc(skips, func(skip model.Skip) bool { return skip.SubscriptionID == s.ID })
		if place < 0 {
			others = append(others, silence{s.ID, whyUnrecorded(s, tx)})
			continue
		}
		why := whySkipped(skips[place], s.Filter, tx.Movements)
		if s.UpdatedAt.After(skips[place].SkippedAt) {
			why += " It has been changed since, and a rescan would judge it as it is now."
		}
		recorded = append(recorded, silence{s.ID, why})
	}
	return append(recorded, others...)
}

// describeMinimum is in whole units if it is clear which asset the minimum was for. A skip doesn't record that, so it is
// the transaction's only asset, or its only one for which the filter still has that minimum.
func describeMinimum(least string, filter model.Filter, moved []movement) string {
	assets := map[string]movement{}
	for _, m := range moved {
		assets[m.assetGID] = m
	}
	if len(assets) > 1 {
		maps.DeleteFunc(assets, func(gid string, _ movement) bool {
			hasIt := func(l assetLimit) bool { return canonical.Asset(l.GID) == gid && l.Least == least }
			return !slices.ContainsFunc(assetLimits(filter), hasIt)
		})
	}
	var minimum movement
	for gid, m := range assets {
		minimum = describeAmount(gid, model.Amount{Base: least}, m.token)
	}
	if len(assets) != 1 {
		return least + " base units"
	}
	return minimum.Amount + " " + minimum.Symbol
}

func whySkipped(skip model.Skip, filter model.Filter, moved []movement) string {
	switch skip.Reason {
	case "paused":
		return "It was paused."
	case "no_activity":
		return "The transaction was mined with none of this project's activity, as when it reverts."
	case "no_deposit":
		return "None of the addresses that it takes gained anything."
	case "internal":
		return "The money came from this project's own addresses, or from a conversion, so there is nothing to credit."
	case "chain_gids":
		return "Its filter left out this chain."
	case "addresses":
		return "Its filter left out this address."
	case "direction":
		return "Its filter took only the direction “" + skip.Detail + "”."
	case "asset_gids":
		return "Its filter left out the asset " + skip.Detail + "."
	case "entry_kinds":
		return "Its filter left out entries of the kind “" + skip.Detail + "”."
	case "min_amount":
		return "The amount was below its minimum of " + describeMinimum(skip.Detail, filter, moved) + "."
	case "only_successful":
		return "The transaction failed, and its filter took only successful ones."
	}
	return "It was passed over for its " + skip.Reason + "."
}

// whyUnrecorded says only what the trigger and the transaction show.
func whyUnrecorded(s model.Subscription, tx transactionView) string {
	kind := s.Trigger.Kind
	wanted := model.Or(s.Trigger.AfterBlocks, 0)
	needsPolicy := catalog.Trigger{Kind: kind}.AwaitsPolicy()
	needsBlock := needsPolicy || kind == catalog.TriggerBlock
	switch {
	case needsBlock && tx.Depth == nil:
		return "It waits for the transaction to be in a block."
	case needsPolicy && tx.State != "confirmed":
		return "It waits for confirmation: " + tx.Progress() + "."
	case kind == catalog.TriggerBlock && int(*tx.Depth) < wanted:
		return "It waits for " + format.Plural(wanted, "block") + " on top, and there are " + format.Plural(int(*tx.Depth), "block") + "."
	case !needsBlock && kind != tx.State:
		return "No reason was recorded. It tells only of a transaction that is " + stateOfTrigger(kind) + "."
	case s.CreatedAt.After(tx.CreatedAt):
		return "No reason was recorded. It was created after the transaction, and a rescan would judge it as it is now."
	}
	return "No reason was recorded. Its notification may be on its way or older than the history keeps, " +
		"or it was one of many subscriptions that passed the transaction over."
}

func stateOfTrigger(kind string) string {
	if kind == catalog.TriggerMempool {
		return "in the mempool"
	}
	return kind
}
