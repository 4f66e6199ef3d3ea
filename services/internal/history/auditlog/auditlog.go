// Package auditlog keeps the audit log in the history's database, where it can only grow.
package auditlog

import (
	"context"
	"fmt"
	"time"

	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

// Store is the audit log.
type Store struct{ db *sqldb.DB }

// New returns the store that is in a database.
func New(db *sqldb.DB) *Store { return &Store{db} }

// Row is an audit entry, with what it can be found by.
type Row struct {
	ID                                     string
	At                                     time.Time
	WorkspaceID, Action, ActorID, ObjectID string
	Entry                                  []byte
}

// Filter narrows the audit log. What is zero narrows nothing, so a tenant's list must have its WorkspaceID.
type Filter struct {
	WorkspaceID, Action, ActorID, ObjectID string
	// Since is inclusive and Until exclusive.
	Since, Until time.Time
}

// Write adds the rows that the log lacks. Nothing changes or removes one: the database itself refuses to.
func (s *Store) Write(ctx context.Context, rows []Row) error {
	if len(rows) == 0 {
		return nil
	}
	const insert = `INSERT INTO audit_log (id, created_at, serial, workspace_id, action, actor_id, object_id, entry)
SELECT unnest($1::text[]), unnest($2::bigint[]), unnest($3::bigint[]), unnest($4::text[]), unnest($5::text[]),
    unnest($6::text[]), unnest($7::text[]), unnest($8::bytea[])
ON CONFLICT DO NOTHING`
	return s.db.Update(ctx, []sqldb.Lock{sqldb.AuditLock}, func(ctx context.Context, t *sqldb.Tx) error {
		_, err := t.Session.Exec(ctx, insert,
			sqldb.Pluck(rows, func(r Row) string { return sqldb.Text(r.ID) }),
			sqldb.Pluck(rows, func(r Row) int64 { return sqldb.Nanos(r.At) }),
			sqldb.Pluck(rows, func(r Row) int64 { return sqldb.Key(r.ID) }),
			sqldb.Pluck(rows, func(r Row) string { return sqldb.Text(r.WorkspaceID) }),
			sqldb.Pluck(rows, func(r Row) string { return sqldb.Text(r.Action) }),
			sqldb.Pluck(rows, func(r Row) string { return sqldb.Text(r.ActorID) }),
			sqldb.Pluck(rows, func(r Row) string { return sqldb.Text(r.ObjectID) }),
			sqldb.Pluck(rows, func(r Row) []byte { return r.Entry }))
		return err
	})
}

// List returns a page of entries, newest first.
func (s *Store) List(ctx context.Context, f Filter, page sqldb.Page) (entries [][]byte, cursor string, err error) {
	from, err := page.Start(f.Until)
	if err != nil {
		return nil, "", err
	}
	// Only the filters that are given are in the query, so that the database can use their index.
	query := `SELECT created_at, serial, entry FROM audit_log WHERE created_at >= $1 AND (created_at, serial) < ($2, $3)`
	args := []any{sqldb.Nanos(f.Since), from.CreatedAt, from.Serial}
	for _, filter := range [][2]string{
		{"workspace_id", f.WorkspaceID}, {"action", f.Action}, {"actor_id", f.ActorID}, {"object_id", f.ObjectID},
	} {
		if filter[1] != "" {
			args = append(args, sqldb.Text(filter[1]))
			query += fmt.Sprintf(" AND %s = $%d", filter[0], len(args))
		}
	}
	args = append(args, int64(page.Size()+1))
	query += fmt.Sprintf(" ORDER BY created_at DESC, serial DESC LIMIT $%d", len(args))

	type placed struct {
		sqldb.Position
		entry []byte
	}
	var found []placed
	err = s.db.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		rows, err := t.Session.Query(ctx, query, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			var row placed
			if err := rows.Scan(&row.CreatedAt, &row.Serial, &row.entry); err != nil {
				return err
			}
			found = append(found, row)
		}
		return rows.Err()
	})
	found, cursor = sqldb.Cut(found, page.Size(), func(row placed) sqldb.Position { return row.Position })
	return sqldb.Pluck(found, func(row placed) []byte { return row.entry }), cursor, err
}
