package direct

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"
)

// peer is what requests must have in common to share a connection. The transport stands for the TLS settings.
type peer struct {
	transport *http.Transport
	host      string
	port      int
	isTLS     bool
}

// conn is a connection, with TLS between socket and unread if its peer has that.
type conn struct {
	peer   peer
	socket *socket
	out    io.Writer
	// unread bounds what in may take.
	unread    io.LimitedReader
	in        *bufio.Reader
	idleSince time.Time
}

func (p peer) dial(ctx context.Context) (*conn, error) {
	dialled, err := p.transport.DialContext(ctx, "tcp", net.JoinHostPort(p.host, strconv.Itoa(p.port)))
	if err != nil {
		return nil, err
	}
	c := &conn{peer: p, socket: &socket{Conn: dialled}}
	var stream net.Conn = c.socket
	if p.isTLS {
		config := cmp.Or(p.transport.TLSClientConfig.Clone(), new(tls.Config))
		config.ServerName = cmp.Or(config.ServerName, p.host)
		secure := tls.Client(stream, config)
		if err := secure.HandshakeContext(ctx); err != nil {
			c.close()
			return nil, err
		}
		stream = secure
	}
	c.out, c.unread.R, c.in = stream, stream, bufio.NewReader(&c.unread)
	return c, nil
}

// close sends no TLS alert, since a peer that doesn't read could make that wait.
func (c *conn) close() { _ = c.socket.Close() }

// isQuiet reports whether nothing has come since the last reply, not even the connection's end. Whatever had come would
// be taken for the answer to the next request.
func (c *conn) isQuiet() bool {
	c.socket.isProbing = true
	_, err := c.in.Peek(1)
	c.socket.isProbing = false
	return errors.Is(err, os.ErrDeadlineExceeded)
}

// socket can be read without waiting. It then fails as if at a deadline, which is the one error that TLS recovers from.
type socket struct {
	net.Conn
	isProbing bool
}

func (s *socket) Read(p []byte) (int, error) {
	switch {
	case !s.isProbing:
		return s.Conn.Read(p)
	case isEmpty(s.Conn):
		return 0, os.ErrDeadlineExceeded
	}
	return 0, errors.New("something came while the connection was idle")
}
