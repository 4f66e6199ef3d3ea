package history

import (
	"context"
	"fmt"
	"time"
)

// auditLock keeps the audit log's writers from waiting for anyone else's rows.
const auditLock = parkedLock + 1

// AuditRow is an audit entry, with what it can be found by.
type AuditRow struct {
	ID                                     string
	At                                     time.Time
	WorkspaceID, Action, ActorID, ObjectID string
	Entry                                  []byte
}

// AuditFilter narrows the audit log. What is zero narrows nothing, so a tenant's list must have its WorkspaceID.
type AuditFilter struct {
	WorkspaceID, Action, ActorID, ObjectID string
	// Since is inclusive and Until exclusive.
	Since, Until time.Time
}

// WriteAudit adds the rows that the log lacks. Nothing changes or removes one: the database itself refuses to.
func (s *Store) WriteAudit(ctx context.Context, rows []AuditRow) error {
	if len(rows) == 0 {
		return nil
	}
	const insert = `INSERT INTO audit_log (id, created_at, serial, workspace_id, action, actor_id, object_id, entry)
SELECT unnest($1::text[]), unnest($2::bigint[]), unnest($3::bigint[]), unnest($4::text[]), unnest($5::text[]),
    unnest($6::text[]), unnest($7::text[]), unnest($8::bytea[])
ON CONFLICT DO NOTHING`
	return s.write(ctx, []lock{auditLock}, func(ctx context.Context, t *tx) error {
		_, err := t.session.Exec(ctx, insert,
			pluck(rows, func(r AuditRow) string { return text(r.ID) }),
			pluck(rows, func(r AuditRow) int64 { return nanos(r.At) }),
			pluck(rows, func(r AuditRow) int64 { return key(r.ID) }),
			pluck(rows, func(r AuditRow) string { return text(r.WorkspaceID) }),
			pluck(rows, func(r AuditRow) string { return text(r.Action) }),
			pluck(rows, func(r AuditRow) string { return text(r.ActorID) }),
			pluck(rows, func(r AuditRow) string { return text(r.ObjectID) }),
			pluck(rows, func(r AuditRow) []byte { return r.Entry }))
		return err
	})
}

// Audit returns a page of entries, newest first.
func (s *Store) Audit(ctx context.Context, f AuditFilter, page Page) (entries [][]byte, cursor string, err error) {
	from, err := page.start(f.Until)
	if err != nil {
		return nil, "", err
	}
	// Only the filters that are given are in the query, so that the database can use their index.
	query := `SELECT created_at, serial, entry FROM audit_log WHERE created_at >= $1 AND (created_at, serial) < ($2, $3)`
	args := []any{nanos(f.Since), from.CreatedAt, from.Serial}
	for _, filter := range [][2]string{
		{"workspace_id", f.WorkspaceID}, {"action", f.Action}, {"actor_id", f.ActorID}, {"object_id", f.ObjectID},
	} {
		if filter[1] != "" {
			args = append(args, text(filter[1]))
			query += fmt.Sprintf(" AND %s = $%d", filter[0], len(args))
		}
	}
	args = append(args, int64(page.size()+1))
	query += fmt.Sprintf(" ORDER BY created_at DESC, serial DESC LIMIT $%d", len(args))

	type placed struct {
		position
		entry []byte
	}
	var found []placed
	err = s.read(ctx, func(ctx context.Context, t *tx) error {
		rows, err := t.session.Query(ctx, query, args...)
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
	found, cursor = cut(found, page.size(), func(row placed) position { return row.position })
	return pluck(found, func(row placed) []byte { return row.entry }), cursor, err
}
