package egress

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

// proxyTimeout is shorter than any request's timeout, so that a silent proxy isn't blamed on the endpoint.
const proxyTimeout = 3 * time.Second

var proxyPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080"}

// CheckProxy gives an ErrProxy unless the proxy answers a greeting, which names no destination. Taking the connection is
// not enough: a frozen proxy does that, and so does a balancer with nothing behind it.
func (r Route) CheckProxy(ctx context.Context) error {
	r = r.withDefaults()
	address := net.JoinHostPort(r.Proxy.Hostname(), cmp.Or(r.Proxy.Port(), proxyPorts[r.Proxy.Scheme]))
	conn, err := r.dialProxy(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := r.greet(conn, address); err != nil {
		return fmt.Errorf("%w takes connections, but does not answer: %w", ErrProxy, err)
	}
	return nil
}

func (r Route) greet(conn net.Conn, address string) error {
	if err := conn.SetDeadline(time.Now().Add(proxyTimeout)); err != nil {
		return err
	}
	greeting := "OPTIONS * HTTP/1.1\r\nHost: " + address + "\r\nConnection: close\r\n\r\n"
	switch r.Proxy.Scheme {
	case "https":
		conn = tls.Client(conn, &tls.Config{ServerName: r.Proxy.Hostname()})
	case "socks5":
		// Version 5, with two methods: none, or a password.
		greeting = "\x05\x02\x00\x02"
	}
	_, err := io.WriteString(conn, greeting)
	if _, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err); isUntrusted {
		// That is an answer, and a channel may trust an authority that the system doesn't.
		return nil
	}
	if err == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	return err
}

func (r Route) dialProxy(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, proxyTimeout)
	defer cancel()
	conn, err := r.Dial(ctx, network, address)
	if err != nil {
		return nil, fmt.Errorf("reach %w: %w", ErrProxy, err)
	}
	return conn, nil
}
