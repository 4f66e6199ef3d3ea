package nodes_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chainbell/chainbell/test/harness"
)

func TestTheExampleRecordsAreSound(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	examples := must(filepath.Glob(filepath.Join(harness.Root(), "examples", "records", "*.json")))
	if len(examples) != len(families) {
		t.Errorf("%d examples", len(examples))
	}
	for _, example := range examples {
		answer := in.Ingest().Must(202, "POST", "/ingest/transactions", string(must(os.ReadFile(example))))
		warnings := answer.Get("warnings")
		if len(warnings.Array()) > 0 {
			t.Error(example, warnings)
		}
	}
}
