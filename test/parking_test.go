package test_test

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chainbell/chainbell/test/harness"
)

// counting answers after a pause, and keeps the most requests that it had at once.
func counting(most *atomic.Int64, pause func() time.Duration) harness.Answer {
	var now atomic.Int64
	return func(http.ResponseWriter, *http.Request, harness.Request) {
		for n := now.Add(1); n > most.Load(); {
			most.CompareAndSwap(most.Load(), n)
		}
		time.Sleep(pause())
		now.Add(-1)
	}
}

func TestABurstKeepsToMaxInFlightAndReusesConnections(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t, "--log-level", "warn")
	var most atomic.Int64
	receiver := harness.NewReceiver(t).Answering(counting(&most, func() time.Duration { return time.Millisecond }))
	in.API().Watch(wallet, receiver.URL, `"max_in_flight":16`)
	in.Ingest().Publish(harness.Deposits(0, 10_000, wallet)...)
	receiver.Await(10_000)
	in.Settle()
	equal(t, "notifications", len(distinct(receiver.Expect(10_000))), 10_000)
	if most.Load() > 16 || most.Load() < 2 || receiver.Connections.Load() > 32 {
		t.Errorf("%d requests at once on %d connections", most.Load(), receiver.Connections.Load())
	}
}

func TestAHungEndpointsBacklogIsParked(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t, "--log-level", "warn")
	hung, healthy := harness.NewReceiver(t).Answering(harness.Hang), harness.NewReceiver(t)
	channel := in.API().Watch(wallet, hung.URL)
	in.API().Watch(harness.Address(2), healthy.URL)
	in.Ingest().Publish(harness.Deposits(0, 3000, wallet)...)
	in.Ingest().Publish(harness.Deposits(3000, 3100, harness.Address(2))...)
	healthy.Expect(100)
	harness.Eventually(t, "the backlog to leave the shared queue", func() bool { return in.Serve.Metric("chainbell_history_parked") > 2800 })

	// Once its attempts have timed out, the endpoint gets one at a time.
	cause := in.API().Await("/channels/"+channel.ID+"/logs?limit=64", "items.#", "64").Get("items.0.error").Str
	equal(t, "error", cause, "timeout: no reply within 10s")
	harness.Eventually(t, "one attempt at a time", func() bool { return in.Serve.Metric("chainbell_attempts_in_flight") == 1 })

	in.API().Must(204, "DELETE", "/channels/"+channel.ID, "")
	harness.Eventually(t, "the parked deliveries to be dropped", func() bool { return in.Serve.Metric("chainbell_history_parked") == 0 })
}

func TestAHungEndpointWithABacklogIsDisabled(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t, "--log-level", "warn", "--retry-schedule", "1s")
	channel := in.API().Watch(wallet, harness.NewReceiver(t).Answering(harness.Hang).URL, `"max_attempts":2`)
	in.Ingest().Publish(harness.Deposits(0, 500, wallet)...)
	in.API().Await("/channels/"+channel.ID, "item.disabled_reason", "attempts_exhausted")
}

func TestSlowRepliesThatOutlastTheAckWaitRepeatNothing(t *testing.T) {
	t.Parallel()
	_, url := harness.NATS(t)
	in := harness.Separate(t, url, nil, harness.AllServices...)
	var most atomic.Int64
	receiver := harness.NewReceiver(t).Answering(counting(&most, func() time.Duration { return 8 * time.Second }))
	api := in.API()
	channel := api.Watch(wallet, receiver.URL, `"max_in_flight":1`)
	// Tests wait in memory for their turn, so the last of these is held for longer than the ack wait.
	for range 3 {
		api.Must(202, "POST", "/channels/"+channel.ID+"/actions/test", `{"family":"evm"}`)
	}
	in.Ingest().Publish(harness.Deposits(0, 50, wallet)...)
	receiver.Await(3)
	other := in.Add("dispatcher")
	other.AwaitReady()
	receiver.Answering(harness.Status(200))
	api.Await("/notifications?status=delivered&limit=100", "items.#", "53")
	in.Settle()
	equal(t, "notifications", len(distinct(receiver.Expect(53))), 53)
}

func TestTheRateLimitHoldsAcrossDispatchers(t *testing.T) {
	t.Parallel()
	_, url := harness.NATS(t)
	in := harness.Separate(t, url, nil, append([]string{"dispatcher"}, harness.AllServices...)...)
	receiver := harness.NewReceiver(t)
	in.API().Watch(wallet, receiver.URL, `"rate_limit":40`)
	began := time.Now()
	in.Ingest().Publish(harness.Deposits(0, 161, wallet)...)
	// A busy machine can only make this longer.
	if took := receiver.Await(161)[160].At.Sub(began); took < 3900*time.Millisecond {
		t.Errorf("161 requests at 40 a second took %s", took)
	}
	in.Settle()
	receiver.Expect(161)
	for _, dispatcher := range in.Services["dispatcher"] {
		if dispatcher.Metric("chainbell_attempts_total") < 1 {
			t.Error("one dispatcher sent them all")
		}
	}
}
