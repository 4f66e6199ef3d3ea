// Package missing says what a test does without a program that it needs.
package missing

import (
	"os"
	"testing"
)

// Program skips the test, or fails it if CHAINBELL_TEST_NO_SKIPS is set, as it is in CI.
func Program(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CHAINBELL_TEST_NO_SKIPS") != "" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}
