package test_test

import (
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"
	stripe "github.com/stripe/stripe-go/v85/webhook"

	"github.com/chainbell/chainbell/test/harness"
)

func TestRepliesOfEveryKindAreRecorded(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t, "--retry-schedule", "100ms")
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	fmt.Fprint(zipper, "hello")
	zipper.Close()
	elsewhere := harness.NewReceiver(t)
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	t.Cleanup(untrusted.Close)

	body := func(status int, text string, headers ...string) harness.Answer {
		return func(w http.ResponseWriter, _ *http.Request, _ harness.Request) {
			for i := 0; i < len(headers); i += 2 {
				w.Header().Set(headers[i], headers[i+1])
			}
			w.WriteHeader(status)
			fmt.Fprint(w, text)
		}
	}
	endless := func(chunk string, pause time.Duration) harness.Answer {
		return func(w http.ResponseWriter, r *http.Request, _ harness.Request) {
			for end := time.Now().Add(harness.Timeout); r.Context().Err() == nil && time.Now().Before(end); time.Sleep(pause) {
				fmt.Fprint(w, chunk)
				w.(http.Flusher).Flush()
			}
		}
	}
	raw := func(text string) harness.Answer {
		return func(w http.ResponseWriter, _ *http.Request, _ harness.Request) {
			conn, _, _ := w.(http.Hijacker).Hijack()
			fmt.Fprint(conn, text)
			conn.Close()
		}
	}

	cases := []struct {
		name, url    string
		answer       harness.Answer
		status       int64
		reply, cause string
	}{
		{name: "gzip", answer: body(200, zipped.String(), "Content-Encoding", "gzip"), status: 200, reply: "\x1f\uFFFD"},
		{name: "NUL and invalid UTF-8", answer: body(500, "a\x00b\xffc"), status: 500, reply: "a\x00b\uFFFDc", cause: "500"},
		{name: "endless", answer: endless(strings.Repeat("x", 1<<16), 0), status: 200, reply: strings.Repeat("x", 4096)},
		{name: "dripping", answer: endless("x", time.Second), status: 200, reply: "x"},
		{name: "204", answer: harness.Status(204), status: 204},
		{name: "301", answer: body(301, "", "Location", elsewhere.URL), status: 301, cause: "redirect"},
		{name: "302", answer: body(302, "", "Location", elsewhere.URL), status: 302, cause: "redirect"},
		{name: "307", answer: body(307, "", "Location", elsewhere.URL), status: 307, cause: "redirect"},
		{name: "not HTTP", answer: raw("\xff\x00 nonsense\r\n\r\n"), cause: "malformed"},
		{name: "closed", answer: raw(""), cause: "closed the connection"},
		{name: "refused", url: "http://" + harness.FreeAddr(t), cause: "connection refused"},
		{name: "bad certificate", url: untrusted.URL, cause: "certificate"},
		// The resolver refuses a name with an empty label by itself, so no query leaves the machine.
		{name: "no such name", url: "http://no..such.invalid/", cause: "did not resolve"},
	}
	for i, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			api := in.API()
			api.T = t
			if tc.url == "" {
				tc.url = harness.NewReceiver(t).Answering(tc.answer).URL
			}
			channel := api.Watch(harness.Address(i), tc.url, `"max_attempts":2`)
			in.Ingest().Publish(harness.Deposit(i, harness.Address(i)))
			status, attempts := "delivered", int64(1)
			if tc.cause != "" {
				status, attempts = "dead", 2
			}
			api.Await("/notifications?channel_id="+channel.ID, "items.0.status", status)
			logs := api.Must(200, "GET", "/channels/"+channel.ID+"/logs", "")
			equal(t, "attempts", logs.Get("items.#").Int(), attempts)
			last := logs.Get("items.0")
			equal(t, "status_code", last.Get("status_code").Int(), tc.status)
			if got := last.Get("response_body").Str; !strings.HasPrefix(got, tc.reply) || len(got) > 4096 {
				t.Errorf("response_body = %.80q (%d bytes)", got, len(got))
			}
			if got := last.Get("error").Str; !strings.Contains(got, tc.cause) {
				t.Errorf("error = %q, want it to hold %q", got, tc.cause)
			}
		})
	}
	elsewhere.Expect(0)
}

