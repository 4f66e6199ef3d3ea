// Package test_test runs the contract against the real binary.
package test_test

import (
	"testing"

	"github.com/chainbell/chainbell/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var wallet = harness.Address(1)

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

// distinct counts the requests by event id.
func distinct(requests []harness.Request) map[string]int {
	counts := map[string]int{}
	for _, r := range requests {
		counts[r.EventID()]++
	}
	return counts
}
