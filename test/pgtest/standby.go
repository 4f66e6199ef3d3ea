package pgtest

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// WithHost is a URL that names both servers, this one first.
func (p *Server) WithHost(other *Server) string {
	return fmt.Sprintf("postgres://chainbell@127.0.0.1:%d,127.0.0.1:%d/postgres?sslmode=disable", p.port, other.port)
}

// Follow replaces the server's data with a copy of the primary's, and returns once it is its synchronous standby.
func (p *Server) Follow(primary *Server) {
	p.t.Helper()
	p.Stop()
	if err := os.RemoveAll(filepath.Join(p.dir, "data")); err != nil {
		p.t.Fatal(err)
	}
	backup := p.command(
		"pg_basebackup",
		"--pgdata=data",
		"--host=127.0.0.1",
		"--port="+strconv.Itoa(primary.port),
		"--username=chainbell",
		"--write-recovery-conf",
		"--checkpoint=fast",
		"--no-sync",
		"--no-manifest",
	)
	out, err := backup.CombinedOutput()
	if err != nil {
		p.t.Fatalf("pg_basebackup: %v\n%s", err, out)
	}
	p.Start()
	primary.must("ALTER SYSTEM SET synchronous_standby_names = '*'")
	primary.must("SELECT pg_reload_conf()")
	// The division fails until the standby counts.
	for end := time.Now().Add(time.Minute); execute(primary.URL, "SELECT 1 / count(*) FROM pg_stat_replication WHERE sync_state = 'sync'") != nil; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(end) {
			p.t.Fatal("the standby did not catch up within a minute")
		}
	}
	primary.must("CREATE TABLE replicated (); DROP TABLE replicated")
}

// Crash ends the server at once, with no checkpoint and no goodbye to its standby.
func (p *Server) Crash() {
	_ = p.server.Process.Signal(syscall.SIGQUIT)
	<-p.exited
	p.server = nil
}

// Promote makes a standby the primary.
func (p *Server) Promote() {
	p.t.Helper()
	p.must("SELECT pg_promote(true, 120)")
}

func (p *Server) must(statement string) {
	p.t.Helper()
	if err := execute(p.URL, statement); err != nil {
		p.t.Fatalf("%s: %v", statement, err)
	}
}
