package sqldb

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"strings"
)

// A dump is the same from either database, so that a history can move from SQLite to PostgreSQL. It is a gob stream: a
// dumpHead, then at least one dumpRows for each table, then one with no table.
type dumpHead struct {
	Schema, SerialBlock int64
}

type dumpRows struct {
	Table   string
	Columns []string
	// Rows hold int64, float64, bool, string, []byte or nil.
	Rows [][]any
}

const (
	batchBytes = 1 << 20
	// firstWithSerials is the first schema that has serial_blocks.
	firstWithSerials = 2
)

// Dump writes one snapshot of the history, in whatever schema it has. It calls taken as soon as later changes can no
// longer enter it.
func (d *DB) Dump(ctx context.Context, w io.Writer, taken func() error) (err error) {
	snapshot, err := d.engine.begin(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { snapshot.end(err) }()
	var head dumpHead
	head.Schema, err = d.schemaVersion(ctx, snapshot)
	if err != nil {
		return err
	}
	if head.Schema == 0 {
		return errors.New("the database holds no history")
	}
	if head.Schema >= firstWithSerials {
		last := "SELECT last FROM serial_blocks"
		if d.Replicated() {
			last = "SELECT last_value FROM serial_blocks"
		}
		if err := snapshot.QueryRow(ctx, last).Scan(&head.SerialBlock); err != nil {
			return err
		}
	}
	out := gob.NewEncoder(w)
	if err := errors.Join(taken(), out.Encode(head)); err != nil {
		return err
	}
	tables, err := tablesOf(ctx, head.Schema)
	if err != nil {
		return err
	}
	for _, t := range tables {
		isThere := !t.isView
		// An upgrade drops these. Any other table that is missing is damage.
		if strings.HasPrefix(t.name, "format") {
			isThere, err = d.hasTable(ctx, snapshot, t.name)
		}
		if err == nil && isThere {
			err = dumpTable(ctx, snapshot, t, out)
		}
		if err != nil {
			return fmt.Errorf("copy %s: %w", t.name, err)
		}
	}
	return out.Encode(dumpRows{})
}

func dumpTable(ctx context.Context, snapshot session, t table, out *gob.Encoder) error {
	rows, err := snapshot.Query(ctx, "SELECT "+strings.Join(t.columns, ", ")+" FROM "+t.name)
	if err != nil {
		return err
	}
	defer rows.Close()
	b, size, into := dumpRows{Table: t.name, Columns: t.columns}, 0, make([]any, len(t.columns))
	for rows.Next() {
		row := make([]any, len(into))
		for i := range row {
			into[i] = &row[i]
		}
		if err := rows.Scan(into...); err != nil {
			return err
		}
		for _, value := range row {
			data, _ := value.([]byte)
			size += 32 + len(data)
		}
		b.Rows = append(b.Rows, row)
		if size > batchBytes {
			if err := out.Encode(b); err != nil {
				return err
			}
			b.Rows, size = nil, 0
		}
	}
	return errors.Join(rows.Err(), out.Encode(b))
}
