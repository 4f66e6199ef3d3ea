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
	heapHeadroom = 256 << 20
	// indexingHeadroom is less, since an indexer makes garbage by the block and would always use it all.
	indexingHeadroom = 96 << 20
)

// Indexing tells the collector, of which a process has one, that indexers run beside the services.
var Indexing atomic.Bool

// paceCollector gives a small heap more room than Go's rule of collecting when it has doubled, unless GOGC is set. Under
// load that rule collects a small heap dozens of times a second.
func (n *Node) paceCollector(ctx context.Context) error {
	if os.Getenv("GOGC") != "" {
		return nil
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	// After a jump in the live heap, the old percentage allows far too much garbage until the next look.
	for current := 0; broker.Sleep(ctx, 25*time.Millisecond); {
		metrics.Read(live)
		var addresses uint64
		if mirrored := n.store.Catalog.Addresses; mirrored != nil {
			addresses = uint64(mirrored.Bytes())
		}
		// A change stops the world for a moment, so small ones are left out.
		if percent := gcPercent(live[0].Value.Uint64(), addresses); percent != current {
			current = percent
			debug.SetGCPercent(percent)
		}
	}
	return nil
}

// gcPercent lets a large heap grow by half. Addresses are left out: they hold no pointers, so they cost a collection nothing.
func gcPercent(live, addresses uint64) int {
	headroom := uint64(heapHeadroom)
	if Indexing.Load() {
		headroom = indexingHeadroom
	}
	headroom = max(headroom, (live-min(addresses, live))/2)
	percent := int(100 * headroom / max(live, 1))
	if percent >= 100 {
		return min(percent/25*25, 400)
	}
	return max(percent/5*5, 10)
}
