// Package recordings gives tests real blocks, which are kept outside the repository. A test skips without them.
package recordings

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// directory holds the nodes' answers. The records of two Ethereum blocks are in mainnet, beside it.
var directory = sync.OnceValue(func() string {
	given := os.Getenv("CHAINBELL_TEST_RECORDINGS")
	if given != "" {
		return given
	}
	module, _ := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Join(filepath.Dir(strings.TrimSpace(string(module))), "..", "shared", "data", "recordings")
})

func read(t testing.TB, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(directory(), filepath.Join(path...)))
	if os.IsNotExist(err) {
		t.Skip("the recorded blocks are neither in CHAINBELL_TEST_RECORDINGS nor beside this checkout")
	}
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// Mainnet returns one of the files of two Ethereum blocks.
func Mainnet(t testing.TB, name string) []byte {
	t.Helper()
	return read(t, "..", "mainnet", name)
}

// Read returns the JSON of a node's recorded answers.
func Read(t testing.TB, name string) []byte {
	t.Helper()
	unzipped, err := gzip.NewReader(bytes.NewReader(read(t, name+".json.gz")))
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(unzipped)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
