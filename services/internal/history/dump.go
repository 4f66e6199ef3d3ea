package history

import (
	"context"
	"database/sql"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/pressly/goose/v3"
)

// A dump is the same from either database, so that a history can move from SQLite to PostgreSQL. It is a gob stream: a
// dumpHead, then batches, then a batch with no table.
type dumpHead struct {
	Schema, SerialBlock int64
}

type batch struct {
	Table   string
	Columns []string
	// Rows hold int64, float64, bool, string, []byte or nil.
	Rows [][]any
}

const batchBytes = 1 << 20

type table struct {
	name           string
	columns, blobs []string
}

// schema learns the tables from the migrations, since a database may hold other programs' tables too.
func schema(ctx context.Context) (version int64, tables []table, err error) {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		return 0, nil, err
	}
	defer db.Close()
	db.SetMaxOpenConns(1)
	files, err := fs.Sub(migrations, "migrations/sqlite")
	if err != nil {
		return 0, nil, err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, files, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return 0, nil, err
	}
	applied, err := provider.Up(ctx)
	if err != nil {
		return 0, nil, err
	}
	rows, err := db.QueryContext(ctx, `SELECT t.name, c.name, c.type FROM sqlite_schema t, pragma_table_info(t.name) c
		WHERE t.type = 'table' AND t.name NOT IN ('goose_db_version', 'sqlite_sequence', 'serial_blocks') AND t.name NOT GLOB 'format1_*'
		ORDER BY t.name, c.cid`)
	if err != nil {
		return 0, nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var name, column, kind string
		if err := rows.Scan(&name, &column, &kind); err != nil {
			return 0, nil, err
		}
		if len(tables) == 0 || tables[len(tables)-1].name != name {
			tables = append(tables, table{name: name})
		}
		t := &tables[len(tables)-1]
		if t.columns = append(t.columns, column); kind == "BLOB" {
			t.blobs = append(t.blobs, column)
		}
	}
	return applied[len(applied)-1].Source.Version, tables, rows.Err()
}

// Dump writes one snapshot of the history. It calls taken as soon as later changes can no longer enter it.
func (s *Store) Dump(ctx context.Context, w io.Writer, taken func() error) (err error) {
	var head dumpHead
	var tables []table
	if head.Schema, tables, err = schema(ctx); err != nil {
		return err
	}
	if err := s.awaitUpgrade(ctx); err != nil {
		return err
	}
	snapshot, err := s.db.begin(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { snapshot.end(err) }()
	last := "SELECT last FROM serial_blocks"
	if s.Replicated() {
		last = "SELECT last_value FROM serial_blocks"
	}
	if err := snapshot.QueryRow(ctx, last).Scan(&head.SerialBlock); err != nil {
		return err
	}
	out := gob.NewEncoder(w)
	if err := errors.Join(taken(), out.Encode(head)); err != nil {
		return err
	}
	for _, t := range tables {
		if err := dumpTable(ctx, snapshot, t, out); err != nil {
			return fmt.Errorf("copy %s: %w", t.name, err)
		}
	}
	return out.Encode(batch{})
}

func dumpTable(ctx context.Context, snapshot session, t table, out *gob.Encoder) error {
	rows, err := snapshot.Query(ctx, "SELECT "+strings.Join(t.columns, ", ")+" FROM "+t.name)
	if err != nil {
		return err
	}
	defer rows.Close()
	b, size, into := batch{Table: t.name, Columns: t.columns}, 0, make([]any, len(t.columns))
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
		if b.Rows = append(b.Rows, row); size > batchBytes {
			if err := out.Encode(b); err != nil {
				return err
			}
			b.Rows, size = nil, 0
		}
	}
	return errors.Join(rows.Err(), out.Encode(b))
}

// Load replaces the history with a dump, in one transaction.
func (s *Store) Load(ctx context.Context, r io.Reader) (err error) {
	version, tables, err := schema(ctx)
	if err != nil {
		return err
	}
	in, head := gob.NewDecoder(r), dumpHead{}
	if err := in.Decode(&head); err != nil {
		return err
	}
	if head.Schema != version {
		return fmt.Errorf("the backup's history has schema %d, and this release's has %d: restore with the release that made it, and then upgrade", head.Schema, version)
	}
	if err := s.awaitUpgrade(ctx); err != nil {
		return err
	}
	open, err := s.db.begin(ctx, append([]lock{stampLock}, everyLock...))
	if err != nil {
		return err
	}
	defer func() { open.end(err) }()
	for _, t := range tables {
		if _, err := open.Exec(ctx, "DELETE FROM "+t.name); err != nil {
			return err
		}
	}
	for {
		var b batch
		if err := in.Decode(&b); err != nil {
			return err
		}
		if b.Table == "" {
			break
		}
		at := slices.IndexFunc(tables, func(t table) bool { return t.name == b.Table && slices.Equal(t.columns, b.Columns) })
		if at < 0 {
			return fmt.Errorf("the backup's table %q is not this release's", b.Table)
		}
		if err := s.loadBatch(ctx, open, tables[at], b.Rows); err != nil {
			return fmt.Errorf("fill %s: %w", b.Table, err)
		}
	}
	set := "UPDATE serial_blocks SET last = $1"
	if s.Replicated() {
		set = "SELECT setval('serial_blocks', $1)"
	}
	if _, err := open.Exec(ctx, set, head.SerialBlock+1); err != nil {
		return err
	}
	// An archive checks its checksum at the end.
	if _, err := io.Copy(io.Discard, r); err != nil {
		return err
	}
	return open.commit(ctx)
}

func (s *Store) loadBatch(ctx context.Context, open session, t table, rows [][]any) error {
	var booleans []string
	if s.Replicated() {
		const query = `SELECT array_agg(attname::text) FROM pg_attribute WHERE attrelid = $1::text::regclass AND atttypid = 'boolean'::regtype`
		if err := open.QueryRow(ctx, query, t.name).Scan(&booleans); err != nil {
			return err
		}
	}
	for i, column := range t.columns {
		isBoolean, isBlob := slices.Contains(booleans, column), slices.Contains(t.blobs, column)
		for _, row := range rows {
			// SQLite keeps a boolean as a number, and both drivers would take no bytes for NULL.
			if number, ok := row[i].(int64); ok && isBoolean {
				row[i] = number != 0
			} else if data, _ := row[i].([]byte); isBlob && len(data) == 0 {
				row[i] = []byte{}
			}
		}
	}
	_, err := open.CopyFrom(ctx, pgx.Identifier{t.name}, t.columns, pgx.CopyFromRows(rows))
	return err
}
