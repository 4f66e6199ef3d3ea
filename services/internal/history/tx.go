package history

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/chainbell/chainbell/services/internal/history/queries"
)

const (
	// txTimeout ends a transaction whose server has gone silent midway.
	txTimeout = time.Minute
	// serialBlock is how many serial numbers a writer takes at a time. Stored serials depend on it.
	serialBlock = 4096
)

// database holds all that differs between SQLite and PostgreSQL.
type database interface {
	migrations() (name goose.Dialect, directory string, db *sql.DB)
	// lockSchema keeps other processes from migrating.
	lockSchema(ctx context.Context) (unlock func(), err error)
	// mayPass reports whether a failure to migrate may pass by itself.
	mayPass(err error) bool
	// refused reports whether an error is the fault of a row, so that trying again is of no use.
	refused(err error) bool

	// begin starts a snapshot if there are no locks, and otherwise a writer that holds them.
	begin(ctx context.Context, locks []lock) (session, error)
	// nextSerialBlock is a query for a number that it has not given before.
	nextSerialBlock() string
	close() error
}

// session is an open transaction.
type session interface {
	queries.DBTX
	commit(ctx context.Context) error
	// end rolls back unless commit succeeded. cause is what went wrong, if anything.
	end(cause error)
}

// A lock keeps other writers from a share of the rows. So what its holder reads stays true until it commits, which
// keeps the counts exact. Locks are taken in rising order, so writers can't deadlock.
type lock int

// Projects fall into stripes, with a lock for the notifications, transactions and feeds of each.
const (
	stripes     = 8
	projectLock = lock(0)
	partsLock   = projectLock + stripes
	parkedLock  = partsLock + 1
)

var everyLock = locksFrom(projectLock, parkedLock+1)

func stripe(projectID string) lock { return projectLock + lock(uint64(key(projectID))%stripes) }

func locksFrom(first, stop lock) (locks []lock) {
	for l := first; l < stop; l++ {
		locks = append(locks, l)
	}
	return locks
}

// tx is a transaction.
type tx struct {
	*queries.Queries
	session session
	db      database
	// lastSerial is the last number given out of this transaction's block.
	lastSerial int64
	// hasEvents is set once it has added to the outbox.
	hasEvents bool
}

// read runs fn on one snapshot.
func (s *Store) read(ctx context.Context, fn func(context.Context, *tx) error) error {
	return s.write(ctx, nil, fn)
}

// write runs fn in a transaction that holds the locks.
func (s *Store) write(ctx context.Context, locks []lock, fn func(context.Context, *tx) error) error {
	if err := s.awaitUpgrade(ctx); err != nil {
		return err
	}
	return s.transact(ctx, locks, fn)
}

func (s *Store) transact(ctx context.Context, locks []lock, fn func(context.Context, *tx) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, txTimeout)
	defer cancel()
	open, err := s.db.begin(ctx, locks)
	if err != nil {
		return unavailable(ctx, err)
	}
	defer func() { open.end(err) }()
	t := &tx{Queries: queries.New(open), session: open, db: s.db}
	err = fn(ctx, t)
	if err == nil {
		err = open.commit(ctx)
	}
	if err == nil && t.hasEvents {
		s.signalOutbox()
	}
	if err == nil || isAnswer(err) {
		return err
	}
	if s.db.refused(err) {
		return fmt.Errorf("the history database refuses a row: %w", err)
	}
	return unavailable(ctx, err)
}

// isAnswer reports whether an error comes of what the database holds, and not of reaching it.
func isAnswer(err error) bool {
	_, isExpired := errors.AsType[*ExpiredError](err)
	_, isConflict := errors.AsType[*ConflictError](err)
	return isExpired || isConflict || errors.Is(err, ErrNotFound) || errors.Is(err, ErrExpiredCursor) || errors.Is(err, errDamaged)
}

func unavailable(ctx context.Context, err error) error {
	if err == nil || errors.Is(err, ErrUnavailable) {
		return err
	}
	if ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
		err = ctx.Err()
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// serial returns a number that no row has. Later rows get higher ones, give or take the writers that run at once.
func (t *tx) serial(ctx context.Context) (int64, error) {
	if t.lastSerial%serialBlock == 0 {
		var block int64
		if err := t.session.QueryRow(ctx, t.db.nextSerialBlock()).Scan(&block); err != nil {
			return 0, err
		}
		t.lastSerial = block * serialBlock
	}
	t.lastSerial++
	return t.lastSerial, nil
}

// add runs a bulk insert, unless there is nothing to insert.
func add[R any](ctx context.Context, insert func(context.Context, []R) (int64, error), rows []R) error {
	if len(rows) == 0 {
		return nil
	}
	_, err := insert(ctx, rows)
	return err
}

// pluck returns one value for each row.
func pluck[R, V any](rows []R, value func(R) V) []V {
	values := make([]V, len(rows))
	for i, row := range rows {
		values[i] = value(row)
	}
	return values
}

func flag(b bool) int64 {
	if b {
		return 1
	}
	return 0
}
