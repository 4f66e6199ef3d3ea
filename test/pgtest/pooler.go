package pgtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/chainbell/chainbell/test/missing"
)

// Pooler runs PgBouncer in transaction mode in front of the server until the test ends, and returns its URL. It skips
// the test when PgBouncer is not installed.
func (p *Server) Pooler() string {
	p.t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
		if err != nil {
			missing.Program(p.t, "PgBouncer is not installed")
		}
	}
	port := freePort(p.t)
	// Taking sessions in turn makes sure that a client's next transaction gets another.
	config := fmt.Sprintf("[databases]\npostgres = host=127.0.0.1 port=%d user=chainbell\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\n"+
		"unix_socket_dir =\nauth_type = any\npool_mode = transaction\nserver_round_robin = 1\n", p.port, port)
	if err := os.WriteFile(filepath.Join(p.dir, "pgbouncer.ini"), []byte(config), 0o644); err != nil { //nolint:gosec // The server's account reads it.
		p.t.Fatal(err)
	}
	pooler := exec.Command(program, "pgbouncer.ini")
	pooler.Dir = p.dir
	p.account.apply(pooler)
	if err := pooler.Start(); err != nil {
		p.t.Fatalf("start PgBouncer: %v", err)
	}
	p.t.Cleanup(func() {
		_ = pooler.Process.Kill()
		_ = pooler.Wait()
	})
	url := fmt.Sprintf("postgres://chainbell@127.0.0.1:%d/postgres?sslmode=disable", port)
	for deadline := time.Now().Add(time.Minute); execute(url, "SELECT 1") != nil; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatal("PgBouncer did not answer within a minute")
		}
	}
	return url
}
