package history

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

const (
	postgresConnections = 8

	// Advisory locks are per database. The first number is "bell" in ASCII.
	postgresSchemaLock = "SELECT pg_advisory_xact_lock(1650814060, 1)"
	postgresWriteLock  = "SELECT pg_advisory_xact_lock(1650814060, 2)"

	// Every query is written for one index, and must use it even when a table has outgrown its statistics. The timeout
	// frees the write lock from a process that hangs or is cut off. LOCAL suits a pooler that shares sessions.
	postgresSettings = `
		SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;
		SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off;
		SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL jit = off;
		SET LOCAL idle_in_transaction_session_timeout = '20s'`
)

type postgres struct{}

func (s *Store) openPostgres(url string) error {
	config, err := parsePostgresURL(url)
	if err != nil {
		return err
	}
	db := stdlib.OpenDB(*config)
	db.SetMaxOpenConns(postgresConnections)
	db.SetMaxIdleConns(postgresConnections)
	db.SetConnMaxIdleTime(5 * time.Minute)
	s.readers, s.writers, s.dialect = db, db, postgres{}
	return nil
}

// parsePostgresURL never passes on the parser's message, which quotes the URL.
func parsePostgresURL(url string) (*pgx.ConnConfig, error) {
	malformed := errors.New("the database URL is malformed: expected postgres://user:password@host:port/database?option=value, " +
		"with any of @ / ? # % in the password percent-encoded")
	// Otherwise a part of the password would be taken for the host or the database, which errors do name.
	_, rest, _ := strings.Cut(url, "://")
	if at := strings.LastIndex(rest, "@"); at >= 0 && strings.ContainsAny(rest[:at], "@/?#") {
		return nil, malformed
	}
	config, err := pgx.ParseConfig(url)
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("the database URL names a file that can't be read: %w", file)
	}
	if err != nil {
		return nil, malformed
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = reachTimeout
	}
	return config, nil
}

func (postgres) migrations() (goose.Dialect, string) {
	return goose.DialectPostgres, "migrations/postgres"
}

func (postgres) lockSchema(ctx, reach context.Context, db *sql.DB) (func(), error) {
	conn, err := postgresBegin(reach, db, "BEGIN")
	if err != nil {
		return nil, err
	}
	if _, err := conn.ExecContext(ctx, postgresSchemaLock); err != nil {
		rollBack(conn)
		return nil, err
	}
	return func() { rollBack(conn) }, nil
}

// mayPass is false for class 42: a missing privilege, or another program's table in the way.
func (postgres) mayPass(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return !ok || !strings.HasPrefix(refusal.Code, "42")
}

func (postgres) begin(ctx context.Context, db *sql.DB, write bool) (*sql.Conn, error) {
	reach, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	if !write {
		return postgresBegin(reach, db, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"+postgresSettings)
	}
	// A snapshot taken before the lock would miss the previous writer's rows.
	conn, err := postgresBegin(reach, db, "BEGIN ISOLATION LEVEL READ COMMITTED;"+postgresSettings)
	if err != nil {
		return nil, err
	}
	if _, err := conn.ExecContext(ctx, postgresWriteLock); err != nil {
		rollBack(conn)
		return nil, err
	}
	return conn, nil
}

// postgresBegin works through the pool's connections, since all of them are dead after the server has restarted.
func postgresBegin(ctx context.Context, db *sql.DB, statement string) (*sql.Conn, error) {
	for tries := 0; ; tries++ {
		conn, err := db.Conn(ctx)
		if err != nil {
			return nil, err
		}
		if _, err = conn.ExecContext(ctx, statement); err == nil {
			return conn, nil
		}
		discard(conn)
		if tries == postgresConnections {
			return nil, err
		}
	}
}

func (postgres) translate(query string, args []any) (string, []any) {
	return inList.ReplaceAllString(query, " = ANY(${1}::bigint[])"), args
}

// insert sends an array for each column, so that any number of rows takes one round trip.
func (postgres) insert(t *tx, rows *insertion) error {
	arrays := make([]any, len(rows.columns))
	parameters := make([]string, len(rows.columns))
	for i := range rows.columns {
		var name string
		switch rows.values[i].(type) {
		case int64:
			name, arrays[i] = "bigint", column[int64](rows, i)
		case float64:
			name, arrays[i] = "float8", column[float64](rows, i)
		default:
			name, arrays[i] = "bytea", column[[]byte](rows, i)
		}
		parameters[i] = fmt.Sprintf("$%d::%s[]", i+1, name)
	}
	_, err := t.conn.ExecContext(t.ctx, fmt.Sprintf("INSERT INTO %s (%s) SELECT * FROM unnest(%s) %s",
		rows.table, strings.Join(rows.columns, ", "), strings.Join(parameters, ", "), rows.onConflict), arrays...)
	return err
}

func column[T any](rows *insertion, index int) []T {
	values := make([]T, 0, len(rows.values)/len(rows.columns))
	for i := index; i < len(rows.values); i += len(rows.columns) {
		values = append(values, rows.values[i].(T))
	}
	return values
}

// PostgreSQL logs changes rather than pages, and runs would cross the network, so entries go straight to the table.
func (postgres) indexTurn() int64 { return 1 }

// OFFSET keeps the planner from turning the subquery into a join.
func (postgres) attemptsOfSerials() string {
	return ` FROM unnest($1::bigint[]) serials (value), LATERAL (SELECT * FROM attempts a WHERE ` + ownedBySerial + ` OFFSET 0) a`
}

// A page of n rows lies within the n lanes that have the newest first rows, and is no older than the last of those.
func (postgres) newestInLanes() string {
	return `WITH heads AS (
			SELECT lanes.value AS head_lane, created_at AS head_at FROM unnest($1::bigint[]) lanes (value), LATERAL (
				SELECT created_at, serial FROM notifications
				WHERE lane = lanes.value AND created_at >= $2 AND (created_at, serial) < ($3, $4)
				ORDER BY created_at DESC, serial DESC LIMIT 1) head
			ORDER BY created_at DESC, serial DESC LIMIT $5)
		SELECT page.* FROM heads, LATERAL (
			SELECT ` + rowColumns + ` FROM notifications
			WHERE lane = head_lane AND (created_at, serial) < ($3, $4)
				AND created_at >= (SELECT CASE WHEN COUNT(*) = $5 THEN MIN(head_at) ELSE $2 END FROM heads)
			ORDER BY created_at DESC, serial DESC LIMIT $5) page
		ORDER BY created_at DESC, serial DESC LIMIT $5`
}
