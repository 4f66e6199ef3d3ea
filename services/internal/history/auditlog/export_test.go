package auditlog

import (
	"context"

	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

// ExecOnAudit runs a statement that the package itself never would.
func (s *Store) ExecOnAudit(ctx context.Context, statement string) error {
	return s.db.Update(ctx, []sqldb.Lock{sqldb.AuditLock}, func(ctx context.Context, t *sqldb.Tx) error {
		_, err := t.Session.Exec(ctx, statement)
		return err
	})
}
