package evm

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/chainbell/chainbell/pkg/ingest"
)

func abiString(offset, length int, text string) Data {
	var data Data
	if err := data.UnmarshalText(fmt.Appendf(nil, "%064x%064x%x%s", offset, length, text, strings.Repeat("00", -len(text)&31))); err != nil {
		panic(err)
	}
	return data
}

func TestParseText(t *testing.T) {
	for name, tc := range map[string]struct {
		result Data
		want   string
	}{
		"a string":            {abiString(32, 6, "USD₮"), "USD₮"},
		"bytes32":             {append(Data("MKR"), make(Data, 29)...), "MKR"},
		"nothing":             {nil, ""},
		"less than a word":    {Data("MKR"), ""},
		"an empty string":     {abiString(32, 0, ""), ""},
		"an offset too far":   {abiString(65, 3, "ABC"), ""},
		"a length too long":   {abiString(32, 33, "ABC"), ""},
		"a huge offset":       {Data(strings.Repeat("\xff", 96)), ""},
		"a NUL inside":        {abiString(32, 3, "A\x00B"), ""},
		"a direction mark":    {abiString(32, 5, "A\u202eB"), ""},
		"not UTF-8":           {abiString(32, 2, "A\xff"), ""},
		"a paragraph of spam": {abiString(32, 129, strings.Repeat("x", 129)), ""},
	} {
		if got, ok := ParseText(tc.result); got != tc.want || ok != (tc.want != "") {
			t.Errorf("%s: ParseText() = %q, %t; want %q", name, got, ok, tc.want)
		}
	}
}

func TestFormat(t *testing.T) {
	for _, tc := range []struct {
		base     string
		decimals int
		want     string
	}{
		{"0", 18, "0.0"}, {"100", 0, "100.0"}, {"100", 2, "1.0"}, {"100", 3, "0.1"}, {"-5", 3, "-0.005"}, {"-1050", 2, "-10.5"},
		{strings.Repeat("9", 78), 77, "9." + strings.Repeat("9", 77)},
	} {
		if got := format(tc.base, tc.decimals); got != tc.want {
			t.Errorf("format(%s, %d) = %s; want %s", tc.base, tc.decimals, got, tc.want)
		}
	}
}

func TestNativeCoin(t *testing.T) {
	for id, want := range map[uint64]string{
		56:  "eip155:56/slip44:714 BNB 0.000000000000000006",
		999: "eip155:999/slip44:60  ", // not called ether
	} {
		chain := NewChain(id)
		records := []ingest.Transaction{chain.Mined(Header{}, 0, Transaction{}, parse[Receipt](t, `"l1Fee":"0x6"`))}
		chain.Describe(records, nil)
		asset := records[0].Item.Activity[0].AssetGID
		if got := asset + " " + records[0].References.Tokens[asset].Symbol + " " + records[0].Item.Details.Fee.Formatted; got != want {
			t.Errorf("chain %d pays in %q; want %q", id, got, want)
		}
	}
}

func FuzzTokenResults(f *testing.F) {
	f.Add([]byte(abiString(32, 4, "USDT")))
	f.Add(make([]byte, wordBytes))
	f.Fuzz(func(t *testing.T, result []byte) {
		if text, ok := ParseText(result); ok && (text == "" || len(text) > maxTextBytes || !utf8.ValidString(text) || strings.Contains(text, "\x00")) {
			t.Errorf("ParseText() = %q", text)
		}
		if decimals, ok := ParseDecimals(result); ok && (decimals < 0 || decimals > maxDecimals) {
			t.Errorf("ParseDecimals() = %d", decimals)
		}
	})
}
