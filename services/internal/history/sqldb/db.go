// Package sqldb is the history's database, on SQLite or PostgreSQL: its connections, schema, transactions and locks, the
// forms that keys and cursors take, and the copying of it as a whole. It knows nothing of what the rows mean.
package sqldb

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// reachTimeout is how long a call waits to learn that a database server is there.
const reachTimeout = 2 * time.Second

// DB is an open database. It is safe for concurrent use, and several processes may share it.
type DB struct {
	engine engine
	// isAsIs keeps it from being migrated.
	isAsIs bool

	// migrated is set once the schema is up to date, and upgraded once no rows of an earlier format are left.
	migrated, upgraded atomic.Bool
	migrating          chan struct{}

	outboxFilled chan struct{}
	// queues has a channel for each Lock that Queue has been given.
	queues sync.Map
}

// Open opens the history at a postgres://, postgresql:// or sqlite:<path> URL and brings its schema up to date. If it
// holds rows of an earlier format, calls fail with ErrUnavailable until some process has converted them.
//
// A PostgreSQL server that can't be reached is no error here: the first call that reaches it migrates it, and calls
// fail with ErrUnavailable until then.
func Open(ctx context.Context, url string) (*DB, error) {
	d, err := connect(ctx, url)
	if err != nil {
		return nil, err
	}
	if err := d.migrate(ctx); err != nil && (errors.Is(err, errNewerSchema) || !d.engine.mayPass(err)) {
		return nil, errors.Join(fmt.Errorf("open the history: %w", err), d.Close())
	}
	return d, nil
}

// OpenAsIs opens a history of any format for Stamp, Dump and Load, and never migrates it. Only a service that starts may
// do that, since no earlier release can open the result.
func OpenAsIs(ctx context.Context, url string) (*DB, error) {
	d, err := connect(ctx, url)
	if err != nil {
		return nil, err
	}
	d.isAsIs = true
	return d, nil
}

func connect(ctx context.Context, url string) (*DB, error) {
	d := &DB{migrating: make(chan struct{}, 1), outboxFilled: make(chan struct{}, 1)}
	var err error
	if path, ok := strings.CutPrefix(url, "sqlite:"); ok {
		d.engine, err = openSQLite(path)
	} else if strings.HasPrefix(url, "postgres://") || strings.HasPrefix(url, "postgresql://") {
		d.engine, err = openPostgres(ctx, url)
	} else {
		err = errors.New("the database URL must start with postgres://, postgresql:// or sqlite: and a path")
	}
	return d, err
}

// Close waits for running statements and closes the connections.
func (d *DB) Close() error { return d.engine.close() }

// Ping reports whether the history can be used now.
func (d *DB) Ping(ctx context.Context) error {
	return d.View(ctx, func(context.Context, *Tx) error { return nil })
}

// OutboxFilled receives after this DB has added events. It says nothing of other processes' events.
func (d *DB) OutboxFilled() <-chan struct{} { return d.outboxFilled }

func (d *DB) signalOutbox() {
	select {
	case d.outboxFilled <- struct{}{}:
	default:
	}
}
