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
	// heapHeadroom is the least garbage that may gather between two collections.
	heapHeadroom = 168 << 20
	// Each byte with pointers past usualPointers earns 16 of garbage, until the heap is roomyHeap in all.
	usualPointers, roomyHeap = 56 << 20, 1 << 30
	// indexingHeadroom is less, since an indexer makes garbage by the block and would always use it all.
	indexingHeadroom = 96 << 20
)

// Indexing tells the collector, of which a process has one, that indexers run beside the services.
var Indexing atomic.Bool

// paceCollector gives a small heap more room than Go's rule of collecting when it has doubled, unless GOGC is set. Under
// load that rule collects a small heap dozens of times a second.
func paceCollector(ctx context.Context) error {
	if os.Getenv("GOGC") != "" {
		return nil
	}
	samples := []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	// After a jump in the live heap, the old percentage allows far too much garbage until the next look.
	for current, seen := 0, uint64(0); broker.Sleep(ctx, 25*time.Millisecond); {
		// Between collections the count of bytes with pointers takes in garbage too.
		if metrics.Read(samples); samples[0].Value.Uint64() == seen {
			continue
		}
		seen = samples[0].Value.Uint64()
		// A change stops the world for a moment, so small ones are left out.
		if percent := gcPercent(samples[1].Value.Uint64(), samples[2].Value.Uint64()); percent != current {
			current = percent
			debug.SetGCPercent(percent)
		}
	}
	return nil
}

// gcPercent gives room by the bytes that hold pointers, since those are what a collection costs. Addresses and bodies
// hold none; the embedded broker's timers and subjects do.
func gcPercent(live, withPointers uint64) int {
	headroom := uint64(heapHeadroom)
	if Indexing.Load() {
		headroom = indexingHeadroom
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
