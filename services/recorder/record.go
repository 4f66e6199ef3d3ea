package recorder

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
)

const (
	pullSize = 2048
	// A write costs much the same for one row as for hundreds, so rows wait for company: for minLinger, or for longer
	// when writes are slow, which is when batches should be large.
	minLinger = 20 * time.Millisecond
	maxLinger = 1500 * time.Millisecond
	// quietAfter ends the wait when no company is coming.
	quietAfter = 100 * time.Millisecond
	// A batch is cut at either of these.
	batchMessages = 16 << 10
	batchBytes    = 32 << 20
)

// record joins the three queues into one stream of batches, so that a notification and its attempt mostly share a write.
func (s service) record(ctx, work context.Context) {
	arrivals := make(chan []jetstream.Msg)
	var pulling sync.WaitGroup
	defer pulling.Wait()
	for _, queue := range []broker.Queue{broker.QueueRecordNotifications, broker.QueueRecordAttempts, broker.QueueRecordChains} {
		pulling.Go(func() {
			s.Broker.Consume(ctx, queue, pullSize, func(batch []jetstream.Msg) {
				select {
				case arrivals <- batch:
				case <-ctx.Done():
					broker.Nak(batch...)
				}
			})
		})
	}

	// One batch is gathered while the last is written.
	batches := make(chan []jetstream.Msg)
	linger := make(chan time.Duration, 1)
	pulling.Go(func() {
		for batch := range batches {
			began := time.Now()
			s.write(work, batch)
			select {
			case linger <- min(max(12*time.Since(began), minLinger), maxLinger):
			default:
			}
		}
	})
	defer close(batches)
	gather(ctx, arrivals, linger, batches)
}

// gather offers a batch once it has lingered, is full or has stopped growing, and keeps adding to it until it is taken.
func gather(ctx context.Context, arrivals <-chan []jetstream.Msg, lingers <-chan time.Duration, batches chan<- []jetstream.Msg) {
	var (
		batch       []jetstream.Msg
		size        int
		linger      = minLinger
		ripe, quiet <-chan time.Time
		offer       chan<- []jetstream.Msg
	)
	for {
		in := arrivals
		if len(batch) >= batchMessages || size >= batchBytes {
			in, offer = nil, batches
		}
		select {
		case more := <-in:
			if batch == nil {
				ripe = time.After(linger)
			}
			batch, quiet = append(batch, more...), time.After(quietAfter)
			for _, msg := range more {
				size += broker.Size(msg)
			}
		case linger = <-lingers:
		case <-ripe:
			offer = batches
		case <-quiet:
			offer = batches
		case offer <- batch:
			batch, size, ripe, quiet, offer = nil, 0, nil, nil, nil
		case <-ctx.Done():
			broker.Nak(batch...)
			return
		}
	}
}
