package rpc

import (
	"context"
	"sync/atomic"
	"time"
)

// Sleep returns false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool {
	if d <= 0 {
		return ctx.Err() == nil
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Pause is a wait that goroutines only ever lengthen. The zero value is over.
type Pause struct{ until atomic.Pointer[time.Time] }

// Remaining is zero or less once the pause is over.
func (p *Pause) Remaining() time.Duration {
	until := p.until.Load()
	if until != nil {
		return time.Until(*until)
	}
	return 0
}

// Extend makes the pause last at least that long from now.
func (p *Pause) Extend(d time.Duration) {
	later := time.Now().Add(d)
	for {
		until := p.until.Load()
		if (until != nil && until.After(later)) || p.until.CompareAndSwap(until, &later) {
			return
		}
	}
}
