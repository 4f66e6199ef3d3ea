package queue

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chainbell/chainbell/services/internal/egress"
)

const (
	// mostSockets bounds a connection whose broker names others, as Kafka's does.
	mostSockets = 64
	// A broker may send startingCredit bytes, and as many as it is sent, of which it can save up mostCredit.
	// That leaves room for a message that is returned whole.
	startingCredit, mostCredit = 4 << 20, 96 << 20
)

var (
	errTooManySockets = fmt.Errorf("the brokers need more than the limit of %d connections", mostSockets)
	errFlood          = Refusal("the server sent far more than it was asked for")
)

// Dialer is the only way by which a Client may reach the network. Every address passes the guard, whoever named it, and
// every socket is closed with the connection.
type Dialer struct {
	ctx     context.Context
	route   egress.Route
	sockets atomic.Int64
}

// Dial opens a socket to a host and port.
func (d *Dialer) Dial(address string) (net.Conn, error) { return d.dial(d.ctx, address) }

// DialWithin is Dial for a client that has other brokers to try.
func (d *Dialer) DialWithin(timeout time.Duration, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(d.ctx, timeout)
	defer cancel()
	return d.dial(ctx, address)
}

func (d *Dialer) dial(ctx context.Context, address string) (net.Conn, error) {
	if d.sockets.Add(1) > mostSockets {
		d.sockets.Add(-1)
		return nil, errTooManySockets
	}
	conn, err := d.route.Connect(ctx, address)
	if err != nil {
		d.sockets.Add(-1)
		return nil, err
	}
	s := &socket{Conn: conn}
	s.credit.Store(startingCredit)
	stop := context.AfterFunc(d.ctx, func() { conn.Close() })
	s.forget = sync.OnceFunc(func() {
		stop()
		d.sockets.Add(-1)
	})
	return s, nil
}

// Secure starts TLS on a socket that was dialled to an address, and closes the socket if that fails. config may be nil.
func Secure(ctx context.Context, conn net.Conn, address string, config *tls.Config) (net.Conn, error) {
	config = config.Clone()
	if config == nil {
		config = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	config.ServerName, _, _ = net.SplitHostPort(address)
	secured := tls.Client(conn, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, fmt.Errorf("tls: does %s speak TLS? %w", address, err)
	}
	return secured, nil
}

// socket keeps a tenant's server from filling the memory that all tenants share.
type socket struct {
	net.Conn
	credit atomic.Int64
	forget func()
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if s.credit.Add(-int64(n)) < 0 {
		return 0, errFlood
	}
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	if s.credit.Load() < mostCredit {
		s.credit.Add(int64(len(p)))
	}
	return s.Conn.Write(p)
}

func (s *socket) Close() error {
	s.forget()
	return s.Conn.Close()
}
