package audit

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestALongValueKeepsWhatChanged(t *testing.T) {
	var addresses []string
	for i := range 10_000 {
		addresses = append(addresses, fmt.Sprintf("0x%040x", i))
	}
	subscription := func(addresses []string) []byte {
		return JSON(map[string]any{"name": "Deposits", "filter": map[string]any{"addresses": addresses}, "note": strings.Repeat("x", 40_000)})
	}
	before, after := subscription(addresses[:9_999]), subscription(addresses[1:])
	for _, tc := range []struct {
		short []byte
		want  string
	}{
		{shorten(before, after), `["Deposits",9999,1,"` + addresses[0] + `"]`},
		{shorten(after, before), `["Deposits",9999,1,"` + addresses[9_999] + `"]`},
		{shorten(after, nil), `["Deposits",9999,9999,"` + addresses[1] + `"]`},
	} {
		got := gjson.GetBytes(tc.short, "[name,filter.addresses.items_in_all,filter.addresses.items_only_here,filter.addresses.first_only_here.0]").Raw
		if got != tc.want || len(tc.short) > maxWhole || !strings.HasPrefix(gjson.GetBytes(tc.short, "note").Str, "40002 bytes") {
			t.Errorf("%d bytes that say %s, want %s", len(tc.short), got, tc.want)
		}
	}
	if small := `{"b":1.50,"a":[1]}`; string(shorten([]byte(small), nil)) != small {
		t.Error("a small value was changed")
	}
}
