package history

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/pressly/goose/v3"
)

//go:embed migrations
var migrations embed.FS

var errNewerSchema = errors.New("the history's schema is newer than this version of Chainbell")

func (s *Store) migrator() (*goose.Provider, error) {
	name, directory, db := s.db.migrations()
	files, err := fs.Sub(migrations, directory)
	if err != nil {
		return nil, err
	}
	return goose.NewProvider(name, db, files, goose.WithDisableGlobalRegistry(true))
}

// migrate brings the schema up to date, unless an earlier call has.
func (s *Store) migrate(ctx context.Context) error {
	if s.migrated.Load() {
		return nil
	}
	if s.isAsIs {
		return errors.New("the history was opened only to be copied or replaced")
	}
	select {
	case s.migrating <- struct{}{}:
		defer func() { <-s.migrating }()
	case <-time.After(reachTimeout):
		return errors.New("another call is still connecting or migrating")
	case <-ctx.Done():
		return ctx.Err()
	}
	if s.migrated.Load() {
		return nil
	}

	// goose's own lock is PostgreSQL's alone, and is taken only after its version table has been created.
	unlock, err := s.db.lockSchema(ctx)
	if err != nil {
		return err
	}
	defer unlock()

	provider, err := s.migrator()
	if err != nil {
		return err
	}
	current, latest, err := provider.GetVersions(ctx)
	if err != nil {
		return fmt.Errorf("read the schema's version: %w", err)
	}
	if current > latest {
		return newerSchema(current, latest)
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrate the schema: %w", err)
	}
	if err := s.transact(ctx, everyLock, finishIfEmpty); err != nil {
		return err
	}
	s.migrated.Store(true)
	return nil
}
