package stores_test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/test/harness"
)

// released starts a release on a site, which runs this one from then on.
func released(s *site, release harness.Release, args ...string) *site {
	s.program = release.Program(s.t)
	s.start(args...)
	s.program = harness.Binary(s.t)
	return s
}

// forEachRelease runs a test on the release that it is usually run on, and in a thorough run on the others too.
func forEachRelease(t *testing.T, usual harness.Release, test func(*testing.T, harness.Release)) {
	for _, release := range harness.Releases {
		t.Run(release.String(), func(t *testing.T) {
			t.Parallel()
			if release != usual {
				onlyThorough(t)
			}
			test(t, release)
		})
	}
}

// legacy is all that a release has left.
type legacy struct {
	*holdings
	*stranded
	finished int
}

// leave fills a running release, with enough finished notifications for the history's upgrade to take several steps.
func leave(s *site, release harness.Release, natsURL string, stop func()) legacy {
	l := legacy{holdings: fill(s), finished: 300}
	if thorough {
		l.finished = 10_000
	}
	receiver, address := harness.NewReceiver(s.t), harness.Address(5)
	s.api().Watch(address, receiver.URL)
	s.ingest().Publish(block(103, address, firstOfTraffic, l.finished)...)
	s.api().Await("/notifications/"+receiver.Await(l.finished)[l.finished-1].EventID(), "item.status", "delivered")
	l.stranded = strand(s, release, natsURL, stop)
	s.t.Cleanup(func() { equal(s.t, "finished notifications", len(receiver.Requests()), l.finished) })
	return l
}

func (l legacy) check(s *site, isRestored bool) {
	s.t.Helper()
	l.finish(s, isRestored)
	l.goOn(s)
	for _, n := range []int{0, l.finished / 2, l.finished - 1} {
		txid := harness.Txid(firstOfTraffic + n)
		s.api().Await("/notifications?status=delivered&txid="+txid, "items.#", "1")
		s.api().Await("/transactions/"+harness.Ethereum+"/"+txid, "item.txid", txid)
	}
	s.api().Must(204, "DELETE", "/addresses/"+bare[2:], "")
	s.stop()
	old := harness.RunProgram(s.t, l.release.Program(s.t), s.env, s.roles[0])
	if old.Code == 0 || !strings.Contains(old.Stderr, "newer") {
		s.t.Errorf("the release on upgraded stores: %+v", old)
	}
}

// killAtSteps starts the site again and again, and kills it as it begins later and later steps of the broker's upgrade.
func killAtSteps(s *site, afterKill func()) {
	steps := []string{"upgrading the broker", "convert the notifications", "convert the lanes", "convert the chains' state"}
	if thorough {
		steps = []string{
			"upgrading the broker", "remove the finished", "convert the failures", "convert the notifications",
			"convert the lanes", "convert the checks", "convert the retries", "had not read", "convert the chains' state", "remove what is retired",
		}
	}
	r := seeded()
	for _, step := range steps {
		p := s.launch()[0]
		isOver := func() bool { return strings.Contains(p.Output(), `"started"`) }
		for end := time.Now().Add(harness.Timeout); !strings.Contains(p.Output(), step) && !isOver(); time.Sleep(200 * time.Microsecond) {
			if time.Now().After(end) {
				s.t.Fatal("the upgrade did not reach:", step)
			}
		}
		time.Sleep(time.Duration(r.IntN(3000)) * time.Microsecond)
		// A kill may come late.
		if isOver() {
			s.t.Log("the upgrade was over before", step)
			s.stop()
			return
		}
		s.kill()
		afterKill()
	}
}

// leaveInDirectory kills the release, which is how a dispatcher's memory is left with work.
func leaveInDirectory(t *testing.T, release harness.Release) (*site, legacy) {
	addr := harness.FreeAddr(t)
	s := released(newSite(t), release, "--nats-listen", addr)
	l := leave(s, release, "nats://"+addr, s.kill)
	l.killed = true
	return s, l
}

