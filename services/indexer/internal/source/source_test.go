package source

import (
	"strings"
	"testing"
)

func TestFormat(t *testing.T) {
	for _, tc := range []struct {
		base     string
		decimals int
		want     string
	}{
		{"0", 18, "0.0"}, {"100", 0, "100.0"}, {"100", 2, "1.0"}, {"100", 3, "0.1"}, {"-5", 3, "-0.005"}, {"-1050", 2, "-10.5"},
		{strings.Repeat("9", 78), 77, "9." + strings.Repeat("9", 77)},
	} {
		if got := Format(tc.base, tc.decimals); got != tc.want {
			t.Errorf("Format(%s, %d) = %s; want %s", tc.base, tc.decimals, got, tc.want)
		}
	}
}

func TestRecentIsBoundedAndKeepsWhatIsUsed(t *testing.T) {
	cache := Recent[int, int]{Limit: 10}
	for key := range 1000 {
		cache.Put(key, key)
		if _, ok := cache.Get(0); !ok || len(cache.newer)+len(cache.older) > 20 {
			t.Fatalf("after %d keys: kept the used one %t, holds %d", key, ok, len(cache.newer)+len(cache.older))
		}
	}
}
