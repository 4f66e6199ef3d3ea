// Package harness runs the real binary for end-to-end tests. Everything listens on loopback and ends with its test.
package harness

import (
	"debug/buildinfo"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

var (
	buildDir string
	builds   sync.Map
)

// Main runs a package's tests, and removes what they built.
func Main(m *testing.M) {
	// These tests mostly wait on timers, so more can run at once than there are processors. A flag still overrides this.
	err := flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0)))
	if err != nil {
		panic(err)
	}
	buildDir, err = os.MkdirTemp("", "chainbell-test-")
	if err != nil {
		panic(err)
	}
	code := m.Run()
	os.RemoveAll(buildDir)
	os.Exit(code)
}

// Root is the module's directory.
var Root = sync.OnceValue(func() string {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		panic(err)
	}
	return filepath.Dir(strings.TrimSpace(string(module)))
})

// Build compiles a main package, once for all the tests, and returns the program's path.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	once, _ := builds.LoadOrStore(pkg, sync.OnceValues(func() (string, error) {
		// Looking at the sources tells `go test` that a cached result depends on them.
		for _, dir := range []string{"services", "pkg", "proto", "examples"} {
			if err := filepath.WalkDir(filepath.Join(Root(), dir), func(path string, _ fs.DirEntry, err error) error {
				if err == nil {
					_, _ = os.Stat(path)
				}
				return nil
			}); err != nil {
				return "", err
			}
		}
		dir, err := os.MkdirTemp(buildDir, "")
		if err != nil {
			return "", err
		}
		program := filepath.Join(dir, filepath.Base(pkg))
		cmd := exec.Command("go", "build", "-ldflags=-w", "-o", program, pkg)
		cmd.Dir = Root()
		out, err := cmd.CombinedOutput()
		if err != nil {
			return "", fmt.Errorf("build %s: %w\n%s", pkg, err, out)
		}
		return program, nil
	}))
	program, err := once.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return program
}

// Binary is the chainbell program: the one that CHAINBELL_TEST_BINARY names, such as a build with -race, or else a fresh one.
func Binary(t testing.TB) string {
	t.Helper()
	path := os.Getenv("CHAINBELL_TEST_BINARY")
	if path != "" {
		return path
	}
	return Build(t, "./services/chainbell")
}

// DetectsRaces reports whether Binary was built with -race, which multiplies its memory.
func DetectsRaces(t testing.TB) bool {
	t.Helper()
	info, err := buildinfo.ReadFile(Binary(t))
	if err != nil {
		t.Fatal(err)
	}
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
