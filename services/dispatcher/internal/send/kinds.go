package send

import (
	"crypto/tls"
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/chainbell/chainbell/services/dispatcher/internal/destination"
	"github.com/chainbell/chainbell/services/dispatcher/internal/destination/chat"
	"github.com/chainbell/chainbell/services/dispatcher/internal/destination/kafka"
	"github.com/chainbell/chainbell/services/dispatcher/internal/destination/nats"
	"github.com/chainbell/chainbell/services/dispatcher/internal/destination/rabbitmq"
	"github.com/chainbell/chainbell/services/dispatcher/internal/destination/webhook"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/egress"
)

// newDestination sets up the way to an endpoint, or says why there is none. It connects to nothing.
func (s *Sender) newDestination(t *target) (_ destination.Destination, err error) {
	var tlsConfig *tls.Config
	if t.TLS != nil {
		tlsConfig, err = t.TLS.Config()
		if err != nil {
			return nil, fmt.Errorf("the TLS settings are not usable: %w", err)
		}
	}
	kind := t.channel.KindOrWebhook()
	guard := s.cfg.Route.Guard
	if catalog.IsQueue(kind) && s.cfg.Route.Proxy != nil {
		return nil, fmt.Errorf("a %s channel %w", kind, egress.ErrNotHTTP)
	}
	forChat := func() chat.Config {
		return chat.Config{
			Guard: guard, Client: s.shared.WithTLS(tlsConfig), UserAgent: s.cfg.UserAgent,
			ConsoleURL: s.cfg.ConsoleURL, TelegramURL: s.cfg.TelegramURL,
		}
	}
	switch kind {
	case catalog.KindWebhook:
		cfg := webhook.Config{Guard: guard, Client: s.shared.WithTLS(tlsConfig), UserAgent: s.cfg.UserAgent, Secrets: &t.secrets}
		return webhook.New(cfg, t.Destination)
	case catalog.KindNATS:
		return nats.New(nats.Config{Pool: s.queues, TLS: tlsConfig, Own: s.cfg.Broker}, t.Destination)
	case catalog.KindRabbitMQ:
		return rabbitmq.New(s.queues, tlsConfig, t.Destination)
	case catalog.KindKafka:
		return kafka.New(s.queues, tlsConfig, t.Destination)
	case catalog.KindSlack:
		return chat.NewSlack(forChat(), t.Destination)
	case catalog.KindTelegram:
		return chat.NewTelegram(forChat(), t.Destination)
	}
	return nil, fmt.Errorf("this release has no channels of the kind %q", kind)
}

// noteCredentials keeps the credentials of an endpoint's URLs, queue or chat out of the history, whole or in their parts.
func (t *target) noteCredentials() {
	for _, pair := range []string{t.BotToken, t.Credentials} {
		_, secretPart, _ := strings.Cut(pair, ":")
		t.secrets.Add(pair, secretPart)
	}
	if t.SASL != nil {
		t.secrets.Add(t.SASL.Password)
	}
	if t.OAuth2 != nil {
		t.noteURL(t.OAuth2.TokenURL)
	}
	t.noteURL(t.URL)
}

// noteURL covers a reply that quotes the request's URL, as a redirect or an error page often does.
func (t *target) noteURL(text string) {
	u, err := url.Parse(text)
	if err != nil {
		return
	}
	password, hasPassword := u.User.Password()
	t.secrets.Add(password)
	if !hasPassword {
		t.secrets.Add(u.User.Username())
	}
	for parameter := range strings.SplitSeq(u.RawQuery, "&") {
		_, value := egress.SplitParameter(parameter)
		decoded, _ := url.QueryUnescape(value) // What can't be decoded comes back only as it was sent.
		t.secrets.Add(value, decoded)
	}
	if t.channel.Kind == catalog.KindSlack {
		t.secrets.Add(u.Path, path.Base(u.Path))
	}
}
