package audit

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/auditlog"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

// recorderWait is how long a list waits for entries that are on their way to the history.
const recorderWait = 5 * time.Second

// Filter narrows a list.
type Filter = auditlog.Filter

// Reader lists entries, newest first.
type Reader struct {
	Broker  *broker.Broker
	History *history.Store
}

// CatchUp returns once the history has every entry that a workspace had at the call. Without it a list might lack one
// and not say so.
func (r Reader) CatchUp(ctx context.Context, workspaceID string) error {
	if err := r.History.Ping(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, recorderWait)
	defer cancel()
	return awaitRecorded(ctx, r.Broker, workspaceID)
}

// Page returns one page of those in the history, and the cursor of the next.
func (r Reader) Page(ctx context.Context, f Filter, page sqldb.Page) ([]Entry, string, error) {
	f.ObjectID = objectKey(f.ObjectID)
	rows, next, err := r.History.Audit.List(ctx, f, page)
	if err != nil {
		return nil, "", err
	}
	entries := make([]Entry, len(rows))
	for i, row := range rows {
		entries[i], err = decode(row)
		if err != nil {
			return nil, "", err
		}
	}
	return entries, next, nil
}

// Each goes through all those in the history.
func (r Reader) Each(ctx context.Context, f Filter, each func(Entry) error) error {
	for page := (sqldb.Page{Limit: 200}); ; {
		entries, next, err := r.Page(ctx, f, page)
		if err != nil {
			return err
		}
		for _, e := range entries {
			if err := each(e); err != nil {
				return err
			}
		}
		if next == "" {
			return nil
		}
		page.Cursor = next
	}
}

// EachWithWaiting is Each for when no recorder may be running: those that wait in the broker come first.
func (r Reader) EachWithWaiting(ctx context.Context, f Filter, each func(Entry) error) error {
	var waiting []Entry
	seen := map[string]bool{}
	// An entry leaves the broker only once the history has it, so in this order none is missed.
	err := r.Broker.Scan(ctx, broker.StreamAudit, broker.PrefixAudit+">", func(msg *jetstream.RawStreamMsg) error {
		e, err := decode(msg.Data)
		if err == nil && e.passes(f) && !seen[e.ID] {
			waiting = append(waiting, e)
			seen[e.ID] = true
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, e := range slices.Backward(waiting) {
		if err := each(e); err != nil {
			return err
		}
	}
	return r.Each(ctx, f, func(e Entry) error {
		if seen[e.ID] {
			return nil
		}
		return each(e)
	})
}

func (e Entry) passes(f Filter) bool {
	is := func(value, wanted string) bool { return cmp.Or(wanted, value) == value }
	return is(e.WorkspaceID, f.WorkspaceID) && is(e.Action, f.Action) && is(e.Actor.ID, f.ActorID) &&
		is(objectKey(e.ObjectID), objectKey(f.ObjectID)) && !e.At.Before(f.Since) && (f.Until.IsZero() || e.At.Before(f.Until))
}
