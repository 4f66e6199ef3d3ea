package subscriptions

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/family"
)

// The parts of a filter must all hold of one entry, so each may be sound and yet rule another out. These are doubts
// and not faults, because an outside indexer may publish other entries than ours do.

// maxSurveyed bounds the addresses that are looked through for a family.
const maxSurveyed = 1000

// onlyDirection has the kinds of entry that go one way.
var onlyDirection = map[string]string{"fee": "out", "withdrawal": "in"}

func doubtKinds(f *catalog.Filter, doubt complain) {
	if len(f.EntryKinds) == 0 {
		return
	}
	kinds := slices.DeleteFunc(slices.Clone(f.EntryKinds), func(kind string) bool {
		return f.Direction != "" && onlyDirection[kind] != "" && onlyDirection[kind] != f.Direction
	})
	if len(kinds) == 0 {
		doubt("filter.entry_kinds", "fees are always outgoing and validator withdrawals incoming, so none has this filter.direction")
		return
	}
	eachAsset(f, func(field, gid string) {
		possible := kindsOf(gid)
		mayMatch := func(kind string) bool { return slices.Contains(possible, kind) || !slices.Contains(entryKinds, kind) }
		if possible != nil && !slices.ContainsFunc(kinds, mayMatch) {
			doubt(field, "%s moves by %s, which filter.entry_kinds leaves out", assetName(gid), possible[0])
		}
	})
}

// kindsOf lists the kinds of entry that an asset can have, the usual one first. It is nil if that isn't known.
func kindsOf(assetGID string) []string {
	chainGID, asset, _ := strings.Cut(canonical.Asset(assetGID), "/")
	namespace, _, _ := strings.Cut(asset, ":")
	chain := family.ChainOf(chainGID)
	switch {
	case chain.Family == "":
		return nil
	case namespace == "slip44":
		return []string{"native_transfer", "internal_transfer", "withdrawal", "fee"}
	case namespace == "erc721" || namespace == "erc1155":
		return []string{"nft_transfer"}
	case chain.HasNoCoin:
		return []string{"token_transfer", "fee"}
	}
	return []string{"token_transfer"}
}

func assetName(gid string) string {
	token, isListed := family.TokenOf(canonical.Asset(gid))
	if !isListed {
		return fmt.Sprintf("%.256s", gid)
	}
	return token.Symbol
}

// doubtFamilies names the assets that none of the filter's addresses, or else of the project's, could hold.
func (a *API) doubtFamilies(s *catalog.Subscription, doubt complain) {
	addresses, whose := s.Filter.Addresses, "in filter.addresses"
	if len(s.Filter.AssetGIDs)+len(s.Filter.MinAmounts) == 0 {
		return
	}
	if len(addresses) == 0 && a.Catalog.Addresses.Count(s.ProjectID) <= maxSurveyed {
		tracked, _ := a.Catalog.Addresses.List(s.ProjectID, 0, maxSurveyed)
		for _, each := range tracked {
			addresses = append(addresses, each.Value)
		}
		whose = "that the project tracks"
	}
	families := formsOf(addresses, address.Family)
	// An address of no known family may be any chain's.
	if len(families) == 0 || families[""] {
		return
	}
	eachAsset(&s.Filter, func(field, gid string) {
		needed, isKnown := family.Of(canonical.Asset(gid))
		if isKnown && !families[needed.Name] {
			doubt(field, "%s needs an address of the %s family, and there is none %s", assetName(gid), needed.Name, whose)
		}
	})
}
