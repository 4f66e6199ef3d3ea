package sqldb

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
)

// Load replaces the history with a dump, in one transaction. It leaves the schema that the dump has, which may be an
// earlier release's, and makes every cursor of the feeds expire.
func (d *DB) Load(ctx context.Context, r io.Reader) (err error) {
	in := gob.NewDecoder(r)
	head := dumpHead{}
	if err := in.Decode(&head); err != nil {
		return err
	}
	if head.Schema < 1 {
		return errors.New("the backup's history has no schema")
	}
	tables, err := tablesOf(ctx, head.Schema)
	if err != nil {
		return err
	}
	unlock, err := d.engine.lockSchema(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	provider, err := d.migrator()
	if err != nil {
		return err
	}
	// This also makes goose's own table.
	version, err := provider.GetDBVersion(ctx)
	if err != nil {
		return err
	}
	open, err := d.engine.begin(ctx, append([]Lock{stampLock}, EveryLock...))
	if err != nil {
		return err
	}
	defer func() { open.end(err) }()
	statements, err := d.replaceSchema(ctx, version, head.Schema)
	if err != nil {
		return err
	}
	if err := execAll(ctx, open, statements); err != nil {
		return err
	}
	if err := d.loadTables(ctx, open, tables, in); err != nil {
		return err
	}
	statements = []string{
		"CREATE TABLE IF NOT EXISTS restores (restored_at bigint NOT NULL)",
		"DELETE FROM restores",
		fmt.Sprintf("INSERT INTO restores VALUES (%d)", time.Now().UnixNano()),
	}
	if head.Schema >= firstWithSerials && d.Replicated() {
		statements = append(statements, fmt.Sprintf("SELECT setval('serial_blocks', %d)", head.SerialBlock+1))
	} else if head.Schema >= firstWithSerials {
		statements = append(statements, fmt.Sprintf("UPDATE serial_blocks SET last = %d", head.SerialBlock+1))
	}
	if err := execAll(ctx, open, statements); err != nil {
		return err
	}
	// An archive checks its checksum at the end.
	if _, err := io.Copy(io.Discard, r); err != nil {
		return err
	}
	d.migrated.Store(false)
	d.upgraded.Store(false)
	return open.commit(ctx)
}

func execAll(ctx context.Context, open session, statements []string) error {
	for _, statement := range statements {
		if _, err := open.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// replaceSchema returns the statements that drop one version's tables and make another's. goose would commit each.
func (d *DB) replaceSchema(ctx context.Context, from, to int64) (statements []string, err error) {
	tables, err := tablesOf(ctx, from)
	if err != nil {
		return nil, err
	}
	for _, t := range tables {
		if t.isView {
			statements = append(statements, "DROP VIEW IF EXISTS "+t.name)
		} else {
			statements = append(statements, "DROP TABLE IF EXISTS "+t.name)
		}
	}
	if from >= firstWithSerials && d.Replicated() {
		statements = append(statements, "DROP SEQUENCE serial_blocks")
	} else if from >= firstWithSerials {
		statements = append(statements, "DROP TABLE serial_blocks")
	}
	statements = append(statements, "DELETE FROM goose_db_version WHERE version_id > 0")
	_, directory, _ := d.engine.migrations()
	scripts, err := migrationScripts(directory)
	if err != nil {
		return nil, err
	}
	for i, script := range scripts[:to] {
		statements = append(statements, script, fmt.Sprintf("INSERT INTO goose_db_version (version_id, is_applied) VALUES (%d, true)", i+1))
	}
	return statements, nil
}

// loadTables fills the tables, and drops those that the dump lacks because an upgrade had.
func (d *DB) loadTables(ctx context.Context, open session, tables []table, in *gob.Decoder) error {
	dumped := map[string]bool{}
	for {
		var b dumpRows
		if err := in.Decode(&b); err != nil {
			return err
		}
		if b.Table == "" {
			break
		}
		at := slices.IndexFunc(tables, func(t table) bool { return !t.isView && t.name == b.Table && slices.Equal(t.columns, b.Columns) })
		if at < 0 {
			return fmt.Errorf("the backup's table %q is not one of its schema's", b.Table)
		}
		if !dumped[b.Table] {
			// A migration may have put a row there.
			if _, err := open.Exec(ctx, "DELETE FROM "+b.Table); err != nil {
				return err
			}
		}
		dumped[b.Table] = true
		if err := d.loadRows(ctx, open, tables[at], b.Rows); err != nil {
			return fmt.Errorf("fill %s: %w", b.Table, err)
		}
	}
	for _, t := range tables {
		if !t.isView && !dumped[t.name] {
			if _, err := open.Exec(ctx, "DROP TABLE "+t.name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *DB) loadRows(ctx context.Context, open session, t table, rows [][]any) error {
	var booleans []string
	if d.Replicated() {
		const query = `SELECT array_agg(attname::text) FROM pg_attribute WHERE attrelid = $1::text::regclass AND atttypid = 'boolean'::regtype`
		if err := open.QueryRow(ctx, query, t.name).Scan(&booleans); err != nil {
			return err
		}
	}
	for i, column := range t.columns {
		isBoolean := slices.Contains(booleans, column)
		isBlob := slices.Contains(t.blobs, column)
		for _, row := range rows {
			// SQLite keeps a boolean as a number, and both drivers would take no bytes for NULL.
			number, ok := row[i].(int64)
			data, _ := row[i].([]byte)
			if ok && isBoolean {
				row[i] = number != 0
			} else if isBlob && len(data) == 0 {
				row[i] = []byte{}
			}
		}
	}
	_, err := open.CopyFrom(ctx, pgx.Identifier{t.name}, t.columns, pgx.CopyFromRows(rows))
	return err
}
