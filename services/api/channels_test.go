package api

import (
	"crypto/ed25519"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/family"
	"github.com/chainbell/chainbell/services/internal/payload"
	"github.com/chainbell/chainbell/services/internal/record"
	"github.com/chainbell/chainbell/services/internal/secret"
)

func TestChannelLife(t *testing.T) {
	r := setup(t)
	created := r.channel()
	id, path := created.Item.ID, " /channels/"+created.Item.ID
	equal(t, "the secret is well formed", regexp.MustCompile(`^vilna_whsec_[0-9A-Za-z]{30}$`).MatchString(created.WebhookSecret), true)
	r.start().api("GET"+path, "").without(created.WebhookSecret).want(200, `"status":"active","disabled_reason":null`,
		`"payload_version":"v2","max_attempts":10,"headers":{},"max_in_flight":64,"rate_limit":null,"extra_signatures":[]`)

	r.api("PATCH"+path, `{"config":{"max_attempts":3,"rate_limit":50}}`, "Content-Type", "application/merge-patch+json").want(200, `"max_attempts":3`, `"rate_limit":50`, "Deposits")
	r.api("PATCH"+path, `{"name":"Renamed","config":{"rate_limit":null}}`).want(200, `"max_attempts":3`, `"rate_limit":null`, "Renamed")
	r.api("PATCH"+path, `{"config":{"url":null}}`).wantInvalid("config.url")
	r.api("PATCH"+path, `{"config":{"retries":null}}`).wantInvalid("config.retries")
	r.api("PATCH"+path, `{"config":{"max_attempts":"3"}}`).wantInvalid("config.max_attempts")
	r.api("PATCH"+path, ``).wantInvalid("body")
	equal(t, "the epoch with the URL unchanged", r.catalog.Channels.Get(id).Epoch, 0)
	r.api("PATCH"+path, `{"config":{"url":"`+hook+`/2"}}`).want(200)
	equal(t, "the epoch after a new URL", r.catalog.Channels.Get(id).Epoch, 1)

	r.api("POST"+path+"/actions/disable", "").want(200, `"status":"disabled","disabled_reason":"manual"`)
	r.api("POST"+path+"/actions/enable", `{"now":true}`).wantInvalid("now")
	r.api("POST"+path+"/actions/enable", "{}").want(200, `"status":"active"`)
	equal(t, "the epoch after enabling", r.catalog.Channels.Get(id).Epoch, 2)

	r.api("DELETE"+path, "").want(204)
	r.api("GET"+path, "").want(404)
	r.api("POST"+path+"/actions/enable", "").want(404)
	r.api("GET /channels", "").want(200, `"items":[]`)
}

func TestChannelFaults(t *testing.T) {
	r := setup(t)
	var many []string
	for i := range 21 {
		many = append(many, fmt.Sprintf(`"X-%d":"hush"`, i))
	}
	for config, field := range map[string]string{
		`"kind":"email"`:                              "kind",
		`"payload_version":"v3"`:                      "payload_version",
		`"max_attempts":0`:                            "max_attempts",
		`"max_attempts":11`:                           "max_attempts",
		`"max_in_flight":1025`:                        "max_in_flight",
		`"rate_limit":0`:                              "rate_limit",
		`"extra_signatures":["rsa"]`:                  "extra_signatures[0]",
		`"secret":"hush"`:                             "secret",
		`"headers":{"X-Foo":"hush","x-foo":"hush"}`:   "headers.X-Foo",
		`"headers":{"X-Foo":"hush\r\nX-Bar: 1"}`:      "headers.X-Foo",
		`"headers":{"X-Foo":["hush"]}`:                "headers.X-Foo",
		`"headers":{"X-Foo":"****"}`:                  "headers.X-Foo",
		`"headers":{"x-WEBHOOK-signature":"hush"}`:    "headers.x-WEBHOOK-signature",
		`"headers":{` + strings.Join(many, ",") + `}`: "headers",
	} {
		r.api("POST /channels", `{"config":{"url":"`+hook+`",`+config+`}}`).wantInvalid("config." + field).without("hush")
	}
	for _, url := range []string{
		"", "example.com", "http://u:hush@example.com", "https://u:hush@127.0.0.1/", "https://[::ffff:10.0.0.1]/", "https://localhost/", "https://****@example.com", "https://u:hush@exa mple.com",
	} {
		r.api("POST /channels", `{"config":{"url":"`+url+`"}}`).wantInvalid("config.url").without("hush")
	}
	r.api("POST /channels", `{"config":{"url":"https://10.1.2.3/allowed","headers":{`+strings.Join(many[:20], ",")+`}}}`).want(201)
}

func TestMaskedValuesLeaveTheOriginals(t *testing.T) {
	r := setup(t)
	const url = "https://user:hush@example.com/a?path=x%2Fy"
	created := r.api("POST /channels", `{"config":{"url":"`+url+`","headers":{"X-Token":"hush","X-Old":"hush"}}}`).
		want(201, `"https://****@example.com/a?path=****"`, `"X-Token":"****"`).without("hush")
	channel := itemOf[model.Channel](created)
	path := "PATCH /channels/" + channel.ID

	r.api(path, string(must(model.Encode(channel)))).want(200).without("hush")
	equal(t, "the URL", r.destination(channel.ID).URL, url)
	r.api(path, `{"config":{"url":"https://****@example.com/b?path=****","headers":{"X-Old":null,"X-New":"new"}}}`).want(200)
	equal(t, "the URL with another path", r.destination(channel.ID).URL, strings.Replace(url, "/a", "/b", 1))
	equal(t, "the headers", fmt.Sprint(r.destination(channel.ID).Headers), "map[X-New:new X-Token:hush]")
	r.api(path, `{"config":{"headers":{"x-token":"again"}}}`).wantInvalid("config.headers.x-token")
	for _, elsewhere := range []string{"https://****@other.example.com/b", "https://****@example.com:8443/b", "https://other.example.com/?path=****"} {
		r.api(path, `{"config":{"url":"`+elsewhere+`"}}`).wantInvalid("config.url")
	}
}