func TestPayloadsArriveAsPublished(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t, "--retry-schedule", "100ms")
	api, receiver := in.API(), harness.NewReceiver(t).Answering(harness.Status(500))
	channel := api.Watch(wallet, receiver.URL, `"max_attempts":2`)
	const label = `<b>Кошелёк</b> & "🔔"`
	api.Track(label, wallet)
	extra := `"big":` + strings.Repeat("9", 78) + `,"tenths":1.10,"thousand":1e3,"text":"<a> & 🚀 привет \u003c \/",`
	record := harness.Tx{Txid: harness.Txid(1), Address: wallet, Block: harness.Block{Height: 1}, Extra: extra}.String()
	in.Ingest().Publish(record)

	api.Await("/channels/"+channel.ID, "item.status", "disabled")
	requests := receiver.Expect(2)
	for _, r := range requests {
		equal(t, "body", string(r.Body), string(requests[0].Body))
		equal(t, "item", `{"item":`+r.Get("item").Raw+`}`, record)
		equal(t, "label", r.Get("references.addresses."+wallet).Raw, harness.Quote(label))
		equal(t, "signature's error", stripe.ValidatePayload(r.Body, r.Header.Get("X-Webhook-Signature"), channel.Secret), nil)
	}
	equal(t, "stored payload", api.Await("/notifications/"+requests[0].EventID(), "item.status", "dead").Get("item.payload").Raw, string(requests[0].Body))
}

func TestTheLargestRecordWithLongLabelsIsDeliveredAndRetried(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t, "--retry-schedule", "100ms")
	api, receiver := in.API(), harness.NewReceiver(t).Answering(harness.Status(500))
	api.Subscribe(api.Channel(receiver.URL, `"max_attempts":2`), harness.OnBlock)
	random := rand.NewChaCha8([32]byte{})
	var entries, items []string
	for size := 0; size < 766<<10; {
		label := make([]byte, 128)
		_, _ = random.Read(label)
		address := harness.Address(len(entries))
		items = append(items, fmt.Sprintf(`{"value":%q,"label":"%x"}`, address, label))
		entries = append(entries, fmt.Sprintf(`{"address":%q,"asset_gid":"eip155:1/slip44:60","direction":"in","delta":{"base":"1"}}`, address))
		size += len(entries[len(entries)-1]) + 1
	}
	api.Must(200, "POST", "/addresses/actions/import", `{"items":[`+strings.Join(items, ",")+`]}`)
	in.Ingest().Publish(`{"item":{"chain_gid":"eip155:1","txid":"0x01","created_at":"2026-01-01T00:00:00Z","activity":[` + strings.Join(entries, ",") +
		`],"details":{"family":"evm","block":{"block_hash":"0x02","block_height":1}}}}`)

	requests := receiver.Expect(2)
	equal(t, "labels", len(requests[1].Get("references.addresses").Map()), len(items))
	equal(t, "same bytes", bytes.Equal(requests[0].Body, requests[1].Body), true)
	api.Await("/notifications", "items.0.status", "dead")
}

func TestAReplyThatQuotesTheURLIsMasked(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	receiver := harness.NewReceiver(t).Answering(func(w http.ResponseWriter, r *http.Request, _ harness.Request) {
		user, _, _ := r.BasicAuth()
		_, _ = fmt.Fprint(w, r.URL, " ", r.URL.Query().Get("token"), " ", user)
	})
	channel := in.API().Watch(wallet, strings.Replace(receiver.URL, "//", "//token-as-user@", 1)+"/hook?token=secret%2Fvalue&bare-secret=")
	in.Ingest().Publish(harness.Deposit(1, wallet))
	logs := in.API().Await("/channels/"+channel.ID+"/logs", "items.#", "1")
	equal(t, "the stored reply", logs.Get("items.0.response_body").Str, "/hook?token=****&**** **** ****")
}

