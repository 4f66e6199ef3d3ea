package stores_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/test/harness"
)

// released starts the last release on a site, which runs this one from then on.
func released(s *site) *site {
	s.program = harness.Released(s.t)
	s.start()
	s.program = harness.Binary(s.t)
	return s
}

// fillReleased adds enough finished notifications for the history's upgrade to take several steps.
func fillReleased(s *site) (h *holdings, finished int) {
	h, finished = fill(s), 300
	if thorough {
		finished = 10_000
	}
	receiver, address := harness.NewReceiver(s.t), harness.Address(5)
	s.api().Watch(address, receiver.URL)
	s.ingest().Publish(block(103, address, firstOfTraffic, finished)...)
	s.api().Await("/notifications/"+receiver.Await(finished)[finished-1].EventID(), "item.status", "delivered")
	return h, finished
}

func checkUpgraded(s *site, h *holdings, finished int) {
	s.t.Helper()
	h.goOn(s)
	for _, n := range []int{0, finished / 2, finished - 1} {
		txid := harness.Txid(firstOfTraffic + n)
		s.api().Await("/notifications?status=delivered&txid="+txid, "items.#", "1")
		s.api().Await("/transactions/"+harness.Ethereum+"/"+txid, "item.txid", txid)
	}
	s.api().Must(204, "DELETE", "/addresses/"+bare[2:], "")
	s.stop()
	if old := harness.RunProgram(s.t, harness.Released(s.t), s.env, s.roles[0]); old.Code == 0 || !strings.Contains(old.Stderr, "newer") {
		s.t.Errorf("the release on upgraded stores: %+v", old)
	}
}

func TestTheReleasesDataDirectoryOpensWhole(t *testing.T) {
	t.Parallel()
	s := released(newSite(t))
	h, finished := fillReleased(s)
	s.stop()

	t.Run("without its history it is refused", func(t *testing.T) {
		c := s.copy(t)
		check(t, os.Remove(filepath.Join(c.dir, "history.db")))
		c.refuses("serve", "history.db is missing", accept)
	})
	t.Run("with its catalog cut it is refused", func(t *testing.T) {
		c := s.copy(t)
		spoil(t, fullestBlock(t, filepath.Join(c.dir, "nats"), catalog), 2, nil)
		c.refuses("serve", catalog, accept)
	})

	// Each run is killed at a later step of the start, and the last few at moments in the history's upgrade.
	exists := func(path string) func() bool {
		return func() bool { _, err := os.Stat(path); return err == nil }
	}
	stamped := func(stream string) func() bool {
		return func() bool {
			meta, _ := os.ReadFile(streamFile(filepath.Join(s.dir, "nats"), stream, "meta.inf"))
			return strings.Contains(string(meta), `"chainbell.format":"2"`)
		}
	}
	for _, reached := range []func() bool{
		exists(filepath.Join(s.dir, "witness.acks")), stamped("CHAINBELL_INGEST"), stamped("CHAINBELL_RETRIES"), stamped(catalog),
		exists(filepath.Join(s.dir, "history.db-wal")), exists(filepath.Join(s.dir, "serve.json")),
	} {
		s.launch()
		for end := time.Now().Add(harness.Patience); !reached(); time.Sleep(200 * time.Microsecond) {
			if time.Now().After(end) {
				t.Fatal("the start did not reach its next step")
			}
		}
		s.kill()
	}
	killWhileRunning(s)
	h.killed = true
	checkUpgraded(s.start(), h, finished)
}

func killWhileRunning(s *site) {
	r := seeded()
	for range 3 {
		s.start()
		time.Sleep(time.Duration(r.IntN(200)) * time.Millisecond)
		s.kill()
	}
}

