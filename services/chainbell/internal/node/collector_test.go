package node

import "testing"

func TestTheCollectorGivesRoomByWhatACollectionCosts(t *testing.T) {
	for _, tc := range []struct {
		name               string
		live, withPointers uint64
		want               int
	}{
		{"an idle process", 10, 5, 400},
		{"large bodies", 336, 50, 50},
		{"millions of addresses", 1000, 80, 16},
		{"a full duplicate window", 256, 88, 200},
		{"millions of retries", 2000, 1500, 74},
	} {
		if got := gcPercent(tc.live<<20, tc.withPointers<<20); got != tc.want {
			t.Errorf("%s: GOGC is %d, want %d", tc.name, got, tc.want)
		}
	}
}
