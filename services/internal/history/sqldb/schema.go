package sqldb

import (
	"context"
	"database/sql"
	"fmt"
	"io/fs"

	"github.com/chainbell/chainbell/services/internal/history/migrations"
)

// table is a table or a view that the migrations make.
type table struct {
	name           string
	isView         bool
	columns, blobs []string
}

// migrationScripts returns a directory's migrations. The schema's version is the number of them that have run.
func migrationScripts(directory string) (scripts []string, err error) {
	names, err := fs.Glob(migrations.Files, directory+"/*.sql")
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		script, err := migrations.Files.ReadFile(name)
		if err != nil {
			return nil, err
		}
		scripts = append(scripts, string(script))
	}
	return scripts, nil
}

// tablesOf learns a version's tables from the migrations, since a database may hold other programs' tables too. An
// upgrade drops some of them.
func tablesOf(ctx context.Context, version int64) (tables []table, err error) {
	scripts, err := migrationScripts(sqliteMigrations)
	if err != nil {
		return nil, err
	}
	if version > int64(len(scripts)) {
		return nil, newerSchema(version, int64(len(scripts)))
	}
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		return nil, err
	}
	defer db.Close()
	db.SetMaxOpenConns(1)
	for _, script := range scripts[:version] {
		if _, err := db.ExecContext(ctx, script); err != nil {
			return nil, err
		}
	}
	// Views come first, so that they can be dropped first.
	rows, err := db.QueryContext(ctx, `SELECT t.name, t.type = 'view', c.name, c.type FROM sqlite_schema t, pragma_table_info(t.name) c
		WHERE t.type IN ('table', 'view') AND t.name <> 'serial_blocks' ORDER BY t.type DESC, t.name, c.cid`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var next table
		var column, kind string
		if err := rows.Scan(&next.name, &next.isView, &column, &kind); err != nil {
			return nil, err
		}
		if len(tables) == 0 || tables[len(tables)-1].name != next.name {
			tables = append(tables, next)
		}
		t := &tables[len(tables)-1]
		t.columns = append(t.columns, column)
		if kind == "BLOB" {
			t.blobs = append(t.blobs, column)
		}
	}
	return tables, rows.Err()
}

func newerSchema(found, latest int64) error {
	return fmt.Errorf("%w: it is at version %d and this binary knows %d, so upgrade Chainbell", errNewerSchema, found, latest)
}

func (d *DB) hasTable(ctx context.Context, open session, name string) (found bool, err error) {
	query := `SELECT count(*) > 0 FROM sqlite_schema WHERE name = $1`
	if d.Replicated() {
		query = `SELECT to_regclass($1) IS NOT NULL`
	}
	err = open.QueryRow(ctx, query, name).Scan(&found)
	return found, err
}

// schemaVersion is 0 for a database that Chainbell has not used.
func (d *DB) schemaVersion(ctx context.Context, open session) (version int64, err error) {
	found, err := d.hasTable(ctx, open, "goose_db_version")
	if err != nil || !found {
		return 0, err
	}
	err = open.QueryRow(ctx, `SELECT COALESCE(MAX(version_id), 0) FROM goose_db_version`).Scan(&version)
	return version, err
}
