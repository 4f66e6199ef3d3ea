package sqldb

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// Condition is what Inspect found.
type Condition struct {
	// Schema is 0 for a database that Chainbell has not used. Latest is this release's.
	Schema, Latest int64
	Stamp          Stamp
	// Server is PostgreSQL's version, and empty for SQLite.
	Server string
	// Problems keep Chainbell from using the database, and Risks from relying on it. Each says how to mend it.
	Problems, Risks []string
}

// Inspect looks at a database without creating or migrating anything.
func Inspect(ctx context.Context, url string) (c Condition, err error) {
	scripts, err := migrationScripts(sqliteMigrations)
	if err != nil {
		return c, err
	}
	c.Latest = int64(len(scripts))
	d, err := connect(ctx, url)
	if err != nil {
		return c, err
	}
	defer d.Close()
	if file, ok := d.engine.(*sqlite); ok {
		if _, err := os.Stat(file.path); errors.Is(err, fs.ErrNotExist) {
			return c, nil
		}
	}
	if err := d.CheckFile(ctx); err != nil {
		return c, err
	}
	err = d.transact(ctx, txTimeout, nil, func(ctx context.Context, t *Tx) error {
		if d.Replicated() {
			if err := inspectServer(ctx, t, &c); err != nil {
				return err
			}
		}
		c.Schema, err = d.schemaVersion(ctx, t.Session)
		if err != nil || c.Schema == 0 {
			return err
		}
		c.Stamp, err = d.findStamp(ctx, t)
		return err
	})
	if c.Schema > c.Latest {
		c.Problems = append(
			c.Problems,
			fmt.Sprintf("its schema is version %d, and this release knows %d: run a newer release", c.Schema, c.Latest),
		)
	}
	return c, err
}

func inspectServer(ctx context.Context, t *Tx, c *Condition) error {
	var standby, creates bool
	var fsync, commit, encoding string
	err := t.Session.QueryRow(ctx, `SELECT current_setting('server_version'), pg_is_in_recovery() OR current_setting('default_transaction_read_only') = 'on',
		COALESCE(has_schema_privilege(current_schema(), 'CREATE'), false), current_setting('fsync'), current_setting('synchronous_commit'),
		current_setting('server_encoding')`).
		Scan(&c.Server, &standby, &creates, &fsync, &commit, &encoding)
	if err != nil {
		return err
	}
	c.Server, _, _ = strings.Cut(c.Server, " ")
	if fsync == "off" || commit == "off" {
		c.Risks = append(c.Risks, "a power loss can take committed rows: turn fsync and synchronous_commit on")
	}
	for _, check := range []struct {
		wrong   bool
		problem string
	}{
		{standby, "the server is read-only: name the primary in --database-url, or list every host there"},
		{!creates, "the user can't create tables, as a migration must: grant CREATE on the schema"},
		{encoding != "UTF8" && encoding != "SQL_ASCII", "the database's encoding is " + encoding + ": create it with UTF8"},
	} {
		if check.wrong {
			c.Problems = append(c.Problems, check.problem)
		}
	}
	return nil
}
