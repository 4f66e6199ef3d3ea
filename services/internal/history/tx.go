package history

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/pressly/goose/v3"
)

// txTimeout ends a transaction whose server has gone silent midway.
const txTimeout = time.Minute

var inList = regexp.MustCompile(` IN list\((\$\d+)\)`)

// dialect holds all that differs between the databases. The rest of the package writes one SQL for both, with $n
// parameters, and with "IN list($n)" for a test against the elements of a []int64.
type dialect interface {
	migrations() (name goose.Dialect, directory string)
	// lockSchema keeps other processes from migrating. reach bounds the wait for a connection.
	lockSchema(ctx, reach context.Context, db *sql.DB) (unlock func(), err error)
	// mayPass reports whether a failure to migrate may pass by itself.
	mayPass(err error) bool

	// begin starts a snapshot, or a transaction that no other writer runs beside.
	begin(ctx context.Context, db *sql.DB, write bool) (*sql.Conn, error)
	translate(query string, args []any) (string, []any)
	insert(t *tx, rows *insertion) error
	// indexTurn is a power of two: see index. Stored runs depend on it, so changing it takes a migration.
	indexTurn() int64
	// attemptsOfSerials is the FROM clause, with any conditions, of a query for the attempts a of the notifications
	// whose serials are $1. It must start from the serials, which neither database would be sure to choose.
	attemptsOfSerials() string
	// newestInLanes is a query for the newest $5 notifications of the lanes $1 that were created at $2 or later and
	// come before the position ($3, $4).
	newestInLanes() string
}

// tx is a transaction. Every error from the database comes out of it as ErrUnavailable: no input can make a statement
// fail, so the cause is outside and the remedy is to try again.
type tx struct {
	ctx     context.Context
	conn    *sql.Conn
	dialect dialect
	runs    *runCache
}

// read runs fn on one snapshot.
func (s *Store) read(ctx context.Context, fn func(*tx) error) error {
	return s.transact(ctx, s.readers, false, fn)
}

// write runs fn with every other writer, in any process, shut out. So what fn reads stays true until it commits, which
// keeps the counts exact, and writers can't deadlock.
func (s *Store) write(ctx context.Context, fn func(*tx) error) error {
	return s.transact(ctx, s.writers, true, fn)
}

func (s *Store) transact(ctx context.Context, db *sql.DB, write bool, fn func(*tx) error) error {
	if err := s.migrate(ctx); err != nil {
		return unavailable(ctx, err)
	}
	ctx, cancel := context.WithTimeout(ctx, txTimeout)
	defer cancel()
	conn, err := s.dialect.begin(ctx, db, write)
	if err != nil {
		return unavailable(ctx, err)
	}
	committed := false
	defer func() {
		if !committed {
			rollBack(conn)
		}
	}()
	t := &tx{ctx: ctx, conn: conn, dialect: s.dialect, runs: &s.runs}
	if err := fn(t); err != nil {
		return err
	}
	if err := t.exec("COMMIT"); err != nil {
		return err
	}
	committed = true
	return unavailable(ctx, conn.Close())
}

// rollBack ends conn's transaction and gives conn up. A connection that may still be in one never rejoins the pool.
func rollBack(conn *sql.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), reachTimeout)
	defer cancel()
	if _, err := conn.ExecContext(ctx, "ROLLBACK"); err != nil {
		discard(conn)
	}
	_ = conn.Close()
}

func discard(conn *sql.Conn) {
	_ = conn.Raw(func(any) error { return driver.ErrBadConn })
}

func unavailable(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
		err = ctx.Err()
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

func (t *tx) exec(query string, args ...any) error {
	_, err := t.count(query, args...)
	return err
}

// count runs a statement and returns how many rows it changed.
func (t *tx) count(query string, args ...any) (int, error) {
	query, args = t.dialect.translate(query, args)
	result, err := t.conn.ExecContext(t.ctx, query, args...)
	if err != nil {
		return 0, unavailable(t.ctx, err)
	}
	n, err := result.RowsAffected()
	return int(n), unavailable(t.ctx, err)
}

// scan reads each row of a query into the variables that into points at, and then calls visit.
func (t *tx) scan(query string, args, into []any, visit func() error) error {
	query, args = t.dialect.translate(query, args)
	rows, err := t.conn.QueryContext(t.ctx, query, args...)
	if err != nil {
		return unavailable(t.ctx, err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return unavailable(t.ctx, err)
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return unavailable(t.ctx, rows.Err())
}

// collect returns a query's rows. fields points at the fields of a row, in the order of the columns.
func collect[R any](t *tx, fields func(*R) []any, query string, args ...any) ([]R, error) {
	var row R
	var all []R
	err := t.scan(query, args, fields(&row), func() error {
		all = append(all, row)
		return nil
	})
	return all, err
}

func (t *tx) integers(query string, args ...any) ([]int64, error) {
	return collect(t, func(n *int64) []any { return []any{n} }, query, args...)
}

// next returns the number after the highest in a table's key column.
func (t *tx) next(table, column string) (int64, error) {
	found, err := t.integers("SELECT COALESCE(MAX(" + column + "), 0) + 1 FROM " + table)
	if err != nil {
		return 0, err
	}
	return found[0], nil
}

// insertion gathers rows for one table, so that each dialect can send them in its fastest way.
type insertion struct {
	table      string
	columns    []string
	onConflict string
	// values holds the rows end to end. Each is an int64, a float64 or a []byte that is not nil.
	values []any
}

func (i *insertion) add(row ...any) {
	i.values = append(i.values, row...)
}

func (t *tx) insert(insertions ...*insertion) error {
	for _, rows := range insertions {
		if len(rows.values) == 0 {
			continue
		}
		if err := t.dialect.insert(t, rows); err != nil {
			return unavailable(t.ctx, fmt.Errorf("write %s: %w", rows.table, err))
		}
	}
	return nil
}

func flag(b bool) int64 {
	if b {
		return 1
	}
	return 0
}
