package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"iter"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// rowsPerInsert is for tables WITHOUT ROWID. In others, a statement of several rows makes SQLite copy each page that it
// changes, which costs more than it saves.
var rowsPerInsert = map[string]int{"attempts": 8, "activity": 8}

// The queries are PostgreSQL's, and these are all of its syntax that they use and SQLite lacks.
var (
	anyOfArray  = regexp.MustCompile(`= ANY\(\$(\d+)::\w+\[\]\)`)
	unnestArray = regexp.MustCompile(`unnest\(\$(\d+)::\w+\[\]\)`)
	cast        = regexp.MustCompile(`::\w+`)
	change      = regexp.MustCompile(`(?m)^(INSERT|UPDATE) `)
	// joinedRow is how an UPDATE takes its columns. For one row at a time, SQLite is far quicker without the join.
	joinedRow = regexp.MustCompile(`(?s)\nFROM \(SELECT (.*)\) AS u\n`)

	translations sync.Map
)

// translation is a query as SQLite takes it.
type translation struct {
	text string
	// lists are the places of the arguments that go as JSON. The statement runs once for each element of the columns.
	lists, columns []int
}

func translate(query string) translation {
	if known, ok := translations.Load(query); ok {
		return known.(translation)
	}
	places := func(pattern *regexp.Regexp) (found []int) {
		for _, match := range pattern.FindAllStringSubmatch(query, -1) {
			number, _ := strconv.Atoi(match[1]) // It is digits.
			found = append(found, number-1)
		}
		// A query may use an argument twice.
		slices.Sort(found)
		return slices.Compact(found)
	}
	text := anyOfArray.ReplaceAllString(query, "IN (SELECT value FROM json_each(?$1))")
	text = cast.ReplaceAllString(unnestArray.ReplaceAllString(text, "?$1"), "")
	join := joinedRow.FindStringSubmatch(text)
	if join != nil {
		text = strings.Replace(text, join[0], "\n", 1)
		for column := range strings.SplitSeq(join[1], ",") {
			parameter, name, _ := strings.Cut(strings.TrimSpace(column), " AS ")
			text = strings.ReplaceAll(text, "u."+name, parameter)
		}
	}
	// OR FAIL spares SQLite a copy of each changed page for undoing one statement. We undo the whole transaction.
	text = change.ReplaceAllString(strings.ReplaceAll(text, "$", "?"), "$1 OR FAIL ")
	t := translation{text, places(anyOfArray), places(unnestArray)}
	translations.Store(query, t)
	return t
}

func (t translation) bind(args []any) error {
	for _, place := range t.lists {
		list, err := json.Marshal(args[place])
		if err != nil {
			return err
		}
		args[place] = string(list)
	}
	return nil
}

// sqliteSession runs the generated queries, which expect pgx, on SQLite.
type sqliteSession struct {
	conn      *sql.Conn
	committed bool
}

func (s *sqliteSession) Exec(ctx context.Context, query string, args ...any) (pgconn.CommandTag, error) {
	t := translate(query)
	if err := t.bind(args); err != nil {
		return pgconn.CommandTag{}, err
	}
	if len(t.columns) > 0 {
		row := slices.Clone(args)
		return pgconn.CommandTag{}, s.repeat(ctx, t.text, func(yield func([]any) bool) {
			for i := range reflect.ValueOf(args[t.columns[0]]).Len() {
				for _, place := range t.columns {
					row[place] = reflect.ValueOf(args[place]).Index(i).Interface()
				}
				if !yield(row) {
					return
				}
			}
		})
	}
	result, err := s.conn.ExecContext(ctx, t.text, args...)
	if err != nil {
		return pgconn.CommandTag{}, err
	}
	changed, err := result.RowsAffected()
	return pgconn.NewCommandTag(fmt.Sprint("CHANGED ", changed)), err
}

// CopyFrom inserts several rows a statement, since SQLite opens each index anew for each statement.
func (s *sqliteSession) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, rows pgx.CopyFromSource) (int64, error) {
	each := cmp.Or(rowsPerInsert[table[0]], 1)
	row := ",(?" + strings.Repeat(",?", len(columns)-1) + ")"
	insert := fmt.Sprintf("INSERT OR FAIL INTO %s (%s) VALUES ", table[0], strings.Join(columns, ", "))
	var count int64
	var unread error
	values := make([]any, 0, each*len(columns))
	err := s.repeat(ctx, insert+strings.Repeat(row, each)[1:], func(yield func([]any) bool) {
		for ; rows.Next(); count++ {
			var one []any
			one, unread = rows.Values()
			if unread != nil {
				return
			}
			values = append(values, one...)
			if len(values) == cap(values) {
				if !yield(values) {
					return
				}
				values = values[:0]
			}
		}
	})
	err = cmp.Or(err, unread)
	if err != nil || len(values) == 0 {
		return count, err
	}
	return count, s.repeat(ctx, insert+row[1:], slices.Chunk(values, len(columns)))
}

// repeat runs a statement with each list of arguments. It goes to the driver itself, since they are of types that need
// no converting.
func (s *sqliteSession) repeat(ctx context.Context, query string, argLists iter.Seq[[]any]) error {
	return s.conn.Raw(func(conn any) error {
		statement, err := conn.(driver.Conn).Prepare(query)
		if err != nil {
			return err
		}
		defer statement.Close()
		// The driver starts a goroutine for each call that can be cancelled, and these are many and short.
		uncancelled := context.WithoutCancel(ctx)
		var named []driver.NamedValue
		for args := range argLists {
			if ctx.Err() != nil {
				break
			}
			named = named[:0]
			for place, value := range args {
				named = append(named, driver.NamedValue{Ordinal: place + 1, Value: value})
			}
			if _, err := statement.(driver.StmtExecContext).ExecContext(uncancelled, named); err != nil {
				return err
			}
		}
		return ctx.Err()
	})
}

func (s *sqliteSession) Query(ctx context.Context, query string, args ...any) (pgx.Rows, error) {
	t := translate(query)
	if err := t.bind(args); err != nil {
		return nil, err
	}
	rows, err := s.conn.QueryContext(ctx, t.text, args...) //nolint:sqlclosecheck,rowserrcheck // The caller does both.
	return sqliteRows{rows: rows}, err
}

func (s *sqliteSession) QueryRow(ctx context.Context, query string, args ...any) pgx.Row {
	return s.conn.QueryRowContext(ctx, translate(query).text, args...)
}

func (s *sqliteSession) commit(ctx context.Context) error {
	_, err := s.conn.ExecContext(ctx, "COMMIT")
	s.committed = err == nil
	return err
}

// end never lets a connection that may still be in a transaction rejoin the pool.
func (s *sqliteSession) end(error) {
	if !s.committed {
		if _, err := s.conn.ExecContext(context.Background(), "ROLLBACK"); err != nil {
			_ = s.conn.Raw(func(any) error { return driver.ErrBadConn })
		}
	}
	_ = s.conn.Close()
}

// sqliteRows has the four methods of pgx.Rows that generated code calls.
type sqliteRows struct {
	pgx.Rows
	rows *sql.Rows
}

func (r sqliteRows) Next() bool             { return r.rows.Next() }
func (r sqliteRows) Scan(into ...any) error { return r.rows.Scan(into...) }
func (r sqliteRows) Err() error             { return r.rows.Err() }
func (r sqliteRows) Close()                 { _ = r.rows.Close() }
