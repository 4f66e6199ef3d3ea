package api

import (
	"encoding/base64"
	"strings"
	"sync"
	"testing"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/events"
)

func TestOutboundSecretIsShownOnlyWhenMade(t *testing.T) {
	r := setup(t)
	const put, get = "PUT /webhooks/outbound", "GET /webhooks/outbound"
	id := catalog.OutboundID(r.ProjectID)
	r.api(get, "").want(200, `{"url":null,"signingSecret":null,"subscribedEventTypes":null,"isConfigured":false}`)
	r.api(put, `{"url":"https://127.0.0.1"}`).wantInvalid("url")
	r.api(put, `{"url":"`+hook+`","subscribedEventTypes":["wallet.deleted"]}`).wantInvalid("subscribedEventTypes[0]")

	first := as[model.Outbound](r.api(put, `{"url":"https://user:hush@example.com"}`).want(200, events.Names(r.catalog.EventTypes)...).without("hush"))
	equal(t, "the secret's bytes", len(must(base64.StdEncoding.DecodeString(*first.SigningSecret))), 32)
	fetched := r.api(get, "").want(200, `{"url":"https://****@example.com","signingSecret":null,"subscribedEventTypes":null,"isConfigured":true}`)
	r.api(put, fetched.body).want(200, `"signingSecret":null`)
	r.api(put, `{"url":"https://user:hush@example.com","subscribedEventTypes":["wallet.created","wallet.created"]}`).want(200, `"signingSecret":null,"subscribedEventTypes":["wallet.created"]`)
	equal(t, "the secret", r.destination(id).Secret.Value, *first.SigningSecret)

	second := as[model.Outbound](r.api(put, `{"url":"`+hook+`","subscribedEventTypes":[]}`).want(200, `"subscribedEventTypes":[]`))
	equal(t, "the secret after a new URL", r.destination(id).Secret.Value, *second.SigningSecret)
	equal(t, "the secret changed", *second.SigningSecret != *first.SigningSecret, true)
	equal(t, "an empty list subscribes", r.catalog.Channels.Get(id).Subscribes("wallet.created"), false)

	r.api("GET /channels", "").want(200, `"items":[]`)
	r.api("POST /channels/"+id+"/actions/disable", "").want(404)
	r.api("DELETE /channels/"+id, "").want(404)
}

func TestConcurrentSetUpsAgreeOnTheSecret(t *testing.T) {
	r := setup(t)
	replicas, answers := []*replica{r, r.start()}, make([]reply, 8)
	var puts sync.WaitGroup
	for i := range answers {
		puts.Go(func() { answers[i] = replicas[i%2].api("PUT /webhooks/outbound", `{"url":"`+hook+`"}`) })
	}
	puts.Wait()
	var shown []string
	for _, answer := range answers {
		if made := as[model.Outbound](answer.want(200)).SigningSecret; made != nil {
			shown = append(shown, *made)
		}
	}
	equal(t, "the secrets shown", strings.Join(shown, " "), r.destination(catalog.OutboundID(r.ProjectID)).Secret.Value)
}

func TestOutboundTest(t *testing.T) {
	r := setup(t)
	r.api("POST /webhooks/outbound/test", "").want(409)
	r.api("PUT /webhooks/outbound", `{"url":"`+hook+`","subscribedEventTypes":["wallet.created"]}`).want(200)
	queued := as[model.QueuedDelivery](r.api("POST /webhooks/outbound/test", "").want(202))
	n := messages[pb.Batch](r, broker.StreamNotifications)[0].body.GetDeliveries()[0].GetNotification()
	equal(t, "the id", n.GetId(), queued.ID)
	equal(t, "the channel", n.GetChannelId(), catalog.OutboundID(r.ProjectID))
	equal(t, "the event", n.GetEvent().GetEventType()+" "+n.GetEvent().GetEntityId(), "webhook.test "+r.ProjectID)
}

func TestEventCatalogAndEgressIPs(t *testing.T) {
	r := setup(t, func(cfg *Config) { cfg.EgressIPs = []string{"203.0.113.7"} })
	r.api("GET /webhooks/egress-ips", "").want(200, `"items":["203.0.113.7"]`)
	r.api("GET /webhooks/events/catalog", "").want(200, events.Names(r.catalog.EventTypes)...).
		want(200, `"required":["vaultAccountId","assetId"]`, `"enum":["Active"]`, `"type":["string","null"]`)
}

func TestDeliveriesAndRetry(t *testing.T) {
	r := setup(t)
	r.api("PUT /webhooks/outbound", `{"url":"`+hook+`"}`).want(200)
	pending, dead, done := r.recordEvent(), r.recordEvent(failedForNow, failedForGood), r.recordEvent(succeeded)
	notification := r.recordNotification(r.channel().Item.ID, failedForGood)

	r.api("GET /webhooks/deliveries", "").want(200, pending, dead, done).without(notification)
	r.api("GET /webhooks/deliveries?status=dead", "").want(200, dead).without(pending, done)
	r.api("GET /webhooks/deliveries?status=held", "").wantInvalid("status")
	r.api("GET /webhooks/deliveries/"+notification, "").want(404)
	r.api("GET /webhooks/deliveries/"+pending, "").want(200, `"lastAttemptAt":null,"lastError":null`, `"deliveredAt":null`, `"attempts":[]`)
	r.api("GET /webhooks/deliveries/"+dead, "").want(200, `"eventType":"balance.updated","entityType":"balance","entityId":"7:ETH","status":"dead","attemptCount":2`,
		`"payload":"{\"eventType\":`, `"attemptNumber":2,"requestUrl":"`+hook+`","httpStatusCode":null,"responseBody":null,"errorMessage":"connection refused"`)

	for id, status := range map[string]int{pending: 409, done: 409, notification: 404, dead: 202} {
		r.api("POST /webhooks/deliveries/"+id+"/retry", "").want(status)
	}
	r.api("POST /notifications/"+done+"/actions/resend", "").want(404)
	equal(t, "what was resent", strings.Join(r.resent(), " "), dead)

	r.api("GET /notifications", "").want(200, notification).without(dead)
	r.api("GET /notifications?kind=any", "").want(200, notification, dead)
	r.api("GET /notifications/"+dead, "").want(200, `"kind":"event"`)
	channelsOnly := r.key(catalog.KeyAPI, func(k *catalog.Key) { k.Permissions = []string{"api:notification:read"} })
	r.send(channelsOnly, "GET /notifications?kind=event", "").want(403)
	r.send(channelsOnly, "GET /notifications/"+dead, "").want(404)
}
