package stores_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/missing"
)

const (
	accept  = "--accept-data-loss"
	catalog = "KV_CHAINBELL_CATALOG"
)

// damages return a file's new content, or nil to delete it.
var damages = []struct {
	name  string
	apply func([]byte, *rand.Rand) []byte
}{
	{"flip a bit", func(data []byte, r *rand.Rand) []byte { data[r.IntN(len(data))] ^= 1 << r.IntN(8); return data }},
	{"halve", func(data []byte, _ *rand.Rand) []byte { return data[:len(data)/2] }},
	{"cut 10 bytes", func(data []byte, _ *rand.Rand) []byte { return data[:len(data)-10] }},
	{"delete", func([]byte, *rand.Rand) []byte { return nil }},
}

func spoil(t *testing.T, path string, damage int, r *rand.Rand) {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	data = damages[damage].apply(data, r)
	if data == nil {
		check(t, os.Remove(path))
	} else {
		check(t, os.WriteFile(path, data, 0o600))
	}
}

func streamFile(root, stream string, name ...string) string {
	return filepath.Join(append([]string{root, "jetstream", "$G", "streams", stream}, name...)...)
}

// fullestBlock is the largest of a stream's files.
func fullestBlock(t *testing.T, root, stream string) (fullest string) {
	t.Helper()
	paths, err := filepath.Glob(streamFile(root, stream, "msgs", "*.blk"))
	check(t, err)
	var most int64
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Size() > most {
			fullest, most = path, info.Size()
		}
	}
	return fullest
}

// acceptAndWork starts once with the flag, and expects a working installation that needs it no more.
func acceptAndWork(s *site, h *holdings) {
	s.t.Helper()
	s.start(accept).stop()
	s.start()
	s.client(h.revokedKey).Must(401, "GET", "/channels", "")
	if s.api().Do("GET", "/channels", "").Status != 200 || s.ingest().Do("POST", "/ingest/events", "[]").Status == 401 {
		s.t.Log("the damage took one of the first keys")
		return
	}
	receiver, address := harness.NewReceiver(s.t), harness.Address(9)
	s.api().Must(201, "POST", "/addresses", `{"value":"`+harness.Address(8)+`"}`)
	s.api().Watch(address, receiver.URL)
	s.ingest().Publish(block(104, address, 9, 1)...)
	s.api().Await("/notifications/"+receiver.Await(1)[0].EventID(), "item.status", "delivered")
	s.api().Await("/transactions/"+harness.Ethereum+"/"+harness.Txid(9), "item.txid", harness.Txid(9))
}

func TestDamageIsRefusedUntilAccepted(t *testing.T) {
	t.Parallel()
	stopped := newSite(t).start()
	h := fill(stopped)
	stopped.kill()
	h.killed = true
	killed := stopped.copy(t)
	stopped.start().stop()

	r := seeded()
	for how, original := range map[string]*site{"stopped": stopped, "killed": killed} {
		for i, stream := range []string{catalog, "CHAINBELL_CHAINS", "CHAINBELL_NOTIFICATIONS", "CHAINBELL_RETRIES", "KV_CHAINBELL_IDEMPOTENCY", "KV_CHAINBELL_SESSIONS"} {
			for damage := range damages {
				// A kill leaves no sizes, so a cut shows only where it takes a message that is known to be acknowledged. A queue's
				// file may end with notes of removals instead, and a bucket's last moments are not witnessed.
				if how == "killed" && damage > 0 && i > 2 || !thorough && stream != catalog && damage != i%2 {
					continue
				}
				t.Run(fmt.Sprint(how, "/", stream, "/", damages[damage].name), func(t *testing.T) {
					s := original.copy(t)
					spoil(t, fullestBlock(t, filepath.Join(s.dir, "nats"), stream), damage, r)
					s.refuses("serve", stream, "restore a backup", accept)
					if thorough || how == "killed" && i == 0 && damage == 2 || how == "stopped" && i == 1 {
						s.refuses("doctor", stream)
						s.refuses("serve", stream)
						acceptAndWork(s, h)
					}
				})
			}
		}
		for name, store := range map[string]string{"nats": "nats is missing", "history.db": "the history"} {
			t.Run(how+"/delete "+name, func(t *testing.T) {
				s := original.copy(t)
				for _, suffix := range []string{"", "-wal", "-shm"} {
					check(t, os.RemoveAll(filepath.Join(s.dir, name+suffix)))
				}
				s.refuses("serve", store, accept)
				s.refuses("serve", store, accept)
				saved, err := os.ReadFile(filepath.Join(s.dir, "credentials.json"))
				equal(t, "the credentials are kept", err == nil && strings.Contains(string(saved), s.APIKey), true)
				if name == "nats" {
					s.APIKey = ""
				}
				if thorough {
					acceptAndWork(s, h)
				}
			})
		}
	}
	for _, name := range []string{"history.db", streamFile("nats", "CHAINBELL_NOTIFICATIONS", "obs", "dispatcher-first", "o.dat"), streamFile("nats", "CHAINBELL_CHAINS", "meta.inf")} {
		t.Run("stopped/flip "+filepath.Base(name), func(t *testing.T) {
			s := stopped.copy(t)
			spoil(t, filepath.Join(s.dir, name), 0, r)
			s.refuses("serve", filepath.Base(name), accept)
			if thorough && name != "history.db" {
				acceptAndWork(s, h)
			}
		})
	}
	t.Run("killed/delete the history's log", func(t *testing.T) {
		s := killed.copy(t)
		check(t, os.Remove(filepath.Join(s.dir, "history.db-wal")))
		s.refuses("serve", "the history", accept)
	})

	t.Run("a torn tail and a spoilt index lose nothing", func(t *testing.T) {
		s := killed.copy(t)
		path := fullestBlock(t, filepath.Join(s.dir, "nats"), catalog)
		data, err := os.ReadFile(path)
		check(t, err)
		check(t, os.WriteFile(path, append(data, data[:40]...), 0o600))
		s.start().stop()
		for _, stream := range []string{catalog, "CHAINBELL_RETRIES", "CHAINBELL_NOTIFICATIONS"} {
			spoil(t, streamFile(filepath.Join(s.dir, "nats"), stream, "msgs", "index.db"), 0, r)
		}
		h.goOn(s.start())
	})
}

