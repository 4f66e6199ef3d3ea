// Package recordings gives tests the answers of real nodes, which are kept outside the repository.
package recordings

import (
	"cmp"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/chainbell/chainbell/test/harness"
)

// Read returns the JSON of a recording in CHAINBELL_TEST_RECORDINGS or beside the checkout, or skips the test.
func Read(t testing.TB, name string) []byte {
	t.Helper()
	dir := cmp.Or(os.Getenv("CHAINBELL_TEST_RECORDINGS"), filepath.Join(harness.Root(), "..", "shared", "data", "recordings"))
	file, err := os.Open(filepath.Join(dir, name+".json.gz"))
	if os.IsNotExist(err) {
		t.Skip("the recorded blocks are neither in CHAINBELL_TEST_RECORDINGS nor beside this checkout")
	}
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(unzipped)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
