package test_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chainbell/chainbell/pkg/webhook"
	"github.com/chainbell/chainbell/test/harness"
)

// balanceEvent is an entity's nth event.
func balanceEvent(projectID string, entity, n int) string {
	return fmt.Sprintf(`{"projectId":%q,"eventType":"balance.updated","entityType":"balance","entityId":"v%d:ETH","timestamp":%q,`+
		`"data":{"vaultAccountId":"v%[2]d","assetId":"ETH","n":%[4]d}}`, projectID, entity, "2026-01-01T00:00:00Z", n)
}

func setOutbound(api harness.Client, url string) string {
	return api.Must(200, "PUT", "/webhooks/outbound", `{"url":"`+url+`"}`).Get("signingSecret").Str
}

func TestOutboundEventsKeepTheirOrderWithinAnEntity(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t, "--log-level", "warn")
	var most atomic.Int64
	receiver := harness.NewReceiver(t).Answering(counting(&most, func() time.Duration { return rand.N(20 * time.Millisecond) }))
	setOutbound(in.API(), receiver.URL)
	// Half of the entities come with their events together, and half interleaved.
	var events []string
	for i := range 1000 {
		events = append(events, balanceEvent(in.ProjectID, i/20, i%20), balanceEvent(in.ProjectID, 50+i%50, i/50))
	}
	for range 2 {
		in.Ingest().Must(202, "POST", "/ingest/events", strings.Join(events, "\n"))
	}
	receiver.Await(2000)
	in.Settle()

	next := map[string]int64{}
	for _, r := range receiver.Expect(2000) {
		entity := r.Get("entityId").Str
		if got := r.Get("data.n").Int(); got != next[entity] {
			t.Fatalf("%s got event %d in place of %d", entity, got, next[entity])
		}
		next[entity]++
	}
	if most.Load() < 5 {
		t.Errorf("at most %d were sent side by side", most.Load())
	}
}

func TestAnOutboundDeliveryDiesAndIsRetriedByHand(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t, "--outbound-retry-schedule", "100ms")
	api, receiver := in.API(), harness.NewReceiver(t)
	publish := func(n int) { in.Ingest().Must(202, "POST", "/ingest/events", balanceEvent(in.ProjectID, 1, n)) }
	publish(0)
	in.Settle()
	setOutbound(api, receiver.URL)
	receiver.Answering(func(_ http.ResponseWriter, r *http.Request, _ harness.Request) {
		receiver.Answering(harness.Status(410))
		<-r.Context().Done()
	})
	publish(1)

	path := "/webhooks/deliveries/" + receiver.Await(1)[0].EventID()
	card := api.Await(path, "status", "dead")
	equal(t, "statuses", card.Get("attempts.#.httpStatusCode").Raw, "[null,410,410,410,410]")
	equal(t, "first error", card.Get("attempts.0.errorMessage").Str, "timeout: no reply within 5s")
	equal(t, "payload", card.Get("payload").Str, string(receiver.Expect(5)[4].Body))

	receiver.Answering(harness.Status(200))
	publish(2)
	equal(t, "the next event", receiver.Expect(6)[5].Get("data.n").Int(), 2)
	api.Must(202, "POST", path+"/retry", "")
	equal(t, "attempts", api.Await(path, "status", "delivered").Get("attemptCount").Int(), 6)
	api.Must(409, "POST", path+"/retry", "")

	api.Must(200, "PUT", "/webhooks/outbound", `{"url":"`+receiver.URL+`","subscribedEventTypes":["wallet.created"]}`)
	publish(3)
	api.Must(202, "POST", "/webhooks/outbound/test", "")
	in.Settle()
	test := receiver.Expect(8)[7]
	equal(t, "test", test.Get("[eventType,entityType,entityId,data]").Raw, `["webhook.test","webhook","`+in.ProjectID+`",{}]`)
}

func TestAWaitingOutboundRetryFollowsANewURL(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t, "--outbound-retry-schedule", "100ms")
	changed := make(chan struct{})
	moved, old := harness.NewReceiver(t), harness.NewReceiver(t).Answering(func(w http.ResponseWriter, _ *http.Request, _ harness.Request) {
		<-changed
		w.WriteHeader(http.StatusInternalServerError)
	})
	oldSecret := setOutbound(in.API(), old.URL)
	equal(t, "the secret of an unchanged URL", setOutbound(in.API(), old.URL), "")
	in.Ingest().Must(202, "POST", "/ingest/events", balanceEvent(in.ProjectID, 1, 1))
	first := old.Expect(1)[0]
	newSecret := setOutbound(in.API(), moved.URL)
	close(changed)

	retry := moved.Expect(1)[0]
	equal(t, "body", string(retry.Body), string(first.Body))
	equal(t, "the first signature's error", webhook.VerifyOutbound(first.Body, first.Header.Get("X-Webhook-Signature"), oldSecret), nil)
	equal(t, "the retry's signature's error", webhook.VerifyOutbound(retry.Body, retry.Header.Get("X-Webhook-Signature"), newSecret), nil)
	equal(t, "a new secret", newSecret != oldSecret, true)
}

func TestSeveralDispatchersKeepAnEntitysOrder(t *testing.T) {
	t.Parallel()
	const entities, each = 48, 5
	_, url := harness.NATS(t)
	in := harness.Separate(t, url, nil, append([]string{"dispatcher", "dispatcher"}, harness.AllServices...)...)
	receiver := harness.NewReceiver(t).Answering(counting(new(atomic.Int64), func() time.Duration { return rand.N(20 * time.Millisecond) }))
	setOutbound(in.API(), receiver.URL)
	// Each is a request of its own, and so mostly a batch of its own.
	for i := range entities * each {
		in.Ingest().Must(202, "POST", "/ingest/events", balanceEvent(in.ProjectID, i/each, i%each))
		if i == entities*each/2 {
			// Whichever has the queue hands it on.
			for _, dispatcher := range in.Services["dispatcher"] {
				dispatcher.Restart()
			}
		}
	}
	next := map[string]int64{}
	for _, r := range receiver.Expect(entities * each) {
		entity := r.Get("entityId").Str
		if got := r.Get("data.n").Int(); got != next[entity] {
			t.Fatalf("%s got event %d in place of %d", entity, got, next[entity])
		}
		next[entity]++
	}
}
