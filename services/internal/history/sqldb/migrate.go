package sqldb

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/chainbell/chainbell/services/internal/history/migrations"
)

var errNewerSchema = errors.New("the history's schema is newer than this version of Chainbell")

func (d *DB) migrator() (*goose.Provider, error) {
	name, directory, db := d.engine.migrations()
	files, err := fs.Sub(migrations.Files, directory)
	if err != nil {
		return nil, err
	}
	return goose.NewProvider(name, db, files, goose.WithDisableGlobalRegistry(true))
}

// migrate brings the schema up to date, unless an earlier call has.
func (d *DB) migrate(ctx context.Context) error {
	if d.migrated.Load() {
		return nil
	}
	if d.isAsIs {
		return errors.New("the history was opened only to be copied or replaced")
	}
	select {
	case d.migrating <- struct{}{}:
		defer func() { <-d.migrating }()
	case <-time.After(reachTimeout):
		return errors.New("another call is still connecting or migrating")
	case <-ctx.Done():
		return ctx.Err()
	}
	if d.migrated.Load() {
		return nil
	}

	// goose's own lock is PostgreSQL's alone, and is taken only after its version table has been created.
	unlock, err := d.engine.lockSchema(ctx)
	if err != nil {
		return err
	}
	defer unlock()

	provider, err := d.migrator()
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
	if err := d.transact(ctx, txTimeout, EveryLock, finishIfEmpty); err != nil {
		return err
	}
	d.migrated.Store(true)
	return nil
}
