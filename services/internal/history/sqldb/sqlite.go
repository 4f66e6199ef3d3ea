package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	"modernc.org/libc"
	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

const (
	sqliteReaders    = 4
	sqliteMigrations = "sqlite"
)

// Each cache takes its memory in one piece, of up to 64 MiB. Page by page, the driver's allocator would round each up to
// twice its size. SQLite takes this setting only before its first use, and works without it.
func init() {
	tls := libc.NewTLS()
	settings := libc.NewVaList(uintptr(0), int32(0), int32(-64<<10))
	codes.Xsqlite3_config(tls, codes.SQLITE_CONFIG_PAGECACHE, settings)
	libc.Xfree(tls, settings)
	tls.Close()
}

// The writer's cache keeps the indexes of random keys at hand.
var (
	sqliteReaderPragmas = []string{"busy_timeout(30000)", "cache_size(-2048)", "query_only(1)", "temp_store(MEMORY)"}
	sqliteWriterPragmas = []string{
		"busy_timeout(30000)", "cache_size(-43008)", "page_size(8192)", "synchronous(FULL)", "temp_store(MEMORY)",
		// A large write may double the cache for a moment, where it would otherwise write the same pages again and again.
		"cache_spill(10752)",
		// A checkpoint copies each page once, so a long log saves work. But the broker's syncs on the same disk wait for
		// the copy, which for these 48 MiB is tens of milliseconds.
		"wal_autocheckpoint(6144)", "journal_size_limit(134217728)",
	}
)

// sqlite writes on one connection, which stands for every lock.
type sqlite struct {
	path             string
	readers, writers *sql.DB
}

func openSQLite(path string) (d *sqlite, err error) {
	if path == "" {
		return nil, errors.New("the database URL names no file after its sqlite: prefix")
	}
	d = &sqlite{}
	d.path, err = filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	d.readers, err = sqlitePool(d.path, sqliteReaders, url.Values{"_pragma": sqliteReaderPragmas})
	if err != nil {
		return nil, err
	}
	// The driver sets _journal_mode after every _pragma, and the page size can't change once the file is in WAL mode.
	d.writers, err = sqlitePool(d.path, 1, url.Values{"_pragma": sqliteWriterPragmas, "_journal_mode": {"WAL"}})
	if err != nil {
		return nil, errors.Join(err, d.readers.Close())
	}
	return d, nil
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

func (d *sqlite) close() error { return errors.Join(d.readers.Close(), d.writers.Close()) }

func (d *sqlite) migrations() (goose.Dialect, string, *sql.DB) {
	return goose.DialectSQLite3, sqliteMigrations, d.writers
}

// lockSchema also covers the switch of a new file to WAL, which fails rather than wait for another process.
func (d *sqlite) lockSchema(ctx context.Context) (func(), error) {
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

func (*sqlite) mayPass(error) bool { return false }

func (*sqlite) refused(err error) bool {
	if refusal, ok := errors.AsType[*driver.Error](err); ok {
		switch refusal.Code() & 0xff {
		case codes.SQLITE_CONSTRAINT, codes.SQLITE_TOOBIG, codes.SQLITE_MISMATCH:
			return true
		}
	}
	return false
}

func (*sqlite) nextSerialBlock() string {
	return "UPDATE serial_blocks SET last = last + 1 RETURNING last"
}

func (d *sqlite) begin(ctx context.Context, locks []Lock) (session, error) {
	db, statement := d.readers, "BEGIN"
	if len(locks) > 0 {
		db, statement = d.writers, "BEGIN IMMEDIATE"
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	s := &sqliteSession{conn: conn}
	if _, err := conn.ExecContext(ctx, statement); err != nil {
		s.end(err)
		return nil, err
	}
	return s, nil
}
