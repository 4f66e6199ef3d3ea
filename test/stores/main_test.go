// Package stores_test tries the real binary against what happens to its stores: damage, backups, new keys, managed
// accounts and upgrades. CHAINBELL_TEST_THOROUGH=1 runs every variation, and CHAINBELL_FAULT_SEED varies the choices.
package stores_test

import (
	"encoding/base64"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/pgtest"
)

func TestMain(m *testing.M) { harness.Main(m) }

var thorough = os.Getenv("CHAINBELL_TEST_THOROUGH") != ""

func onlyThorough(t *testing.T) {
	t.Helper()
	if !thorough {
		t.Skip("task test:stores runs this")
	}
}

func seeded() *rand.Rand {
	seed, _ := strconv.ParseUint(os.Getenv("CHAINBELL_FAULT_SEED"), 10, 64)
	return rand.New(rand.NewPCG(seed, 0))
}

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

func encryptionKey(n byte) string {
	return base64.StdEncoding.EncodeToString(slices.Repeat([]byte{n}, 32))
}

// site is an installation's stores and addresses, on which any release may run.
type site struct {
	harness.Credentials
	t *testing.T
	// program runs the roles, and the commands too.
	program, dir, listen string
	env, roles           []string
	running              []*harness.Process
}

// newSite has an embedded broker and SQLite.
func newSite(t *testing.T, env ...string) *site {
	s := &site{t: t, program: harness.Binary(t), dir: filepath.Join(t.TempDir(), "data"), listen: harness.FreeAddr(t), roles: []string{"serve"}}
	s.env = append([]string{
		"CHAINBELL_DATA_DIR=" + s.dir, "CHAINBELL_LISTEN=" + s.listen, "CHAINBELL_OPS_LISTEN=127.0.0.1:0",
		"CHAINBELL_ALLOW_HTTP=true", "CHAINBELL_ALLOW_CIDR=127.0.0.0/8", "CHAINBELL_RETRY_SCHEDULE=3s,3s,3s,10s,10s,20s,30s,45s",
		// It has the releases keep some held notifications in the history.
		"CHAINBELL_HELD_LIMIT=5",
	}, env...)
	return s
}

// externalSite is serve on a broker and PostgreSQL.
func externalSite(t *testing.T, natsURL string, env ...string) *site {
	return newSite(t, append([]string{"CHAINBELL_NATS_URL=" + natsURL, "CHAINBELL_DATABASE_URL=" + pgtest.URL(t), "CHAINBELL_ENCRYPTION_KEY=" + encryptionKey(1)}, env...)...)
}

// launch starts the roles without waiting for them.
func (s *site) launch(args ...string) []*harness.Process {
	s.running = nil
	for _, role := range s.roles {
		ops := harness.FreeAddr(s.t)
		p := harness.Start(s.t, s.program, s.env, append([]string{role, "--ops-listen", ops}, args...)...)
		p.Ops, s.running = ops, append(s.running, p)
	}
	return s.running
}

func (s *site) start(args ...string) *site {
	s.t.Helper()
	for _, p := range s.launch(args...) {
		p.AwaitReady()
	}
	if s.APIKey != "" {
		return s
	}
	saved, err := os.ReadFile(filepath.Join(s.dir, "credentials.json"))
	if err != nil {
		saved = []byte(s.must("init"))
	}
	check(s.t, json.Unmarshal(saved, &s.Credentials))
	return s
}

func (s *site) stop() {
	s.t.Helper()
	for _, p := range s.running {
		p.Stop()
	}
}

func (s *site) kill() {
	for _, p := range s.running {
		p.Kill()
	}
}

func (s *site) run(args ...string) harness.Result {
	s.t.Helper()
	return harness.RunProgram(s.t, s.program, s.env, args...)
}

func (s *site) must(args ...string) string {
	s.t.Helper()
	result := s.run(args...)
	if result.Code != 0 {
		s.t.Fatalf("%v: %s%s", args, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// refuses runs a command, given as words, that must fail and say all of some things.
func (s *site) refuses(command string, saying ...string) {
	s.t.Helper()
	result := s.run(strings.Fields(command)...)
	for _, want := range saying {
		if result.Code == 0 || !strings.Contains(result.Stdout+result.Stderr, want) {
			s.t.Fatalf("%s: got status %d and %s%s; want a refusal with %q", command, result.Code, result.Stdout, result.Stderr, want)
		}
	}
}

func (s *site) client(key string) harness.Client {
	return harness.Client{URL: "http://" + s.listen, Key: key, T: s.t}
}
func (s *site) api() harness.Client    { return s.client(s.APIKey) }
func (s *site) ingest() harness.Client { return s.client(s.IngestKey) }

// copy is a site with a copy of this one's data directory.
func (s *site) copy(t *testing.T) *site {
	c := newSite(t)
	c.Credentials = s.Credentials
	check(t, os.CopyFS(c.dir, os.DirFS(s.dir)))
	return c
}
