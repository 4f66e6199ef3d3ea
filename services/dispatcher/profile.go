package dispatcher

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
	"time"

	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/payload"
)

// profile is all that the two webhook contracts differ in when an attempt is sent.
type profile struct {
	timeout time.Duration
	// ordered keeps new work behind what is parked.
	ordered bool
	// sign sets the contract's own headers.
	sign func(header http.Header, t *target, r request, body []byte)
}

var (
	channelProfile  = profile{timeout: 10 * time.Second, sign: signChannel}
	outboundProfile = profile{timeout: 5 * time.Second, ordered: true, sign: signOutbound}
)

func profileOf(channel *catalog.Channel) *profile {
	if channel.Outbound {
		return &outboundProfile
	}
	return &channelProfile
}

func signOutbound(header http.Header, t *target, _ request, body []byte) {
	header["X-Webhook-Signature"] = []string{hex.EncodeToString(mac(t.Secret.Value, "", body))}
}

func signChannel(header http.Header, t *target, r request, body []byte) {
	secrets := []string{t.Secret.Value}
	if previous := t.Overlapping(r.at); previous != nil {
		secrets = append(secrets, previous.Value)
	}
	timestamp := strconv.FormatInt(r.at.Unix(), 10)
	signature := "t=" + timestamp
	for _, key := range secrets {
		signature += ",v1=" + hex.EncodeToString(mac(key, timestamp+".", body))
	}
	if t.ed25519Key != nil {
		signature += ",v2=" + hex.EncodeToString(ed25519.Sign(t.ed25519Key, slices.Concat([]byte(timestamp+"."), body)))
	}
	header["X-Webhook-Signature"] = []string{signature}
	header["X-Webhook-Event"] = []string{payload.Event(r.notification, r.version)}
	header["X-Webhook-Version"] = []string{r.version}

	if t.standard {
		id := r.notification.GetId()
		var entries []string
		for _, key := range secrets {
			entries = append(entries, "v1,"+base64.StdEncoding.EncodeToString(mac(key, id+"."+timestamp+".", body)))
		}
		header["Webhook-Id"], header["Webhook-Timestamp"] = []string{id}, []string{timestamp}
		header["Webhook-Signature"] = []string{strings.Join(entries, " ")}
	}
}

func mac(key, prefix string, body []byte) []byte {
	h := hmac.New(sha256.New, []byte(key))
	h.Write([]byte(prefix))
	h.Write(body)
	return h.Sum(nil)
}
