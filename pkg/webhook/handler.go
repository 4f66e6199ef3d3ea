package webhook

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"
)

// maxBodyBytes leaves room for the largest transaction, of 16 MiB, with a label for each of its addresses.
const maxBodyBytes = 64 << 20

// Handler calls handle for each channel delivery that passes [Verify].
//
// It answers 204 when handle returns nil and 500 when it fails, which makes Chainbell retry. The error is neither
// sent nor logged. Without calling handle it answers 405 to anything but POST, 413 to a body over 64 MiB, 401 to a bad
// signature and 400 to a signed body that it cannot decode. With an empty secret every answer is 401.
func Handler(secret string, handle func(context.Context, Notification) error) http.Handler {
	return channelHandler(Verify, secret, handle)
}

// Ed25519Handler is [Handler] with [VerifyEd25519] in place of [Verify].
func Ed25519Handler(publicKey string, handle func(context.Context, Notification) error) http.Handler {
	return channelHandler(VerifyEd25519, publicKey, handle)
}

// OutboundHandler calls handle for each outbound delivery that passes [VerifyOutbound]. It answers as [Handler] does.
func OutboundHandler(secret string, handle func(context.Context, OutboundEvent) error) http.Handler {
	return receiver[OutboundEvent]{
		verify: func(body []byte, signature string) error { return VerifyOutbound(body, signature, secret) },
		parse:  ParseOutbound,
		handle: func(r *http.Request, e OutboundEvent) error {
			e.EventID, e.DeliveryID = r.Header.Get("X-Webhook-Event-Id"), r.Header.Get("X-Webhook-Delivery-Id")
			return handle(r.Context(), e)
		},
	}
}

type verifier func(body []byte, signatureHeader, key string, now time.Time) error

func channelHandler(verify verifier, key string, handle func(context.Context, Notification) error) http.Handler {
	return receiver[Notification]{
		verify: func(body []byte, signature string) error { return verify(body, signature, key, time.Now()) },
		parse:  ParseNotification,
		handle: func(r *http.Request, n Notification) error {
			n.Event, n.DeliveryID = r.Header.Get("X-Webhook-Event"), r.Header.Get("X-Webhook-Delivery-Id")
			return handle(r.Context(), n)
		},
	}
}

type receiver[Payload any] struct {
	verify func(body []byte, signature string) error
	parse  func(body []byte) (Payload, error)
	handle func(*http.Request, Payload) error
}

// ServeHTTP says why it refuses, because Chainbell's history shows the answer to whoever is debugging the endpoint.
func (rc receiver[Payload]) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "webhook: only POST is allowed", http.StatusMethodNotAllowed)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, "webhook: the body is over 64 MiB", http.StatusRequestEntityTooLarge)
		return
	}
	if err != nil {
		http.Error(w, "webhook: the body could not be read", http.StatusBadRequest)
		return
	}
	if err := rc.verify(body, r.Header.Get("X-Webhook-Signature")); err != nil {
		http.Error(w, err.Error(), http.StatusUnauthorized)
		return
	}
	payload, err := rc.parse(body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if err := rc.handle(r, payload); err != nil {
		http.Error(w, "webhook: the handler failed", http.StatusInternalServerError)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}
