package sre_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/chainbell/chainbell/test/harness"
)

// scalingSignal is the metric that the chart has KEDA read from the dispatchers.
const scalingSignal = "chainbell_scalable_backlog"

func TestTheScalingSignalCountsWhatMoreDispatchersWouldSpeedUp(t *testing.T) {
	t.Parallel()
	const each = 1200
	in := harness.Serve(t, "--log-level", "warn")
	slowly := func(status int) *harness.Receiver {
		return harness.NewReceiver(t).Answering(func(w http.ResponseWriter, _ *http.Request, _ harness.Request) {
			time.Sleep(250 * time.Millisecond)
			w.WriteHeader(status)
		})
	}
	awaitParked := func(least float64) {
		harness.Eventually(t, "deliveries to be parked", func() bool { return in.Serve.Metric(`chainbell_history_parked{due="true"`) > least })
	}

	limited, failing := slowly(200), slowly(503)
	in.API().Watch(wallet, limited.URL, `"rate_limit":2`)
	in.API().Watch(wallet, failing.URL, `"max_in_flight":2`)
	in.API().Watch(wallet, harness.NewReceiver(t).Answering(harness.Hang).URL)
	in.Ingest().Publish(harness.Deposits(0, each, wallet)...)
	slow := slowly(200)
	channel := in.API().Watch(harness.Address(2), slow.URL, `"max_in_flight":2`)
	in.Ingest().Publish(harness.Deposits(each, 2*each, harness.Address(2))...)

	awaitParked(3.2 * each)
	var signal float64
	harness.Eventually(t, "the signal to rise", func() bool {
		signal = in.Serve.Metric(scalingSignal)
		return signal > each/2
	})
	equal(t, "the signal is of the slow channel alone", signal <= each, true)

	in.API().Must(200, "POST", "/channels/"+channel.ID+"/actions/disable", "")
	awaitMetric(t, scalingSignal, 0, in.Serve)
	awaitParked(2.2 * each)
}
