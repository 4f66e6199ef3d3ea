package sqldb

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/chainbell/chainbell/services/internal/history/queries"
)

const (
	// txTimeout ends a transaction whose server has gone silent midway.
	txTimeout = time.Minute
	// upgradeTimeout is for an upgrade's, some of which count or drop whole tables.
	upgradeTimeout = 12 * time.Hour
	// SerialBlock is how many serial numbers a writer takes at a time. Stored serials depend on it.
	SerialBlock = 4096
)

// engine holds all that differs between SQLite and PostgreSQL.
type engine interface {
	migrations() (name goose.Dialect, directory string, db *sql.DB)
	// lockSchema keeps other processes from migrating.
	lockSchema(ctx context.Context) (unlock func(), err error)
	// mayPass reports whether a failure to migrate may pass by itself.
	mayPass(err error) bool
	// refused reports whether an error is the fault of a row, so that trying again is of no use.
	refused(err error) bool

	// begin starts a snapshot if there are no locks, and otherwise a writer that holds them.
	begin(ctx context.Context, locks []Lock) (session, error)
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

// Tx is a transaction.
type Tx struct {
	*queries.Queries
	// Session takes the statements that are not generated.
	Session session
	engine  engine
	// lastSerial is the last number given out of this transaction's block.
	lastSerial int64
	// HasEvents is set once it has added to the outbox.
	HasEvents bool
}

// View runs fn on one snapshot.
func (d *DB) View(ctx context.Context, fn func(context.Context, *Tx) error) error {
	return d.Update(ctx, nil, fn)
}

// Update runs fn in a transaction that holds the locks.
func (d *DB) Update(ctx context.Context, locks []Lock, fn func(context.Context, *Tx) error) error {
	if err := d.awaitUpgrade(ctx); err != nil {
		return err
	}
	return d.transact(ctx, txTimeout, locks, fn)
}

// UpgradeStep is Update for those that carry an upgrade out, with all the time that a large history needs.
func (d *DB) UpgradeStep(ctx context.Context, locks []Lock, fn func(context.Context, *Tx) error) error {
	return d.transact(ctx, upgradeTimeout, locks, fn)
}

func (d *DB) transact(ctx context.Context, timeout time.Duration, locks []Lock, fn func(context.Context, *Tx) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// Any tenant's reads can wait for this one.
	if slices.Contains(locks, BalancesLock) {
		leave, err := d.Queue(ctx, BalancesLock)
		if err != nil {
			return err
		}
		defer leave()
	}
	open, err := d.engine.begin(ctx, locks)
	if err != nil {
		return unavailable(ctx, err)
	}
	defer func() { open.end(err) }()
	t := &Tx{Queries: queries.New(open), Session: open, engine: d.engine}
	err = fn(ctx, t)
	if err == nil {
		err = open.commit(ctx)
	}
	if err == nil && t.HasEvents {
		d.signalOutbox()
	}
	if err == nil || isAnswer(err) {
		return err
	}
	if d.engine.refused(err) {
		return fmt.Errorf("the history database refuses a row: %w", err)
	}
	return unavailable(ctx, err)
}

// NewSerial returns a number that no row has. Later rows get higher ones, give or take the writers that run at once.
func (t *Tx) NewSerial(ctx context.Context) (int64, error) {
	if t.lastSerial%SerialBlock == 0 {
		var block int64
		if err := t.Session.QueryRow(ctx, t.engine.nextSerialBlock()).Scan(&block); err != nil {
			return 0, err
		}
		t.lastSerial = block * SerialBlock
	}
	t.lastSerial++
	return t.lastSerial, nil
}
