package producer

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/dupwindow"
)

// The headers from which a partition's next owner takes over.
const (
	idsHeader      = "Chainbell-Ids"
	revisionHeader = "Chainbell-Revision"
)

// batchLog is a partition's batches in the broker. Each is stored only if the one before it is this owner's last, so the
// window misses nothing that another producer made.
type batchLog struct {
	*service
	partition string
	window    window
	// last is the sequence of the partition's last batch, or 0.
	last uint64
	// revision is the last that a fact was given.
	revision int64
}

func (s *service) loadBatchLog(ctx context.Context, partition string) (*batchLog, error) {
	l := &batchLog{service: s, partition: partition}
	err := s.Broker.ReplayHeaders(ctx, broker.StreamNotifications, l.subjects(), func(msg *jetstream.RawStreamMsg) error {
		ids, err := decodeIDs(msg.Header.Get(idsHeader))
		if err != nil {
			// The history can still tell what this batch held.
			l.window.horizon = msg.Time.UnixNano() + 1
		}
		for _, id := range ids {
			l.window.add(id)
		}
		l.window.stored(msg.Sequence, msg.Time.UnixNano(), ids)
		revision, _ := strconv.ParseInt(msg.Header.Get(revisionHeader), 10, 64) // Without the header it is 0.
		l.last, l.revision = msg.Sequence, max(l.revision, revision)
		return nil
	})
	if err != nil {
		return nil, err
	}
	horizon, err := dupwindow.Horizon(ctx, s.Broker)
	l.window.horizon = max(l.window.horizon, nanos(horizon))
	return l, err
}

func (l *batchLog) subjects() string { return broker.SubjectsOfPartition(l.partition) }

// nextRevision follows the clock, so that revisions keep rising after a restore.
func (l *batchLog) nextRevision() int64 {
	l.revision = max(l.revision+1, time.Now().UnixNano())
	return l.revision
}

// append stores a batch whose ids the window has been given. prefix says its kind.
func (l *batchLog) append(ctx context.Context, prefix string, b *pb.Batch) error {
	// The two clocks may differ, and the later errs on the side of asking the history.
	at := time.Now().UnixNano()
	ids := make([]uuid.UUID, len(b.GetDeliveries()))
	for i, d := range b.GetDeliveries() {
		ids[i] = windowIDOf(d.GetNotification())
		at = max(at, d.GetNotification().GetCreatedAt())
	}
	b.CatalogRevision = l.Catalog.Revision()
	m := broker.BatchMessage(prefix+l.partition, b)
	m.Header.Set(idsHeader, encodeIDs(ids))
	m.Header.Set(revisionHeader, strconv.FormatInt(l.revision, 10))
	err := l.Broker.Retry(ctx, "publish a batch", func() error { return l.appendOnce(ctx, m) })
	if errors.Is(err, errFenced) {
		// It is permanent only for this applier. The next starts from what is stored.
		return errFenced
	}
	if err == nil {
		l.window.stored(l.last, at, ids)
	}
	return err
}

func (l *batchLog) appendOnce(ctx context.Context, m broker.Message) error {
	sequence, err := l.Broker.Append(ctx, m, jetstream.WithExpectLastSequenceForSubject(l.last, l.subjects()))
	if err == nil {
		l.last = sequence
	}
	if !broker.IsConflict(err) {
		return err
	}
	last, readErr := l.Broker.Stream(broker.StreamNotifications).GetLastMsgForSubject(ctx, l.subjects())
	switch {
	case errors.Is(readErr, jetstream.ErrMsgNotFound):
		// All the partition's batches have been trimmed.
		l.last = 0
	case readErr == nil && last.Sequence != l.last:
		// Another producer wrote it, or this one did and missed the answer.
		return broker.Permanent(errFenced)
	}
	return err
}

var errFenced = errors.New("the partition has a batch that this producer doesn't know")

// tidy forgets what is past the duplicate window.
func (l *batchLog) tidy(ctx context.Context) error {
	if len(l.window.batches) == 0 {
		return nil
	}
	firstUnfinished, err := dupwindow.FirstUnfinishedBatch(ctx, l.Broker)
	if err != nil {
		return err
	}
	now := time.Now()
	l.window.forget(windowLimits{
		oldAt: nanos(now.Add(-l.Window)), youngAt: nanos(now.Add(-dupwindow.Min)), size: l.WindowSize, firstUnfinished: firstUnfinished,
	})
	return nil
}

// mayPredateWindow reports whether the window may lack a notification that can have been made since a time.
func (l *batchLog) mayPredateWindow(knownSince int64) bool {
	return knownSince < l.window.horizon && knownSince < nanos(time.Now().Add(-dupwindow.Min))
}

// nanos is UnixNano for any time: one before 1970 is 0, and one too late for an int64 is the latest that fits.
func nanos(t time.Time) int64 {
	return int64(max(t.Sub(time.Unix(0, 0)), 0))
}
