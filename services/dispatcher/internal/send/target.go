package send

import (
	"cmp"
	"crypto/ed25519"
	"net/url"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/chainbell/chainbell/services/dispatcher/internal/destination"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/secret"
)

// target is an endpoint's destination, decrypted and parsed once for each version of the endpoint.
type target struct {
	channel *catalog.Channel
	catalog.Destination
	where Where
	// destination is nil if there is a refusal, as when the operator has tightened the rule since the URL was set.
	destination destination.Destination
	refusal     error
	// ed25519Key is nil for an endpoint that doesn't ask for that signature.
	ed25519Key ed25519.PrivateKey
	standard   bool
	secrets    destination.Secrets
	usedAt     atomic.Int64
}

// Where says where an attempt went, without its credentials.
type Where struct {
	Kind, ShownURL, Scheme, Host string
	Port                         int
}

var defaultPorts = map[string]int{"http": 80, "https": 443, "nats": 4222, "tls": 4222, "amqp": 5672, "amqps": 5671}

func (s *Sender) whereOf(kind string, settings catalog.Destination) Where {
	where := Where{Kind: kind, ShownURL: settings.Describe(kind)}
	server := where.ShownURL
	if kind == catalog.KindTelegram {
		server = s.cfg.TelegramURL
	}
	u, err := url.Parse(server)
	if err == nil {
		port, _ := strconv.Atoi(u.Port())
		where.Scheme = u.Scheme
		where.Host = u.Hostname()
		where.Port = cmp.Or(port, defaultPorts[u.Scheme])
	}
	return where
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
		t.usedAt.Store(now.Unix())
		if !known {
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
		t := stored.(*target)
		if time.Since(time.Unix(t.usedAt.Load(), 0)) >= unused {
			s.targets.Delete(id)
			t.close()
		}
	}
}

func (t *target) close() {
	if t.refusal == nil {
		t.destination.Close()
	}
}

func (s *Sender) newTarget(channel *catalog.Channel) (*target, error) {
	settings, err := channel.Open(s.cfg.Box)
	if err != nil {
		return nil, err
	}
	t := &target{
		channel: channel, Destination: settings, where: s.whereOf(channel.KindOrWebhook(), settings),
		standard: slices.Contains(channel.ExtraSignatures, catalog.SignatureStandard),
	}
	if slices.Contains(channel.ExtraSignatures, catalog.SignatureEd25519) && len(t.Ed25519Seed) == ed25519.SeedSize {
		t.ed25519Key = ed25519.NewKeyFromSeed(t.Ed25519Seed)
	}
	t.noteCredentials()
	t.destination, t.refusal = s.newDestination(t)
	for _, signing := range []*catalog.SigningSecret{&t.Secret, t.Previous} {
		if signing != nil {
			t.secrets.Add(signing.Value, secret.StandardForm(signing.Value))
		}
	}
	return t, nil
}
