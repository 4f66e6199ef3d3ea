package dispatcher

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/egress"
	"github.com/chainbell/chainbell/services/internal/secret"
)

// minRedacted keeps a header value such as "1" or "true" from garbling replies.
const minRedacted = 8

// target is a channel's destination, decrypted and parsed once for each version of the channel.
type target struct {
	channel *catalog.Channel
	profile *profile
	catalog.Destination
	url      *url.URL
	shownURL string
	// refusal says why the URL is no longer allowed, if the operator has tightened the rule since it was set.
	refusal error
	header  http.Header
	// ed25519Key is nil unless the channel asks for that signature.
	ed25519Key ed25519.PrivateKey
	standard   bool
	// secrets must not reach the history, even if the endpoint sends them back.
	secrets [][]byte
}

func (s *service) targetOf(l *lane, channel *catalog.Channel) (*target, error) {
	if t := l.target.Load(); t != nil && t.channel == channel {
		return t, nil
	}
	destination, err := channel.Open(s.Catalog.Box)
	if err != nil {
		return nil, err
	}
	t := &target{
		channel: channel, profile: profileOf(channel), Destination: destination, shownURL: egress.MaskURL(destination.URL),
		header:   http.Header{"User-Agent": {s.UserAgent}},
		standard: slices.Contains(channel.ExtraSignatures, catalog.SignatureStandard),
	}
	if slices.Contains(channel.ExtraSignatures, catalog.SignatureEd25519) && len(destination.Ed25519Seed) == ed25519.SeedSize {
		t.ed25519Key = ed25519.NewKeyFromSeed(destination.Ed25519Seed)
	}
	if t.url, t.refusal = s.Route.Guard.CheckURL(destination.URL); t.refusal != nil {
		t.url = &url.URL{}
	}
	if user := t.url.User; user != nil {
		password, _ := user.Password()
		basic := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		t.header.Set("Authorization", "Basic "+basic)
		t.hide(basic, password)
		t.url.User = nil
	}
	for name, value := range destination.Headers {
		t.header.Set(name, value)
		_, token, _ := strings.Cut(value, " ")
		t.hide(value, token)
	}
	t.header.Set("Content-Type", "application/json")
	for _, signing := range []*catalog.SigningSecret{&destination.Secret, destination.Previous} {
		if signing != nil {
			t.hide(signing.Value, secret.StandardForm(signing.Value))
		}
	}
	l.target.Store(t)
	return t, nil
}

func (t *target) hide(values ...string) {
	for _, value := range values {
		if len(value) >= minRedacted {
			t.secrets = append(t.secrets, []byte(value))
		}
	}
}

func (t *target) redact(text []byte) []byte {
	for _, hidden := range t.secrets {
		if bytes.Contains(text, hidden) {
			text = bytes.ReplaceAll(text, hidden, []byte(egress.Mask))
		}
	}
	return text
}

func (t *target) port() int {
	if port, err := strconv.Atoi(t.url.Port()); err == nil {
		return port
	}
	if t.url.Scheme == "http" {
		return 80
	}
	return 443
}
