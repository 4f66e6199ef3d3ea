package webhook

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestHandlers(t *testing.T) {
	var (
		seen    string
		failure error
	)
	onNotification := func(_ context.Context, n Notification) error {
		seen = n.EventID + " " + n.DeliveryID + " " + n.Event
		return failure
	}
	onEvent := func(_ context.Context, e OutboundEvent) error {
		seen = e.EventID + " " + e.DeliveryID + " " + e.EventType
		return failure
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)

	tooLarge := strings.Repeat(" ", maxBodyBytes+1)
	for name, contract := range map[string]struct {
		handler    http.Handler
		sign       func(body string) string
		body, want string
	}{
		"hmac": {
			Handler(secret, onNotification),
			func(body string) string { return "t=" + timestamp + ",v1=" + sign(secret, timestamp+"."+body) },
			"{" + content + "}", "e1 d1 transaction.detected",
		},
		"ed25519": {
			Ed25519Handler(publicKey, onNotification),
			func(body string) string { return "t=" + timestamp + ",v2=" + signEd25519(timestamp+"."+body) },
			"{" + content + "}", "e1 d1 transaction.detected",
		},
		"outbound": {
			OutboundHandler(secret, onEvent),
			func(body string) string { return sign(secret, body) },
			`{"eventType":"webhook.test","data":{}}`, "e1 d1 webhook.test",
		},
	} {
		good := contract.body
		for caseName, tc := range map[string]struct {
			method, body, signed string
			failure              error
			status               int
			seen                 string
		}{
			"accepted":      {http.MethodPost, good, good, nil, http.StatusNoContent, contract.want},
			"handler fails": {http.MethodPost, good, good, errors.New("private"), http.StatusInternalServerError, contract.want},
			"tampered":      {http.MethodPost, good + " ", good, nil, http.StatusUnauthorized, ""},
			"not JSON":      {http.MethodPost, "x", "x", nil, http.StatusBadRequest, ""},
			"too large":     {http.MethodPost, tooLarge, "", nil, http.StatusRequestEntityTooLarge, ""},
			"not a POST":    {http.MethodGet, good, good, nil, http.StatusMethodNotAllowed, ""},
		} {
			t.Run(name+"/"+caseName, func(t *testing.T) {
				seen, failure = "", tc.failure
				request := httptest.NewRequest(tc.method, "/", strings.NewReader(tc.body))
				request.Header.Set("X-Webhook-Signature", contract.sign(tc.signed))
				request.Header.Set("X-Webhook-Event", "transaction.detected")
				request.Header.Set("X-Webhook-Event-Id", "e1")
				request.Header.Set("X-Webhook-Delivery-Id", "d1")
				answer := httptest.NewRecorder()
				contract.handler.ServeHTTP(answer, request)
				if answer.Code != tc.status || seen != tc.seen || strings.Contains(answer.Body.String(), "private") {
					t.Errorf("answered %d %q and handled %q; want %d and %q", answer.Code, answer.Body, seen, tc.status, tc.seen)
				}
			})
		}
	}
}
