// Package post makes the HTTP requests of webhooks and of chat services.
package post

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/chainbell/chainbell/services/dispatcher/internal/destination"
	"github.com/chainbell/chainbell/services/internal/egress"
)

const (
	// A body is read up to readReply, for up to replyTime, so that its connection can be used again. The status has
	// settled the outcome by then.
	readReply = 64 << 10
	replyTime = time.Second
	// joinBelow is the size of body that is worth copying into one piece, which the transport sends with its headers.
	joinBelow = 64 << 10
)

// Client posts through the guard, and follows no redirect.
type Client struct {
	route egress.Route
	// The transports differ only in that fresh never uses a connection again.
	pooled, fresh *http.Transport
	// isBorrowed says that the transports are another client's, which closes them.
	isBorrowed bool
}

// NewClient returns a client with connections of its own. config may be nil.
func NewClient(route egress.Route, config *tls.Config) Client {
	c := Client{route: route, pooled: route.Transport(), fresh: route.Transport()}
	c.pooled.TLSClientConfig = config
	c.fresh.TLSClientConfig = config
	c.fresh.DisableKeepAlives = true
	return c
}

// WithTLS returns a channel's client. Without TLS settings, that shares the connections of c.
func (c Client) WithTLS(config *tls.Config) Client {
	if config != nil {
		return NewClient(c.route, config)
	}
	c.isBorrowed = true
	return c
}

// Unpooled is a transport that keeps no connection.
func (c Client) Unpooled() *http.Transport { return c.fresh }

// Close closes the client's own idle connections.
func (c Client) Close() {
	if !c.isBorrowed {
		c.pooled.CloseIdleConnections()
	}
}

// errClosedIdle says that a connection that had been idle was closed before any of the reply came.
var errClosedIdle = errors.New("the endpoint closed an idle connection")

// Post sends a request. If a connection that was idle proves closed, it does so once more on a new one.
func (c Client) Post(ctx context.Context, to *url.URL, header http.Header, body [][]byte) (destination.Reply, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	res, err := roundTrip(ctx, c.pooled, newRequest(to, header, body))
	if errors.Is(err, errClosedIdle) {
		res, err = roundTrip(ctx, c.fresh, newRequest(to, header, body))
	}
	if err != nil {
		return destination.Reply{}, err
	}
	defer res.Body.Close()
	reply := destination.Answered(res.StatusCode, res.Header.Get("Retry-After"), time.Now())
	// After a 101 the body is the connection itself, which the timeout no longer covers.
	if res.ContentLength != 0 && res.StatusCode != http.StatusSwitchingProtocols {
		defer time.AfterFunc(replyTime, cancel).Stop()
		// What came before an error is still worth keeping.
		reply.Body, _ = io.ReadAll(io.LimitReader(res.Body, readReply))
	}
	return reply, nil
}

func newRequest(to *url.URL, header http.Header, body [][]byte) *http.Request {
	size := 0
	for _, piece := range body {
		size += len(piece)
	}
	req := &http.Request{Method: http.MethodPost, URL: to, Host: to.Host, Header: header, ContentLength: int64(size)}
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(new(net.Buffers(slices.Clone(body)))), nil }
	if size < joinBelow {
		joined := bytes.Join(body, nil)
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(joined)), nil }
	}
	req.Body, _ = req.GetBody()
	return req
}

func roundTrip(ctx context.Context, transport *http.Transport, req *http.Request) (*http.Response, error) {
	// silentReuse is set from the reuse of a connection until its first byte of reply.
	var silentReuse atomic.Bool
	res, err := transport.RoundTrip(req.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn:              func(info httptrace.GotConnInfo) { silentReuse.Store(info.Reused || info.WasIdle) },
		GotFirstResponseByte: func() { silentReuse.Store(false) },
	})))
	if err != nil && silentReuse.Load() && ctx.Err() == nil {
		return nil, errClosedIdle
	}
	return res, err
}
