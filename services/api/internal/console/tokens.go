package console

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/services/api/internal/console/form"
	"github.com/chainbell/chainbell/services/api/internal/console/format"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/family"
)

// asset is one that a form offers by its symbol.
type asset struct {
	GID, Symbol string
	Decimals    int
}

// knownAssets is the registry's fixed list, and not what indexers have published, because anyone can deploy a token
// called USDC.
var knownAssets = func() (assets []asset) {
	for _, chain := range family.Chains() {
		for _, token := range chain.Assets() {
			assets = append(assets, asset{token.GID, token.Symbol, token.Decimals})
		}
	}
	return assets
}()

func findAsset(gid string) (asset, bool) {
	token, isListed := family.TokenOf(canonical.Asset(gid))
	return asset{token.GID, token.Symbol, token.Decimals}, isListed
}

// Chain is the id of the asset's chain.
func (a asset) Chain() string {
	chain, _, _ := strings.Cut(a.GID, "/")
	return chain
}

// Contract is empty for a chain's own coin.
func (a asset) Contract() string {
	if strings.Contains(a.GID, "/slip44:") {
		return ""
	}
	// An NFT's id has the token's number after its contract.
	contract, _, _ := strings.Cut(a.GID[strings.LastIndexByte(a.GID, ':')+1:], "/")
	return contract
}

// LeastField names the form's field for the asset's least amount.
func (a asset) LeastField() string { return "least:" + a.GID }

// inWholeUnits moves the decimal point of digits, so that no amount passes through a float.
func (a asset) inWholeUnits(base string) string {
	base = strings.Repeat("0", a.Decimals+1) + base
	point := len(base) - a.Decimals
	whole := strings.TrimLeft(base[:point-1], "0") + base[point-1:point]
	return strings.TrimSuffix(whole+"."+strings.TrimRight(base[point:], "0"), ".")
}

// A comma is refused, since 1,000 is a thousand to some people and one to others.
var plainDecimal = regexp.MustCompile(`^(?:\d+\.?\d*|\.\d+)$`)

func (a asset) inBaseUnits(amount string) (string, error) {
	whole, fraction, _ := strings.Cut(amount, ".")
	fraction = strings.TrimRight(fraction, "0")
	switch {
	case !plainDecimal.MatchString(amount):
		return "", fmt.Errorf("must be a number of %s such as 1000 or 0.5, with no commas or spaces", a.Symbol)
	case len(fraction) > a.Decimals:
		return "", fmt.Errorf("has more than the %d decimals of %s", a.Decimals, a.Symbol)
	}
	digits := "0" + whole + fraction + strings.Repeat("0", a.Decimals-len(fraction))
	return strings.TrimLeft(digits[:len(digits)-1], "0") + digits[len(digits)-1:], nil
}

// assetLimit is an asset that a filter lets pass, from an amount in base units. Least is empty for any amount.
type assetLimit struct{ GID, Least string }

// assetLimits puts a filter's three ways of naming assets into one list.
func assetLimits(f model.Filter) (limits []assetLimit) {
	if len(f.MinAmounts) == 0 {
		for _, gid := range f.AssetGIDs {
			limits = append(limits, assetLimit{gid, f.MinAmount})
		}
	}
	for _, gid := range slices.Sorted(maps.Keys(f.MinAmounts)) {
		if len(f.AssetGIDs) == 0 ||
			slices.ContainsFunc(f.AssetGIDs, func(listed string) bool { return canonical.Asset(listed) == canonical.Asset(gid) }) {
			least := strings.TrimLeft(f.MinAmounts[gid], "0")
			other := strings.TrimLeft(f.MinAmount, "0")
			if len(other) > len(least) || len(other) == len(least) && other > least {
				least = other
			}
			limits = append(limits, assetLimit{gid, least})
		}
	}
	return limits
}

// String is for people.
func (l assetLimit) String() string {
	known, isKnown := findAsset(l.GID)
	switch {
	case isKnown && l.Least != "":
		return "at least " + known.inWholeUnits(l.Least) + " " + known.Symbol
	case isKnown:
		return known.Symbol
	case l.Least != "":
		return "at least " + l.Least + " base units of " + format.Short(l.GID)
	}
	return format.Short(l.GID)
}

// The form has a box and an amount for each known asset, and a line for each other one.
const knownAssetsField, otherAssetsField = "assets", "filter.asset_gids"

func assetValues(f model.Filter) url.Values {
	values := url.Values{knownAssetsField: nil, otherAssetsField: nil}
	for _, a := range knownAssets {
		values[a.LeastField()] = nil
	}
	for _, limit := range assetLimits(f) {
		known, isKnown := findAsset(limit.GID)
		if !isKnown {
			values.Add(otherAssetsField, strings.TrimSpace(limit.GID+" "+limit.Least))
			continue
		}
		values.Add(knownAssetsField, known.GID)
		if limit.Least != "" {
			values.Set(known.LeastField(), known.inWholeUnits(limit.Least))
		}
	}
	return values
}

var onlyDigits = regexp.MustCompile(`^\d+$`)

// readAssets sets a filter's assets and amounts. The typed ones come first, so that the API's faults count them right.
func readAssets(f *form.Form, filter *model.Filter) {
	var limits []assetLimit
	for _, word := range f.Words(otherAssetsField) {
		last := len(limits) - 1
		if last >= 0 && limits[last].Least == "" && onlyDigits.MatchString(word) {
			limits[last].Least = word
		} else {
			limits = append(limits, assetLimit{GID: word})
		}
	}
	for _, a := range knownAssets {
		if !slices.Contains(f.Values[knownAssetsField], a.GID) {
			continue
		}
		limit := assetLimit{GID: a.GID}
		amount := f.Text(a.LeastField())
		if amount != "" {
			var err error
			limit.Least, err = a.inBaseUnits(amount)
			f.Faults.Check(a.LeastField(), err)
		}
		limits = append(limits, limit)
	}
	if len(limits) > 1 && slices.ContainsFunc(limits, func(l assetLimit) bool { return l.Least != "" }) {
		filter.MinAmounts = map[string]string{}
		for _, limit := range limits {
			filter.MinAmounts[limit.GID] = cmp.Or(limit.Least, "0")
		}
		return
	}
	for _, limit := range limits {
		filter.AssetGIDs = append(filter.AssetGIDs, limit.GID)
		filter.MinAmount = limit.Least
	}
}

// placeAssetFault moves the API's fault about an asset to where the form has that asset: its box, or its line.
func placeAssetFault(fault problem.Field, filter model.Filter) problem.Field {
	gid, isAsset := strings.CutPrefix(fault.Name, "filter.min_amounts.")
	for i, listed := range filter.AssetGIDs {
		if fault.Name == fmt.Sprintf("filter.asset_gids[%d]", i) || fault.Name == "filter.min_amount" {
			gid, isAsset = listed, true
		}
	}
	known, isKnown := findAsset(gid)
	switch {
	case !isAsset:
		return fault
	case isKnown:
		return problem.Field{Name: knownAssetsField, Reason: known.Symbol + " " + fault.Reason}
	}
	return problem.Field{Name: otherAssetsField, Reason: "“" + format.Short(gid) + "” " + fault.Reason}
}
