package recorder

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
)

const (
	pullSize = 512
	// A write costs much the same for one row as for hundreds, so rows wait for company: for minLinger, or for longer
	// when writes are slow, which is when they should be large.
	minLinger = 20 * time.Millisecond
	maxLinger = 1500 * time.Millisecond
	// quietAfter ends the wait when no company is coming.
	quietAfter = 100 * time.Millisecond
	// A write is cut at either of these.
	writeRows  = 64 << 10
	writeBytes = 32 << 20
)

// record joins the batches and the outcomes into one series of writes, so that a notification and its attempt mostly share one.
func (s *service) record(ctx, work context.Context) {
	arrivals := make(chan entry)
	var running sync.WaitGroup
	defer running.Wait()
	for _, queue := range []broker.Queue{broker.QueueRecordBatches, broker.QueueRecordOutcomes} {
		running.Go(func() {
			s.Broker.Consume(ctx, queue, pullSize, func(messages []jetstream.Msg) {
				for _, msg := range messages {
					s.receive(ctx, work, msg, arrivals)
				}
			})
		})
	}

	// One write is gathered while the last is made.
	writes := make(chan []entry)
	linger := make(chan time.Duration, 1)
	running.Go(func() {
		for entries := range writes {
			began := time.Now()
			s.write(work, entries)
			select {
			case linger <- min(max(12*time.Since(began), minLinger), s.longestLinger()):
			default:
			}
		}
	})
	defer close(writes)
	gather(ctx, arrivals, linger, writes)
}

func (s *service) receive(ctx, work context.Context, msg jetstream.Msg, arrivals chan<- entry) {
	if strings.HasPrefix(msg.Subject(), broker.PrefixDeferred) {
		// It has a queue of its own.
		broker.Ack(msg)
		return
	}
	e, err := decode(msg)
	switch {
	case err != nil:
		s.Broker.Reject(work, msg, err)
	case len(e.rows.Parts) > 0:
		// Another recorder's write may be waiting for it.
		s.write(work, []entry{e})
	default:
		select {
		case arrivals <- e:
		case <-ctx.Done():
			broker.Nak(msg)
		}
	}
}

// recordDeferred writes the fan-outs that are past their projects' shares. It rests in between, so that however many
// there are, the other writes and the processors have room.
func (s *service) recordDeferred(ctx, work context.Context) {
	s.Broker.Consume(ctx, broker.QueueRecordDeferred, 4, func(messages []jetstream.Msg) {
		for _, msg := range messages {
			e, err := decode(msg)
			if err != nil {
				s.Broker.Reject(work, msg, err)
				continue
			}
			began := time.Now()
			s.write(work, []entry{e})
			broker.Sleep(ctx, min(time.Since(began), maxLinger))
		}
	})
}

// gather offers a write once it has lingered, is full or has stopped growing, and keeps adding to it until it is taken.
func gather(ctx context.Context, arrivals <-chan entry, lingers <-chan time.Duration, writes chan<- []entry) {
	var (
		entries     []entry
		rows, bytes int
		linger      = minLinger
		ripe, quiet <-chan time.Time
		offer       chan<- []entry
	)
	for {
		in := arrivals
		if rows >= writeRows || bytes >= writeBytes {
			in, offer = nil, writes
		}
		select {
		case e := <-in:
			if entries == nil {
				ripe = time.After(linger)
			}
			quiet = time.After(quietAfter)
			entries = append(entries, e)
			rows += e.count()
			bytes += broker.Size(e.msg)
		case linger = <-lingers:
		case <-ripe:
			offer = writes
		case <-quiet:
			offer = writes
		case offer <- entries:
			entries, rows, bytes = nil, 0, 0
			ripe, quiet, offer = nil, nil, nil
		case <-ctx.Done():
			for _, e := range entries {
				broker.Nak(e.msg)
			}
			return
		}
	}
}
