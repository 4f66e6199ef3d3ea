package test_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chainbell/chainbell/pkg/webhook"
	"github.com/chainbell/chainbell/test/harness"
)

// selfSigned makes a certificate for loopback that is its own authority, and its key, in PEM.
func selfSigned(t *testing.T, name string) (certificate, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	equal(t, "making a key", err, nil)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	equal(t, "making a certificate", err, nil)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	equal(t, "encoding a key", err, nil)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}

// outcomeOfTest sends a test to a channel, and returns its error, or "" for a success.
func outcomeOfTest(api harness.Client, channelID string) string {
	id := api.Must(202, "POST", "/channels/"+channelID+"/actions/test", "").Get("notification_id").Str
	return api.Await("/notifications/"+id, "item.attempt_count", "1").Get("item.attempts.0.error").Str
}

func TestMutualTLSWithAPrivateAuthority(t *testing.T) {
	t.Parallel()
	serverCertificate, serverKey := selfSigned(t, "receiver")
	certificate, key := selfSigned(t, "chainbell")
	pair, err := tls.X509KeyPair([]byte(serverCertificate), []byte(serverKey))
	equal(t, "the server's pair", err, nil)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
	server.TLS.ClientCAs.AppendCertsFromPEM([]byte(certificate))
	server.StartTLS()
	t.Cleanup(server.Close)

	in := harness.Serve(t)
	api, sh := in.API(), shellBeside(t, in)
	id := sh.json("channels", "create", server.URL, "--tls-ca", sh.file(serverCertificate), "--tls-certificate", sh.file(certificate), "--tls-key", sh.file(key)).Get("item.id").Str
	equal(t, "with everything", outcomeOfTest(api, id), "")
	// Another channel has neither this one's authority nor its connections.
	sh.says(outcomeOfTest(api, api.Channel(server.URL).ID), "not trusted")

	shown := api.Must(200, "GET", "/channels/"+id, "").Get("item.config")
	equal(t, "the key", shown.Get("tls.client_key").Str, "****")
	api.Must(200, "PATCH", "/channels/"+id, `{"config":`+shown.Raw+`}`)
	equal(t, "after the masked key was sent back", outcomeOfTest(api, id), "")
	refusal := api.Must(400, "PATCH", "/channels/"+id, `{"config":{"tls":{"client_key":`+harness.Quote(serverKey)+`}}}`)
	equal(t, "the fault", refusal.Get("fields.0.name").Str, "config.tls.client_key")
	api.Must(200, "PATCH", "/channels/"+id, `{"config":{"tls":{"client_key":null,"client_certificate":null}}}`)
	equal(t, "fails with no certificate", outcomeOfTest(api, id) != "", true)
	equal(t, "after --remove-tls", sh.json("channels", "update", id, "--remove-tls").Get("config.tls").Exists(), false)
}

func TestOAuthTokensAreCachedAndFetchedAgainAfterA401(t *testing.T) {
	t.Parallel()
	const clientSecret = "the-clients-secret"
	var issued, valid atomic.Int64
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if id, secret, _ := r.BasicAuth(); id != "client" || secret != clientSecret || r.FormValue("grant_type") != "client_credentials" || r.FormValue("scope") != "a b" {
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = io.WriteString(w, `{"error":"invalid_client"}`)
			return
		}
		valid.Store(issued.Add(1))
		_, _ = fmt.Fprintf(w, `{"access_token":"access-token-%d","token_type":"Bearer","expires_in":3600}`, issued.Load())
	}))
	t.Cleanup(tokens.Close)
	receiver := harness.NewReceiver(t).Answering(func(w http.ResponseWriter, r *http.Request, _ harness.Request) {
		if r.Header.Get("Authorization") != fmt.Sprint("Bearer access-token-", valid.Load()) {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, r.Header.Get("Authorization"))
	})

	in := harness.Serve(t)
	api := in.API()
	channel := api.Watch(wallet, receiver.URL, `"max_attempts":1,"oauth2":{"token_url":"`+tokens.URL+`","client_id":"client","client_secret":"`+clientSecret+`","scopes":["a","b"]}`)
	for round := range 2 {
		in.Ingest().Publish(harness.Deposits(30*round, 30*round+30, wallet)...)
		api.Await("/notifications?status=delivered&limit=100", "items.#", fmt.Sprint(30*round+30))
		equal(t, "tokens issued", issued.Load(), int64(round+1))
		valid.Store(0)
	}
	for _, text := range []string{api.Must(200, "GET", "/channels/"+channel.ID+"/logs", "").Raw, api.Must(200, "GET", "/channels", "").Raw, in.Serve.Output()} {
		equal(t, "a secret is shown", strings.Contains(text, "access-token") || strings.Contains(text, clientSecret), false)
	}

	patch := func(status int, oauth2 string) string {
		return api.Must(status, "PATCH", "/channels/"+channel.ID, `{"config":{"oauth2":`+oauth2+`}}`).Get("fields.0.name").Str
	}
	equal(t, "another host", patch(400, `{"token_url":"`+receiver.URL+`"}`), "config.oauth2.client_secret")
	equal(t, "a blocked host", patch(400, `{"token_url":"https://10.0.0.1/","client_secret":"x"}`), "config.oauth2.token_url")
	patch(200, `{"client_secret":"wrong"}`)
	equal(t, "the cause", outcomeOfTest(api, channel.ID), "no token from token_url: it answered 401 invalid_client")
}

func TestAnImportedSecretSigns(t *testing.T) {
	t.Parallel()
	const imported = "sixteen-letters!"
	api, receiver := harness.Serve(t).API(), harness.NewReceiver(t)
	create := func(status int, secret string) harness.Reply {
		return api.Must(status, "POST", "/channels", `{"webhook_secret":"`+secret+`","config":{"url":"`+receiver.URL+`"}}`)
	}
	equal(t, "a short one is quoted", strings.Contains(create(400, imported[1:]).Raw, imported[1:]), false)
	id := create(201, imported).Get("item.id").Str
	outcomeOfTest(api, id)
	got := receiver.Expect(1)[0]
	equal(t, "the signature", webhook.Verify(got.Body, got.Header.Get("X-Webhook-Signature"), imported, time.Now()), nil)
	equal(t, "the mask", api.Must(200, "GET", "/channels/"+id+"/webhook-secrets", "").Get("item.current.mask").Str, "****")
	api.Must(400, "PATCH", "/channels/"+id, `{"webhook_secret":"`+imported+`"}`)
}
