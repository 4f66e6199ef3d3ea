package recorder

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

const (
	pullSize = 2048
	// A write costs much the same for one row as for hundreds, so rows wait for company: for minLinger, or for longer
	// when writes are slow, which is when batches should be large.
	minLinger = 20 * time.Millisecond
	maxLinger = 750 * time.Millisecond
	// A batch is cut at either of these.
	batchMessages = 16 << 10
	batchBytes    = 48 << 20
)

var writeDuration = telemetry.Seconds("chainbell.history.write.duration", "How long batches took to write to the history.")

// entry is a message with what it adds to the history.
type entry struct {
	msg  jetstream.Msg
	rows history.Batch
}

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
			case linger <- min(max(8*time.Since(began), minLinger), maxLinger):
			default:
			}
		}
	})
	defer close(batches)
	gather(ctx, arrivals, linger, batches)
}

// gather offers a batch once it has lingered or is full, and keeps adding to it until it is taken.
func gather(ctx context.Context, arrivals <-chan []jetstream.Msg, lingers <-chan time.Duration, batches chan<- []jetstream.Msg) {
	var (
		batch  []jetstream.Msg
		size   int
		linger = minLinger
		ripe   <-chan time.Time
		offer  chan<- []jetstream.Msg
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
			batch = append(batch, more...)
			for _, msg := range more {
				size += broker.Size(msg)
			}
		case linger = <-lingers:
		case <-ripe:
			offer = batches
		case offer <- batch:
			batch, size, ripe, offer = nil, 0, nil, nil
		case <-ctx.Done():
			broker.Nak(batch...)
			return
		}
	}
}

// write stores a batch and acknowledges it. It waits for as long as the database is down.
func (s service) write(ctx context.Context, batch []jetstream.Msg) {
	entries := make([]entry, 0, len(batch))
	for _, msg := range batch {
		rows, err := decode(msg)
		if err != nil {
			s.Broker.Reject(ctx, msg, err)
			continue
		}
		entries = append(entries, entry{msg, rows})
	}
	s.writeEntries(ctx, entries)
}

func (s service) writeEntries(ctx context.Context, entries []entry) {
	var all history.Batch
	for _, e := range entries {
		all.Notifications = append(all.Notifications, e.rows.Notifications...)
		all.Attempts = append(all.Attempts, e.rows.Attempts...)
		all.Reports = append(all.Reports, e.rows.Reports...)
		all.Updates = append(all.Updates, e.rows.Updates...)
	}
	err := s.Broker.Retry(ctx, "write the history", func() error {
		began := time.Now()
		err := s.History.Write(ctx, all)
		if err == nil {
			writeDuration.Record(ctx, time.Since(began).Seconds())
		} else if !errors.Is(err, history.ErrUnavailable) && ctx.Err() == nil {
			err = broker.Permanent(err)
		}
		return err
	})
	switch {
	case broker.IsPermanent(err) && len(entries) > 1:
		// The database refuses some row. Halving finds it, and lets the others through.
		s.writeEntries(ctx, entries[:len(entries)/2])
		s.writeEntries(ctx, entries[len(entries)/2:])
	case broker.IsPermanent(err) && len(entries) == 1:
		s.Broker.Reject(ctx, entries[0].msg, err)
	default:
		settle := broker.Ack
		if err != nil {
			settle = broker.Nak
		}
		for _, e := range entries {
			settle(e.msg)
		}
	}
}

func decode(msg jetstream.Msg) (history.Batch, error) {
	subject := msg.Subject()
	if strings.HasPrefix(subject, broker.PrefixNotification) {
		delivery, err := broker.DecodeDelivery(msg.Headers(), msg.Data())
		return history.Batch{Notifications: []*pb.Notification{delivery.GetNotification()}}, err
	}
	if subject == broker.SubjectAttempts {
		var attempts pb.Attempts
		err := broker.Decode(msg.Headers(), msg.Data(), &attempts)
		return history.Batch{Attempts: attempts.GetAttempts()}, err
	}
	meta, err := msg.Metadata()
	if err != nil {
		return history.Batch{}, err
	}
	switch gid, _, _ := strings.Cut(strings.TrimPrefix(subject, broker.PrefixChain), "."); subject {
	case broker.SubjectSightings(gid):
		return history.Batch{}, broker.Decode(msg.Headers(), msg.Data(), new(pb.Sightings))
	case broker.SubjectJournal(gid):
		update := history.SequencedUpdate{Sequence: meta.Sequence.Stream, ChainUpdate: new(pb.ChainUpdate)}
		return history.Batch{Updates: []history.SequencedUpdate{update}}, broker.Decode(msg.Headers(), msg.Data(), update.ChainUpdate)
	}
	reports := history.SequencedReports{Sequence: meta.Sequence.Stream, Reports: new(pb.Reports)}
	return history.Batch{Reports: []history.SequencedReports{reports}}, broker.Decode(msg.Headers(), msg.Data(), reports.Reports)
}
