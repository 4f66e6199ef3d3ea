package sre_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chainbell/chainbell/pkg/webhook"
	"github.com/chainbell/chainbell/test/harness"
)

// retryWait is long enough for the retry to be still waiting in the backup. On a slow machine it may fall due sooner,
// which the checks allow.
const retryWait = "8s"

// holdings is what an installation has when it is backed up.
type holdings struct {
	keys             harness.Credentials
	channel          harness.Channel
	receiver         *harness.Receiver
	delivered, retry harness.Request
}

func fill(t *testing.T, in *harness.Installation) holdings {
	t.Helper()
	api, ingest := in.API(), in.Ingest()
	h := holdings{keys: in.Credentials, receiver: harness.NewReceiver(t)}
	h.channel = api.Watch(wallet, h.receiver.URL, `"headers":{"X-Token":"`+private+`"}`)
	ingest.Publish(harness.Deposit(1, wallet))
	h.delivered = h.receiver.Await(1)[0]
	api.Await("/notifications/"+h.delivered.EventID(), "item.status", "delivered")

	h.receiver.Answering(harness.Status(500))
	ingest.Publish(harness.Deposit(2, wallet))
	h.retry = h.receiver.Await(2)[1]
	api.Await("/notifications/"+h.retry.EventID(), "item.status", "failed")
	return h
}

// checkRestored starts the restored installation, which returns its URL, and expects it to go on where the first stopped.
func (h holdings) checkRestored(t *testing.T, start func() string) {
	t.Helper()
	before := len(h.receiver.Requests())
	h.receiver.Answering(harness.Status(200))
	url := start()
	api, ingest := harness.Client{URL: url, Key: h.keys.APIKey, T: t}, harness.Client{URL: url, Key: h.keys.IngestKey, T: t}

	retry := h.receiver.Await(before + 1)[before]
	equal(t, "the retry's body", string(retry.Body), string(h.retry.Body))
	equal(t, "the channel's header", retry.Header.Get("X-Token"), private)
	check(t, webhook.Verify(retry.Body, retry.Header.Get("X-Webhook-Signature"), h.channel.Secret, retry.At))
	attempts := api.Await("/notifications/"+retry.EventID(), "item.status", "delivered").Get("item.attempts")
	equal(t, "the attempt from before the backup", attempts.Get("0.delivery_id").Str, h.retry.Header.Get("X-Webhook-Delivery-Id"))
	equal(t, "the finished notification", api.Must(200, "GET", "/notifications/"+h.delivered.EventID(), "").Get("item.status").Str, "delivered")

	// The first deposit is still known as a duplicate, and a new one is delivered.
	ingest.Publish(harness.Deposit(1, wallet), harness.Deposit(3, wallet))
	api.Await("/notifications?status=delivered", "items.#", "3")
	equal(t, "the only new delivery", h.receiver.Expect(before + 2)[before+1].Get("item.txid").Str, harness.Txid(3))
}

// shell runs one of the docs' blocks in a directory.
func shell(t *testing.T, dir, script string, env ...string) {
	t.Helper()
	run(t, env, "bash", "-ec", `cd "$0"; `+script, dir)
}

func TestBackupOfADataDirectory(t *testing.T) {
	t.Parallel()
	need(t, "tar")
	steps, dir := codeBlocks(t, "docs/operations.md", "A data directory"), t.TempDir()
	in := harness.Serve(t, "--retry-schedule", retryWait)
	h := fill(t, in)
	in.Serve.Stop()
	shell(t, dir, steps[0], "CHAINBELL_DATA_DIR="+in.DataDir)
	check(t, os.RemoveAll(in.DataDir))

	restored := "CHAINBELL_DATA_DIR=" + filepath.Join(t.TempDir(), "restored")
	shell(t, dir, steps[1], restored)
	h.checkRestored(t, func() string { return serve(t, restored) })
}

func TestBackupOfNATSAndPostgreSQL(t *testing.T) {
	t.Parallel()
	need(t, "nats")
	steps, dir := codeBlocks(t, "docs/operations.md", "NATS and PostgreSQL"), t.TempDir()
	// stores starts an empty broker and database, and returns the variables that lead to them.
	stores := func() (url string, env []string, stop func()) {
		broker, url := harness.NATS(t)
		connect(t, url)
		database, addr := startDatabase(t)
		return url, []string{
			"CHAINBELL_NATS_URL=" + url, "CHAINBELL_DATABASE_URL=postgres://chainbell@" + addr + "/chainbell?sslmode=disable",
			"PATH=" + filepath.Dir(database.Program("pg_dump")) + string(os.PathListSeparator) + os.Getenv("PATH"),
		}, func() { broker.Kill(); database.Stop() }
	}

	url, env, stop := stores()
	in := harness.Separate(t, url, append(env, "CHAINBELL_RETRY_SCHEDULE="+retryWait), harness.AllServices...)
	h := fill(t, in)
	for _, replicas := range in.Services {
		replicas[0].Stop()
	}
	shell(t, dir, steps[0], in.Env...)
	stop()

	_, env, _ = stores()
	shell(t, dir, steps[1], env...)
	key, err := os.ReadFile(filepath.Join(dir, "backup", "encryption.key"))
	check(t, err)
	wrong := harness.Run(t, append(env, "CHAINBELL_ENCRYPTION_KEY=AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="), "workspaces", "list")
	equal(t, "the answer to another key", strings.HasPrefix(wrong.Stderr, "chainbell: --encryption-key is not the key"), true)
	h.checkRestored(t, func() string {
		return serve(t, append(env, "CHAINBELL_ENCRYPTION_KEY="+string(key), "CHAINBELL_DATA_DIR="+t.TempDir())...)
	})
}

// serve runs an installation that already has its keys, and returns its URL.
func serve(t *testing.T, env ...string) string {
	t.Helper()
	api, ops := harness.FreeAddr(t), harness.FreeAddr(t)
	p := harness.Start(t, harness.Binary(t), env, slices.Concat([]string{"serve", "--listen", api, "--ops-listen", ops}, harness.Loopback)...)
	p.Ops = ops
	p.AwaitReady()
	return "http://" + api
}
