package history

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"
)

// reachTimeout is how long a call waits to learn that a database server is there.
const reachTimeout = 2 * time.Second

// Store is the history. It is safe for concurrent use, and several processes may share its database.
type Store struct {
	db database
	// isAsIs keeps it from being migrated.
	isAsIs bool

	// migrated is set once the schema is up to date, and upgraded once no rows of an earlier format are left.
	migrated, upgraded atomic.Bool
	migrating          chan struct{}
	// writer is nil while a Write has it, and after one has failed.
	writer atomic.Pointer[writer]

	outboxFilled chan struct{}
	tenants      Tenants
	signalParked func(channelIDs ...string)
}

// Tenants is what the history asks of the catalog, for the deposits' webhooks that it makes.
type Tenants interface {
	// RouteOf gives no channel for a subscription that has been deleted.
	RouteOf(subscriptionID string) (channelID string, isEnabled bool)
	IsChange(projectID, address string) bool
	// TrackedAt is the zero time for an address that is not tracked now.
	TrackedAt(projectID, address string) time.Time
}

// Attach gives the store the catalog, and a way to tell the dispatchers of those webhooks. Call it before any write.
func (s *Store) Attach(tenants Tenants, signalParked func(channelIDs ...string)) {
	s.tenants = tenants
	s.signalParked = signalParked
}

// Open opens the history at a postgres://, postgresql:// or sqlite:<path> URL and brings its schema up to date. If it
// holds rows of an earlier format, calls fail with ErrUnavailable until some process has run Upgrade.
//
// A PostgreSQL server that can't be reached is no error here: the first call that reaches it migrates it, and calls
// fail with ErrUnavailable until then.
func Open(ctx context.Context, url string) (*Store, error) {
	s, err := connect(ctx, url)
	if err != nil {
		return nil, err
	}
	if err := s.migrate(ctx); err != nil && (errors.Is(err, errNewerSchema) || !s.db.mayPass(err)) {
		return nil, errors.Join(fmt.Errorf("open the history: %w", err), s.Close())
	}
	return s, nil
}

// OpenAsIs opens a history of any format for Stamp, Dump and Load, and never migrates it. Only a service that starts may
// do that, since no earlier release can open the result.
func OpenAsIs(ctx context.Context, url string) (*Store, error) {
	s, err := connect(ctx, url)
	if err != nil {
		return nil, err
	}
	s.isAsIs = true
	return s, nil
}

func connect(ctx context.Context, url string) (*Store, error) {
	s := &Store{migrating: make(chan struct{}, 1), outboxFilled: make(chan struct{}, 1)}
	var err error
	if path, ok := strings.CutPrefix(url, "sqlite:"); ok {
		s.db, err = openSQLite(path)
	} else if strings.HasPrefix(url, "postgres://") || strings.HasPrefix(url, "postgresql://") {
		s.db, err = openPostgres(ctx, url)
	} else {
		err = errors.New("the database URL must start with postgres://, postgresql:// or sqlite: and a path")
	}
	return s, err
}

// Close waits for running statements and closes the connections.
func (s *Store) Close() error { return s.db.close() }

// Ping reports whether the history can be used now.
func (s *Store) Ping(ctx context.Context) error {
	return s.read(ctx, func(context.Context, *tx) error { return nil })
}