func TestConcurrentPatchesAllApply(t *testing.T) {
	r := setup(t)
	replicas, id := []*replica{r, r.start()}, r.channel().Item.ID
	var patches sync.WaitGroup
	for i := range 10 {
		patches.Go(func() {
			replicas[i%2].api("PATCH /channels/"+id, fmt.Sprintf(`{"config":{"headers":{"X-%d":"v"}}}`, i))
		})
	}
	patches.Wait()
	equal(t, "the headers", len(itemOf[model.Channel](r.api("GET /channels/"+id, "")).Config.Headers), 10)
}

func TestRotation(t *testing.T) {
	r := setup(t)
	created := r.channel(`"extra_signatures":["standard","ed25519"]`)
	id, path := created.Item.ID, " /channels/"+created.Item.ID+"/webhook-secrets"
	equal(t, "the standard form", created.StandardSecret, secret.StandardForm(created.WebhookSecret))
	public := hex.EncodeToString(ed25519.NewKeyFromSeed(r.destination(id).Ed25519Seed)[ed25519.SeedSize:])
	r.api("GET"+path, "").want(200, secret.MaskWebhookSecret(created.WebhookSecret), `"previous":null`, public).without(created.WebhookSecret)

	second := as[model.RotatedSecret](r.api("POST"+path+"/actions/rotate", "").want(200, public, `"whsec_`))
	third := as[model.RotatedSecret](r.api("POST"+path+"/actions/rotate", "").want(200))
	equal(t, "the current secret", r.destination(id).Secret.Value, third.WebhookSecret)
	equal(t, "the previous secret", r.destination(id).Previous.Value, second.WebhookSecret)
	equal(t, "the overlap", third.Item.Previous.ExpiresAt.Sub(third.Item.Current.CreatedAt), catalog.RotationOverlap)
	r.advance(catalog.RotationOverlap)
	r.api("GET"+path, "").want(200, `"previous":null`)

	r.api("POST"+path+"/actions/rotate", "").want(200)
	r.api("DELETE"+path+"/previous", "").want(204)
	equal(t, "the previous secret", r.destination(id).Previous, nil)
	r.api("GET /channels/"+r.channel().Item.ID+"/webhook-secrets", "").want(200).without("ed25519")
}

func TestTestDeliveries(t *testing.T) {
	r := setup(t)
	id := r.channel().Item.ID
	path := "POST /channels/" + id + "/actions/"
	r.api(path+"disable", "").want(200)
	r.api(path+"test", `{"family":"cosmos"}`).wantInvalid("family")
	for i, name := range family.Names() {
		queued := as[model.QueuedNotification](r.api(path+"test", `{"family":"`+name+`"}`, "traceparent", traceparent).want(202))
		delivery := must(batch.Read(messages[pb.Batch](r, broker.StreamNotifications)[i].body))[0]
		n := delivery.GetNotification()
		equal(t, "the id", n.GetId(), queued.NotificationID)
		equal(t, "the channel", n.GetChannelId(), id)
		equal(t, "the v1 event", payload.Event(n, payload.V1), "transaction.detected")
		equal(t, "the trace is continued", strings.Contains(n.GetTraceparent(), traceID), true)

		body := payload.Render(n, delivery.Body.Record.GetData(), payload.V2)
		reply{t: t, body: string(body)}.want(0, `"subscription_id":null,"is_test":true`, `"family":"`+name+`"`, `"Test address"`)
		sample := must(record.ParseTransaction(body))
		equal(t, "the fault of the sample's address", address.Check(sample.Activity[0].Spelling), nil)
		equal(t, "the family of the sample's chain", r.catalog.Blockchains.Get(sample.ChainGID).Family, name)
	}
}

func TestPaging(t *testing.T) {
	r := setup(t)
	var ids []string
	for range 5 {
		ids = append([]string{r.channel().Item.ID}, ids...)
	}
	var got []string
	for cursor := new(""); cursor != nil; {
		page := as[model.List[model.Channel]](r.api("GET /channels?limit=2&cursor="+*cursor, "").want(200))
		for _, channel := range page.Items {
			got = append(got, channel.ID)
			r.api("DELETE /channels/"+channel.ID, "").want(204)
		}
		cursor = page.Meta.NextCursor
	}
	equal(t, "the channels", fmt.Sprint(got), fmt.Sprint(ids))
	for query, field := range map[string]string{"limit=0": "limit", "limit=101": "limit", "limit=ten": "limit", "cursor=abc": "cursor", "limit=%zz": "query"} {
		r.api("GET /channels?"+query, "").wantInvalid(field)
		r.api("GET /addresses?"+query, "").wantInvalid(field)
		r.api("GET /notifications?"+query, "").wantInvalid(field)
	}
}
