//go:build unix

package faults_test

import (
	"encoding/base64"
	"errors"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/test/harness"
)

const storageLimit = "32MiB"

// A hung endpoint's backlog moves to the history, so whether ingest is refused meanwhile depends on which is faster.
func TestABacklogLargerThanTheEmbeddedBrokerArrives(t *testing.T) {
	t.Parallel()
	in := harness.ServeWith(t, quickRetries, append([]string{"--max-storage", storageLimit}, harness.Loopback...)...)
	l := newLoad(t, in, in.URL)
	l.start()
	release := l.hangEndpoint()
	offer := l.largeRecords()
	for range 100 {
		harness.Eventually(t, "room for a large record", offer)
	}
	release()
	l.flowing()
	l.audit("fill serve's storage")
}

func TestAFullExternalBrokerRefusesAndRecovers(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		limit   []string
		stopped string
	}{
		"with --max-storage and no dispatcher": {[]string{"CHAINBELL_MAX_STORAGE=" + storageLimit}, "dispatcher"},
		"with no dispatcher":                   {nil, "dispatcher"},
		"with no producer":                     {nil, "producer"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			addr := harness.FreeAddr(t)
			harness.NATSServer(t, addr, "max_file_store: "+storageLimit, "")
			in := harness.Separate(t, "nats://"+addr, append(tc.limit, quickRetries...), harness.AllServices...)
			l := newLoad(t, in, in.URL)
			l.subscribe(pathBulk, onMempool, whale)
			l.start()
			stopped := in.Services[tc.stopped][0]
			stopped.Stop()
			l.fill()
			stopped.Start()
			stopped.AwaitReady()
			l.flowing()
			l.audit("fill an external broker " + name)
		})
	}
}

// A server that refuses its own timer's write never tries that write again.
func TestRetriesDueWhileTheBrokerIsFullAreStillSent(t *testing.T) {
	t.Parallel()
	const retries, wait = 20, 3 * time.Second
	addr := harness.FreeAddr(t)
	harness.NATSServer(t, addr, "max_file_store: 8MiB", "")
	env := []string{"CHAINBELL_MAX_STORAGE=8MiB", "CHAINBELL_RETRY_SCHEDULE=" + wait.String()}
	in := harness.Separate(t, "nats://"+addr, env, harness.AllServices...)
	receiver := harness.NewReceiver(t).Answering(harness.Status(http.StatusInternalServerError))
	in.API().Watch(wallet, receiver.URL)
	in.Ingest().Publish(harness.Deposits(0, retries, wallet)...)
	harness.Eventually(t, "the retries to wait", func() bool { return in.Services["api"][0].Metric("chainbell_retries_waiting") == retries })

	free := crowdOut(t, connect(t, "nats://"+addr))
	unavailable(t, in.Ingest().Do("POST", "/ingest/transactions", harness.Deposit(retries, wallet)))
	// Their timers were set before this, so all are due by its end.
	time.Sleep(wait + time.Second)
	receiver.Answering(harness.Status(http.StatusOK))
	free()
	in.API().Await("/notifications?status=delivered&limit=100", "items.#", "20")
}

// crowdOut fills the server with another application's stream.
func crowdOut(t *testing.T, js jetstream.JetStream) (free func()) {
	const name = "neighbour"
	if _, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: name}); err != nil {
		t.Fatal(err)
	}
	harness.Eventually(t, "the server to be full", func() bool {
		_, err := js.Publish(t.Context(), name, make([]byte, 1000<<10))
		return errors.As(err, new(*jetstream.APIError))
	})
	return func() {
		if err := js.DeleteStream(t.Context(), name); err != nil {
			t.Fatal(err)
		}
	}
}

// hangEndpoint subscribes the bulk records to an endpoint that answers only after release.
func (l *load) hangEndpoint() (release func()) {
	var answers gate
	answers.shut()
	l.subscribe(pathBulk, onMempool, whale, `"max_in_flight":2`)
	l.receiver.Answering(func(w http.ResponseWriter, r *http.Request, got harness.Request) {
		if got.URI == "/"+pathBulk {
			select {
			case <-answers.opened():
			case <-r.Context().Done():
			}
		}
		l.answer(w, r, got)
	})
	return answers.open
}

// largeRecords returns a function that offers one more record, which takes 375 KiB of storage.
func (l *load) largeRecords() (offer func() (acknowledged bool)) {
	l.in.API().Track("whale", whale)
	// Noise, since the broker's bodies are compressed.
	noise := make([]byte, 375<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	padding := `"padding":"` + base64.StdEncoding.EncodeToString(noise) + `",`
	n := 1_000_000
	return func() bool {
		n++
		k := key{pathBulk, harness.Txid(n)}
		l.expect([]key{k})
		if !l.offer("transactions", harness.Tx{Txid: k.subject, Address: whale, Extra: padding}.String()) {
			return false
		}
		l.acknowledge([]key{k})
		return true
	}
}

// fill publishes large records until ingest has refused a good many in a row.
func (l *load) fill() {
	l.t.Helper()
	offer, refused := l.largeRecords(), 0
	harness.Eventually(l.t, "ingest to be refused", func() bool {
		refused++
		if offer() {
			refused = 0
		}
		return refused == 10
	})
	if got := l.refusals.Load(); got < 10 {
		l.t.Errorf("only %d requests were answered 503", got)
	}
}

func TestAFullClusterRecoversUnaided(t *testing.T) {
	t.Parallel()
	url := harness.NATSCluster(t, "max_file_store: "+storageLimit, "")
	in := harness.Separate(t, url, append([]string{"CHAINBELL_REPLICAS=3"}, quickRetries...), harness.AllServices...)
	l := newLoad(t, in, in.URL)
	l.subscribe(pathBulk, onMempool, whale)
	l.start()
	dispatcher := in.Services["dispatcher"][0]
	dispatcher.Stop()
	l.fill()
	dispatcher.Start()
	dispatcher.AwaitReady()
	l.flowing()
	l.audit("fill a cluster with no --max-storage")
}
