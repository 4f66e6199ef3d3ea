package node

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
)

// heapHeadroom is the least garbage that may gather between two collections.
const heapHeadroom = 256 << 20

// paceCollector gives a small heap more room than Go's rule of collecting when it has doubled, unless GOGC is set. Under
// load that rule collects a small heap dozens of times a second.
func paceCollector(ctx context.Context) error {
	if os.Getenv("GOGC") != "" {
		return nil
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	// After a jump in the live heap, the old percentage allows far too much garbage until the next look.
	for current := 0; broker.Sleep(ctx, 25*time.Millisecond); {
		metrics.Read(live)
		// A change stops the world for a moment, so small ones are left out.
		if percent := gcPercent(live[0].Value.Uint64()); percent != current {
			current = percent
			debug.SetGCPercent(percent)
		}
	}
	return nil
}

func gcPercent(live uint64) int {
	return min(max(int(100*heapHeadroom/max(live, 1))/25*25, 100), 400)
}
