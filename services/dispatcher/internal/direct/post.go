// Package direct makes the usual attempt, a small POST with no proxy, on the caller's goroutine. http.Transport passes each
// request through two more, which costs far more than signing it. Replies are still parsed by net/http, and connections
// are made with the transport's own dialer and TLS settings.
package direct

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"
)

// maxRequest fits in a socket's buffer, so writing first never keeps us from a reply that comes early.
const maxRequest = 16 << 10

// ErrClosedIdle means that a connection that had been idle ended before the first byte of a reply.
var ErrClosedIdle = errors.New("the idle connection was closed")

var requests = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Field is a header. Its name must be valid.
type Field struct{ Name, Value string }

// Destination is a URL that can be posted to directly.
type Destination struct {
	pool *Pool
	peer peer
	// start is the request up to the value of its Content-Length.
	start string
}

// To returns nil for a URL that needs the transport itself. port is the URL's, or else its scheme's.
func (p *Pool) To(u *url.URL, port int, transport *http.Transport) *Destination {
	// An international name, or an address with a zone, is spelled otherwise on the wire.
	if !canProbe || transport.Proxy != nil || !httpguts.ValidHostHeader(u.Host) || strings.Contains(u.Host, "%") {
		return nil
	}
	return &Destination{
		pool: p, peer: peer{transport, u.Hostname(), port, u.Scheme == "https"},
		start: "POST " + u.RequestURI() + " HTTP/1.1\r\nHost: " + u.Host + "\r\nContent-Length: ",
	}
}

// Takes reports whether Post can send a request. It is false for a nil Destination.
func (d *Destination) Takes(header []Field, bodySize int) bool {
	if d == nil {
		return false
	}
	size := len(d.start) + bodySize
	for _, f := range header {
		// The transport says what is wrong with such a value.
		if size += len(f.Name) + len(f.Value) + len(": \r\n"); !httpguts.ValidHeaderFieldValue(f.Value) {
			return false
		}
	}
	return size < maxRequest
}

// Post sends a request that d takes, whose body comes in pieces. The response's body must be closed.
func (d *Destination) Post(ctx context.Context, header []Field, body [][]byte) (*http.Response, error) {
	c := d.pool.take(d.peer)
	wasIdle := c != nil
	if !wasIdle {
		var err error
		if c, err = d.peer.dial(ctx); err != nil {
			return nil, err
		}
	}
	stop := context.AfterFunc(ctx, c.close)
	// After a failed write, the read finds the same fault, or the reply or TLS alert that explains it.
	isWritten := d.write(c, header, body) == nil
	limit := cmp.Or(d.peer.transport.MaxResponseHeaderBytes, math.MaxInt64)
	c.unread.N = limit
	res, err := finalResponse(c)
	if err == nil {
		c.unread.N = math.MaxInt64
		res.Body = &replyBody{
			Reader: res.Body, pool: d.pool, conn: c, stop: stop,
			isReusable: isWritten && !res.Close && res.StatusCode >= http.StatusOK, hasEnded: res.Body == http.NoBody,
		}
		return res, nil
	}

	stop()
	c.close()
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case wasIdle && c.unread.N == limit:
		return nil, ErrClosedIdle
	case c.unread.N == 0:
		return nil, fmt.Errorf("the reply's headers are past the limit of %d bytes", limit)
	}
	return nil, err
}

func (d *Destination) write(c *conn, header []Field, body [][]byte) error {
	request, size := requests.Get().(*bytes.Buffer), 0
	defer requests.Put(request)
	for _, piece := range body {
		size += len(piece)
	}
	request.Reset()
	request.WriteString(d.start)
	request.Write(strconv.AppendInt(request.AvailableBuffer(), int64(size), 10))
	for _, f := range header {
		for _, text := range [...]string{"\r\n", f.Name, ": ", f.Value} {
			request.WriteString(text)
		}
	}
	request.WriteString("\r\n\r\n")
	for _, piece := range body {
		request.Write(piece)
	}
	_, err := c.out.Write(request.Bytes())
	return err
}

// finalResponse passes over interim ones, such as 100 Continue.
func finalResponse(c *conn) (*http.Response, error) {
	for {
		res, err := http.ReadResponse(c.in, nil)
		if err != nil || res.StatusCode/100 != 1 || res.StatusCode == http.StatusSwitchingProtocols {
			return res, err
		}
	}
}

// replyBody gives its connection back if it was read to its end.
type replyBody struct {
	// Reader is never closed, since that would read all that the endpoint cares to send.
	io.Reader
	pool *Pool
	conn *conn
	// stop reports false if the request's context has closed the connection.
	stop                 func() bool
	isReusable, hasEnded bool
}

func (b *replyBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	b.hasEnded = err == io.EOF
	return n, err
}

func (b *replyBody) Close() error {
	switch {
	case b.conn == nil:
	case b.stop() && b.isReusable && b.hasEnded:
		b.pool.put(b.conn)
	default:
		b.conn.close()
	}
	b.conn = nil
	return nil
}
