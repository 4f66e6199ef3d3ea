package history

import (
	"context"
	"testing"

	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

// ShortenSteps lets a test of few rows take several steps.
func ShortenSteps(t *testing.T, size int) {
	before := sqldb.StepSize
	sqldb.StepSize = size
	t.Cleanup(func() { sqldb.StepSize = before })
}

// ExecOnAudit runs a statement that the package itself never would.
func (s *Store) ExecOnAudit(ctx context.Context, statement string) error {
	return s.Update(ctx, []sqldb.Lock{sqldb.AuditLock}, func(ctx context.Context, t *sqldb.Tx) error {
		_, err := t.Session.Exec(ctx, statement)
		return err
	})
}
