package api

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/idempotency"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/secret"
)

const (
	once       = "Idempotency-Key"
	newChannel = `{"config":{"url":"` + hook + `","headers":{"X-Token":"header hush"}}}`
)

func TestRepeatGetsTheStoredAnswer(t *testing.T) {
	a := setup(t)
	b := a.start()
	body := `{"value":"` + alice + `"}`
	a.api("POST /addresses", `{"value":"0xbad"}`, once, "k").want(400)
	first := a.api("POST /addresses", body, once, "k").want(201)
	a.api("DELETE /addresses/"+alice, "").want(204)
	a.stop()

	a.advance(24*time.Hour - time.Minute)
	repeat := b.api("POST /addresses", body, once, "k").want(201, first.body)
	equal(t, "Idempotent-Replayed", repeat.header.Get("Idempotent-Replayed"), "true")
	b.api("POST /addresses", `{"value":"`+bob+`"}`, once, "k").want(422)
	b.send(b.key(catalog.KeyAPI, func(k *catalog.Key) { k.Permissions = nil }), "POST /addresses", body, once, "k").want(403)
	a.advance(2 * time.Minute)
	b.api("POST /addresses", body, once, "k").want(409)
	equal(t, "the addresses made again", b.catalog.Addresses.Count(b.ProjectID), 0)

	// The key is the project's and the route's.
	b.api("POST /channels", newChannel, once, "k").want(201)
	b.send(must(b.catalog.CreateWorkspace(t.Context(), "Other")).APIKey, "POST /addresses", body, once, "k").want(201)
	b.api("POST /addresses", body, once, strings.Repeat("k", 256)).wantInvalid(once)
}

func TestSecretsAreReplayedBrieflyAndWhileCurrent(t *testing.T) {
	a := setup(t)
	b := a.start()
	first := a.api("POST /channels", newChannel, once, "late").want(201)
	a.advance(35 * time.Second)
	b.api("POST /channels", newChannel, once, "late").want(201, first.body)
	a.advance(35 * time.Second)
	b.api("POST /channels", newChannel, once, "late").want(409)

	rotate := "POST /channels/" + itemOf[model.Channel](a.api("POST /channels", newChannel, once, "k")).ID + "/webhook-secrets/actions/rotate"
	rotated := a.api(rotate, "", once, "k").want(200)
	b.api("POST /channels", newChannel, once, "k").want(409)
	b.api(rotate, "", once, "k").want(200, rotated.body)
	a.api(rotate, "").want(200)
	b.api(rotate, "", once, "k").want(409)

	keys, body := "/workspaces/"+a.WorkspaceID+"/keys", `{"type":"management","permissions":["mgt:member:write"]}`
	key := a.manage("POST "+keys, body, once, "k").want(201)
	b.manage("POST "+keys, body, once, "k").want(201, key.body)
	b.send(a.key(catalog.KeyManagement, func(k *catalog.Key) { k.Permissions = []string{"mgt:key:write"} }), "POST "+keys, body, once, "k").want(403)
	a.manage("DELETE "+keys+"/"+itemOf[model.Key](key).ID, "").want(204)
	b.manage("POST "+keys, body, once, "k").want(409)

	members, body := "/workspaces/"+a.WorkspaceID+"/members", `{"email":"ada@example.com","role":"admin"}`
	member := a.manage("POST "+members, body, once, "k").want(201)
	b.manage("POST "+members, body, once, "k").want(201, member.body)
	a.manage("DELETE "+members+"/"+itemOf[model.Member](member).ID, "").want(204)
	b.manage("POST "+members, body, once, "k").want(409)

	secrets := []string{as[model.CreatedChannel](first).WebhookSecret, as[model.CreatedKey](key).Key, as[model.InvitedMember](member).InvitationURL, "header hush", a.APIKey}
	reply{t: t, request: "the log", body: a.logs.String()}.without(secrets...)
	for _, name := range []string{broker.BucketIdempotency, broker.BucketCatalog} {
		bucket := a.broker.Bucket(name)
		for _, key := range must(bucket.Keys(t.Context())) {
			reply{t: t, request: name, body: string(must(bucket.Get(t.Context(), key)).Value())}.without(secrets...)
		}
	}
}

