package sqldb

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

const (
	postgresConnections = 8

	// Advisory locks are per database. The first number is "bell" in ASCII, and format 1 used 1 and 2 as the second.
	postgresLock       = "SELECT pg_advisory_xact_lock(1650814060, %d);"
	postgresSchemaLock = 1
	postgresFirstLock  = 16

	// Every query is written for one index, and must use it even when a table has outgrown its statistics. The timeout
	// frees the locks of a process that hangs or is cut off. LOCAL suits a pooler that shares sessions.
	postgresSettings = `
		SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;
		SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off;
		SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL jit = off;
		SET LOCAL idle_in_transaction_session_timeout = '20s'`

	readOnlyCode = "25006"
)

//go:embed postgres.sql
var postgresQueryFile string

// postgresQueries holds PostgreSQL's own versions of a few queries, by their first line.
var postgresQueries = func() map[string]string {
	byName := map[string]string{}
	for _, query := range strings.Split(postgresQueryFile, "-- name: ")[1:] {
		name, text, _ := strings.Cut(query, "\n")
		byName["-- name: "+strings.TrimSpace(name)] = text
	}
	return byName
}()

type postgres struct {
	pool *pgxpool.Pool
	// forGoose is the same pool.
	forGoose *sql.DB
	// reach allows for each of the URL's hosts to hang in turn.
	reach time.Duration
}

func openPostgres(ctx context.Context, url string) (*postgres, error) {
	config, err := parsePostgresURL(url)
	if err != nil {
		return nil, err
	}
	conn := config.ConnConfig
	hosts := map[string]bool{fmt.Sprint(conn.Host, conn.Port): true}
	for _, other := range conn.Fallbacks {
		hosts[fmt.Sprint(other.Host, other.Port)] = true
	}
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = reachTimeout
	}
	if len(hosts) > 1 && conn.ValidateConnect == nil {
		conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	// A pooler in transaction mode gives each transaction another session, where a named statement is missing or taken.
	if conn.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
		conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = postgresConnections
	}
	// A migration takes one connection for its lock and one for its work.
	config.MaxConns = max(config.MaxConns, 2)
	// Each transaction's first statement does a ping's work.
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, err
	}
	return &postgres{pool, stdlib.OpenDBFromPool(pool), reachTimeout * time.Duration(len(hosts))}, nil
}

// parsePostgresURL never passes on the parser's message, which quotes the URL.
func parsePostgresURL(url string) (*pgxpool.Config, error) {
	malformed := errors.New("the database URL is malformed: expected postgres://user:password@host:port/database?option=value, " +
		"with any of @ / ? # % in the password percent-encoded")
	// Otherwise a part of the password would be taken for the host or the database, which errors do name.
	_, rest, _ := strings.Cut(url, "://")
	at := strings.LastIndex(rest, "@")
	if at >= 0 && strings.ContainsAny(rest[:at], "@/?#") {
		return nil, malformed
	}
	config, err := pgxpool.ParseConfig(url)
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("the database URL names a file that can't be read: %w", file)
	}
	if err != nil {
		return nil, malformed
	}
	return config, nil
}

func (p *postgres) close() error {
	defer p.pool.Close()
	return p.forGoose.Close()
}

func (p *postgres) migrations() (goose.Dialect, string, *sql.DB) {
	return goose.DialectPostgres, "postgres", p.forGoose
}

func (p *postgres) lockSchema(ctx context.Context) (func(), error) {
	s, err := p.start(ctx, "BEGIN; SET LOCAL idle_in_transaction_session_timeout = 0")
	if err != nil {
		return nil, err
	}
	if _, err := s.Exec(ctx, fmt.Sprintf(postgresLock, postgresSchemaLock)); err != nil {
		s.end(err)
		return nil, err
	}
	// The server may be a standby, and then the next try must look for the primary.
	return func() { s.end(nil); p.pool.Reset() }, nil
}

func postgresCode(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return "none"
}

// mayPass is false for class 42: a missing privilege, or another program's table in the way.
func (*postgres) mayPass(err error) bool { return postgresCode(err)[:2] != "42" }

// refused is true for bad data, a broken constraint, a value past a limit, and what a trigger raises.
func (*postgres) refused(err error) bool {
	switch postgresCode(err)[:2] {
	case "22", "23", "54", "P0":
		return true
	}
	return false
}

func (*postgres) nextSerialBlock() string { return "SELECT nextval('serial_blocks')" }

func (p *postgres) begin(ctx context.Context, locks []Lock) (session, error) {
	if len(locks) == 0 {
		return p.start(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"+postgresSettings)
	}
	// A snapshot taken before the locks would miss the previous writer's rows.
	s, err := p.start(ctx, "BEGIN ISOLATION LEVEL READ COMMITTED;"+postgresSettings)
	if err != nil {
		return nil, err
	}
	var statements strings.Builder
	for _, l := range locks {
		fmt.Fprintf(&statements, postgresLock, postgresFirstLock+l)
	}
	if _, err := s.Exec(ctx, statements.String()); err != nil {
		s.end(err)
		return nil, err
	}
	return s, nil
}

// start runs a transaction's first statement. When that fails the server has restarted or gone silent, so all of the
// pool's connections are replaced.
func (p *postgres) start(ctx context.Context, statement string) (*postgresSession, error) {
	for isLast := false; ; isLast = true {
		reach, cancel := context.WithTimeout(ctx, p.reach)
		conn, err := p.pool.Acquire(reach)
		if err == nil {
			_, err = conn.Exec(reach, statement)
		}
		cancel()
		switch {
		case err == nil:
			return &postgresSession{conn, p.pool}, nil
		case conn == nil:
			return nil, err
		}
		conn.Release()
		if ctx.Err() == nil {
			p.pool.Reset()
		}
		if isLast || ctx.Err() != nil {
			return nil, err
		}
	}
}

type postgresSession struct {
	*pgxpool.Conn
	pool *pgxpool.Pool
}

func (s *postgresSession) Query(ctx context.Context, query string, args ...any) (pgx.Rows, error) {
	name, _, _ := strings.Cut(query, "\n")
	if own, ok := postgresQueries[name]; ok {
		query = own
	}
	return s.Conn.Query(ctx, query, args...)
}

func (s *postgresSession) commit(ctx context.Context) error {
	_, err := s.Exec(ctx, "COMMIT")
	return err
}

func (s *postgresSession) end(cause error) {
	if s.Conn.Conn().PgConn().TxStatus() != 'I' {
		ctx, cancel := context.WithTimeout(context.Background(), reachTimeout)
		defer cancel()
		_, _ = s.Exec(ctx, "ROLLBACK") // The pool closes a connection that is still in a transaction.
	}
	s.Release()
	// After a switchover the old primary keeps its connections, and only new ones find the new primary.
	if postgresCode(cause) == readOnlyCode {
		s.pool.Reset()
	}
}
