package migrate

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	format2 "github.com/chainbell/chainbell/proto/chainbell/format2/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/record"
)

// The producer's state in format 3 is that of format 2, so only what format 1 wrote is converted. An installation of
// format 2 may still have some of that, and it is then the oldest.

// copiedHeader has the sequence that a message of the chains had before the upgrade stored it again.
const copiedHeader = "Chainbell-Copy-Of"

var everyJournal, everyReport = broker.SubjectJournal("*"), broker.PrefixReports("*") + "*"

// rewrite returns what a message becomes, and whether that differs. A nil message stays as it is.
type rewrite func(context.Context, *jetstream.RawStreamMsg) (_ proto.Message, isChanged bool, _ error)

func (c *converter) convertChainState(ctx context.Context) error {
	if err := c.rewriteAll(ctx, everyJournal, rewriteEntry); err != nil {
		return err
	}
	return c.rewriteAll(ctx, everyReport, c.rewriteReports)
}

// rewriteAll stores every message of a subject again, if the first needs it, since their order counts. The newest
// message says how far an upgrade that was cut short had come.
func (c *converter) rewriteAll(ctx context.Context, subject string, convert rewrite) error {
	stream := c.broker.Stream(broker.StreamChains)
	last, err := stream.GetLastMsgForSubject(ctx, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	copied, _ := strconv.ParseUint(last.Header.Get(copiedHeader), 10, 64) // Without the header it is 0.
	removeCopied := func() error {
		return stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(copied+1))
	}
	errDone := errors.New("done")
	newest, size := last.Sequence, 0
	err = c.broker.Replay(ctx, broker.StreamChains, subject, func(msg *jetstream.RawStreamMsg) error {
		if msg.Header.Get(copiedHeader) != "" {
			return errDone
		}
		if msg.Sequence <= copied {
			return nil
		}
		body, isChanged, err := convert(ctx, msg)
		if err != nil {
			return err
		}
		if copied == 0 && body != nil && !isChanged {
			return errDone
		}
		m := broker.Message{Subject: msg.Subject, Body: body, Header: nats.Header{}}
		if body == nil {
			m.Data = msg.Data
		}
		m.Header.Set(copiedHeader, strconv.FormatUint(msg.Sequence, 10))
		// The expected sequence stops a second converter.
		newest, err = c.broker.Append(ctx, m, jetstream.WithExpectLastSequenceForSubject(newest, subject))
		if err != nil {
			return err
		}
		copied = msg.Sequence
		size += len(msg.Data)
		if size < stepBytes {
			return nil
		}
		size = 0
		return removeCopied()
	})
	if err != nil && !errors.Is(err, errDone) {
		return err
	}
	if copied == 0 {
		return nil
	}
	return removeCopied()
}

func rewriteEntry(_ context.Context, msg *jetstream.RawStreamMsg) (proto.Message, bool, error) {
	update := new(format2.ChainUpdate)
	if broker.Decode(msg.Header, msg.Data, update) != nil {
		return nil, false, nil //nolint:nilerr // It stays as it is, and the producer sets it aside.
	}
	return update, convertEntry(update), nil
}

// convertEntry reports whether a journal's entry is of format 1, and then gives it today's terms.
func convertEntry(update *format2.ChainUpdate) bool {
	if update.GetStatus() == nil {
		update.Status = new(format2.ChainStatus)
	}
	status := update.GetStatus()
	if status.TipRank != nil {
		return false
	}
	// Format 1 notified at once of what lay below its floor.
	update.Blocks = slices.DeleteFunc(update.Blocks, func(b *format2.Block) bool { return b.GetHeight() < status.GetFloor() })
	for _, block := range update.GetBlocks() {
		block.CreatedAt = update.GetReportedAt()
	}
	// It raised the floor with any head, even a mistaken one, and heights stood for ranks.
	status.Floor, status.TipRank = 0, new(int64(status.GetTip().GetHeight()))
	for _, head := range update.GetHeads() {
		if head.GetHash() == status.GetTip().GetHash() && head.GetParentHash() != "" {
			status.TipParentHash = head.GetParentHash()
		}
	}
	for _, verdict := range update.GetVerdicts() {
		if verdict.GetHeadsAbove() == nil {
			// No block has this depth, so the producer's next step gives a true one.
			verdict.HeadsAbove = &format2.Verdict_Depth{Depth: math.MaxUint64}
		}
	}
	return true
}

// rewriteReports names the owners of reports that have none, and drops those that no project tracks any more.
func (c *converter) rewriteReports(ctx context.Context, msg *jetstream.RawStreamMsg) (_ proto.Message, isChanged bool, err error) {
	reports := new(format2.Reports)
	if broker.Decode(msg.Header, msg.Data, reports) != nil {
		return nil, false, nil //nolint:nilerr // It stays as it is, and the producer sets it aside.
	}
	hasNoOwner := func(r *format2.Report) bool { return len(r.GetOwners()) == 0 }
	for _, report := range reports.GetReports() {
		if !hasNoOwner(report) {
			continue
		}
		isChanged = true
		tx, err := record.ParseStored(report.GetRecord())
		if err == nil {
			report.Owners, err = c.owners.find(ctx, tx)
		} else {
			err = c.broker.SetAside(ctx, msg.Subject, msg.Header, msg.Data, err)
		}
		if err != nil {
			return nil, false, err
		}
	}
	reports.Reports = slices.DeleteFunc(reports.Reports, hasNoOwner)
	return reports, isChanged, nil
}
