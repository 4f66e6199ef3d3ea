package egress

import (
	"context"
	"errors"
	"net"
	"net/url"
	"strings"
)

// KafkaTLS starts the address of a Kafka broker that is reached over TLS.
const KafkaTLS = "tls://"

// ErrNotHTTP refuses a queue where every delivery must pass a proxy.
var ErrNotHTTP = errors.New("can't be used here: the operator's --egress-proxy must carry every delivery, and it carries only HTTP")

// CheckNATSURL is CheckURL for a NATS server.
func (g Guard) CheckNATSURL(text string) (*url.URL, error) {
	if strings.Count(text, "://") > 1 {
		return nil, errors.New("must be one URL; for a cluster, give a name that resolves to its servers")
	}
	u, err := g.checkURL(text, "nats", "tls", "tls://nats.example.com:4222")
	if err == nil && (strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "") {
		return nil, errors.New("must end with its host or port")
	}
	return u, err
}

// CheckAMQPURL is CheckURL for RabbitMQ.
func (g Guard) CheckAMQPURL(text string) (*url.URL, error) {
	u, err := g.checkURL(text, "amqp", "amqps", "amqps://user:password@rabbit.example.com/vhost")
	// The query of such a URL can name files, which would be the operator's.
	// A password with a slash can pass for a path, which is not masked.
	if err == nil && (u.RawQuery != "" || u.Fragment != "" || strings.Contains(text, " ") || strings.Contains(u.EscapedPath(), "@")) {
		return nil, errors.New("must have no query and no space; write ? # / and @ in a password as %3F %23 %2F and %40")
	}
	return u, err
}

// CheckKafkaBroker is CheckURL for a host and port, which KafkaTLS may precede.
func (g Guard) CheckKafkaBroker(text string) error {
	address, usesTLS := strings.CutPrefix(text, KafkaTLS)
	u, err := url.Parse(KafkaTLS + address)
	switch {
	case err != nil || u.Host != address || u.Hostname() == "" || u.Port() == "":
		return errors.New("must be a host and port, such as kafka.example.com:9093")
	case !usesTLS && !g.AllowHTTP:
		return errors.New("must use TLS, unless the operator sets --allow-http")
	}
	_, err = g.checkURL(KafkaTLS+address, "", "tls", "")
	return err
}

// Connect opens a connection for a protocol other than HTTP, to an address that the guard permits. It never goes around
// a proxy.
func (r Route) Connect(ctx context.Context, address string) (net.Conn, error) {
	if r.Proxy != nil {
		return nil, ErrNotHTTP
	}
	return r.withDefaults().dialChecked(ctx, "tcp", address)
}
