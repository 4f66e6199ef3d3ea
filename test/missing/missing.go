// Package missing says what a test does without a program that it needs.
package missing

import (
	"os"
	"testing"
)

// IsForbidden reports whether CHAINBELL_TEST_NO_SKIPS is set, as it is in CI.
func IsForbidden() bool { return os.Getenv("CHAINBELL_TEST_NO_SKIPS") != "" }

// Program skips the test, or fails it if IsForbidden.
func Program(t testing.TB, format string, args ...any) {
	t.Helper()
	if IsForbidden() {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}
