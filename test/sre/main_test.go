// Package sre_test checks what an operator relies on: telemetry, the files in deploy/, and the procedures in the docs.
// A test that needs a program skips without it; .ci/install-tools installs them all.
package sre_test

import (
	"context"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/missing"
)

func TestMain(m *testing.M) { harness.Main(m) }

var wallet = harness.Address(1)

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// need finds a program, or skips the test.
func need(t *testing.T, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		missing.Program(t, "%s is not on PATH; .ci/install-tools installs it", program)
	}
	return path
}

// run runs a program to its end with PATH, an empty home and the variables given, and returns its standard output.
func run(t *testing.T, env []string, program string, args ...string) string {
	t.Helper()
	stdout, stderr, err := try(t, env, program, args...)
	if err != nil {
		t.Fatalf("%s %v: %v\n%s%s", program, args, err, stdout, stderr)
	}
	return stdout
}

func try(t *testing.T, env []string, program string, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Timeout)
	defer cancel()
	var out, errOut strings.Builder
	cmd, home := exec.CommandContext(ctx, need(t, program), args...), t.TempDir()
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + home}, env...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = home, &out, &errOut
	err = cmd.Run()
	return out.String(), errOut.String(), err
}

// source is the path of one of the project's files or directories. Looking at it here tells `go test` that a cached
// result depends on it, which another program's reading would not.
func source(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join(harness.Root(), name)
	check(t, filepath.WalkDir(path, func(path string, _ fs.DirEntry, err error) error {
		if err == nil {
			_, err = os.Stat(path)
		}
		return err
	}))
	return path
}

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(source(t, name))
	check(t, err)
	return string(data)
}

func tempFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// get returns a page, or "" while it doesn't answer with 200.
func get(url string) string {
	res, err := (&http.Client{Timeout: harness.Timeout}).Get(url)
	if err != nil {
		return ""
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err != nil || res.StatusCode != http.StatusOK {
		return ""
	}
	return string(body)
}

// connect waits for a broker that may be starting.
func connect(t *testing.T, url string, options ...nats.Option) jetstream.JetStream {
	t.Helper()
	var conn *nats.Conn
	harness.Eventually(t, "the broker to accept a connection", func() bool {
		var err error
		conn, err = nats.Connect(url, options...)
		return err == nil
	})
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	check(t, err)
	return js
}

// separate runs each service as a process of its own, on a broker of its own.
func separate(t *testing.T, env ...string) *harness.Installation {
	t.Helper()
	_, url := harness.NATS(t)
	return harness.Separate(t, url, env, harness.AllServices...)
}
