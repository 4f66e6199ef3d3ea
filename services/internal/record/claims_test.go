package record

import (
	"slices"
	"strings"
	"testing"
)

func TestReadClaims(t *testing.T) {
	txid, sender := strings.Repeat("ab", 32), "0x"+strings.Repeat("cd", 20)
	for item, want := range map[string][]string{
		`{"details":{"from_address":"0x` + strings.Repeat("CD", 20) + `","nonce":0}}`:                {sender + "#0"},
		`{"details":{"from_address":"` + sender + `","nonce":"7"}}`:                                  nil,
		`{"details":{"from_address":7,"nonce":7}}`:                                                   nil,
		`{"activity":[{"spend":"` + strings.ToUpper(txid) + `:01"},{"spend":3},{},{"spend":"a:1"}]}`: {txid + ":1"},
	} {
		if got := ReadClaims([]byte(`{"item":` + item + `}`)).Names(); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", item, got, want)
		}
	}
}

func FuzzOutpoint(f *testing.F) {
	f.Add(" 0X" + strings.Repeat("Ab", 32) + " : 4294967295")
	f.Fuzz(func(t *testing.T, text string) {
		form, ok := Outpoint(text)
		if again, _ := Outpoint(form); ok && again != form {
			t.Errorf("%q became %q, and then %q", text, form, again)
		}
	})
}