func TestCredentialsHeadersAndSignatures(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t, "--log-level", "debug")
	api := in.API()
	// An endpoint in debugging mode sends the request's headers back.
	receiver := harness.NewReceiver(t).Answering(func(w http.ResponseWriter, r *http.Request, _ harness.Request) { _ = r.Header.Write(w) })
	const password, token, uri = "p@ss-word-1234", "token-5678-abcdefgh", "/hook%2Fa?next=a%2Fb&x=1+2&x=%zz"
	url := strings.Replace(receiver.URL, "//", "//user:p%40ss-word-1234@", 1) + uri
	channel := api.Watch(wallet, url, `"headers":{"x-token":"`+token+`"},"extra_signatures":["ed25519","standard"]`)
	path, secrets := "/channels/"+channel.ID+"/webhook-secrets", []string{channel.Secret}
	publicKey, err := hex.DecodeString(api.Must(200, "GET", path, "").Get("item.ed25519_public_key").Str)
	if err != nil || len(publicKey) != ed25519.PublicKeySize {
		t.Fatalf("the public key is %x (%v)", publicKey, err)
	}

	// check sends a deposit, and expects exactly the last n secrets to verify it.
	sent := 0
	check := func(n int) {
		t.Helper()
		const traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
		in.Ingest().Must(202, "POST", "/ingest/transactions", harness.Deposit(sent, wallet), "traceparent", traceparent, "baggage", "user=1")
		sent++
		r := receiver.Expect(sent)[sent-1]
		equal(t, "URI", r.URI, uri)
		equal(t, "Authorization", r.Header.Get("Authorization"), "Basic "+base64.StdEncoding.EncodeToString([]byte("user:"+password)))
		equal(t, "X-Token", r.Header.Get("X-Token"), token)
		equal(t, "trace", r.Header.Get("Traceparent")[:35]+r.Header.Get("Baggage"), traceparent[:35])
		signature := r.Header.Get("X-Webhook-Signature")
		for i, secret := range secrets {
			verifier, err := standard.NewWebhook("whsec_" + base64.StdEncoding.EncodeToString([]byte(secret)))
			if err != nil {
				t.Fatal(err)
			}
			want := i >= len(secrets)-n
			equal(t, "v1 by secret "+strconv.Itoa(i), stripe.ValidatePayload(r.Body, signature, secret) == nil, want)
			equal(t, "standard by secret "+strconv.Itoa(i), verifier.Verify(r.Body, r.Header) == nil, want)
		}
		entries := strings.Split(signature, ",")
		v2, _ := hex.DecodeString(strings.TrimPrefix(entries[len(entries)-1], "v2="))
		equal(t, "ed25519", ed25519.Verify(publicKey, append([]byte(entries[0][2:]+"."), r.Body...), v2), true)
	}
	check(1)
	for range 2 {
		secrets = append(secrets, api.Must(200, "POST", path+"/actions/rotate", "", "Idempotency-Key", strconv.Itoa(sent)).Get("webhook_secret").Str)
		check(2)
	}
	api.Must(204, "DELETE", path+"/previous", "")
	check(1)

	_, other := in.NewProject()
	outbound := api.Must(200, "PUT", "/webhooks/outbound", `{"url":`+harness.Quote(url)+`}`).Get("signingSecret").Str
	api.Await("/notifications?status=delivered", "items.#", "4")
	shown := api.Must(200, "GET", "/channels/"+channel.ID+"/logs", "").Raw + api.Must(200, "GET", "/channels", "").Raw
	in.Serve.Stop()
	places := storedFiles(t, in.DataDir)
	places["answers"] = shown
	// The first run prints its credentials once.
	_, places["log"], _ = strings.Cut(in.Serve.Output(), in.IngestKey)
	secrets = append(secrets, outbound, other.Key, in.APIKey, in.ManagementKey, in.IngestKey, token, "ss-word-1234", base64.StdEncoding.EncodeToString([]byte("user:"+password)))
	for place, content := range places {
		for i, secret := range secrets {
			if strings.Contains(content, secret) {
				t.Errorf("%s holds secret %d", place, i)
			}
		}
	}
}

func TestDeliveriesGoThroughTheProxy(t *testing.T) {
	t.Parallel()
	proxy, direct := harness.NewReceiver(t), harness.NewReceiver(t)
	in := harness.Serve(t, "--egress-proxy", proxy.URL, "--egress-ips", "203.0.113.7, 2001:db8::/64")
	in.API().Watch(wallet, direct.URL+"/hook")
	in.Ingest().Publish(harness.Deposit(1, wallet))
	equal(t, "what the proxy was asked for", proxy.Expect(1)[0].URI, direct.URL+"/hook")
	direct.Expect(0)
	if got := in.API().Must(200, "GET", "/webhooks/egress-ips", "").Raw; !strings.Contains(got, `"203.0.113.7"`) || !strings.Contains(got, `"2001:db8::/64"`) {
		t.Errorf("the egress addresses are %s", got)
	}
}

// The blocked address here is the test's own receiver, so even a broken guard contacts nothing else.
func TestATightenedGuardStopsAnExistingChannel(t *testing.T) {
	t.Parallel()
	in, receiver := harness.Serve(t), harness.NewReceiver(t)
	channel := in.API().Watch(wallet, receiver.URL)
	in.Serve.Args = in.Serve.Args[:len(in.Serve.Args)-2]
	in.Serve.Restart()
	in.Ingest().Publish(harness.Deposit(1, wallet))
	if cause := in.API().Await("/channels/"+channel.ID+"/logs", "items.#", "1").Get("items.0.error").Str; !strings.Contains(cause, "blocked") {
		t.Errorf("error = %q", cause)
	}
	equal(t, "connections", receiver.Connections.Load(), 0)
	in.API().Must(400, "POST", "/channels", `{"name":"x","config":{"kind":"webhook","url":"`+receiver.URL+`"}}`)
}
