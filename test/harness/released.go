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

// ReleasedCommit is the last release, which has format 1. .ci/compatible names it too.
const ReleasedCommit = "145f1374d91bca2d0d49b16d3dadd673c16a5f9c"

var releasedSource = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(buildDir, "released")
	cmd := exec.Command("sh", "-ec", `mkdir "$0"; git archive -o "$0.tar" "$1"; tar -xf "$0.tar" -C "$0"`, dir, ReleasedCommit)
	cmd.Dir = Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return dir, nil
})

// ReleasedSource is a directory with the last release's files. It skips the test in a copy without the project's history.
func ReleasedSource(t testing.TB) string {
	t.Helper()
	dir, err := releasedSource()
	if err != nil {
		t.Skipf("git has no commit %.7s here: %v", ReleasedCommit, err)
	}
	return dir
}

// Released is the last release's program: the one that CHAINBELL_TEST_RELEASED names, or else one built from git.
func Released(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("CHAINBELL_TEST_RELEASED"); path != "" {
		return path
	}
	dir := ReleasedSource(t)
	once, _ := builds.LoadOrStore(dir, sync.OnceValues(func() ([]byte, error) {
		return exec.Command("go", "-C", dir, "build", "-ldflags=-w", "-o", "chainbell", "./services/chainbell").CombinedOutput()
	}))
	if out, err := once.(func() ([]byte, error))(); err != nil {
		t.Fatalf("build the release: %v\n%s", err, out)
	}
	return filepath.Join(dir, "chainbell")
}

// RunProgram runs any program to its end.
func RunProgram(t testing.TB, program string, env []string, args ...string) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = append(cleanEnviron(), env...), t.TempDir(), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		t.Fatalf("%s %v: %v\n%s", filepath.Base(program), args, err, &stderr)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}