func TestTheReleasesBrokerAndDatabaseOpenWhole(t *testing.T) {
	t.Parallel()
	_, url := harness.NATS(t)
	s := externalSite(t, url)
	if thorough {
		s = clusterSite(t)
		url = strings.TrimPrefix(s.env[len(s.env)-4], "CHAINBELL_NATS_URL=")
	}
	s.roles = harness.AllServices
	h, finished := fillReleased(released(s))
	old := s.running
	for _, p := range old[1:] {
		p.Stop()
	}

	// One old replica is enough to keep the new ones waiting, and it goes on working.
	s.roles = []string{"dispatcher", "recorder"}
	for _, p := range s.launch() {
		harness.Eventually(t, "a new replica to say for whom it waits", func() bool { return strings.Contains(readiness(p), "a process of format 1") })
		equal(t, "/healthz of a replica that waits", p.Probe("/healthz"), 200)
	}
	s.api().Must(200, "GET", "/notifications", "")
	s.kill()
	old[0].Stop()

	conn, err := nats.Connect(url)
	check(t, err)
	defer conn.Close()
	s.roles = []string{"recorder"}
	for _, updates := range []int{1, 4, 6} {
		events, err := conn.SubscribeSync("$JS.EVENT.ADVISORY.STREAM.UPDATED.>")
		check(t, err)
		check(t, conn.Flush())
		s.launch()
		for range updates {
			if _, err := events.NextMsg(3 * time.Second); err != nil {
				break
			}
		}
		s.kill()
	}
	killWhileRunning(s)
	s.roles = harness.AllServices
	checkUpgraded(s.start(), h, finished)
}

func readiness(p *harness.Process) string {
	res, err := http.Get("http://" + p.Ops + "/readyz")
	if err != nil {
		return ""
	}
	defer res.Body.Close()
	body, _ := io.ReadAll(res.Body)
	return string(body)
}

