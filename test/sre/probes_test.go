package sre_test

import (
	"net/http"
	"testing"

	"github.com/chainbell/chainbell/test/harness"
)

func TestReadinessFollowsTheBroker(t *testing.T) {
	t.Parallel()
	broker, url := harness.NATS(t)
	in := harness.Separate(t, url, nil, harness.AllServices...)
	receiver := harness.NewReceiver(t)
	in.API().Watch(wallet, receiver.URL)
	await := func(ready int) {
		t.Helper()
		for name, replicas := range in.Services {
			for _, p := range replicas {
				harness.Eventually(t, name+" to answer "+http.StatusText(ready), func() bool { return p.Probe("/readyz") == ready })
				equal(t, name+": /healthz", p.Probe("/healthz"), http.StatusOK)
			}
		}
	}

	broker.Kill()
	// One replica has never seen the broker at all.
	in.Add("dispatcher")
	await(http.StatusServiceUnavailable)
	equal(t, "chainbell_broker_up", in.Services["api"][0].Metric("chainbell_broker_up"), 0)

	broker.Start()
	await(http.StatusOK)
	in.Ingest().Publish(harness.Deposit(1, wallet))
	in.API().Await("/notifications/"+receiver.Await(1)[0].EventID(), "item.status", "delivered")
}
