package token

import (
	"math/big"
	"strings"
	"testing"

	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

func TestConversions(t *testing.T) {
	const wrapped = "chain/erc20:W"
	coin := WrappedCoin{CoinGID: "coin", TokenGID: wrapped, ZeroAddress: "0"}
	deposit := Wrap{Asset: wrapped, Holder: "A", Amount: big.NewInt(5)}
	withdrawal := Wrap{Asset: wrapped, Holder: "A", Amount: big.NewInt(5), IsUnwrap: true}
	for name, tc := range map[string]struct {
		transfers []transfer
		wraps     []Wrap
		want      string // the entries that are marked
	}{
		"wrapping":                  {[]transfer{{"coin", "A", "W", "5"}}, []Wrap{deposit}, "A-5 W5 0-5 A5"},
		"unwrapping":                {[]transfer{{"coin", "W", "A", "5"}}, []Wrap{withdrawal}, "W-5 A5 A-5 05"},
		"without traces":            {nil, []Wrap{deposit}, "0-5 A5"},
		"logged only as a Transfer": {[]transfer{{"coin", "A", "W", "5"}, {wrapped, "0", "A", "5"}}, nil, "A-5 W5 0-5 A5"},
		"wrapping for another":      {[]transfer{{"coin", "B", "W", "5"}, {wrapped, "0", "A", "5"}}, nil, ""},
		"unwrapping for another":    {[]transfer{{wrapped, "B", "0", "5"}, {"coin", "W", "A", "5"}}, nil, ""},
		"a bridge's mint":           {[]transfer{{wrapped, "0", "A", "5"}}, nil, ""},
		"a payment in the token":    {[]transfer{{wrapped, "B", "A", "5"}}, nil, ""},
		"a router unwraps and pays": {[]transfer{{"coin", "W", "A", "5"}, {"coin", "A", "B", "5"}}, []Wrap{withdrawal}, "W-5 A5 A-5 05"},
		"one of two equal payments": {[]transfer{{"coin", "W", "A", "5"}, {"coin", "W", "A", "5"}}, []Wrap{withdrawal}, "W-5 A5 A-5 05"},
		"another contract's log": {
			[]transfer{{"coin", "X", "A", "5"}}, []Wrap{{Asset: "chain/erc20:X", Holder: "A", Amount: big.NewInt(5), IsUnwrap: true}}, "",
		},
	} {
		var tx source.Transaction
		for _, each := range tc.transfers {
			tx.Transfer(source.TokenTransfer, each.asset, each.from, each.to, each.amount)
		}
		coin.AddWraps(&tx, tc.wraps)
		var marked []string
		for _, entry := range tx.Item.Activity {
			if entry.IsConversion {
				marked = append(marked, entry.Address+entry.Delta.Base)
			}
		}
		if got := strings.Join(marked, " "); got != tc.want {
			t.Errorf("%s: %q; want %q", name, got, tc.want)
		}
	}
}
