package test_test

import (
	"encoding/base64"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/test/harness"
)

// storedFiles reads a data directory, without the first run's credentials.
func storedFiles(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == "credentials.json" {
			return err
		}
		data, err := os.ReadFile(path)
		files[path] = string(data)
		return err
	})
	if err != nil || len(files) < 10 {
		t.Fatalf("read %d files: %v", len(files), err)
	}
	return files
}

func refused(t *testing.T, result harness.Result, want string) {
	t.Helper()
	if result.Code == 0 || !strings.Contains(result.Stderr, want) || strings.Contains(result.Stderr, "hunter2") {
		t.Errorf("got status %d and %q; want a refusal that names %q and no secret", result.Code, result.Stderr, want)
	}
}

func TestABadSettingStopsTheStart(t *testing.T) {
	t.Parallel()
	key := "--encryption-key=" + base64.StdEncoding.EncodeToString(make([]byte, 32))
	nats := "--nats-url=nats://" + harness.FreeAddr(t)
	for _, tc := range []struct{ args, env, want string }{
		{args: "serve --retry-schedule=30s,soon", want: "--retry-schedule"},
		{args: "serve --retry-schedule=", want: "--retry-schedule"},
		{args: "serve", env: "CHAINBELL_RETENTION=-1h", want: "CHAINBELL_RETENTION"},
		{args: "serve --allow-cidr=10.0.0.0/33", want: "--allow-cidr"},
		{args: "serve --encryption-key=hunter2", want: "--encryption-key"},
		{args: "serve --sync-interval=never", want: "--sync-interval"},
		{args: "serve --replicas=3", want: "--replicas"},
		{args: "serve --outbound-max-attempts=0", want: "--outbound-max-attempts"},
		{args: "serve --listen=nowhere", want: "--listen"},
		{args: "serve --nats-listen=0.0.0.0:4222", want: "--nats-listen"},
		{args: "serve --database-url=mysql://user:hunter2@localhost/db", want: "--database-url"},
		{args: "serve --egress-proxy=ftp://user:hunter2@localhost", want: "--egress-proxy"},
		{args: "serve --rpc-upstream=https://localhost/hunter2", want: "--rpc-upstream"},
		{args: "serve --node=evm=localhost/hunter2", want: "--node evm"},
		{args: "serve", env: "CHAINBELL_EVM_RPC_URL=http://localhost/hunter2", want: "CHAINBELL_NODE=evm="},
		{args: "dispatcher", want: "--nats-url"},
		{args: "init", want: "--nats-url"},
		{args: "dispatcher " + nats, want: "--encryption-key"},
		{args: "dispatcher --nats-url=nats://user:hunter2@[ " + key, want: "--nats-url"},
		{args: "dispatcher --nats-creds=absent " + nats + " " + key, want: "--nats-creds"},
		{args: "recorder " + nats + " " + key, want: "--database-url"},
	} {
		t.Run(tc.want, func(t *testing.T) {
			env := append(strings.Fields(tc.env), "CHAINBELL_OPS_LISTEN=127.0.0.1:0", "CHAINBELL_LISTEN=127.0.0.1:0")
			refused(t, harness.Run(t, env, strings.Fields(tc.args)...), tc.want)
		})
	}
}

func TestTheDataDirectory(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	again := func(args ...string) harness.Result {
		return harness.Run(t, nil, append([]string{"serve", "--data-dir", in.DataDir, "--listen", "127.0.0.1:0", "--ops-listen", "127.0.0.1:0"}, args...)...)
	}
	refused(t, again(), "in use")
	credentials := filepath.Join(in.DataDir, "credentials.json")
	if info, err := os.Stat(credentials); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("credentials.json: %v, %v", info, err)
	}

	if err := os.Remove(credentials); err != nil {
		t.Fatal(err)
	}
	in.Serve.Restart()
	in.API().Must(200, "GET", "/channels", "")
	in.Serve.Stop()
	equal(t, "times that the key was printed", strings.Count(in.Serve.Output(), in.APIKey), 1)
	if _, err := os.Stat(credentials); err == nil {
		t.Error("a second run wrote credentials")
	}

	refused(t, again("--encryption-key", base64.StdEncoding.EncodeToString(make([]byte, 32))), "--encryption-key")
	if err := os.Remove(filepath.Join(in.DataDir, "encryption.key")); err != nil {
		t.Fatal(err)
	}
	refused(t, again(), "--encryption-key")
	if err := os.WriteFile(filepath.Join(in.DataDir, "format"), []byte("99\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	refused(t, again(), "newer release")
}

func TestTheOperatorsCommands(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	operate := func(args ...string) gjson.Result {
		t.Helper()
		result := harness.Run(t, []string{"CHAINBELL_DATA_DIR=" + in.DataDir}, args...)
		if result.Code != 0 {
			t.Fatalf("%v: %s", args, result.Stderr)
		}
		return gjson.Parse(result.Stdout)
	}
	workspace := operate("workspaces", "create", "Second")
	recovered := harness.Client{URL: in.URL, Key: operate("workspaces", "new-key", workspace.Get("workspace_id").Str).Get("key").Str, T: t}
	equal(t, "name", recovered.Must(200, "GET", "/workspaces/"+workspace.Get("workspace_id").Str, "").Get("item.name").Str, "Second")
	recovered.Must(404, "GET", "/workspaces/"+in.WorkspaceID, "")

	in.Serve.Stop()
	made := operate("ingest-keys", "create", "events only", "--permissions", "ingest:event:write")
	in.Serve.Start()
	in.Serve.AwaitReady()
	limited := harness.Client{URL: in.URL, Key: made.Get("key").Str, T: t}
	limited.Must(403, "POST", "/ingest/transactions", harness.Deposit(1, wallet))
	equal(t, "keys", operate("ingest-keys", "list", "--json").Get("#.name").Raw, `["events only","First ingest key"]`)
	operate("ingest-keys", "revoke", made.Get("item.id").Str)
	harness.Eventually(t, "the key to stop working", func() bool { return limited.Do("POST", "/ingest/events", "[]").Status == 401 })
}
