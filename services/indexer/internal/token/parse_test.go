package token

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"
)

func abiString(offset, length int, text string) []byte {
	data, _ := hex.DecodeString(fmt.Sprintf("%064x%064x%x%s", offset, length, text, strings.Repeat("00", -len(text)&31)))
	return data
}

func TestParseText(t *testing.T) {
	for name, tc := range map[string]struct {
		result []byte
		want   string
	}{
		"a string":            {abiString(32, 6, "USD₮"), "USD₮"},
		"bytes32":             {append([]byte("MKR"), make([]byte, 29)...), "MKR"},
		"nothing":             {nil, ""},
		"less than a word":    {[]byte("MKR"), ""},
		"an empty string":     {abiString(32, 0, ""), ""},
		"an offset too far":   {abiString(65, 3, "ABC"), ""},
		"a length too long":   {abiString(32, 33, "ABC"), ""},
		"a huge offset":       {[]byte(strings.Repeat("\xff", 96)), ""},
		"a NUL inside":        {abiString(32, 3, "A\x00B"), ""},
		"a direction mark":    {abiString(32, 5, "A\u202eB"), ""},
		"not UTF-8":           {abiString(32, 2, "A\xff"), ""},
		"a paragraph of spam": {abiString(32, 129, strings.Repeat("x", 129)), ""},
	} {
		if got, ok := parseText(tc.result); got != tc.want || ok != (tc.want != "") {
			t.Errorf("%s: parseText() = %q, %t; want %q", name, got, ok, tc.want)
		}
	}
}

func FuzzTokenResults(f *testing.F) {
	f.Add(abiString(32, 4, "USDT"))
	f.Add(make([]byte, wordBytes))
	f.Fuzz(func(t *testing.T, result []byte) {
		if text, ok := parseText(result); ok && (text == "" || len(text) > maxTextBytes || !utf8.ValidString(text) || strings.Contains(text, "\x00")) {
			t.Errorf("parseText() = %q", text)
		}
		if decimals, ok := parseDecimals(result); ok && (decimals < 0 || decimals > maxDecimals) {
			t.Errorf("parseDecimals() = %d", decimals)
		}
	})
}
