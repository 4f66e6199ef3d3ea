package send

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync/atomic"
	"time"

	"github.com/chainbell/chainbell/services/internal/egress"
	"github.com/chainbell/chainbell/services/internal/payload"
)

const (
	// keptReply is how much of a reply's body goes into the history.
	keptReply = 4 << 10
	// A body is read up to readReply, for up to replyTime, so that its connection can be used again. The status has
	// settled the outcome by then.
	readReply = 64 << 10
	replyTime = time.Second
	// joinBelow is the size of body that is worth copying into one piece, which the transport sends with its headers.
	joinBelow = 64 << 10
)

// transports differ only in that one never uses a connection again.
type transports struct{ pooled, fresh *http.Transport }

func newTransports(route egress.Route, config *tls.Config) transports {
	t := transports{route.Transport(), route.Transport()}
	t.pooled.TLSClientConfig, t.fresh.TLSClientConfig, t.fresh.DisableKeepAlives = config, config, true
	return t
}

// post sends the request. If a connection that was idle proves closed, it does so once more on a new one.
func (t *target) post(ctx context.Context, r Request, token string) (*http.Response, error) {
	pieces, size := payload.Pieces(r.Notification, r.Version), 0
	for _, piece := range pieces {
		size += len(piece)
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(new(net.Buffers(slices.Clone(pieces)))), nil }
	if size < joinBelow {
		pieces = [][]byte{bytes.Join(pieces, nil)}
		open = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(pieces[0])), nil }
	}

	header := make(http.Header, len(t.header)+10)
	maps.Copy(header, t.header)
	header["X-Webhook-Event-Id"] = []string{r.Notification.GetId()}
	header["X-Webhook-Delivery-Id"] = []string{r.DeliveryID}
	header["Traceparent"] = []string{r.Trace.Parent}
	if r.Trace.State != "" {
		header["Tracestate"] = []string{r.Trace.State}
	}
	if token != "" {
		header["Authorization"] = []string{"Bearer " + token}
	}
	t.sign(header, r, pieces)

	send := func(ctx context.Context, transport *http.Transport) (*http.Response, error) {
		req := &http.Request{Method: http.MethodPost, URL: t.url, Host: t.url.Host, Header: header, ContentLength: int64(size), GetBody: open}
		req.Body, _ = open()
		return transport.RoundTrip(req.WithContext(ctx))
	}
	// silentReuse is set from the reuse of a connection until its first byte of reply.
	var silentReuse atomic.Bool
	res, err := send(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn:              func(info httptrace.GotConnInfo) { silentReuse.Store(info.Reused || info.WasIdle) },
		GotFirstResponseByte: func() { silentReuse.Store(false) },
	}), t.transports.pooled)
	if err != nil && silentReuse.Load() && ctx.Err() == nil {
		return send(ctx, t.transports.fresh)
	}
	return res, err
}

// read turns a response into a reply, and closes it. cancel ends its request.
func (t *target) read(res *http.Response, token string, at time.Time, cancel func()) Reply {
	defer res.Body.Close()
	reply := answered(res.StatusCode, res.Header.Get("Retry-After"), at)
	// After a 101 the body is the connection itself, which the timeout no longer covers.
	if res.ContentLength != 0 && res.StatusCode != http.StatusSwitchingProtocols {
		defer time.AfterFunc(replyTime, cancel).Stop()
		// What came before an error is still worth keeping.
		kept, _ := io.ReadAll(io.LimitReader(res.Body, readReply))
		kept = t.redact(kept, token)
		reply.Body = bytes.Clone(kept[:min(len(kept), keptReply)])
	}
	return reply
}
