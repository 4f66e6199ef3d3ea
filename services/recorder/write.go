package recorder

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/parts"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

var writeDuration = telemetry.Seconds("chainbell.history.write.duration", "How long batches took to write to the history.")

// entry is rows for the history, with the message that they came in.
type entry struct {
	msg  jetstream.Msg
	rows history.Batch
}

// write stores a batch and acknowledges it. It waits for as long as the database is down. A message with a row that
// can't be stored is set aside, and its other rows are stored all the same.
func (s service) write(ctx context.Context, batch []jetstream.Msg) {
	refused := map[jetstream.Msg]error{}
	entries := make([]entry, 0, len(batch))
	var joined int
	var err error
	for _, msg := range batch {
		rows, unreadable := decode(msg)
		if unreadable != nil {
			refused[msg] = unreadable
			continue
		}
		size, failure := s.complete(ctx, rows.Reports)
		if broker.IsPermanent(failure) {
			refused[msg], failure = failure, nil
		}
		entries, joined, err = append(entries, entry{msg, rows}), joined+size, failure
		if err == nil && joined > batchBytes {
			entries, joined, err = nil, 0, s.writeEntries(ctx, entries, refused)
		}
		if err != nil {
			break
		}
	}
	if err != nil || s.writeEntries(ctx, entries, refused) != nil {
		broker.Nak(batch...)
		return
	}
	for _, msg := range batch {
		if reason := refused[msg]; reason != nil {
			s.Broker.Reject(ctx, msg, reason)
		} else {
			broker.Ack(msg)
		}
	}
}

// complete gives each report its whole record and its owners, and returns the size of the records that it joined.
// After a permanent error the reports that lack a part have no owners, and the others are complete.
func (s service) complete(ctx context.Context, messages []history.SequencedReports) (joined int, lost error) {
	for _, m := range messages {
		for _, report := range m.GetReports() {
			if report.GetParts() <= 1 && len(report.GetOwners()) > 0 {
				continue
			}
			err := s.Broker.Retry(ctx, "complete a reported transaction", func() (err error) {
				if len(report.GetOwners()) == 0 {
					return s.owners.find(ctx, report)
				}
				report.Record, err = parts.Load(ctx, s.Broker, m.GetChainGid(), m.GetBlockHash(), report)
				return err
			})
			if joined += len(report.GetRecord()); broker.IsPermanent(err) {
				report.Owners, lost = nil, err
			} else if err != nil {
				return joined, err
			}
		}
	}
	return joined, lost
}

// writeEntries notes the messages whose rows the database refuses. It fails only when ctx ends.
func (s service) writeEntries(ctx context.Context, entries []entry, refused map[jetstream.Msg]error) error {
	var all history.Batch
	for _, e := range entries {
		all.Notifications = append(all.Notifications, e.rows.Notifications...)
		all.Attempts = append(all.Attempts, e.rows.Attempts...)
		all.Reports = append(all.Reports, e.rows.Reports...)
		all.Updates = append(all.Updates, e.rows.Updates...)
		all.BodyParts = append(all.BodyParts, e.rows.BodyParts...)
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
	if !broker.IsPermanent(err) || len(entries) == 0 {
		return err
	}
	if len(entries) == 1 {
		refused[entries[0].msg] = err
		if entries = entries[0].split(); len(entries) < 2 {
			return nil
		}
	}
	// Halving finds the row, and lets the others through.
	if err := s.writeEntries(ctx, entries[:len(entries)/2], refused); err != nil {
		return err
	}
	return s.writeEntries(ctx, entries[len(entries)/2:], refused)
}

// split returns an entry for each attempt or report.
func (e entry) split() (singles []entry) {
	for _, attempt := range e.rows.Attempts {
		singles = append(singles, entry{e.msg, history.Batch{Attempts: []*pb.Attempt{attempt}}})
	}
	for _, m := range e.rows.Reports {
		for i, report := range m.GetReports() {
			if len(report.GetOwners()) > 0 {
				// The gap before it keeps the report's place in its message.
				single := &pb.Reports{ChainGid: m.GetChainGid(), BlockHash: m.GetBlockHash(), BlockHeight: m.GetBlockHeight(), Reports: append(make([]*pb.Report, i), report)}
				singles = append(singles, entry{e.msg, history.Batch{Reports: []history.SequencedReports{{Sequence: m.Sequence, Reports: single}}}})
			}
		}
	}
	return singles
}

func decode(msg jetstream.Msg) (history.Batch, error) {
	subject := msg.Subject()
	switch {
	case broker.IsBodySubject(subject):
		part := new(pb.BodyPart)
		return history.Batch{BodyParts: []*pb.BodyPart{part}}, broker.Decode(msg.Headers(), msg.Data(), part)
	case strings.HasPrefix(subject, broker.PrefixNotification):
		delivery, err := broker.DecodeDelivery(msg.Headers(), msg.Data())
		return history.Batch{Notifications: []*pb.Notification{delivery.GetNotification()}}, err
	case subject == broker.SubjectAttempts:
		var attempts pb.Attempts
		err := broker.Decode(msg.Headers(), msg.Data(), &attempts)
		return history.Batch{Attempts: attempts.GetAttempts()}, err
	}
	meta, err := msg.Metadata()
	if err != nil {
		return history.Batch{}, err
	}
	switch gid, _, _ := strings.Cut(strings.TrimPrefix(subject, broker.PrefixChain), "."); {
	case strings.HasPrefix(subject, parts.Prefix(gid)):
		return history.Batch{}, nil
	case subject == broker.SubjectSightings(gid):
		return history.Batch{}, broker.Decode(msg.Headers(), msg.Data(), new(pb.Sightings))
	case subject == broker.SubjectJournal(gid):
		update := history.SequencedUpdate{Sequence: meta.Sequence.Stream, ChainUpdate: new(pb.ChainUpdate)}
		return history.Batch{Updates: []history.SequencedUpdate{update}}, broker.Decode(msg.Headers(), msg.Data(), update.ChainUpdate)
	}
	reports := history.SequencedReports{Sequence: meta.Sequence.Stream, Reports: new(pb.Reports)}
	return history.Batch{Reports: []history.SequencedReports{reports}}, broker.Decode(msg.Headers(), msg.Data(), reports.Reports)
}
