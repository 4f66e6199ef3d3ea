package recorder

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
	"github.com/chainbell/chainbell/services/internal/request"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

var writeDuration = telemetry.Seconds("chainbell.history.write.duration", "How long batches took to write to the history.")

// write stores entries and acknowledges them. It waits for as long as the database is down. A message with a row that
// can't be stored is set aside, and its other rows are stored all the same.
func (s *service) write(ctx context.Context, entries []entry) {
	refused := map[jetstream.Msg]error{}
	err := s.writeRows(ctx, entries, refused)
	parked := map[string]bool{}
	for _, e := range entries {
		e.parkedEndpoints(parked)
		unsettled := err
		if err == nil && refused[e.msg] != nil {
			unsettled = s.setAside(ctx, e, refused[e.msg])
		}
		if unsettled == nil {
			broker.Ack(e.msg)
		} else {
			broker.Nak(e.msg)
		}
	}
	request.SignalParked(s.Broker, slices.Collect(maps.Keys(parked))...)
}

// setAside keeps a batch as a deferred one. When that is requeued no dispatcher takes it, and the history decides what
// is still to be sent.
func (s *service) setAside(ctx context.Context, e entry, reason error) error {
	subject := e.msg.Subject()
	if len(e.rows.Batches) > 0 {
		subject = broker.PrefixDeferred + subject[strings.LastIndexByte(subject, '.')+1:]
	}
	return s.Broker.SetAside(ctx, subject, e.msg.Headers(), e.msg.Data(), reason)
}

// writeRows notes the messages whose rows the database refuses. It fails only when ctx ends.
func (s *service) writeRows(ctx context.Context, entries []entry, refused map[jetstream.Msg]error) error {
	var all history.Batch
	for _, e := range entries {
		all.Batches = append(all.Batches, e.rows.Batches...)
		all.Deferred = append(all.Deferred, e.rows.Deferred...)
		all.Outcomes = append(all.Outcomes, e.rows.Outcomes...)
		all.Parts = append(all.Parts, e.rows.Parts...)
	}
	err := s.Broker.Retry(ctx, "write the history", func() error {
		began := time.Now()
		s.wroteAt.Store(began.UnixNano())
		err := s.History.Write(ctx, all)
		s.wroteAt.Store(time.Now().UnixNano())
		if time.Since(began) > burstWrite {
			s.burstAt.Store(time.Now().UnixNano())
		}
		if missing, ok := errors.AsType[*txdata.MissingPartsError](err); ok {
			return s.addParts(ctx, &all, missing)
		}
		if err == nil {
			writeDuration.Record(ctx, time.Since(began).Seconds())
		} else if !errors.Is(err, sqldb.ErrUnavailable) && ctx.Err() == nil {
			err = broker.Permanent(err)
		}
		return err
	})
	if !broker.IsPermanent(err) {
		return err
	}
	if len(entries) == 1 {
		refused[entries[0].msg] = err
		entries = entries[0].split()
	}
	if len(entries) < 2 {
		return nil
	}
	// Halving finds the row, and lets the others through.
	if err := s.writeRows(ctx, entries[:len(entries)/2], refused); err != nil {
		return err
	}
	return s.writeRows(ctx, entries[len(entries)/2:], refused)
}

// addParts gives a write the parts of a record that another recorder has yet to store, so that its next try has them.
// Parts that the broker lacks too are lost, since it keeps each until it is recorded.
func (s *service) addParts(ctx context.Context, rows *history.Batch, missing *txdata.MissingPartsError) error {
	for index, count := uint32(0), uint32(1); index < count; index++ {
		part, err := s.Broker.RecordPart(ctx, missing.Key, index)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			part, err = s.History.RecordPart(ctx, missing.Key, index)
		}
		if errors.Is(err, sqldb.ErrNotFound) {
			return broker.Permanent(missing)
		}
		if err != nil {
			return err
		}
		rows.Parts = append(rows.Parts, part)
		count = part.GetCount()
	}
	return missing
}
