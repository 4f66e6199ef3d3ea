package pgtest

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/missing"
)

// Server is a PostgreSQL server that belongs to one test, which may stop and start it.
type Server struct {
	// URL stays the same across restarts.
	URL string

	t        testing.TB
	programs string
	dir      string
	port     int
	account  account

	server *exec.Cmd
	exited chan error
}

// Start runs a PostgreSQL server on a free loopback port until the test ends. It skips the test when
// PostgreSQL is not installed.
func Start(t testing.TB) *Server {
	t.Helper()
	p := &Server{t: t, programs: findPrograms(t), port: freePort(t)}
	p.URL = fmt.Sprintf("postgres://chainbell@127.0.0.1:%d/postgres?sslmode=disable", p.port)

	// Not t.TempDir, whose parent the server's account could not enter.
	dir, err := os.MkdirTemp("", "chainbell-postgres-")
	if err != nil {
		t.Fatal(err)
	}
	p.dir = dir
	t.Cleanup(func() {
		p.Stop()
		if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	p.account, err = ownerFor(dir)
	if err != nil {
		t.Fatalf("find an account to run PostgreSQL as: %v", err)
	}
	initdb := p.command("initdb", "--pgdata=data", "--username=chainbell", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
	out, err := initdb.CombinedOutput()
	if err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	p.Start()
	return p
}

// Start starts the server again, with its data, and returns once it answers. It does nothing to a running server.
func (p *Server) Start() {
	p.t.Helper()
	if p.server != nil {
		return
	}
	log, err := os.Create(filepath.Join(p.dir, "server.log"))
	if err != nil {
		p.t.Fatal(err)
	}
	defer log.Close()
	server := p.command("postgres", "-D", "data", "-h", "127.0.0.1", "-p", strconv.Itoa(p.port), "-k", "", "-c", "fsync=off")
	server.Stdout, server.Stderr = log, log
	if err := server.Start(); err != nil {
		p.t.Fatalf("start PostgreSQL: %v", err)
	}
	exited := make(chan error, 1)
	go func() { exited <- server.Wait() }()
	p.server, p.exited = server, exited

	deadline := time.After(time.Minute)
	for execute(p.URL, "SELECT 1") != nil {
		select {
		case err := <-exited:
			p.server = nil
			out, _ := os.ReadFile(log.Name())
			p.t.Fatalf("PostgreSQL exited: %v\n%s", err, out)
		case <-deadline:
			p.t.Fatal("PostgreSQL did not answer within a minute")
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Stop shuts the server down, ending its connections. It does nothing to a stopped server.
func (p *Server) Stop() {
	p.t.Helper()
	if p.server == nil {
		return
	}
	// An interrupt is PostgreSQL's "fast" shutdown, which doesn't wait for clients.
	if err := p.server.Process.Signal(os.Interrupt); err != nil {
		_ = p.server.Process.Kill()
	}
	<-p.exited
	p.server = nil
}

// Program is the path of one of the server's own tools, such as pg_dump, whose version must match.
func (p *Server) Program(name string) string { return filepath.Join(p.programs, name) }

func (p *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(p.Program(program), args...)
	cmd.Dir = p.dir
	p.account.apply(cmd)
	return cmd
}

func findPrograms(t testing.TB) string {
	t.Helper()
	initdb, err := exec.LookPath("initdb")
	if err == nil {
		// The other tools are beside the program itself, which PATH may only link to.
		target, err := filepath.EvalSymlinks(initdb)
		if err == nil {
			return filepath.Dir(target)
		}
	}
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 {
		missing.Program(t, "PostgreSQL is not installed: initdb is in neither PATH nor /usr/lib/postgresql/*/bin")
	}
	return filepath.Dir(found[len(found)-1])
}

func freePort(t testing.TB) int {
	t.Helper()
	return int(netip.MustParseAddrPort(harness.FreeAddr(t)).Port())
}
