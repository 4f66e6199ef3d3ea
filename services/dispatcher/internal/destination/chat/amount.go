package chat

import (
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/services/internal/family"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

// mostDecimals is more than any real token has.
const mostDecimals = 77

var wholeNumber, decimalNumber = regexp.MustCompile(`^-?\d{1,100}$`), regexp.MustCompile(`^-?\d{1,100}(\.\d{1,100})?$`)

// asset is what a message can say of one.
type asset struct {
	gid      string
	isListed bool
	name     line
	// decimals is nil if it is not known.
	decimals *int
}

// assetOf believes the built-in list before what was published, since anyone can deploy a token called USDC.
func assetOf(gid string, published gjson.Result) asset {
	form := canonical.Asset(gid)
	if token, ok := family.TokenOf(form); ok {
		return asset{gid, true, own(token.Symbol), &token.Decimals}
	}
	a := asset{gid: gid, isListed: family.IsListedAsset(form), name: quoted(published.Get("symbol").Str)}
	decimals := published.Get("decimals")
	if decimals.Type == gjson.Number && decimals.Uint() <= mostDecimals {
		a.decimals = new(int(decimals.Uint()))
	}
	switch {
	case a.name == nil && a.isListed:
		a.name = own("of the chain's coin")
	case a.name == nil:
		a.name = own("of a token")
	}
	if !a.isListed {
		a.name = slices.Concat(a.name, own(" (not listed)"))
	}
	return a
}

// amount writes base units, or an object with base and formatted, in whole units and without a sign.
func (a asset) amount(value gjson.Result) line {
	base := baseOf(value)
	formatted := strings.TrimPrefix(value.Get("formatted").Str, "-")
	if base == nil {
		return nil
	}
	base.Abs(base)
	if a.decimals != nil {
		formatted = ledger.QuantityOf(base, a.decimals).Formatted
	}
	if !decimalNumber.MatchString(formatted) {
		return slices.Concat(own(humanize.BigComma(base)+" base units "), a.name)
	}
	digits, fraction, _ := strings.Cut(formatted, ".")
	whole, _ := new(big.Int).SetString(digits, 10)
	number := humanize.BigComma(whole)
	fraction = strings.TrimRight(fraction, "0")
	if fraction != "" {
		number += "." + fraction
	}
	return slices.Concat(own(number+" "), a.name)
}

// amountIfAny is amount, but empty for zero.
func (a asset) amountIfAny(value gjson.Result) line {
	if signOf(value) == 0 {
		return nil
	}
	return a.amount(value)
}

// contract names an asset that its symbol doesn't identify.
func (a asset) contract() line {
	if a.isListed {
		return nil
	}
	return quoted(a.gid)
}

func baseOf(value gjson.Result) *big.Int {
	if value.IsObject() {
		value = value.Get("base")
	}
	if !wholeNumber.MatchString(value.String()) {
		return nil
	}
	base, _ := new(big.Int).SetString(value.String(), 10)
	return base
}

func signOf(value gjson.Result) int {
	base := baseOf(value)
	if base != nil {
		return base.Sign()
	}
	return 0
}

// chainName prefers the built-in name to one that an indexer registered.
func chainName(gid string, published gjson.Result) line {
	chain := family.ChainOf(gid)
	if chain.IsListed {
		return own(chain.Name)
	}
	name := quoted(published.Get("name").Str)
	if name != nil {
		return name
	}
	return quoted(gid)
}

// member reads a member whose name may hold the characters of a path.
func member(object gjson.Result, name string) gjson.Result { return object.Get(gjson.Escape(name)) }
