// Package nats publishes messages to a tenant's JetStream.
package nats

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/chainbell/chainbell/services/dispatcher/internal/destination"
	"github.com/chainbell/chainbell/services/dispatcher/internal/destination/queue"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// clientTimeout stands in for the client's own timeouts, which the attempt's comes before.
const clientTimeout = time.Minute

// Config is what a NATS channel needs beside its own settings.
type Config struct {
	Pool *queue.Pool
	// TLS may be nil.
	TLS *tls.Config
	// Own is the connection to Chainbell's broker, whose account no channel may use.
	Own *nats.Conn
}

// New returns a destination, or says why nothing can be sent to it.
func New(cfg Config, settings catalog.Destination) (destination.Destination, error) {
	server, err := cfg.Pool.Route.Guard.CheckNATSURL(settings.URL)
	if err != nil {
		return nil, fmt.Errorf("the URL %w", err)
	}
	signIn, err := credentialsOf(server.User, settings.Credentials)
	if err != nil {
		return nil, err
	}
	address := net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "4222"))
	needsTLS := server.Scheme == "tls" || cfg.TLS != nil
	return cfg.Pool.Queue(func(ctx context.Context, dialer *queue.Dialer) (queue.Client, error) {
		conn, err := dial(ctx, dialer, address, needsTLS, cfg.TLS)
		if err != nil {
			return nil, err
		}
		c := &client{subject: settings.Subject}
		if err := c.connect(conn, address, signIn); err != nil {
			return nil, err
		}
		if err := refuseOwnAccount(ctx, c.conn, cfg.Own); err != nil {
			c.Close()
			return nil, c.explain(err)
		}
		return c, nil
	}), nil
}

// credentialsOf reads the text of a .creds file, an NKey seed, user:password or a token, or else the URL's user.
func credentialsOf(user *url.Userinfo, text string) (nats.Option, error) {
	if strings.Contains(text, "BEGIN NATS USER JWT") {
		return nats.UserCredentialBytes([]byte(text)), nil
	}
	key, err := nkeys.ParseDecoratedUserNKey([]byte(text))
	if err == nil {
		public, err := key.PublicKey()
		return nats.Nkey(public, key.Sign), err
	}
	name, password, hasPassword := strings.Cut(text, ":")
	if text == "" {
		name = user.Username()
		password, hasPassword = user.Password()
	}
	if hasPassword {
		return nats.UserInfo(name, password), nil
	}
	return nats.Token(name), nil
}

type client struct {
	subject string
	conn    *nats.Conn
	streams jetstream.JetStream
	// denial is the server's word that the user may not publish, or receive acknowledgements.
	denial atomic.Pointer[error]
}

func (c *client) connect(conn net.Conn, address string, signIn nats.Option) (err error) {
	// Without reconnection, the client never dials the servers that this one advertises.
	c.conn, err = nats.Connect("nats://"+address, signIn, nats.Name("Chainbell"), nats.Timeout(clientTimeout),
		nats.SetCustomDialer(&dialled{conn}), nats.SkipHostLookup(), nats.NoReconnect(), nats.IgnoreDiscoveredServers(),
		nats.ErrorHandler(func(conn *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrPermissionViolation) {
				// No acknowledgement will come, and closing ends the wait for one.
				c.denial.Store(&err)
				conn.Close()
			}
		}))
	if err != nil {
		conn.Close()
		return c.explain(err)
	}
	c.streams, err = jetstream.New(c.conn, jetstream.WithDefaultTimeout(clientTimeout))
	return err
}

func (c *client) Publish(ctx context.Context, m destination.Message) (string, error) {
	msg := &nats.Msg{Subject: c.subject, Header: make(nats.Header, len(m.Header)+2), Data: bytes.Join(m.Body, nil)}
	for name, value := range queue.Headers(m) {
		msg.Header.Set(name, value)
	}
	msg.Header.Set(jetstream.MsgIDHeader, m.ID)
	ack, err := c.streams.PublishMsg(ctx, msg)
	switch {
	case errors.Is(err, nats.ErrMaxPayload):
		return "", queue.Refusef(
			"the message of %d bytes is too large for the server's max_payload of %d",
			len(msg.Data),
			c.conn.MaxPayload(),
		)
	case err != nil:
		return "", c.explain(err)
	case ack.Duplicate:
		return fmt.Sprintf("stream %s has it already, as message %d", ack.Stream, ack.Sequence), nil
	}
	return fmt.Sprintf("stream %s stored it as message %d", ack.Stream, ack.Sequence), nil
}

func (c *client) explain(err error) error {
	denial := c.denial.Load()
	if denial != nil {
		return queue.Refusef("the NATS user lacks a permission: %v", *denial)
	}
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return queue.Refusef("JetStream refused the message: %s", refusal.Description)
	}
	switch {
	case errors.Is(err, nats.ErrAuthorization), errors.Is(err, nats.ErrAuthExpired), errors.Is(err, nats.ErrAuthRevoked):
		return queue.Refusef("the NATS server refused the credentials: %v", err)
	case errors.Is(err, jetstream.ErrNoStreamResponse):
		return queue.Refusef("no JetStream stream takes the subject %s; create one, or wait for it to have a leader", c.subject)
	case errors.Is(err, jetstream.ErrInvalidJSAck):
		return queue.Refusef("something other than a JetStream stream answered on the subject %s", c.subject)
	case errors.Is(err, nats.ErrConnectionClosed) && c.conn != nil:
		err = cmp.Or(c.conn.LastError(), err)
	}
	if c.conn == nil {
		return err
	}
	return destination.SilenceError{Err: err, Hint: "check that a JetStream stream takes the subject " + c.subject}
}

func (c *client) Close() { c.conn.Close() }
