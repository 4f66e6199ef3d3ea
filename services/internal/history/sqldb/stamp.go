package sqldb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"
)

// Stamp says whose history this is, and when it was last known to be in use. The broker keeps a copy, which shows when
// one of the two has been emptied, replaced or put back. The zero value is a history that nobody has stamped.
type Stamp struct {
	ID string    `json:"id"`
	At time.Time `json:"at,omitzero"`
}

// Stamp reads the stamp. Unlike the rest of the history, it can be read and written during an upgrade.
func (d *DB) Stamp(ctx context.Context) (stamp Stamp, err error) {
	if !d.isAsIs {
		if err := d.migrate(ctx); err != nil {
			return stamp, unavailable(ctx, err)
		}
	}
	err = d.transact(ctx, txTimeout, nil, func(ctx context.Context, t *Tx) error {
		stamp, err = d.findStamp(ctx, t)
		return err
	})
	return stamp, err
}

// findStamp allows for a schema that has no stamp.
func (d *DB) findStamp(ctx context.Context, t *Tx) (Stamp, error) {
	found, err := d.hasTable(ctx, t.Session, "stamp")
	if err != nil || !found {
		return Stamp{}, err
	}
	return readStamp(ctx, t)
}

func readStamp(ctx context.Context, t *Tx) (Stamp, error) {
	var id string
	var at int64
	if err := t.Session.QueryRow(ctx, `SELECT COALESCE(MAX(id), ''), COALESCE(MAX(at), 0) FROM stamp`).
		Scan(&id, &at); err != nil ||
		id == "" {
		return Stamp{}, err
	}
	return Stamp{id, time.UnixMilli(at)}, nil
}

// Restamp replaces the stamp that Stamp has read, and returns what it stored: the time never goes back.
func (d *DB) Restamp(ctx context.Context, id string, at time.Time) (stamp Stamp, err error) {
	err = d.transact(ctx, txTimeout, []Lock{stampLock}, func(ctx context.Context, t *Tx) error {
		old, err := readStamp(ctx, t)
		if err != nil {
			return err
		}
		statement := `UPDATE stamp SET id = $1, at = $2`
		if old.ID == "" {
			statement = `INSERT INTO stamp (id, at) VALUES ($1, $2)`
		}
		stamp = Stamp{id, time.UnixMilli(max(at.UnixMilli(), old.At.UnixMilli()))}
		_, err = t.Session.Exec(ctx, statement, id, stamp.At.UnixMilli())
		return err
	})
	return stamp, err
}

// Replicated reports whether the database may fail over to a standby that is a moment behind.
func (d *DB) Replicated() bool {
	_, local := d.engine.(*sqlite)
	return !local
}

// largestChecked keeps CheckFile to a second or two.
const largestChecked = 64 << 20

// CheckFile checks the structure of a SQLite file that is small enough. PostgreSQL looks after its own.
func (d *DB) CheckFile(ctx context.Context) error {
	file, ok := d.engine.(*sqlite)
	if !ok {
		return nil
	}
	info, err := os.Stat(file.path)
	if err != nil || info.Size() > largestChecked {
		return err
	}
	var verdict string
	err = file.readers.QueryRowContext(ctx, `PRAGMA quick_check(1)`).Scan(&verdict)
	if err == nil && verdict != "ok" {
		err = errors.New(verdict)
	}
	if err != nil {
		return fmt.Errorf("%s is malformed: %w", file.path, err)
	}
	return nil
}
