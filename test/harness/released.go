package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Release is one that users may have run, named by the format that it stores.
type Release struct {
	Format int
	Commit string
}

// The releases. .ci/compatible names the last one too.
var (
	FormatOne   = Release{1, "145f1374d91bca2d0d49b16d3dadd673c16a5f9c"}
	FormatTwo   = Release{2, "7eed3cad6a2e304597e99a836d6e3ef036770056"}
	Releases    = []Release{FormatOne, FormatTwo}
	LastRelease = FormatTwo
)

func (r Release) String() string { return fmt.Sprint("format ", r.Format) }

// runOnce runs a command for the first test that needs its result, and gives the others the same error.
func runOnce(result string, cmd *exec.Cmd) error {
	once, _ := builds.LoadOrStore(result, sync.OnceValue(func() error {
		out, err := cmd.CombinedOutput()
		if err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	}))
	return once.(func() error)()
}

// Source is a directory with the release's files. It skips the test in a copy without the project's history.
func (r Release) Source(t testing.TB) string {
	t.Helper()
	dir := filepath.Join(buildDir, r.Commit)
	cmd := exec.Command("sh", "-ec", `mkdir "$0"; git archive -o "$0.tar" "$1"; tar -xf "$0.tar" -C "$0"`, dir, r.Commit)
	cmd.Dir = Root()
	if err := runOnce(dir, cmd); err != nil {
		t.Skipf("git has no commit %.7s here: %v", r.Commit, err)
	}
	return dir
}

// Program is the release's program: the one that a variable such as CHAINBELL_TEST_FORMAT_2 names, or else one built
// from git.
func (r Release) Program(t testing.TB) string {
	t.Helper()
	path := os.Getenv(fmt.Sprint("CHAINBELL_TEST_FORMAT_", r.Format))
	if path != "" {
		return path
	}
	dir := r.Source(t)
	program := filepath.Join(dir, "chainbell")
	build := exec.Command("go", "-C", dir, "build", "-ldflags=-w", "-o", program, "./services/chainbell")
	if err := runOnce(program, build); err != nil {
		t.Fatalf("build the release of %s: %v", r, err)
	}
	return program
}

// RunProgram runs any program to its end.
func RunProgram(t testing.TB, program string, env []string, args ...string) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Timeout)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(cleanEnviron(), env...)
	cmd.Dir = t.TempDir()
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		t.Fatalf("%s %v: %v\n%s", filepath.Base(program), args, err, &stderr)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}
