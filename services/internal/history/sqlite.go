package history

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // registers the driver
)

const (
	sqliteReaders = 4
	// sqliteRowsPerInsert spreads the cost of running a statement, yet keeps it quick to prepare.
	sqliteRowsPerInsert = 32
)

// The caches add up to 64 MiB: 48 for the writer, which needs the lookups table at hand, and 4 for each reader.
var (
	sqliteReaderPragmas = []string{"busy_timeout(30000)", "cache_size(-4096)", "query_only(1)"}
	sqliteWriterPragmas = []string{
		"busy_timeout(30000)", "cache_size(-49152)", "page_size(8192)", "synchronous(FULL)", "temp_store(MEMORY)",
		// Batches keep changing the same index pages, and a checkpoint copies each only once, so a long log saves work.
		"wal_autocheckpoint(8192)", "journal_size_limit(134217728)",
	}
)

type sqlite struct {
	path string
}

func (s *Store) openSQLite(path string) error {
	if path == "" {
		return errors.New("the database URL names no file after its sqlite: prefix")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	if s.readers, err = sqlitePool(path, sqliteReaders, url.Values{"_pragma": sqliteReaderPragmas}); err != nil {
		return err
	}
	// The driver sets _journal_mode after every _pragma, and the page size can't change once the file is in WAL mode.
	if s.writers, err = sqlitePool(path, 1, url.Values{"_pragma": sqliteWriterPragmas, "_journal_mode": {"WAL"}}); err != nil {
		return errors.Join(err, s.readers.Close())
	}
	s.dialect = sqlite{path}
	return nil
}

func sqlitePool(path string, size int, options url.Values) (*sql.DB, error) {
	name := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: options.Encode(),
	}
	db, err := sql.Open("sqlite", name.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return db, nil
}

func (sqlite) migrations() (goose.Dialect, string) {
	return goose.DialectSQLite3, "migrations/sqlite"
}

// lockSchema also covers the switch of a new file to WAL, which fails rather than wait for another process.
func (d sqlite) lockSchema(ctx, _ context.Context, _ *sql.DB) (func(), error) {
	lock := flock.New(d.path + ".lock")
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, err
	}
	unlock := func() { _ = lock.Unlock() }
	// SQLite would let every account read the payloads. Its log files take the mode of this one.
	file, err := os.OpenFile(d.path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		unlock()
		return nil, err
	}
	return unlock, nil
}

func (sqlite) mayPass(error) bool { return false }

func (sqlite) begin(ctx context.Context, db *sql.DB, write bool) (*sql.Conn, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	statement := "BEGIN"
	if write {
		statement = "BEGIN IMMEDIATE"
	}
	if _, err := conn.ExecContext(ctx, statement); err != nil {
		rollBack(conn)
		return nil, err
	}
	return conn, nil
}

func (sqlite) translate(query string, args []any) (string, []any) {
	for i, arg := range args {
		if list, ok := arg.([]int64); ok {
			args[i] = jsonArray(list)
		}
	}
	return inList.ReplaceAllString(query, " IN (SELECT value FROM json_each(${1}))"), args
}

func jsonArray(list []int64) string {
	text := append(make([]byte, 0, 2+16*len(list)), '[')
	for i, n := range list {
		if i > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendInt(text, n, 10)
	}
	return string(append(text, ']'))
}

func (sqlite) insert(t *tx, rows *insertion) error {
	width := len(rows.columns)
	whole := len(rows.values) - len(rows.values)%(width*sqliteRowsPerInsert)
	if err := sqliteInsert(t, rows, rows.values[:whole], sqliteRowsPerInsert); err != nil {
		return err
	}
	return sqliteInsert(t, rows, rows.values[whole:], 1)
}

func sqliteInsert(t *tx, rows *insertion, values []any, perStatement int) error {
	if len(values) == 0 {
		return nil
	}
	row := "(?" + strings.Repeat(",?", len(rows.columns)-1) + ")"
	// OR FAIL spares SQLite a copy of each changed page for undoing one statement. We undo the whole transaction.
	statement, err := t.conn.PrepareContext(t.ctx, fmt.Sprintf("INSERT OR FAIL INTO %s (%s) VALUES %s%s %s",
		rows.table, strings.Join(rows.columns, ", "), row, strings.Repeat(","+row, perStatement-1), rows.onConflict))
	if err != nil {
		return err
	}
	defer statement.Close()
	// The driver starts a goroutine for each call that can be cancelled, and these are many and short.
	ctx := context.WithoutCancel(t.ctx)
	for step := perStatement * len(rows.columns); len(values) > 0 && t.ctx.Err() == nil; values = values[step:] {
		if _, err := statement.ExecContext(ctx, values[:step]...); err != nil {
			return err
		}
	}
	return t.ctx.Err()
}

// A longer turn rewrites fewer pages, but every lookup searches the runs: 2 MiB at this length.
func (sqlite) indexTurn() int64 { return 1 << 17 }

func (sqlite) attemptsOfSerials() string {
	return ` FROM json_each($1) serials CROSS JOIN attempts a WHERE ` + ownedBySerial
}

// SQLite leaves a lane as soon as one of its rows is too old for the page.
func (sqlite) newestInLanes() string {
	return `SELECT ` + rowColumns + ` FROM notifications INDEXED BY notifications_by_lane
		WHERE lane IN list($1) AND created_at >= $2 AND (created_at, serial) < ($3, $4)
		ORDER BY created_at DESC, serial DESC LIMIT $5`
}
