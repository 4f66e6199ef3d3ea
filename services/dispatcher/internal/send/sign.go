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

	"github.com/chainbell/chainbell/services/internal/payload"
	"github.com/chainbell/chainbell/services/internal/secret"
)

// sign adds the headers of the endpoint's contract. The body comes in pieces.
func (t *target) sign(header http.Header, r Request, body [][]byte) {
	if !t.channel.Profile().SignsTime {
		header.Set("X-Webhook-Signature", hex.EncodeToString(mac(t.Secret.Value, "", body)))
		return
	}
	secrets := []string{t.Secret.Value}
	if previous := t.Overlapping(r.At); previous != nil {
		secrets = append(secrets, previous.Value)
	}
	timestamp := strconv.FormatInt(r.At.Unix(), 10)
	signature := "t=" + timestamp
	for _, key := range secrets {
		signature += ",v1=" + hex.EncodeToString(mac(key, timestamp+".", body))
	}
	if t.ed25519Key != nil {
		signature += ",v2=" + hex.EncodeToString(ed25519.Sign(t.ed25519Key, slices.Concat(append([][]byte{[]byte(timestamp + ".")}, body...)...)))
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
