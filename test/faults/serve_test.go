//go:build unix

package faults_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/test/harness"
)

func TestAKilledServeLosesNothing(t *testing.T) {
	t.Parallel()
	// The broker stores notifications in another way when it syncs every write.
	for _, sync := range []string{"1s", "always"} {
		t.Run(sync, func(t *testing.T) {
			t.Parallel()
			killServe(t, harness.ServeWith(t, quickRetries, slices.Concat(harness.Loopback, []string{"--sync-interval", sync})...))
		})
	}
}

func killServe(t *testing.T, in *harness.Installation) {
	l := newLoad(t, in, in.URL)
	l.keepBooks()
	l.start()
	for round := range 3 * max(rounds(t), 1) {
		if round%2 == 0 {
			l.midAttempt(in.Serve, in.Serve.Kill)
		} else {
			in.Serve.Kill()
		}
		in.Serve.Start()
		in.Serve.AwaitReady()
		l.flowing()
	}
	l.audit("kill serve")
}

func TestWaitingRetriesHoldNoAckSlots(t *testing.T) {
	t.Parallel()
	const retries = 3000
	addr := harness.FreeAddr(t)
	in := harness.Serve(t, "--retry-schedule", "5h", "--nats-listen", addr, "--log-level", "warn")
	receiver := harness.NewReceiver(t).Answering(harness.Status(http.StatusInternalServerError))
	in.API().Watch(wallet, receiver.URL)
	in.Ingest().Publish(harness.Deposits(0, retries, wallet)...)
	waiting := func() bool { return in.Serve.Metric("chainbell_retries_waiting") == retries }
	harness.Eventually(t, "every retry to be on the broker's timer", waiting)

	js := connect(t, "nats://"+addr)
	harness.Eventually(t, "every consumer to have nothing unacknowledged", func() bool {
		consumers, held := unacknowledged(t, js)
		return consumers > 0 && held == 0
	})

	in.Serve.Kill()
	in.Serve.Start()
	in.Serve.AwaitReady()
	receiver.Answering(harness.Status(http.StatusOK))
	in.Ingest().Publish(harness.Deposit(retries, wallet))
	in.API().Await(fmt.Sprint("/notifications?txid=", harness.Txid(retries)), "items.0.status", "delivered")
	harness.Eventually(t, "the retries to outlast a crash", waiting)
}

// unacknowledged counts the consumers of all streams, and the messages that they have handed out and still wait for.
func unacknowledged(t *testing.T, js jetstream.JetStream) (consumers, held int) {
	for name := range js.StreamNames(t.Context()).Name() {
		stream, err := js.Stream(t.Context(), name)
		if err != nil {
			t.Fatal(err)
		}
		list := stream.ListConsumers(t.Context())
		for info := range list.Info() {
			consumers, held = consumers+1, held+info.NumAckPending
		}
		if err := list.Err(); err != nil {
			t.Fatal(err)
		}
	}
	return consumers, held
}
