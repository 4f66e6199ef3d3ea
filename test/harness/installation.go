package harness

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// Loopback lets deliveries reach a test's receivers.
var Loopback = []string{"--allow-http", "--allow-cidr", "127.0.0.0/8"}

// Credentials are what the first start prints.
type Credentials struct {
	WorkspaceID   string `json:"workspace_id"`
	ProjectID     string `json:"project_id"`
	ManagementKey string `json:"management_key"`
	APIKey        string `json:"api_key"`
	IngestKey     string `json:"ingest_key"`
}

// Installation is a running Chainbell.
type Installation struct {
	Credentials
	// URL has no /v1.
	URL string
	// Serve and DataDir are set by Serve.
	Serve   *Process
	DataDir string
	// Services and Env are set by Separate. Env reaches the broker, for the operator's commands.
	Services map[string][]*Process
	Env      []string

	t    testing.TB
	args []string
}

// Serve runs `chainbell serve` on a new directory, with Loopback and the flags given.
func Serve(t testing.TB, args ...string) *Installation {
	t.Helper()
	return ServeWith(t, nil, slices.Concat(Loopback, args)...)
}

// ServeWith is Serve with variables, and with only the flags given.
func ServeWith(t testing.TB, env []string, args ...string) *Installation {
	t.Helper()
	api := FreeAddr(t)
	ops := FreeAddr(t)
	in := &Installation{t: t, URL: "http://" + api, DataDir: filepath.Join(t.TempDir(), "data")}
	in.Serve = Start(
		t,
		Binary(t),
		env,
		append([]string{"serve", "--data-dir", in.DataDir, "--listen", api, "--ops-listen", ops}, args...)...)
	in.Serve.Ops = ops
	in.Serve.AwaitReady()
	saved, err := os.ReadFile(filepath.Join(in.DataDir, "credentials.json"))
	if err == nil {
		err = json.Unmarshal(saved, &in.Credentials)
	}
	if err != nil {
		t.Fatal(err)
	}
	return in
}

// NATS runs a real nats-server with JetStream, and returns its URL.
func NATS(t testing.TB, args ...string) (*Process, string) {
	t.Helper()
	addr := FreeAddr(t)
	host, port, _ := net.SplitHostPort(addr)
	server := Start(
		t,
		Build(t, "github.com/nats-io/nats-server/v2"),
		nil,
		append([]string{"-js", "-sd", t.TempDir(), "-a", host, "-p", port}, args...)...)
	return server, "nats://" + addr
}

// Separate runs `init` and then each of the services, as its own process, on an external broker. They share a SQLite
// file unless env names a database. Name a service twice for two replicas. URL is the first API replica's.
func Separate(t testing.TB, natsURL string, env []string, services ...string) *Installation {
	t.Helper()
	key := make([]byte, 32)
	rand.Read(key)
	in := &Installation{t: t, Services: map[string][]*Process{}, args: Loopback, Env: append([]string{
		"CHAINBELL_NATS_URL=" + natsURL,
		"CHAINBELL_ENCRYPTION_KEY=" + base64.StdEncoding.EncodeToString(key),
		"CHAINBELL_DATABASE_URL=sqlite:" + filepath.Join(t.TempDir(), "history.db"),
	}, env...)}
	// The services start first, and together: they must agree on the streams among themselves.
	var started []*Process
	for _, service := range services {
		started = append(started, in.Add(service))
	}
	result := Run(t, in.Env, "init")
	if err := json.Unmarshal([]byte(result.Stdout), &in.Credentials); err != nil {
		t.Fatalf("init: %v\n%s", err, result.Stderr)
	}
	for _, p := range started {
		p.AwaitReady()
	}
	return in
}

// AllServices names each service once.
var AllServices = []string{"api", "producer", "dispatcher", "retry-scheduler", "recorder"}

// Add starts one more replica, without waiting for it.
func (in *Installation) Add(service string, args ...string) *Process {
	in.t.Helper()
	api := FreeAddr(in.t)
	ops := FreeAddr(in.t)
	p := Start(in.t, Binary(in.t), in.Env, slices.Concat([]string{service, "--listen", api, "--ops-listen", ops}, in.args, args)...)
	p.Ops = ops
	if service == "api" && in.URL == "" {
		in.URL = "http://" + api
	}
	in.Services[service] = append(in.Services[service], p)
	return p
}

// APIURL is where an API replica listens.
func APIURL(p *Process) string { return "http://" + p.Args[slices.Index(p.Args, "--listen")+1] }
