package stores_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chainbell/chainbell/test/harness"
)

// traffic publishes deposits whose first attempts fail, so that some are always between the streams.
type traffic struct {
	acknowledged atomic.Int64
	stop         func()

	mu        sync.Mutex
	attempts  map[string]int
	delivered map[string]bool
}

const firstOfTraffic = 1_000_000

func startTraffic(s *site) *traffic {
	tr, receiver, address := &traffic{attempts: map[string]int{}, delivered: map[string]bool{}}, harness.NewReceiver(s.t), harness.Address(7)
	receiver.Answering(tr.answer)
	s.api().Watch(address, receiver.URL)
	ingest, stopping, running := s.ingest(), make(chan struct{}), sync.WaitGroup{}
	running.Go(func() {
		for {
			select {
			case <-stopping:
				return
			case <-time.After(20 * time.Millisecond):
			}
			records := strings.Join(block(103, address, firstOfTraffic+int(tr.acknowledged.Load()), 2), "\n")
			if reply, err := ingest.Try("POST", "/ingest/transactions", records); err == nil && reply.Status == 202 {
				tr.acknowledged.Add(2)
			}
		}
	})
	tr.stop = sync.OnceFunc(func() { close(stopping); running.Wait() })
	s.t.Cleanup(tr.stop)
	receiver.Await(20)
	return tr
}

func (tr *traffic) answer(w http.ResponseWriter, _ *http.Request, got harness.Request) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	txid := got.Get("item.txid").Str
	tr.attempts[txid]++
	if tr.attempts[txid] == 1 {
		w.WriteHeader(http.StatusInternalServerError)
	} else {
		tr.delivered[txid] = true
	}
}

// awaitDelivered waits for the first deposits.
func (tr *traffic) awaitDelivered(t *testing.T, count int64) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint(count, " deposits"), func() bool {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		for n := range int(count) {
			if !tr.delivered[harness.Txid(firstOfTraffic+n)] {
				return false
			}
		}
		return true
	})
}

// backUpUnderLoad returns a backup of a site, which it then kills, and what checks the site that is restored from it.
func backUpUnderLoad(s *site) (file string, verify func(*site)) {
	t, h, tr := s.t, fill(s), startTraffic(s)
	file = filepath.Join(t.TempDir(), "backup.zip")
	if thorough {
		// By then retries fall due during the copy.
		tr.awaitDelivered(t, 2)
	}
	before := tr.acknowledged.Load()
	s.must("backup", file)
	equal(t, "ingest went on", tr.acknowledged.Load() > before, true)
	s.refuses("backup "+file, "exists")
	tr.stop()
	if thorough {
		tr.awaitDelivered(t, tr.acknowledged.Load())
	}
	s.kill()
	return file, func(restored *site) {
		restored.Credentials = s.Credentials
		h.goOn(restored.start())
		// Whatever the first site did after the backup, the restored one must finish everything by itself.
		for n := range int(before) {
			restored.api().Await("/notifications?status=delivered&txid="+harness.Txid(firstOfTraffic+n), "items.#", "1")
		}
	}
}

func clusterSite(t *testing.T) *site {
	s := externalSite(t, harness.NATSCluster(t, "", ""), "CHAINBELL_REPLICAS=3")
	s.roles = harness.AllServices
	return s
}

func TestABackupOfServeRestoresIntoACluster(t *testing.T) {
	t.Parallel()
	cluster := clusterSite(t)
	file, verify := backUpUnderLoad(newSite(t, "CHAINBELL_ENCRYPTION_KEY="+encryptionKey(1)).start())
	cluster.refuses("restore --encryption-key "+encryptionKey(2)+" "+file, "--encryption-key lacks")
	cluster.must("restore", file)
	verify(cluster)
	equal(t, "the doctor misses replicas", strings.Contains(cluster.must("doctor"), "--replicas"), false)
	cluster.refuses("restore "+file, "--overwrite")
	cluster.refuses("restore --overwrite "+file, "stop every service")
}

func TestABackupOfAClusterRestoresIntoAnother(t *testing.T) {
	t.Parallel()
	onlyThorough(t)
	file, verify := backUpUnderLoad(clusterSite(t).start())
	other := clusterSite(t)
	other.must("restore", file)
	other.must("restore", "--overwrite", file)
	verify(other)
}

func TestABackupOfAClusterRestoresIntoServe(t *testing.T) {
	t.Parallel()
	onlyThorough(t)
	file, verify := backUpUnderLoad(clusterSite(t).start())
	s := newSite(t, "CHAINBELL_ENCRYPTION_KEY="+encryptionKey(1))
	s.must("restore", file)
	verify(s)
}

func TestABackupMendsADamagedDirectory(t *testing.T) {
	t.Parallel()
	s, file := newSite(t).start(), filepath.Join(t.TempDir(), "backup.zip")
	h := fill(s)
	s.stop()
	whole := s.must("backup", "-")
	spoil(t, fullestBlock(t, filepath.Join(s.dir, "nats"), catalog), 0, seeded())
	check(t, os.Remove(filepath.Join(s.dir, "encryption.key")))

	for damage := range 2 {
		check(t, os.WriteFile(file, []byte(whole), 0o600))
		spoil(t, file, damage, seeded())
		s.refuses("restore --overwrite "+file, "backup")
	}
	check(t, os.WriteFile(file, []byte(whole), 0o600))
	s.refuses("restore "+file, "--overwrite")
	s.must("restore", "--overwrite", file)
	h.goOn(s.start())
}

func TestDeliveriesResumeAfterAKilledBackup(t *testing.T) {
	t.Parallel()
	onlyThorough(t)
	s := newSite(t).start()
	tr := startTraffic(s)
	backup := harness.Start(t, s.program, s.env, "backup", filepath.Join(t.TempDir(), "backup.zip"))
	s.running[0].Printed(`(pausing for a backup)`)
	backup.Kill()
	tr.stop()
	tr.awaitDelivered(t, tr.acknowledged.Load())
}
