package send

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/egress"
	"github.com/chainbell/chainbell/services/internal/secret"
)

// minRedacted keeps a header value such as "1" or "true" from garbling replies.
const minRedacted = 8

// target is an endpoint's destination, decrypted and parsed once for each version of the endpoint.
type target struct {
	channel *catalog.Channel
	catalog.Destination
	url   *url.URL
	where Where
	// refusal says why nothing can be sent, as when the operator has tightened the rule since the URL was set.
	refusal    error
	header     http.Header
	transports transports
	// tokens is nil for an endpoint without OAuth, and ed25519Key for one that doesn't ask for that signature.
	tokens     *tokens
	ed25519Key ed25519.PrivateKey
	standard   bool
	// secrets must not reach the history, even if the endpoint sends them back.
	secrets [][]byte
	usedAt  atomic.Int64
}

func (s *Sender) targetOf(channel *catalog.Channel, now time.Time) (*target, error) {
	for {
		stored, known := s.targets.Load(channel.ID)
		if known && stored.(*target).channel == channel {
			stored.(*target).usedAt.Store(now.Unix())
			return stored.(*target), nil
		}
		t, err := s.newTarget(channel)
		if err != nil {
			return nil, err
		}
		// Attempts that start together must end up with one target, and so with one token.
		if t.usedAt.Store(now.Unix()); !known {
			s.targets.LoadOrStore(channel.ID, t)
		} else if s.targets.CompareAndSwap(channel.ID, stored, t) {
			stored.(*target).close()
			return t, nil
		}
	}
}

// forget drops the targets that have not been used for a time.
func (s *Sender) forget(unused time.Duration) {
	for id, stored := range s.targets.Range {
		if t := stored.(*target); time.Since(time.Unix(t.usedAt.Load(), 0)) >= unused {
			s.targets.Delete(id)
			t.close()
		}
	}
}

func (t *target) close() {
	if t.TLS != nil && t.transports.pooled != nil {
		t.transports.pooled.CloseIdleConnections()
	}
}

func (s *Sender) newTarget(channel *catalog.Channel) (*target, error) {
	destination, err := channel.Open(s.box)
	if err != nil {
		return nil, err
	}
	t := &target{
		channel: channel, Destination: destination, where: Where{ShownURL: egress.MaskURL(destination.URL)},
		standard: slices.Contains(channel.ExtraSignatures, catalog.SignatureStandard),
	}
	if t.refusal = t.connect(s); t.refusal == nil {
		t.prepareCredentials(s.userAgent)
	}
	return t, nil
}

// prepareCredentials makes the key and the headers that every request has, and notes the secrets among them.
func (t *target) prepareCredentials(userAgent string) {
	if slices.Contains(t.channel.ExtraSignatures, catalog.SignatureEd25519) && len(t.Ed25519Seed) == ed25519.SeedSize {
		t.ed25519Key = ed25519.NewKeyFromSeed(t.Ed25519Seed)
	}
	header := http.Header{"User-Agent": {userAgent}}
	if user := t.url.User; user != nil {
		password, _ := user.Password()
		basic := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		header.Set("Authorization", "Basic "+basic)
		t.hide(basic, password)
		t.url.User = nil
	}
	for name, value := range t.Headers {
		header.Set(name, value)
		_, token, _ := strings.Cut(value, " ")
		t.hide(value, token)
	}
	header.Set("Content-Type", "application/json")
	if t.tokens != nil {
		header.Del("Authorization")
	}
	t.header = header
	for _, signing := range []*catalog.SigningSecret{&t.Secret, t.Previous} {
		if signing != nil {
			t.hide(signing.Value, secret.StandardForm(signing.Value))
		}
	}
}

// connect sets up the way to the endpoint, or says why there is none.
func (t *target) connect(s *Sender) (err error) {
	if t.url, err = s.route.Guard.CheckURL(t.URL); err != nil {
		return fmt.Errorf("the URL %w", err)
	}
	t.where.Scheme, t.where.Host = t.url.Scheme, t.url.Hostname()
	if t.where.Port, err = strconv.Atoi(t.url.Port()); err != nil {
		t.where.Port = map[string]int{"http": 80, "https": 443}[t.url.Scheme]
	}
	if t.TLS == nil {
		t.transports = s.shared
	} else if config, err := t.TLS.Config(); err == nil {
		t.transports = newTransports(s.route, config)
	} else {
		return fmt.Errorf("the TLS settings are not usable: %w", err)
	}
	if t.OAuth2 != nil {
		if _, err := s.route.Guard.CheckURL(t.OAuth2.TokenURL); err != nil {
			return fmt.Errorf("the token_url %w", err)
		}
		t.tokens = newTokens(t.OAuth2, t.transports.fresh)
		t.hide(t.OAuth2.ClientSecret)
	}
	return nil
}

func (t *target) hide(values ...string) {
	for _, value := range values {
		if len(value) >= minRedacted {
			t.secrets = append(t.secrets, []byte(value))
		}
	}
}

func (t *target) redact(text []byte, token string) []byte {
	secrets := t.secrets
	if len(token) >= minRedacted {
		secrets = append(slices.Clip(secrets), []byte(token))
	}
	for _, hidden := range secrets {
		if bytes.Contains(text, hidden) {
			text = bytes.ReplaceAll(text, hidden, []byte(egress.Mask))
		}
	}
	return text
}
