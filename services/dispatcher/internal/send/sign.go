package send

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/chainbell/chainbell/services/dispatcher/internal/destination"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/payload"
	"github.com/chainbell/chainbell/services/internal/secret"
)

var confirmedEvent = catalog.Trigger{Kind: catalog.TriggerNetwork}.V1Event()

// message renders and signs a request.
func (t *target) message(r Request) destination.Message {
	n := r.Notification
	m := destination.Message{
		ID: n.GetId(), ProjectID: n.GetProjectId(), Event: payload.Event(n, r.Version), At: r.At,
		IsConfirmed: n.GetTransaction().GetV1Event() == confirmedEvent,
		Header:      make(http.Header, len(t.Headers)+8), Body: payload.Pieces(n, r.Body, r.Version),
	}
	m.Header["X-Webhook-Event-Id"] = []string{m.ID}
	m.Header["X-Webhook-Delivery-Id"] = []string{r.DeliveryID}
	m.Header["Traceparent"] = []string{r.Trace.Parent}
	if r.Trace.State != "" {
		m.Header.Set("Tracestate", r.Trace.State)
	}
	t.sign(m.Header, r, m.Body)
	return m
}

// sign adds the headers of the endpoint's contract. The body comes in pieces.
func (t *target) sign(header http.Header, r Request, body [][]byte) {
	if !t.channel.Profile().SignsTime {
		header.Set("X-Webhook-Signature", hex.EncodeToString(mac(t.Secret.Value, "", body)))
		return
	}
	secrets := []string{t.Secret.Value}
	previous := t.Overlapping(r.At)
	if previous != nil {
		secrets = append(secrets, previous.Value)
	}
	timestamp := strconv.FormatInt(r.At.Unix(), 10)
	signature := "t=" + timestamp
	for _, key := range secrets {
		signature += ",v1=" + hex.EncodeToString(mac(key, timestamp+".", body))
	}
	if t.ed25519Key != nil {
		signature += ",v2=" + hex.EncodeToString(
			ed25519.Sign(t.ed25519Key, slices.Concat(append([][]byte{[]byte(timestamp + ".")}, body...)...)),
		)
	}
	header.Set("X-Webhook-Signature", signature)
	header.Set("X-Webhook-Event", payload.Event(r.Notification, r.Version))
	header.Set("X-Webhook-Version", r.Version)

	if t.standard {
		id := r.Notification.GetId()
		var entries []string
		for _, key := range secrets {
			entries = append(entries, "v1,"+base64.StdEncoding.EncodeToString(mac(secret.StandardKey(key), id+"."+timestamp+".", body)))
		}
		header.Set("Webhook-Id", id)
		header.Set("Webhook-Timestamp", timestamp)
		header.Set("Webhook-Signature", strings.Join(entries, " "))
	}
}

func mac(key, prefix string, body [][]byte) []byte {
	h := hmac.New(sha256.New, []byte(key))
	h.Write([]byte(prefix))
	for _, piece := range body {
		h.Write(piece)
	}
	return h.Sum(nil)
}
