package dispatcher

import (
	"context"
	"sync"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
)

// batcherRoom is how many jobs may wait for a batcher before the intake does.
const batcherRoom = 16 << 10

// batcher hands jobs to one goroutine, in order and in batches. Adding never waits, since callers have the scheduler's lock.
type batcher struct {
	mu     sync.Mutex
	jobs   []*job
	signal chan struct{}
	done   chan struct{}
}

// newBatcher waits for linger after the first job of a batch, for more to come.
func newBatcher(linger time.Duration, store func([]*job)) *batcher {
	b := &batcher{signal: make(chan struct{}, 1), done: make(chan struct{})}
	go func() {
		defer close(b.done)
		for range b.signal {
			time.Sleep(linger)
			b.mu.Lock()
			jobs := b.jobs
			b.jobs = nil
			b.mu.Unlock()
			if len(jobs) > 0 {
				store(jobs)
			}
		}
	}()
	return b
}

func (b *batcher) add(j *job) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.jobs = append(b.jobs, j)
	if len(b.jobs) == 1 {
		select {
		case b.signal <- struct{}{}:
		default:
		}
	}
}

func (b *batcher) awaitRoom(ctx context.Context) {
	full := func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		return len(b.jobs) >= batcherRoom
	}
	for full() && broker.Sleep(ctx, 5*time.Millisecond) {
	}
}

// close stores what was added. Nothing may be added afterwards.
func (b *batcher) close() {
	close(b.signal)
	<-b.done
}
