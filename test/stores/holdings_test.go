package stores_test

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chainbell/chainbell/pkg/webhook"
	"github.com/chainbell/chainbell/test/harness"
)

const (
	waiting, held   = 300, 20
	email, password = "ada@example.com", "correct horse battery"
	channelBody     = `{"name":"once","config":{"kind":"webhook","url":"http://127.0.0.1:9/unused"}}`
)

var (
	deposits, failing, disabled = harness.Address(1), harness.Address(2), harness.Address(3)
	// bare is tracked without its 0x, which format 1 stored as it came.
	bare = harness.Address(4)
)

// holdings are one of everything that an installation can be in the middle of.
type holdings struct {
	confirmed, retried, released *harness.Receiver
	secrets                      [2]string
	heldChannel, revokedKey      string
	// delivered is finished, and retry has failed once.
	delivered, retry harness.Request
	answer           harness.Reply
	browser          *http.Client
	killed           bool
}

func block(height int, address string, first, count int) (records []string) {
	for n := range count {
		records = append(records, harness.Tx{Txid: harness.Txid(first + n), Address: address, Block: harness.Block{Height: height}}.String())
	}
	return records
}

func fill(s *site) *holdings {
	t, api, ingest, management := s.t, s.api(), s.ingest(), s.client(s.ManagementKey)
	t.Helper()
	h := &holdings{confirmed: harness.NewReceiver(t), retried: harness.NewReceiver(t), released: harness.NewReceiver(t)}
	keys := "/projects/" + s.ProjectID + "/keys"
	key := management.Must(201, "POST", keys, `{"name":"leaked","permissions":["api:channel:read"]}`)
	addresses := []string{deposits, bare[2:]}
	for n := range 3000 {
		addresses = append(addresses, harness.Address(1000+n))
	}
	api.Track("customer", addresses...)

	channel := api.Channel(h.confirmed.URL, `"headers":{"X-Token":"private"}`)
	api.Subscribe(channel, `{"kind":"network"}`, `"filter":{"addresses":["`+deposits+`"]}`)
	h.secrets = [2]string{channel.Secret, api.Must(200, "POST", "/channels/"+channel.ID+"/webhook-secrets/actions/rotate", "").Get("webhook_secret").Str}
	h.heldChannel = api.Watch(disabled, h.released.URL).ID
	api.Must(200, "POST", "/channels/"+h.heldChannel+"/actions/disable", "")
	api.Watch(failing, h.retried.URL)
	h.answer = api.Must(201, "POST", "/channels", channelBody, "Idempotency-Key", "once")

	h.browser = newBrowser(t)
	link, err := url.Parse(management.Must(201, "POST", "/workspaces/"+s.WorkspaceID+"/members", `{"email":"`+email+`","role":"admin"}`).Get("invitation_url").Str)
	check(t, err)
	submit(t, h.browser, api.URL+link.Path, api.URL+link.Path, url.Values{"password": {password}, "again": {password}})

	ingest.Publish(block(100, deposits, 1000, waiting)...)
	ingest.Publish(append(block(100, disabled, 100, held), block(100, failing, 1, 1)...)...)
	ingest.Heads(harness.Heads("", 100, 103)...)
	h.delivered = h.retried.Await(1)[0]
	api.Await("/notifications/"+h.delivered.EventID(), "item.status", "delivered")
	api.Await("/notifications?status=held&limit=100", "items.#", "20")
	h.retried.Answering(harness.Status(500))
	ingest.Publish(block(100, failing, 2, 1)...)
	h.retry = h.retried.Await(2)[1]
	api.Await("/notifications/"+h.retry.EventID(), "item.status", "failed")

	h.revokedKey = key.Get("key").Str
	management.Must(204, "DELETE", keys+"/"+key.Get("item.id").Str, "")
	return h
}

