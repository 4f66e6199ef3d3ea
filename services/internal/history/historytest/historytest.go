// Package historytest gives tests real history databases.
package historytest

import (
	"path/filepath"
	"testing"

	"github.com/chainbell/chainbell/test/pgtest"
)

// SQLiteURL names a new SQLite file in a temporary directory.
func SQLiteURL(t testing.TB) string {
	t.Helper()
	return "sqlite:" + filepath.Join(t.TempDir(), "history.db")
}

// PostgresURL names a new PostgreSQL database, or skips the test when there is no server.
func PostgresURL(t testing.TB) string {
	t.Helper()
	return pgtest.URL(t)
}
