package subscriptions

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/events"
	"github.com/chainbell/chainbell/services/internal/record"
)

// complain notes what is wrong with a field.
type complain func(field, format string, args ...any)

// entryKinds are those that Chainbell's own indexers publish.
var entryKinds = []string{"fee", "internal_transfer", "native_transfer", "nft_transfer", "token_transfer", "withdrawal"}

// checkFilter names the parts of a filter that can never match.
func (a *API) checkFilter(s *catalog.Subscription, fault complain) {
	f := &s.Filter
	admission := a.Catalog.Admission()
	for i, gid := range f.ChainGIDs {
		if !record.IsChainGID(gid) {
			fault(fmt.Sprintf("filter.chain_gids[%d]", i), "must be a CAIP-2 chain id, such as eip155:1")
		}
	}
	for i, given := range f.Addresses {
		check := admission.Check
		// What an earlier release let the project track can still match.
		if _, tracked := a.Catalog.Addresses.Get(s.ProjectID, given); tracked {
			check = address.Check
		}
		if err := check(given); err != nil {
			fault(fmt.Sprintf("filter.addresses[%d]", i), "%v", err)
		}
	}
	chains := formsOf(f.ChainGIDs, canonical.Chain)
	assets := formsOf(f.AssetGIDs, canonical.Asset)
	eachAsset(f, func(field, gid string) {
		switch err := address.CheckAsset(gid); {
		case !record.IsAssetGID(gid):
			fault(field, "must be a CAIP-19 asset id, such as eip155:1/slip44:60")
		case err != nil:
			fault(field, "%v", err)
		case len(chains) > 0 && !chains[canonical.AssetChain(gid)]:
			fault(field, "is an asset of %s, which is not in filter.chain_gids", canonical.AssetChain(gid))
		case len(assets) > 0 && !assets[canonical.Asset(gid)]:
			fault(field, "is not in filter.asset_gids, so it can't pass")
		}
	})
	if f.MinAmount != "" && len(f.AssetGIDs) != 1 {
		fault("filter.min_amount", "needs exactly one asset in filter.asset_gids, since it is in that asset's base units")
	}
	listed := map[string]bool{}
	for _, gid := range slices.Sorted(maps.Keys(f.MinAmounts)) {
		least := f.MinAmounts[gid]
		if least == "" || len(least) > 256 || strings.Trim(least, "0123456789") != "" {
			fault(minAmountField(gid), "must be a whole number of base units in a string")
		} else if listed[canonical.Asset(gid)] {
			fault(minAmountField(gid), "is listed twice, in two spellings")
		}
		listed[canonical.Asset(gid)] = true
	}
}

// checkTrigger names the parts of a filter that are for another kind of trigger.
func checkTrigger(s *catalog.Subscription, fault complain) {
	rest := s.Filter
	rest.EventTypes = nil
	isEvent := s.Trigger.Kind == catalog.TriggerEvent
	switch {
	case !isEvent && len(s.Filter.EventTypes) > 0:
		fault("filter.event_types", "is only for the event trigger")
	case isEvent && !isEmpty(rest):
		fault("filter", "takes only event_types with the event trigger")
	case s.Trigger.Kind != catalog.TriggerDeposit && s.Filter.Internal:
		fault("filter.internal", "is only for the deposit trigger")
	case s.Trigger.Kind == catalog.TriggerDeposit && s.Filter.Direction == "out":
		fault("filter.direction", "can't be out with the deposit trigger, since a deposit comes in")
	case s.Trigger.Kind == catalog.TriggerDeposit && slices.Equal(s.Filter.EntryKinds, []string{"fee"}):
		fault("filter.entry_kinds", "can't be fee alone with the deposit trigger, since a deposit leaves fees aside")
	}
}

func isEmpty(f catalog.Filter) bool {
	for _, part := range reflect.ValueOf(f).Fields() {
		if !part.IsZero() && (part.Kind() == reflect.Bool || part.Len() > 0) {
			return false
		}
	}
	return true
}

// doubtFilter names the parts of a filter that can't match as things stand.
func (a *API) doubtFilter(s *catalog.Subscription, doubt complain) {
	f := &s.Filter
	families, allKnown := map[string]bool{}, len(f.ChainGIDs) > 0
	for i, gid := range f.ChainGIDs {
		chain := a.Catalog.Chain(gid)
		if chain != nil {
			families[chain.Family] = true
		} else {
			allKnown = false
			doubt(fmt.Sprintf("filter.chain_gids[%d]", i), "%s is not a known chain, so nothing arrives from it", gid)
		}
	}
	for i, given := range f.Addresses {
		field := fmt.Sprintf("filter.addresses[%d]", i)
		family := address.Family(given)
		if !a.tracks(s.ProjectID, given) {
			doubt(field, "%s matches nothing until the project tracks it", given)
		} else if allKnown && family != "" && !families[family] {
			doubt(field, "%s is an address of the %s family, and no chain in filter.chain_gids is", given, family)
		}
	}
	eachAsset(f, func(field, gid string) {
		chain := canonical.AssetChain(gid)
		if len(f.ChainGIDs) == 0 && a.Catalog.Chain(chain) == nil {
			doubt(field, "is an asset of %s, which is not a known chain", chain)
		}
	})
	doubtKinds(f, doubt)
	a.doubtFamilies(s, doubt)
	for i, name := range f.EventTypes {
		if !events.IsOwn(name) && events.Find(name) == nil && a.Catalog.EventTypes.Get(name) == nil {
			doubt(fmt.Sprintf("filter.event_types[%d]", i), "is not in the event catalog, so nothing arrives until the platform adds it")
		}
	}
	for i, kind := range f.EntryKinds {
		if !slices.Contains(entryKinds, kind) {
			doubt(
				fmt.Sprintf("filter.entry_kinds[%d]", i),
				"is not a kind that Chainbell's indexers publish: %s",
				strings.Join(entryKinds, ", "),
			)
		}
	}
}

// tracks reports whether a project tracks an address, under either of Litecoin's spellings.
func (a *API) tracks(projectID, given string) bool {
	return slices.ContainsFunc(address.Spellings(given), func(form string) bool {
		_, tracked := a.Catalog.Addresses.Get(projectID, form)
		return tracked
	})
}

func eachAsset(f *catalog.Filter, each func(field, gid string)) {
	for i, gid := range f.AssetGIDs {
		each(fmt.Sprintf("filter.asset_gids[%d]", i), gid)
	}
	for _, gid := range slices.Sorted(maps.Keys(f.MinAmounts)) {
		each(minAmountField(gid), gid)
	}
}

func minAmountField(gid string) string { return fmt.Sprintf("filter.min_amounts.%.256s", gid) }

func formsOf(ids []string, form func(string) string) map[string]bool {
	forms := make(map[string]bool, len(ids))
	for _, id := range ids {
		forms[form(id)] = true
	}
	return forms
}