func TestAKillIsNeverTakenForDamage(t *testing.T) {
	t.Parallel()
	onlyThorough(t)
	s, r := newSite(t, "CHAINBELL_DUPLICATE_WINDOW=1s").start(), seeded()
	receiver := harness.NewReceiver(t)
	s.api().Watch(deposits, receiver.URL)
	for round := range 40 {
		serve := s.running[0]
		time.AfterFunc(time.Duration(r.IntN(1500))*time.Millisecond, func() { serve.Signal(os.Kill) })
		for n := 0; ; n++ {
			if _, err := s.ingest().Try("POST", "/ingest/transactions", strings.Join(block(100+round, deposits, round*100_000+n*50, 50), "\n")); err != nil {
				break
			}
			time.Sleep(20 * time.Millisecond)
		}
		serve.Wait()
		s.start()
	}
}

func TestDamageToAnExternalBroker(t *testing.T) {
	t.Parallel()
	addr := harness.FreeAddr(t)
	server, dir := harness.NATSServer(t, addr, "", "")
	s := externalSite(t, "nats://"+addr).start()
	h := fill(s)
	s.stop()
	server.Signal(os.Interrupt)
	server.Wait()
	saved, r := filepath.Join(t.TempDir(), "saved"), seeded()
	check(t, os.CopyFS(saved, os.DirFS(filepath.Join(dir, "jetstream"))))
	with := func(change func()) {
		server.Kill()
		check(t, os.RemoveAll(filepath.Join(dir, "jetstream")))
		check(t, os.CopyFS(filepath.Join(dir, "jetstream"), os.DirFS(saved)))
		change()
		server.Start()
	}
	for _, stream := range []string{catalog, "CHAINBELL_CHAINS", "CHAINBELL_NOTIFICATIONS"} {
		for damage := range damages {
			if thorough || damage == 0 || stream == catalog && damage == 2 {
				t.Log(stream, damages[damage].name)
				with(func() {
					path := fullestBlock(t, dir, stream)
					if damage > 0 {
						spoil(t, path, damage, r)
						return
					}
					// A server's checksums leave its records' lengths out, so this changes a subject.
					data, err := os.ReadFile(path)
					check(t, err)
					subjects := regexp.MustCompile(`chainbell\.v1\.|\$KV\.\w+\.addr`).FindAllIndex(data, -1)
					data[subjects[len(subjects)-1][1]+2] ^= 1
					check(t, os.WriteFile(path, data, 0o600))
				})
				s.refuses("serve", stream, accept)
			}
		}
	}
	with(func() { check(t, os.RemoveAll(filepath.Join(dir, "jetstream"))) })
	s.refuses("serve", "another broker", accept)
	with(func() {})
	s.refuses("serve --database-url sqlite:"+filepath.Join(t.TempDir(), "empty.db"), "the history is empty", accept)
	// The last page of addresses is the one that the next address must be written to.
	with(func() {
		data, err := os.ReadFile(fullestBlock(t, dir, catalog))
		check(t, err)
		data[bytes.LastIndex(data, []byte(s.ProjectID+"."))+60] ^= 1
		check(t, os.WriteFile(fullestBlock(t, dir, catalog), data, 0o600))
	})
	s.refuses("serve", catalog)
	acceptAndWork(s, h)
}

func TestAFailedWriteFailsTheHealthCheck(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("prlimit"); err != nil {
		missing.Program(t, "prlimit is not installed")
	}
	s, receiver := newSite(t).start(), harness.NewReceiver(t)
	serve := s.running[0]
	s.api().Watch(deposits, receiver.URL)
	limit := func(size string) {
		check(t, exec.Command("prlimit", "--pid", strconv.Itoa(serve.PID()), "--fsize="+size+":").Run())
	}
	limit("20000")
	acknowledged := map[string]bool{}
	for n := 0; s.ingest().Do("POST", "/ingest/transactions", harness.Deposit(n, deposits)).Status == 202 && n < 1000; n++ {
		acknowledged[harness.Txid(n)] = true
	}
	limit("unlimited")
	harness.Eventually(t, "/healthz to fail", func() bool { return serve.Probe("/healthz") == 503 })
	equal(t, "/readyz", serve.Probe("/readyz"), 503)
	serve.Stop()
	s.start()
	harness.Eventually(t, "all that was acknowledged", func() bool {
		for _, r := range receiver.Requests() {
			delete(acknowledged, r.Get("item.txid").Str)
		}
		return len(acknowledged) == 0
	})
}

func TestAnyLaterServeRemovesWhatAKilledOneLeft(t *testing.T) {
	t.Parallel()
	// A socket's path must be short.
	temporary, err := os.MkdirTemp("", "t") //nolint:usetesting // See above.
	check(t, err)
	defer os.RemoveAll(temporary)
	newSite(t, "TMPDIR="+temporary).start().kill()
	newSite(t, "TMPDIR="+temporary).start().stop()
	left, err := os.ReadDir(temporary)
	check(t, err)
	equal(t, "folders left", len(left), 0)
}
