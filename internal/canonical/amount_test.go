package canonical

import (
	"strings"
	"testing"
)

func TestWholeUnits(t *testing.T) {
	for _, tc := range []struct {
		base     string
		decimals int
		want     string
	}{
		{"0", 18, "0.0"}, {"100", 0, "100.0"}, {"100", 2, "1.0"}, {"100", 3, "0.1"}, {"-5", 3, "-0.005"}, {"-1050", 2, "-10.5"},
		{strings.Repeat("9", 78), 77, "9." + strings.Repeat("9", 77)},
	} {
		if got := WholeUnits(tc.base, tc.decimals); got != tc.want {
			t.Errorf("WholeUnits(%s, %d) = %s; want %s", tc.base, tc.decimals, got, tc.want)
		}
	}
}
