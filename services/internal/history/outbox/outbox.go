// Package outbox holds the events that follow from changes to the history, from their SQL transaction until the broker
// has them.
package outbox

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

// Store reads and empties the outbox.
type Store struct{ db *sqldb.DB }

// New returns the store that is in a database.
func New(db *sqldb.DB) *Store { return &Store{db} }

// Event is one of events.Own, which follows from a change to the history.
type Event struct {
	ProjectID, Type, EntityID string
	// Data is marshalled as JSON.
	Data any
	// Trace may be zero.
	Trace telemetry.Trace
}

// Add puts events in the outbox, so that they are published if, and only if, the transaction commits. It must hold
// their projects' locks, which keeps each project's events in order.
//
// An event's id is random and stored with it. So it is the same each time that the row is published, and a restored
// database can't give it to another event.
func Add(ctx context.Context, t *sqldb.Tx, list ...Event) error {
	rows := make([]queries.AddToOutboxParams, len(list))
	now := time.Now().UTC()
	for i, e := range list {
		record, err := events.OwnRecord(e.ProjectID, uuid.NewString(), e.Type, e.EntityID, now, e.Data)
		if err != nil {
			return fmt.Errorf("%w: write the event %s: %w", sqldb.ErrDamaged, e.Type, err)
		}
		serial, err := t.NewSerial(ctx)
		if err != nil {
			return err
		}
		rows[i] = queries.AddToOutboxParams{
			Serial: serial, ProjectID: e.ProjectID, Record: record,
			Traceparent: sqldb.Text(e.Trace.Parent), Tracestate: sqldb.Text(e.Trace.State),
		}
		t.HasEvents = true
	}
	return sqldb.Insert(ctx, t.AddToOutbox, rows)
}

// Waiting is an event that waits to be published.
type Waiting struct {
	serial    int64
	ProjectID string
	// Record is what POST /ingest/events would take.
	Record []byte
	Trace  telemetry.Trace
}

// Oldest returns the oldest events that wait, oldest first.
func (s *Store) Oldest(ctx context.Context, most int) (waiting []Waiting, err error) {
	err = s.db.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		rows, err := t.OldestOfOutbox(ctx, int64(most))
		waiting = sqldb.Pluck(rows, func(row queries.Outbox) Waiting {
			return Waiting{row.Serial, row.ProjectID, row.Record, telemetry.Trace{Parent: row.Traceparent, State: row.Tracestate}}
		})
		return err
	})
	return waiting, err
}

// Remove forgets events once the broker has them.
func (s *Store) Remove(ctx context.Context, published []Waiting) error {
	return s.db.Update(ctx, []sqldb.Lock{sqldb.OutboxLock}, func(ctx context.Context, t *sqldb.Tx) error {
		return t.DeleteFromOutbox(ctx, sqldb.Pluck(published, func(e Waiting) int64 { return e.serial }))
	})
}
