// Package payments keeps invoices and payouts in the history, and moves them on with each write of facts.
package payments

import (
	"bytes"
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
	"github.com/chainbell/chainbell/services/internal/ledger"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

// dueStep is how many invoices or payouts one transaction settles. It holds every project's lock meanwhile.
const dueStep = 256

// Store holds invoices and payouts.
type Store struct {
	db     *sqldb.DB
	revise Revise
}

// Revise runs change, and in the same SQL transaction works out again all that follows for one of a project's
// transactions, which need not have a row.
type Revise func(ctx context.Context, id txdata.ID, change func(context.Context, *sqldb.Tx) error) error

// New returns a Store on a database.
func New(db *sqldb.DB, revise Revise) *Store { return &Store{db, revise} }

// ConflictError means that another invoice or payout is in the way.
type ConflictError struct{ ID string }

func (e *ConflictError) Error() string { return "the object " + e.ID + " is in the way" }

// IsAnswer makes it a sqldb.Answer.
func (*ConflictError) IsAnswer() {}

// paymentRow is what the queries give of an invoice or a payout.
type paymentRow struct {
	Serial    int64
	ProjectID string
	CreatedAt int64
	State     []byte
}

// stored is an invoice or a payout that has been read for a change.
type stored[S any] struct {
	State S `json:"state"`
	// Trace is that of the last fact that concerned it. A block's fact has none, and so continues this one.
	Trace telemetry.Trace `json:"trace,omitzero"`

	row paymentRow
	// wasItem is the JSON of its item as it was read.
	wasItem []byte
}

func decodeStored[S any, R ~struct {
	Serial    int64
	ProjectID string
	CreatedAt int64
	State     []byte
}](rows []R, err error) ([]*stored[S], error) {
	if err != nil {
		return nil, err
	}
	list := make([]*stored[S], len(rows))
	for i, row := range rows {
		list[i] = &stored[S]{row: paymentRow(row)}
		if err := json.Unmarshal(list[i].row.State, list[i]); err != nil {
			return nil, sqldb.Damaged(err)
		}
	}
	return list, nil
}

func (s *stored[S]) position() sqldb.Position {
	return sqldb.Position{CreatedAt: s.row.CreatedAt, Serial: s.row.Serial}
}

// continues notes a revision's trace, if it has one.
func (s *stored[S]) continues(r *Revision) {
	if r.Trace.Parent != "" {
		s.Trace = r.Trace
	}
}

// encodeJSON mends the invalid UTF-8 that a publisher may have put in a memo or a symbol.
func encodeJSON(value any) ([]byte, error) {
	encoded, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	return encoded, sqldb.Damaged(err)
}

// hasChanged reports whether an item is no longer as it was read.
func (s *stored[S]) hasChanged(item any) (bool, error) {
	now, err := encodeJSON(item)
	return !bytes.Equal(now, s.wasItem), err
}

// nextRevision is a time where it can be, so that it keeps rising after a restore.
func nextRevision(last int64, now time.Time) int64 {
	return max(last+1, ledger.Revision(now.UnixNano()))
}
