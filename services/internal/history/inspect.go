package history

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
	if c.Latest, _, err = schema(ctx); err != nil {
		return c, err
	}
	s, err := connect(ctx, url)
	if err != nil {
		return c, err
	}
	defer s.Close()
	if file, ok := s.db.(*sqlite); ok {
		if _, err := os.Stat(file.path); errors.Is(err, fs.ErrNotExist) {
			return c, nil
		}
	}
	if err := s.CheckFile(ctx); err != nil {
		return c, err
	}
	err = s.transact(ctx, nil, func(ctx context.Context, t *tx) error {
		exists := `SELECT count(*) > 0 FROM sqlite_schema WHERE name = $1`
		if s.Replicated() {
			exists = `SELECT to_regclass($1) IS NOT NULL`
			if err := inspectServer(ctx, t, &c); err != nil {
				return err
			}
		}
		var found bool
		if err := t.session.QueryRow(ctx, exists, "goose_db_version").Scan(&found); err != nil || !found {
			return err
		}
		if err := t.session.QueryRow(ctx, `SELECT COALESCE(MAX(version_id), 0) FROM goose_db_version`).Scan(&c.Schema); err != nil {
			return err
		}
		if err := t.session.QueryRow(ctx, exists, "stamp").Scan(&found); err != nil || !found {
			return err
		}
		c.Stamp, err = readStamp(ctx, t)
		return err
	})
	if c.Schema > c.Latest {
		c.Problems = append(c.Problems, fmt.Sprintf("its schema is version %d, and this release knows %d: run a newer release", c.Schema, c.Latest))
	}
	return c, err
}

func inspectServer(ctx context.Context, t *tx, c *Condition) error {
	var standby, creates bool
	var fsync, commit, encoding string
	err := t.session.QueryRow(ctx, `SELECT current_setting('server_version'), pg_is_in_recovery() OR current_setting('default_transaction_read_only') = 'on',
		COALESCE(has_schema_privilege(current_schema(), 'CREATE'), false), current_setting('fsync'), current_setting('synchronous_commit'),
		current_setting('server_encoding')`).Scan(&c.Server, &standby, &creates, &fsync, &commit, &encoding)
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
