package indexer

import (
	"fmt"
	"io"
	"time"
)

const (
	progressInterval = 2 * time.Second
	// shortestBackfill is more blocks than a fast chain makes between two looks.
	shortestBackfill = 16
)

// progress shows a backfill as whole lines, which read well between log lines and in a file.
type progress struct {
	out            io.Writer
	first          uint64
	started, shown time.Time // zero outside a backfill
}

// report takes the next height to publish and the node's latest. A write error is not worth stopping for.
func (p *progress) report(now time.Time, next, latest uint64) {
	if p.started.IsZero() {
		if next+shortestBackfill <= latest {
			p.first, p.started, p.shown = next, now, now
			_, _ = fmt.Fprintf(p.out, "backfilling blocks %d to %d\n", next, latest)
		}
		return
	}
	p.first = min(p.first, next) // a reorganisation moves next back
	done := next - p.first
	elapsed := now.Sub(p.started)
	switch {
	case next > latest:
		p.started = time.Time{}
		_, _ = fmt.Fprintf(p.out, "caught up at block %d: %d blocks in %s\n", latest, done, elapsed.Round(time.Second))
	case done > 0 && now.Sub(p.shown) >= progressInterval:
		p.shown = now
		left := latest - next + 1
		rate := float64(done) / elapsed.Seconds()
		_, _ = fmt.Fprintf(p.out, "block %d of %d (%d%%), %.1f blocks/s, about %s left\n",
			next-1, latest, 100*done/(done+left), rate, time.Duration(float64(left)/rate)*time.Second)
	}
}