func TestAReleasesDataDirectoryOpensWhole(t *testing.T) {
	t.Parallel()
	forEachRelease(t, harness.FormatTwo, func(t *testing.T, release harness.Release) {
		s, l := leaveInDirectory(t, release)
		t.Run("without its history it is refused", func(t *testing.T) {
			c := s.copy(t)
			for _, suffix := range []string{"", "-wal", "-shm"} {
				check(t, os.RemoveAll(filepath.Join(c.dir, "history.db"+suffix)))
			}
			c.refuses("serve", "the history", accept)
		})
		for _, stream := range []string{catalog, oldChecks} {
			t.Run("with "+stream+" damaged it is refused", func(t *testing.T) {
				c := s.copy(t)
				spoil(t, fullestBlock(t, filepath.Join(c.dir, "nats"), stream), 0, seeded())
				c.refuses("serve", stream, accept)
			})
		}
		killAtSteps(s, func() {})
		l.check(s.start(), false)
	})
}

func TestAReleasesBrokerAndDatabaseOpenWhole(t *testing.T) {
	t.Parallel()
	forEachRelease(t, harness.FormatOne, func(t *testing.T, release harness.Release) {
		_, url := harness.NATS(t)
		s := externalSite(t, url)
		if thorough && release == harness.LastRelease {
			url = harness.NATSCluster(t, "", "")
			s = externalSite(t, url, "CHAINBELL_REPLICAS=3")
		}
		s.roles = harness.AllServices
		old := released(s, release).running
		l := leave(s, release, url, func() {
			for _, p := range old[1:] {
				p.Kill()
			}
		})
		l.killed = true

		// One old replica is enough to keep the new ones waiting, and it goes on working.
		s.roles = []string{"dispatcher", "recorder"}
		for _, p := range s.launch() {
			harness.Eventually(t, "a new replica to say for whom it waits", func() bool {
				return strings.Contains(readiness(p), "a process of "+release.String())
			})
			equal(t, "/healthz of a replica that waits", p.Probe("/healthz"), 200)
		}
		s.api().Must(200, "GET", "/channels", "")
		s.kill()
		old[0].Stop()
		s.refuses("workspaces list", "has "+release.String())
		equal(t, "the doctor names the format", strings.Contains(s.must("doctor"), "has "+release.String()), true)

		js := connect(t, url)
		// This service has no database.
		s.roles = []string{"retry-scheduler"}
		killAtSteps(s, func() {
			leases, err := js.Stream(t.Context(), "KV_CHAINBELL_LEASES")
			check(t, err)
			check(t, leases.Purge(t.Context()))
		})
		s.roles = harness.AllServices
		l.check(s.start(), false)
		for name := range js.StreamNames(t.Context()).Name() {
			equal(t, name+" is retired", name == oldLanes || name == oldChecks || strings.HasSuffix(name, "RESENT"), false)
		}
	})
}

