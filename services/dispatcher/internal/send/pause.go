package send

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	beatEvery = 100 * time.Millisecond
	// leastPause is the longest silence that a process on a busy machine can explain.
	leastPause = time.Second
)

// ErrPaused fails a request during which this process did not run.
var ErrPaused = errors.New("this process was paused during the request")

// pauses adds up the time in which this process did not run, as after SIGSTOP or a frozen virtual machine.
type pauses struct {
	mu   sync.Mutex
	beat time.Time
	sum  time.Duration
}

func newPauses() *pauses { return &pauses{beat: time.Now()} }

// total must be called once in every beatEvery.
func (p *pauses) total() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	silence := now.Sub(p.beat)
	if silence > leastPause {
		p.sum += silence
	}
	p.beat = now
	return p.sum
}

// withTimeout is context.WithTimeout on a clock that stands still during pauses, so that a reply that came meanwhile is
// still read. Its cause is context.DeadlineExceeded.
func (p *pauses) withTimeout(
	parent context.Context,
	timeout time.Duration,
) (ctx context.Context, wasPaused func() bool, cancel func()) {
	ctx, end := context.WithCancelCause(parent)
	before := p.total()
	began := time.Now()
	var expire func()
	expire = func() {
		left := timeout + p.total() - before - time.Since(began)
		if left > 0 && ctx.Err() == nil {
			time.AfterFunc(left, expire)
			return
		}
		end(context.DeadlineExceeded)
	}
	timer := time.AfterFunc(timeout, expire)
	return ctx, func() bool { return p.total() > before }, func() {
		timer.Stop()
		end(nil)
	}
}
