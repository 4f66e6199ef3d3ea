package stores_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/test/harness"
)

// released starts the last release on a site, which runs this one from then on.
func released(s *site) *site {
	s.program = harness.FormatOne.Program(s.t)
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
	if old := harness.RunProgram(s.t, harness.FormatOne.Program(s.t), s.env, s.roles[0]); old.Code == 0 || !strings.Contains(old.Stderr, "newer") {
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
