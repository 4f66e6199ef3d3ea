package console_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/chainbell/chainbell/test/harness"
)

func TestSupportMendsAnOutage(t *testing.T) {
	t.Parallel()
	chromium, in := findChromium(t), harness.Serve(t, "--outbound-retry-schedule", "10ms")
	api, project, wallet := in.API(), in.URL+"/p/"+in.ProjectID, harness.Address(1)
	var isUp atomic.Bool
	answer := func(w http.ResponseWriter, _ *http.Request, _ harness.Request) {
		if !isUp.Load() {
			w.WriteHeader(http.StatusBadGateway)
		}
	}
	endpoint, custody := harness.NewReceiver(t).Answering(answer), harness.NewReceiver(t).Answering(answer)
	id := api.Watch(wallet, endpoint.URL, `"max_attempts":1`).ID
	channel := "/channels/" + id
	b := openBrowser(t, chromium, in.URL)
	b.signIn(in.APIKey)
	b.see("Connect a chain", "Not connected")

	// A failed test leaves no mark on the channel.
	test := api.Must(202, "POST", channel+"/actions/test", "{}").Get("notification_id").Str
	api.Await("/notifications/"+test, "item.status", "dead")
	in.Ingest().Heads(harness.Heads("a", 99, 99)...)
	api.Await("/stats", "item.tips.#", "1")
	b.open(project)
	b.see("No channel is disabled or failing", "Block 99", "came ")

	// A page that was left open while another attempt failed shows the result of its own resend.
	b.open(project + "/notifications/" + test)
	api.Must(202, "POST", "/notifications/"+test+"/actions/resend", "")
	api.Await("/notifications/"+test, "item.attempt_count", "2")
	isUp.Store(true)
	b.follow("Resend")
	b.see("Delivered", "Attempt 3")
	isUp.Store(false)

	// Each dead notification disables the channel.
	const dead = 4
	for n := range dead {
		api.Must(200, "POST", channel+"/actions/enable", "")
		in.Ingest().Publish(harness.Deposit(n, wallet))
		api.Await(channel, "item.status", "disabled")
	}
	api.Await("/notifications?status=dead", "items.#", fmt.Sprint(dead))
	b.open(project + "/notifications")
	b.search(harness.Txid(2)[2:])
	b.see("Dead", "000002")
	b.miss("000001")

	api.Must(200, "PUT", "/webhooks/outbound", `{"url":"`+custody.URL+`"}`)
	in.Ingest().Must(202, "POST", "/ingest/events", `{"projectId":"`+in.ProjectID+`","eventId":"evt-77","eventType":"balance.updated","entityType":"balance",
		"entityId":"v1:BTC","timestamp":"2026-01-02T03:04:05.000Z","data":{"vaultAccountId":"v1","assetId":"BTC"}}`)
	api.Await("/webhooks/deliveries", "items.0.status", "dead")
	for _, page := range []string{"/outbound", "/notifications"} {
		for _, text := range []string{"evt-77", "v1:BTC", custody.Await(1)[0].Header.Get("X-Webhook-Delivery-Id")} {
			b.open(project + page)
			b.search(text)
			b.see("v1:BTC")
		}
	}
	b.see("Published as", "evt-77")

	// Enabling offers a replay. While that waits for the endpoint, a second press starts no other.
	release := make(chan struct{})
	before := len(endpoint.Requests())
	endpoint.Answering(func(_ http.ResponseWriter, r *http.Request, _ harness.Request) {
		select {
		case <-release:
		case <-r.Context().Done():
		}
	})
	api.Must(200, "PATCH", channel, `{"config":{"max_in_flight":1}}`)
	b.open(project + channel)
	b.follow("Enable")
	b.follow("Replay the dead ones")
	b.see("Replaying: 0 of 4")
	b.follow("Replay")
	b.follow("Replay")
	b.see("no other was started")
	close(release)
	api.Await("/notifications?status=dead", "items.#", "0")
	endpoint.Expect(before + dead)
	b.open(project + channel)
	b.miss("Replaying")

	isUp.Store(true)
	b.follow("Outbound")
	b.follow("Replay")
	b.follow("Replay")
	b.see("Queued 1 notification")
	api.Await("/webhooks/deliveries", "items.0.status", "delivered")
	b.confirm("Delete")
	b.see("Not set up yet")

	// A deleted channel's dead notification offers no resend, and the tile counts what its list shows.
	endpoint.Answering(harness.Status(http.StatusBadGateway))
	in.Ingest().Publish(harness.Deposit(dead, wallet))
	last := api.Await("/notifications?status=dead", "items.#", "1").Get("items.0.id").Str
	api.Must(204, "DELETE", channel, "")
	b.open(project + "/notifications/" + last)
	b.see("Its channel was deleted")
	b.miss("Resend")
	b.open(project)
	b.see("No channel is disabled or failing")
	tile := evaluate[string](b, `document.querySelector('a[href$="status=dead"] .figure').innerText`)
	b.open(project + "/notifications?status=dead")
	if rows := evaluate[int](b, `document.querySelectorAll("tbody tr").length`); tile != fmt.Sprint(rows) {
		t.Errorf("the Dead tile says %s, and its list has %d", tile, rows)
	}
}
