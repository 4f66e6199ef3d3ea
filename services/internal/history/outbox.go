package history

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/chainbell/chainbell/services/internal/events"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

// event is one of events.Own, which follows from a change to the history.
type event struct {
	projectID, eventType, entityID string
	// data is marshalled as JSON.
	data any
	// trace may be zero.
	trace telemetry.Trace
}

// addEvents puts events in the outbox, so that they are published if, and only if, the transaction commits. It must hold
// their projects' locks, which keeps each project's events in order.
//
// An event's id is random and stored with it. So it is the same each time that the row is published, and a restored
// database can't give it to another event.
func addEvents(ctx context.Context, t *sqldb.Tx, list ...event) error {
	rows := make([]queries.AddToOutboxParams, len(list))
	now := time.Now().UTC()
	for i, e := range list {
		record, err := events.OwnRecord(e.projectID, uuid.NewString(), e.eventType, e.entityID, now, e.data)
		if err != nil {
			return fmt.Errorf("%w: write the event %s: %w", sqldb.ErrDamaged, e.eventType, err)
		}
		serial, err := t.NewSerial(ctx)
		if err != nil {
			return err
		}
		rows[i] = queries.AddToOutboxParams{
			Serial: serial, ProjectID: e.projectID, Record: record,
			Traceparent: sqldb.Text(e.trace.Parent), Tracestate: sqldb.Text(e.trace.State),
		}
		t.HasEvents = true
	}
	return sqldb.Insert(ctx, t.AddToOutbox, rows)
}

// latestFact is the zero value if only a block's fact moved the transaction.
func (r *revision) latestFact() (latest fact) {
	for _, f := range r.facts {
		if f.GetRevision() >= latest.GetRevision() {
			latest = f
		}
	}
	return latest
}

// trace is that of the latest of the write's facts. It is zero if only a block's fact moved the transaction.
func (r *revision) trace() telemetry.Trace {
	latest := r.latestFact()
	return telemetry.Trace{Parent: latest.GetTraceparent(), State: latest.GetTracestate()}
}

// OutboxEvent is an event that waits to be published.
type OutboxEvent struct {
	serial    int64
	ProjectID string
	// Record is what POST /ingest/events would take.
	Record []byte
	Trace  telemetry.Trace
}

// Outbox returns the oldest events that wait, oldest first.
func (s *Store) Outbox(ctx context.Context, most int) (waiting []OutboxEvent, err error) {
	err = s.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		rows, err := t.OldestOfOutbox(ctx, int64(most))
		waiting = sqldb.Pluck(rows, func(row queries.Outbox) OutboxEvent {
			return OutboxEvent{row.Serial, row.ProjectID, row.Record, telemetry.Trace{Parent: row.Traceparent, State: row.Tracestate}}
		})
		return err
	})
	return waiting, err
}

// RemoveFromOutbox forgets events once the broker has them.
func (s *Store) RemoveFromOutbox(ctx context.Context, published []OutboxEvent) error {
	return s.Update(ctx, []sqldb.Lock{sqldb.OutboxLock}, func(ctx context.Context, t *sqldb.Tx) error {
		return t.DeleteFromOutbox(ctx, sqldb.Pluck(published, func(e OutboxEvent) int64 { return e.serial }))
	})
}
