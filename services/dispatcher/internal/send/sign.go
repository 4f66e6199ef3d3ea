package send

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/chainbell/chainbell/services/dispatcher/internal/direct"
	"github.com/chainbell/chainbell/services/internal/payload"
	"github.com/chainbell/chainbell/services/internal/secret"
)

// sign adds the headers of the endpoint's contract. The body comes in pieces.
func (t *target) sign(header []direct.Field, r Request, body [][]byte) []direct.Field {
	if !t.channel.Profile().SignsTime {
		return append(header, direct.Field{Name: "X-Webhook-Signature", Value: hex.EncodeToString(mac(t.Secret.Value, "", body))})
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
	header = append(header,
		direct.Field{Name: "X-Webhook-Signature", Value: signature},
		direct.Field{Name: "X-Webhook-Event", Value: payload.Event(r.Notification, r.Version)},
		direct.Field{Name: "X-Webhook-Version", Value: r.Version})

	if t.standard {
		id := r.Notification.GetId()
		var entries []string
		for _, key := range secrets {
			entries = append(entries, "v1,"+base64.StdEncoding.EncodeToString(mac(secret.StandardKey(key), id+"."+timestamp+".", body)))
		}
		header = append(header,
			direct.Field{Name: "Webhook-Id", Value: id},
			direct.Field{Name: "Webhook-Timestamp", Value: timestamp},
			direct.Field{Name: "Webhook-Signature", Value: strings.Join(entries, " ")})
	}
	return header
}

func mac(key, prefix string, body [][]byte) []byte {
	h := hmac.New(sha256.New, []byte(key))
	h.Write([]byte(prefix))
	for _, piece := range body {
		h.Write(piece)
	}
	return h.Sum(nil)
}
