package test_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chainbell/chainbell/pkg/webhook"
	"github.com/chainbell/chainbell/test/harness"
)

const onEvent = `{"kind":"event"}`

func TestEventsReachAnyChannel(t *testing.T) {
	t.Parallel()
	in, all, named, gone := harness.Serve(t), harness.NewReceiver(t), harness.NewReceiver(t), harness.NewReceiver(t).Answering(harness.Status(410))
	api, sh := in.API(), shellBeside(t, in)
	sh.ok("event-types", "put", "invoice.paid", "--entity-type", "invoice", "--schema",
		sh.file(`{"type":"object","required":["total"],"properties":{"total":{"$ref":"#/$defs/amount"}},"$defs":{"amount":{"type":"string"}}}`))
	in.Ingest().Must(409, "PUT", "/ingest/event-types/wallet.created", `{"entityType":"wallet","schema":{}}`)
	for _, schema := range []string{`{"$ref":"http://127.0.0.1:1/schema"}`, `{"$ref":"file:///nowhere.json"}`, `{"type":"whole"}`} {
		equal(t, schema, in.Ingest().Must(400, "PUT", "/ingest/event-types/a.b", `{"entityType":"a","schema":`+schema+`}`).Get("fields.0.name").Str, "schema")
	}
	sh.says(sh.ok("event-types", "list"), "invoice.paid", "wallet.created")

	channel := api.Channel(all.URL)
	subscription := api.Subscribe(channel, onEvent)
	api.Subscribe(api.Channel(named.URL), onEvent, `"filter":{"event_types":["channel.disabled"]}`)
	doomed := api.Channel(gone.URL)
	api.Subscribe(doomed, onEvent, `"filter":{"event_types":["invoice.paid"]}`)
	api.Must(409, "POST", "/subscriptions", `{"channel_id":"`+api.Channel(all.URL, `"payload_version":"v1"`).ID+`","trigger":`+onEvent+`}`)

	invoice := fmt.Sprintf(`{"projectId":%q,"eventId":"e1","eventType":"invoice.paid","entityType":"invoice","entityId":"7","timestamp":%q,"data":{"total":"1.10"}}`,
		in.ProjectID, time.Now().Format(time.RFC3339))
	equal(t, "the fault", in.Ingest().Must(400, "POST", "/ingest/events", strings.Replace(invoice, `"1.10"`, "1.10", 1)).Get("fields.0.name").Str, "[0].data.total")
	in.Ingest().Must(202, "POST", "/ingest/events", invoice+"\n"+invoice)

	disabled := named.Await(1)[0]
	equal(t, "the event", disabled.Get("event.data").Raw, `{"channelId":"`+doomed.ID+`","name":"test","reason":"gone"}`)
	in.Settle()
	got := all.Expect(1)[0]
	equal(t, "X-Webhook-Event", got.Header.Get("X-Webhook-Event"), "invoice.paid")
	equal(t, "the body", got.Get("subscription_id").Str+got.Get("event.data").Raw, subscription+`{"total":"1.10"}`)
	equal(t, "the signature", webhook.Verify(got.Body, got.Header.Get("X-Webhook-Signature"), channel.Secret, time.Now()), nil)
	api.Await("/notifications?published_event_id=e1&subscription_id="+subscription, "items.0.status", "delivered")

	sh.ok("event-types", "delete", "invoice.paid")
	in.Ingest().Must(400, "POST", "/ingest/events", invoice)
}

func TestTheOutboundEndpointIsReplayedDeletedAndSetUpAgain(t *testing.T) {
	t.Parallel()
	in, receiver := harness.Serve(t, "--outbound-max-attempts", "1"), harness.NewReceiver(t).Answering(harness.Status(500))
	api, sh := in.API(), shellBeside(t, in)
	api.Must(409, "POST", "/webhooks/deliveries/replay", "")
	publish := func(entity int) {
		in.Ingest().Must(202, "POST", "/ingest/events", fmt.Sprintf(`{"eventId":"e%d",`, entity)+balanceEvent(in.ProjectID, entity, 0)[1:])
	}
	for round := range 3 {
		receiver.Answering(harness.Status(500))
		sh.says(sh.ok("outbound", "set", receiver.URL), "Secret")
		publish(round)
		api.Await(fmt.Sprintf("/webhooks/deliveries?entityId=v%d:ETH&eventType=balance.updated", round), "items.0.status", "dead")
		receiver.Answering(harness.Status(200))
		sh.says(sh.ok("outbound", "replay"), "1 delivery")
		api.Await(fmt.Sprint("/webhooks/deliveries?eventId=e", round), "items.0.status", "delivered")

		receiver.Answering(harness.Hang)
		publish(100 + round)
		receiver.Await(3 * (round + 1))
		sh.ok("outbound", "delete")
		api.Await("/webhooks/outbound", "isConfigured", "false")
		api.Await("/webhooks/deliveries?status=cancelled", "items.0.eventId", fmt.Sprint("e", 100+round))
	}
}

func TestAnEntitysEventsKeepTheirOrderThroughTheHistorysCheck(t *testing.T) {
	t.Parallel()
	in, receiver := harness.Serve(t, "--duplicate-window", "1s"), harness.NewReceiver(t)
	setOutbound(in.API(), receiver.URL)
	fresh := func(entity, n int) string {
		return strings.Replace(balanceEvent(in.ProjectID, entity, n), "2026-01-01T00:00:00Z", time.Now().Format(time.RFC3339Nano), 1)
	}
	for n := range 3 {
		in.Ingest().Must(202, "POST", "/ingest/events", fresh(9, n))
		receiver.Await(n + 1)
	}
	// Once those have left the window, an event with an old time has to be checked.
	in.RestartAfterTrim()
	in.Ingest().Must(202, "POST", "/ingest/events", balanceEvent(in.ProjectID, 1, 3)+fresh(1, 4)+fresh(1, 5))
	for n, r := range receiver.Expect(6) {
		equal(t, "the place of an event", r.Get("data.n").Int(), int64(n))
	}
}