func TestAReplicaStopsWhenItFindsANewerFormat(t *testing.T) {
	t.Parallel()
	_, url := harness.NATS(t)
	s := newSite(t, "CHAINBELL_NATS_URL="+url, "CHAINBELL_ENCRYPTION_KEY="+encryptionKey(1)).start()
	conn, err := nats.Connect(url)
	check(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	check(t, err)
	stream, err := js.Stream(t.Context(), catalog)
	check(t, err)
	cfg := stream.CachedInfo().Config
	cfg.Metadata["chainbell.format"] = "3"
	_, err = js.UpdateStream(t.Context(), cfg)
	check(t, err)
	equal(t, "the exit code", s.running[0].Wait(), 1)
	s.refuses("serve", "format 3", "newer release")
}

var (
	commandLine = regexp.MustCompile(`(?m)^  ([a-z][a-z-]*) +[A-Z]`)
	flagLine    = regexp.MustCompile(`(?m)^ +((?:-\w, )?--[a-z0-9-]+)(?:.*(\(default .*\)))?`)
)

func TestEveryCommandAndFlagOfTheReleaseRemains(t *testing.T) {
	t.Parallel()
	old, now := harness.Released(t), harness.Binary(t)
	flags := 0
	for pending := []string{""}; len(pending) > 0; pending = pending[1:] {
		args := append(strings.Fields(pending[0]), "--help")
		was, is := harness.RunProgram(t, old, nil, args...).Stdout, harness.RunProgram(t, now, nil, args...).Stdout
		if !strings.Contains(is, "chainbell"+pending[0]+" ") && !strings.Contains(is, "chainbell"+pending[0]+"\n") {
			t.Errorf("the command%s is gone", pending[0])
		}
		for _, sub := range commandLine.FindAllStringSubmatch(was, -1) {
			if sub[1] != "help" && sub[1] != "completion" {
				pending = append(pending, pending[0]+" "+sub[1])
			}
		}
		defaults := map[string]string{}
		for _, flag := range flagLine.FindAllStringSubmatch(is, -1) {
			defaults[flag[1]] = flag[2]
		}
		for _, flag := range flagLine.FindAllStringSubmatch(was, -1) {
			flags++
			if value, shown := defaults[flag[1]]; shown && value != flag[2] {
				t.Errorf("%s %s: %s has become %s", pending[0], flag[1], flag[2], value)
			} else if _, name, _ := strings.Cut(flag[1], "--"); !shown {
				// It may be hidden and still taken.
				if answer := harness.RunProgram(t, now, nil, append(args, "--"+name+"=1")...); strings.Contains(answer.Stderr, "unknown flag") || "--"+name != flag[1] {
					t.Errorf("%s has lost %s", pending[0], flag[1])
				}
			}
		}
	}
	equal(t, fmt.Sprint("the help gave many flags: ", flags), flags > 300, true)
}

func TestTheReleasedCommandLineWorksAgainstThisServer(t *testing.T) {
	t.Parallel()
	s, receiver := newSite(t).start(), harness.NewReceiver(t)
	s.program = harness.Released(t)
	record := filepath.Join(t.TempDir(), "records.jsonl")
	check(t, os.WriteFile(record, []byte(harness.Deposit(1, deposits)), 0o600))

	channel := gjson.Get(s.must("channels", "create", receiver.URL, "--json"), "item.id").Str
	s.must("addresses", "add", deposits)
	s.must("subscriptions", "create", "--channel", channel, "--trigger", "block")
	s.must("publish", record)
	id := receiver.Await(1)[0].EventID()
	s.api().Await("/notifications/"+id, "item.status", "delivered")
	for command, want := range map[string]string{
		"channels list": channel, "addresses list": deposits, "subscriptions list": "block", "notifications list": id,
		"notifications show " + id: "delivered", "channels logs " + channel: "200", "keys list": "First",
	} {
		equal(t, command+" shows "+want, strings.Contains(s.must(strings.Fields(command)...), want), true)
	}
	s.must("notifications", "resend", id)
	receiver.Await(2)
}

func TestTheReleasedIndexerWorksAgainstThisServer(t *testing.T) {
	t.Parallel()
	anvil, err := exec.LookPath("anvil")
	if err != nil {
		t.Skip("anvil is not on PATH")
	}
	addr := harness.FreeAddr(t)
	node := harness.Start(t, anvil, nil, "--host", "127.0.0.1", "--port", addr[strings.Index(addr, ":")+1:], "--cache-path", t.TempDir())
	t.Cleanup(func() { node.Signal(syscall.SIGTERM); node.Wait() })
	node.Printed(`Listening on (\S+)`)
	call := func(method, params string) gjson.Result {
		res, err := http.Post("http://"+addr, "application/json", strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"`+method+`","params":[`+params+`]}`))
		check(t, err)
		defer res.Body.Close()
		answer, err := io.ReadAll(res.Body)
		check(t, err)
		return gjson.GetBytes(answer, "result")
	}
	s, receiver := newSite(t).start(), harness.NewReceiver(t)
	s.api().Track("deposits", deposits)
	s.api().Subscribe(s.api().Channel(receiver.URL), `{"kind":"block","after_blocks":2}`)
	indexer := harness.Start(t, harness.Released(t), []string{"CHAINBELL_INGEST_KEY=" + s.IngestKey},
		"index", "evm", "--rpc-url", "http://"+addr, "--api-url", s.api().URL, "--ops-listen", "127.0.0.1:0", "--poll-interval", "50ms", "--from-block", "1")

	// The second deposit comes while the indexer is stopped, so it must resume from this server's tip.
	for n := range 2 {
		txid := call("eth_sendTransaction", `{"from":`+call("eth_accounts", "").Get("0").Raw+`,"to":"`+deposits+`","value":"0x1"}`).Str
		call("anvil_mine", `"0x3"`)
		if n > 0 {
			indexer.Args = indexer.Args[:len(indexer.Args)-2]
			indexer.Start()
		}
		equal(t, "the deposit", receiver.Expect(n + 1)[n].Get("item.txid").Str, txid)
		indexer.Stop()
	}
}