func TestConcurrentRepeatsMakeOneObject(t *testing.T) {
	r := setup(t)
	replicas, answers := []*replica{r, r.start()}, make([]reply, 12)
	var repeats sync.WaitGroup
	for i := range answers {
		repeats.Go(func() { answers[i] = replicas[i%2].api("POST /channels", newChannel, once, "k") })
	}
	repeats.Wait()
	stored := r.api("POST /channels", newChannel, once, "k").want(201)
	for _, answer := range answers {
		if answer.status == 409 {
			answer.wantRetryAfter()
		} else {
			answer.want(201, stored.body)
		}
	}
	equal(t, "the channels", len(r.catalog.Channels.All()), 1)
}

// crash makes a request and leaves its key as a replica would that died after the work, before it stored the answer.
func (r *replica) crash(key, tenant, request, body string) reply {
	ctx, bucket := r.t.Context(), r.broker.Bucket(broker.BucketIdempotency)
	_, path, _ := strings.Cut(request, " ")
	name := tenant + "\nk\n/v1" + path
	var claim []byte
	store := idempotency.Store{Broker: r.broker, Box: r.box, Now: r.service.cfg.now}
	_, _, err := store.Do(ctx, idempotency.Request{Name: name, Body: []byte(body), Run: func(context.Context, idempotency.Operation) ([]byte, error) {
		claim = must(bucket.Get(ctx, broker.Token(name))).Value()
		return nil, context.Canceled
	}})
	equal(r.t, "the first run's error", err, context.Canceled)
	lost := r.send(key, request, body, once, "k")
	must(bucket.Put(ctx, broker.Token(name), claim))
	return lost
}

func TestRepeatAfterACrashFindsWhatWasMade(t *testing.T) {
	a := setup(t)
	b := a.start()
	channel := a.channel()
	path, workspace := "POST /channels/"+channel.Item.ID, "POST /workspaces/"+a.WorkspaceID
	dead := a.recordNotification(channel.Item.ID, failedForGood)
	repeat := func(key, tenant, request, body string) (lost, again reply) {
		lost = a.crash(key, tenant, request, body)
		b.send(key, request, body, once, "k").want(409, "still running").wantRetryAfter()
		a.advance(30 * time.Second)
		again = b.send(key, request, body, once, "k").want(lost.status)
		equal(t, "the class of "+request, again.status/100, 2)
		return lost, again
	}

	for _, tc := range []struct{ key, tenant, request, body string }{
		{a.APIKey, a.ProjectID, "POST /channels", newChannel},
		{a.APIKey, a.ProjectID, "POST /subscriptions", `{"channel_id":"` + channel.Item.ID + `","trigger":{"kind":"block"}}`},
		{a.APIKey, a.ProjectID, "POST /addresses", `{"value":"` + alice + `"}`},
		{a.APIKey, a.ProjectID, importPath, alice + "\n" + bob},
		{a.APIKey, a.ProjectID, path + "/webhook-secrets/actions/rotate", ""},
		{a.APIKey, a.ProjectID, "POST /notifications/" + dead + "/actions/resend", ""},
		{a.APIKey, a.ProjectID, path + "/actions/test", ""},
		{a.ManagementKey, a.WorkspaceID, workspace + "/projects", `{"name":"Second"}`},
	} {
		lost, again := repeat(tc.key, tc.tenant, tc.request, tc.body)
		equal(t, "the repeat of "+tc.request, again.body, lost.body)
	}
	equal(t, "the secret before the one rotation", b.destination(channel.Item.ID).Previous.Value, channel.WebhookSecret)
	equal(t, "the resends", len(b.resent()), 1)
	equal(t, "the tests", must(b.broker.Info(t.Context(), broker.StreamNotifications)).Msgs, 1)

	lost, again := repeat(a.ManagementKey, a.WorkspaceID, "POST /projects/"+a.ProjectID+"/keys", `{"permissions":["api:channel:read"]}`)
	equal(t, "the key's id", itemOf[model.Key](again).ID, itemOf[model.Key](lost).ID)
	b.send(as[model.CreatedKey](lost).Key, "GET /channels", "").want(401)
	b.send(as[model.CreatedKey](again).Key, "GET /channels", "").want(200)

	_, again = repeat(a.ManagementKey, a.WorkspaceID, workspace+"/members", `{"email":"ada@example.com","role":"admin"}`)
	link := as[model.InvitedMember](again).InvitationURL
	equal(t, "the members", len(b.catalog.Members.All()), 1)
	equal(t, "the stored invitation", b.catalog.Members.All()[0].InvitationHash, secret.Hash(link[strings.LastIndex(link, ".")+1:]))
}