func connect(t *testing.T, url string) jetstream.JetStream {
	conn, err := nats.Connect(url)
	check(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	check(t, err)
	return js
}

func TestOnlyAServiceUpgradesAndABackupOfAReleaseRestores(t *testing.T) {
	t.Parallel()
	forEachRelease(t, harness.FormatOne, func(t *testing.T, release harness.Release) {
		s, l := leaveInDirectory(t, release)
		before, file := files(t, s.dir), filepath.Join(t.TempDir(), "backup.zip")
		s.must("backup", file)
		for _, command := range []string{"workspaces list", "aside list", "reseal", "ingest-keys create new"} {
			s.refuses(command, "has "+release.String(), "earlier release")
		}
		equal(t, "the files are as they were", maps.Equal(files(t, s.dir), before), true)

		// It moves to the other set-up, where all five services start together.
		key, err := os.ReadFile(filepath.Join(s.dir, "encryption.key"))
		check(t, err)
		_, url := harness.NATS(t)
		restored := externalSite(t, url, "CHAINBELL_ENCRYPTION_KEY="+strings.TrimSpace(string(key)))
		restored.Credentials, restored.roles = s.Credentials, harness.AllServices
		restored.must("restore", file)
		restored.refuses("workspaces list", "has "+release.String())
		l.check(restored.start(), true)
	})
}

func TestAReleaseGoesOnAfterThisOnesBackupAndDoctor(t *testing.T) {
	t.Parallel()
	forEachRelease(t, harness.FormatTwo, func(t *testing.T, release harness.Release) {
		s, receiver := released(newSite(t), release), harness.NewReceiver(t)
		s.api().Watch(deposits, receiver.URL)
		if release == harness.FormatOne {
			s.refuses("backup -", "stop every service")
		} else {
			s.must("backup", "-")
		}
		s.stop()
		before := files(t, s.dir)
		s.must("backup", "-")
		equal(t, "the doctor names the format", strings.Contains(s.must("doctor"), "has "+release.String()), true)
		equal(t, "the files are as they were", maps.Equal(files(t, s.dir), before), true)
		if release != harness.FormatOne {
			s.refuses("serve --encryption-key "+encryptionKey(2), "--encryption-key")
		}
		released(s, release).ingest().Publish(harness.Deposit(1, deposits))
		receiver.Await(1)
	})
}

func TestABackupOfARunningReleaseRestoresInBoth(t *testing.T) {
	t.Parallel()
	onlyThorough(t)
	for _, restorer := range []string{harness.Binary(t), harness.LastRelease.Program(t)} {
		_, url := harness.NATS(t)
		file, verify := backUpUnderLoad(released(externalSite(t, url), harness.LastRelease))
		s := newSite(t, "CHAINBELL_ENCRYPTION_KEY="+encryptionKey(1))
		s.program = restorer
		s.must("restore", file)
		verify(s)
	}
}

func TestAReleasesOwnBackupRestores(t *testing.T) {
	t.Parallel()
	onlyThorough(t)
	old := newSite(t)
	old.program = harness.LastRelease.Program(t)
	file, verify := backUpUnderLoad(old.start())
	s := newSite(t)
	s.must("restore", file)
	verify(s)
}

func TestAnUpgradeFitsAnAccountThatIsFull(t *testing.T) {
	t.Parallel()
	onlyThorough(t)
	for _, limits := range []string{"max_file: 48MB", "max_file: 136MB, max_bytes_required: true, max_streams: 16, max_consumers: 16"} {
		t.Run(limits, func(t *testing.T) {
			t.Parallel()
			s, receiver := accountSite(t, "", limits), harness.NewReceiver(t)
			s.env = append(s.env, "CHAINBELL_DATABASE_URL=sqlite:"+filepath.Join(t.TempDir(), "history.db"))
			s.roles = []string{"api", "producer", "recorder"}
			released(s, harness.LastRelease)
			// Each has a copy of each record, which doesn't compress.
			const subscriptions, perRequest = 4, 20
			for range subscriptions {
				s.api().Watch(deposits, receiver.URL)
			}
			r, accepted := seeded(), 0
			for {
				var records []string
				for n := range perRequest {
					var memo strings.Builder
					for range 500 {
						fmt.Fprintf(&memo, "%016x", r.Uint64())
					}
					tx := harness.Tx{Txid: harness.Txid(accepted + n), Address: deposits, Block: harness.Block{Height: 100}, Extra: `"memo":"` + memo.String() + `",`}
					records = append(records, tx.String())
				}
				if s.ingest().Do("POST", "/ingest/transactions", strings.Join(records, "\n")).Status != 202 {
					break
				}
				accepted += perRequest
			}
			s.stop()
			fillToTheBrim(s, "CHAINBELL_NOTIFICATIONS")
			s.roles = harness.AllServices
			s.start()
			t.Log(accepted, "records filled it")
			ids := map[string]bool{}
			for _, r := range receiver.Expect(subscriptions * accepted) {
				ids[r.EventID()] = true
			}
			equal(t, "notifications", len(ids), subscriptions*accepted)
		})
	}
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
	js := connect(t, url)
	stream, err := js.Stream(t.Context(), catalog)
	check(t, err)
	cfg := stream.CachedInfo().Config
	cfg.Metadata["chainbell.format"] = "4"
	_, err = js.UpdateStream(t.Context(), cfg)
	check(t, err)
	equal(t, "the exit code", s.running[0].Wait(), 1)
	s.refuses("serve", "format 4", "newer release")
}

// fillToTheBrim leaves no room in a stream that has a size, as a producer that outran its last look at the storage does.
func fillToTheBrim(s *site, name string) {
	const setting = "CHAINBELL_NATS_URL="
	place := slices.IndexFunc(s.env, func(v string) bool { return strings.HasPrefix(v, setting) })
	js := connect(s.t, strings.TrimPrefix(s.env[place], setting))
	stream, err := js.Stream(s.t.Context(), name)
	check(s.t, err)
	info := stream.CachedInfo()
	if info.Config.MaxBytes > 0 {
		info.Config.MaxBytes = int64(info.State.Bytes) + 1
		_, err = js.UpdateStream(s.t.Context(), info.Config)
		check(s.t, err)
	}
}
