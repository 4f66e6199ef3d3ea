package config

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/chainbell/chainbell/services/internal/record"
	"github.com/chainbell/chainbell/services/internal/secret"
)

// Check refuses settings that can't work, before anything is started or stored. No error quotes a URL or a key.
func (s *Settings) Check(role Role) error {
	var problems []error
	refuse := func(wrong bool, format string, args ...any) {
		if wrong {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	refuse(role != Serve && s.NATSURL == "", "--nats-url is required; `chainbell serve` runs everything without one")
	refuse(role != Serve && role.UsesHistory() && s.DatabaseURL == "", "--database-url is required: the %s uses the history", role)
	refuse(s.NATSURL != "" && s.NATSListen.IsValid(), "--nats-listen is for the embedded broker, and can't go with --nats-url")
	refuse(s.KeyRateLimit < 1, "--key-rate-limit must be at least 1")
	refuse(s.MaxBacklog < 1, "--max-backlog must be at least 1")
	s.check(refuse)
	s.SignOn.check(refuse)
	refuse(s.PublicURL != "" && parseURL(s.PublicURL, "http", "https") == nil, "--public-url must be an http:// or https:// URL")
	refuse(s.TraceURL != "" && (parseURL(s.TraceURL, "http", "https") == nil || !strings.Contains(s.TraceURL, "{trace_id}")),
		"--trace-url must be an http:// or https:// URL with {trace_id} in it")
	s.Upstreams = map[string]string{}
	for i, pair := range s.RPCUpstreams {
		chain, node, _ := strings.Cut(strings.TrimSpace(pair), "=")
		refuse(
			!record.IsChainGID(chain) || parseURL(node, "http", "https") == nil,
			"--rpc-upstream: entry %d must look like eip155:1=https://node.example",
			i+1,
		)
		s.Upstreams[chain] = node
	}
	return errors.Join(append(problems, s.Connection.Check())...)
}

// Check refuses settings that can't work.
func (c *Connection) Check() error {
	switch {
	case c.Replicas < 1 || c.Replicas > 5:
		return errors.New("--replicas must be from 1 to 5")
	case c.NATSURL == "" && c.Replicas > 1:
		return errors.New("--replicas above 1 needs a cluster at --nats-url")
	case c.NATSURL != "" && c.EncryptionKey == "":
		return errors.New(
			"--encryption-key is required with --nats-url; `openssl rand -base64 32` makes one, and every service needs the same",
		)
	case (c.NATSTLSCert == "") != (c.NATSTLSKey == ""):
		return errors.New("--nats-tls-cert and --nats-tls-key go together")
	}
	if _, err := secret.NewBox(c.EncryptionKey); c.EncryptionKey != "" && err != nil {
		return fmt.Errorf("--encryption-key %w", err)
	}
	for server := range strings.SplitSeq(c.NATSURL, ",") {
		server = strings.TrimSpace(server)
		if !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		if c.NATSURL != "" && parseURL(server, "nats", "tls", "ws", "wss") == nil {
			return errors.New("--nats-url must be URLs such as nats://host:4222, separated by commas")
		}
	}
	_, err := c.natsOptions()
	return err
}

// natsOptions also reads each file once, so that a wrong path stops the start.
func (c *Connection) natsOptions() ([]nats.Option, error) {
	var options []nats.Option
	for _, o := range []struct {
		flag, file string
		option     nats.Option
	}{
		{"nats-creds", c.NATSCreds, nats.UserCredentials(c.NATSCreds)},
		{"nats-tls-ca", c.NATSTLSCA, nats.RootCAs(c.NATSTLSCA)},
		{"nats-tls-cert", c.NATSTLSCert, nats.ClientCert(c.NATSTLSCert, c.NATSTLSKey)},
	} {
		if o.file == "" {
			continue
		}
		if err := o.option(&nats.Options{}); err != nil {
			return nil, fmt.Errorf("--%s: %w", o.flag, err)
		}
		options = append(options, o.option)
	}
	return options, nil
}

func parseURL(text string, schemes ...string) *url.URL {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || !slices.Contains(schemes, u.Scheme) {
		return nil
	}
	return u
}
