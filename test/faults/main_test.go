//go:build unix

// Package faults_test breaks a running Chainbell under load, and checks that nothing acknowledged is lost.
// docs/reliability.md lists the faults.
package faults_test

import (
	"os"
	"strconv"
	"testing"

	"github.com/chainbell/chainbell/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// rounds is how often the long run goes through the faults. 0 chooses the short run.
func rounds(t *testing.T) int { return int(setting(t, "CHAINBELL_FAULT_ROUNDS", 0)) }

// seed decides the load, which attempts fail, and the order and victims of the faults.
func seed(t *testing.T) uint64 { return setting(t, "CHAINBELL_FAULT_SEED", 1) }

func setting(t *testing.T, name string, fallback uint64) uint64 {
	t.Helper()
	text := os.Getenv(name)
	if text == "" {
		return fallback
	}
	value, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		t.Fatalf("%s must be a whole number: %v", name, err)
	}
	return value
}

// quickRetries lets the load's failed attempts be retried within a test.
var quickRetries = []string{"CHAINBELL_RETRY_SCHEDULE=1s", "CHAINBELL_OUTBOUND_RETRY_SCHEDULE=1s", "CHAINBELL_LOG_LEVEL=warn"}
