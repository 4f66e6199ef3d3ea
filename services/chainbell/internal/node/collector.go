package node

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
)

const (
	// heapHeadroom is the garbage that may usually gather between two collections.
	heapHeadroom = 168 << 20
	// A heap of small objects, as deliveries make, may also grow to usualHeap. Large bodies end that for a minute, since
	// their bursts can't use the memory that small garbage has spread over.
	usualHeap, smallObject = 400 << 20, 256
	// Each byte with pointers past usualPointers earns 16 of garbage, until the heap is roomyHeap in all.
	usualPointers, roomyHeap = 56 << 20, 1 << 30
	// leastHeadroom is for an indexer, which makes garbage by the block and would use any room, and for large bodies
	// that fill usualHeap, which are cheap to collect.
	leastHeadroom = 96 << 20
)

// Indexing tells the collector, of which a process has one, that indexers run beside the services.
var Indexing atomic.Bool

// paceCollector gives a small heap more room than Go's rule of collecting when it has doubled, unless GOGC is set. Under
// load that rule collects a small heap dozens of times a second.
func paceCollector(ctx context.Context) error {
	if os.Getenv("GOGC") != "" {
		return nil
	}
	samples := []metrics.Sample{
		{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"},
		{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/allocs:objects"},
	}
	var last allocated
	var seen uint64
	var bodiesAt time.Time
	// After a jump in the live heap, the old percentage allows far too much garbage until the next look.
	for current := 0; broker.Sleep(ctx, 25*time.Millisecond); {
		metrics.Read(samples)
		value := func(i int) uint64 { return samples[i].Value.Uint64() }
		// Between collections the count of bytes with pointers takes in garbage too.
		if value(0) == seen {
			continue
		}
		now := allocated{value(3), value(4)}
		if hasLargeBodies(last, now) {
			bodiesAt = time.Now()
		}
		seen, last = value(0), now
		// A change stops the world for a moment, so small ones are left out.
		if percent := gcPercent(value(1), value(2), time.Since(bodiesAt) > time.Minute); percent != current {
			current = percent
			debug.SetGCPercent(percent)
		}
	}
	return nil
}

// allocated counts all that the process ever allocated.
type allocated struct{ bytes, objects uint64 }

// hasLargeBodies judges what was allocated between two times. It passes over a few buffers, as a start makes.
func hasLargeBodies(from, to allocated) bool {
	return to.bytes-from.bytes > smallObject*(to.objects-from.objects)+64<<20
}

// gcPercent gives room by the bytes that hold pointers, since those are what a collection costs. Addresses and bodies
// hold none; the embedded broker's timers and subjects do.
func gcPercent(live, withPointers uint64, isSteady bool) int {
	headroom := usualHeap - min(live, usualHeap)
	switch {
	case Indexing.Load():
		headroom = leastHeadroom
	case isSteady:
		headroom = max(headroom, heapHeadroom)
	default:
		headroom = max(min(headroom, heapHeadroom), leastHeadroom)
	}
	earned := 16 * (withPointers - min(withPointers, usualPointers))
	// A heap that is very large, and all pointers, still needs room in proportion.
	headroom = max(headroom, min(earned, roomyHeap-min(live, roomyHeap)), withPointers)
	percent := int(100 * headroom / max(live, 1))
	if percent >= 100 {
		return min(percent/10*10, 400)
	}
	return max(percent/2*2, 10)
}
