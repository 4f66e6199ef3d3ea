package history

import (
	"context"
	"testing"
)

// ShortenSteps lets a test of few rows take several steps.
func ShortenSteps(t *testing.T, size int) {
	before := stepSize
	stepSize = size
	t.Cleanup(func() { stepSize = before })
}

// ExecOnAudit runs a statement that the package itself never would.
func (s *Store) ExecOnAudit(ctx context.Context, statement string) error {
	return s.write(ctx, []lock{auditLock}, func(ctx context.Context, t *tx) error {
		_, err := t.session.Exec(ctx, statement)
		return err
	})
}
