package node

import "testing"

func TestTheCollectorGivesRoomByWhatACollectionCosts(t *testing.T) {
	for _, tc := range []struct {
		name               string
		live, withPointers uint64
		want               int
	}{
		{"an idle process", 10, 5, 400},
		{"a backlog", 336, 50, 50},
		{"millions of addresses", 1000, 80, 16},
		{"a full duplicate window", 256, 88, 200},
		{"millions of retries", 2000, 1500, 74},
	} {
		if got := gcPercent(tc.live<<20, tc.withPointers<<20, true); got != tc.want {
			t.Errorf("%s: GOGC is %d, want %d", tc.name, got, tc.want)
		}
	}
}

func TestOnlyAHeapOfSmallObjectsGetsMoreRoom(t *testing.T) {
	for _, tc := range []struct {
		name           string
		bytes, objects uint64
		want           int
	}{
		{"steady deliveries", 280 << 20, 2_000_000, 310},
		{"the broker's first buffers", 40 << 20, 10_000, 310},
		{"a burst of large bodies", 280 << 20, 300_000, 170},
	} {
		from := allocated{1 << 40, 1 << 20}
		isSteady := !hasLargeBodies(from, allocated{from.bytes + tc.bytes, from.objects + tc.objects})
		if got := gcPercent(96<<20, 40<<20, isSteady); got != tc.want {
			t.Errorf("%s: GOGC is %d, want %d", tc.name, got, tc.want)
		}
	}
}

func TestLargeBodiesGetLessRoomAsTheyFillTheHeap(t *testing.T) {
	for live, want := range map[uint64]int{168: 100, 280: 42, 320: 30, 600: 16} {
		if got := gcPercent(live<<20, 40<<20, false); got != want {
			t.Errorf("with %d MB live, GOGC is %d, want %d", live, got, want)
		}
	}
}