// goOn expects a running site to have all the holdings, and to finish their work with nothing twice.
func (h *holdings) goOn(s *site) {
	t, api, ingest := s.t, s.api(), s.ingest()
	t.Helper()
	s.client(h.revokedKey).Must(401, "GET", "/channels", "")
	h.checkSecrets(s)
	h.retried.Answering(harness.Status(200))
	attempts := api.Await("/notifications/"+h.retry.EventID(), "item.status", "delivered").Get("item.attempts")
	equal(t, "the first attempt", attempts.Get("0.delivery_id").Str, h.retry.Header.Get("X-Webhook-Delivery-Id"))
	api.Await("/notifications/"+h.delivered.EventID(), "item.status", "delivered")

	// What is published again has the ids that it had, and so is not sent again.
	ingest.Publish(append(block(100, failing, 1, 2), block(100, deposits, 1000, 10)...)...)
	equal(t, "deposits confirmed early", len(h.confirmed.Requests()), 0)
	ingest.Heads(harness.Heads("", 104, 112)...)
	api.Must(200, "POST", "/channels/"+h.heldChannel+"/actions/enable", "")
	h.confirmed.Await(waiting)
	h.released.Await(held)
	late := harness.NewReceiver(t)
	api.Subscribe(api.Channel(late.URL), harness.OnBlock, `"filter":{"addresses":["`+bare+`","`+harness.Address(3999)+`"]}`)
	ingest.Publish(append(block(113, bare, 3, 1), block(113, harness.Address(3999), 4, 1)...)...)
	late.Await(2)
	api.Await("/notifications?status=pending", "items.#", "0")
	// A release has no balances.
	if s.program == harness.Binary(s.t) {
		api.Await("/balances?address="+deposits, "items.0.amount.base", strconv.Itoa(waiting))
		api.Await("/balances/totals", "items.0.amount.base", strconv.Itoa(waiting+held+2))
	}

	for receiver, want := range map[*harness.Receiver]int{h.confirmed: waiting, h.released: held} {
		txids := map[string]bool{}
		for _, r := range receiver.Expect(want) {
			txids[r.Get("item.txid").Str] = true
		}
		equal(t, "transactions notified", len(txids), want)
	}
	for _, r := range h.retried.Requests()[1:] {
		// A kill may lose the acknowledgement of a delivery.
		if !h.killed || r.EventID() != h.delivered.EventID() {
			equal(t, "a retry's body", string(r.Body), string(h.retry.Body))
		}
	}
	r := h.confirmed.Requests()[0]
	equal(t, "the channel's header", r.Header.Get("X-Token"), "private")
	for _, secret := range h.secrets {
		check(t, webhook.Verify(r.Body, r.Header.Get("X-Webhook-Signature"), secret, time.Now()))
	}
}

// checkSecrets uses what depends on the encryption key, besides channels.
func (h *holdings) checkSecrets(s *site) {
	t, api := s.t, s.api()
	t.Helper()
	// An answer with a secret is given again only for a minute.
	if again := api.Do("POST", "/channels", channelBody, "Idempotency-Key", "once"); again.Status != 409 {
		equal(t, "the answer to a repeated request", again.Get("item.id").Str, h.answer.Get("item.id").Str)
	}
	api.Must(422, "POST", "/channels", strings.Replace(channelBody, "once", "twice", 1), "Idempotency-Key", "once")
	equal(t, "the old sign-in holds", strings.Contains(page(t, h.browser, api.URL+"/"), email), true)
	fresh := newBrowser(t)
	submit(t, fresh, api.URL+"/sign-in?as=member", api.URL+"/sign-in/member", url.Values{"email": {email}, "password": {password}})
	equal(t, "the password works", strings.Contains(page(t, fresh, api.URL+"/"), email), true)
}

func newBrowser(t *testing.T) *http.Client {
	jar, err := cookiejar.New(nil)
	check(t, err)
	return &http.Client{Jar: jar, Timeout: harness.Timeout, Transport: &http.Transport{DisableKeepAlives: true}}
}

func page(t *testing.T, browser *http.Client, address string) string {
	t.Helper()
	res, err := browser.Get(address)
	check(t, err)
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	check(t, err)
	return string(text)
}

var hidden = regexp.MustCompile(`<input type="hidden" name="(\w+)" value="([^"]*)"`)

func submit(t *testing.T, browser *http.Client, form, action string, values url.Values) {
	t.Helper()
	for _, field := range hidden.FindAllStringSubmatch(page(t, browser, form), -1) {
		values.Set(field[1], field[2])
	}
	res, err := browser.PostForm(action, values)
	check(t, err)
	res.Body.Close()
}
