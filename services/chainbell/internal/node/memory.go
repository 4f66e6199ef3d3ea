package node

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
)

const (
	// gcPercent stands in for GOGC. At Go's 100, a small heap under load is collected dozens of times a second.
	gcPercent = 400
	// leastMemoryLimit stands in for GOMEMLIMIT, and keeps that percentage from multiplying a burst of large requests.
	leastMemoryLimit = 448 << 20
)

// limitMemory gives GOGC and GOMEMLIMIT their defaults, unless the operator has set GOGC. The limit rises with the live
// heap, which tens of millions of addresses take past any fixed figure, and never passes the operator's own.
func limitMemory(ctx context.Context) error {
	if os.Getenv("GOGC") != "" {
		return nil
	}
	debug.SetGCPercent(gcPercent)
	operators := debug.SetMemoryLimit(-1)
	defer debug.SetMemoryLimit(operators)
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for broker.Sleep(ctx, 100*time.Millisecond) {
		metrics.Read(live)
		bytes := int64(live[0].Value.Uint64())
		debug.SetMemoryLimit(min(max(leastMemoryLimit, bytes+bytes/8+leastMemoryLimit/2), operators))
	}
	return nil
}
