package nodes_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/chainbell/chainbell/test/harness"
)

func TestTheDocsRecordsAreSound(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	examples := regexp.MustCompile("(?s)```json\n(.*?)```").FindAllSubmatch(must(os.ReadFile(filepath.Join(harness.Root(), "docs", "families.md"))), -1)
	if len(examples) != len(families) {
		t.Errorf("%d examples", len(examples))
	}
	for _, example := range examples {
		if warnings := in.Ingest().Must(202, "POST", "/ingest/transactions", string(example[1])).Get("warnings"); len(warnings.Array()) > 0 {
			t.Error(warnings)
		}
	}
}
