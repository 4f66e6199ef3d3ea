package dispatcher

import (
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
)

// touchEvery keeps a batch from going to another replica while its attempts are made.
const touchEvery = broker.AckWait / 4

// position is a message's place in the broker.
type position struct {
	stream   string
	sequence uint64
}

// openBatch is a batch that is not acknowledged yet.
type openBatch struct {
	msg jetstream.Msg
	at  position
	// left counts its jobs that are not settled, and failed says that what came of one could not be stored.
	left   int
	failed bool
	// touched is when the broker last heard that the batch is being worked.
	touched time.Time
}

// acks acknowledges a batch once each of its deliveries is answered or parked. If the broker misses an acknowledgement,
// its ack wait hands the batch out again.
type acks struct {
	mu   sync.Mutex
	open map[position]*openBatch
}

// begin returns nil for a batch that is open already, which the broker has sent again, having missed our progress.
func (a *acks) begin(msg jetstream.Msg, at position, jobs int, now time.Time) *openBatch {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.open[at] != nil {
		return nil
	}
	if a.open == nil {
		a.open = map[position]*openBatch{}
	}
	a.open[at] = &openBatch{msg: msg, at: at, left: jobs, touched: now}
	return a.open[at]
}

// settle ends jobs. Unless what came of them was stored, their batches go back to the broker.
func (a *acks) settle(jobs []*job, stored bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, j := range jobs {
		b := j.from
		if b == nil {
			continue
		}
		b.left--
		b.failed = b.failed || !stored
		if b.left > 0 {
			continue
		}
		delete(a.open, b.at)
		if b.failed {
			broker.Nak(b.msg)
		} else {
			broker.Ack(b.msg)
		}
	}
}

func (a *acks) touch(now time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, b := range a.open {
		if now.Sub(b.touched) > touchEvery && b.msg.InProgress() == nil {
			b.touched = now
		}
	}
}
