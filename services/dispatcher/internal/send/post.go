package send

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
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

// errClosedIdle says that a connection that had been idle was closed before any of the reply came.
var errClosedIdle = errors.New("the endpoint closed an idle connection")

// post sends the request. If a connection that was idle proves closed, it does so once more on a new one.
func (t *target) post(ctx context.Context, r Request, token string) (*http.Response, error) {
	body := payload.Pieces(r.Notification, r.Body, r.Version)
	header := make(http.Header, len(t.header)+8)
	maps.Copy(header, t.header)
	header["X-Webhook-Event-Id"] = []string{r.Notification.GetId()}
	header["X-Webhook-Delivery-Id"] = []string{r.DeliveryID}
	header["Traceparent"] = []string{r.Trace.Parent}
	if r.Trace.State != "" {
		header.Set("Tracestate", r.Trace.State)
	}
	if token != "" {
		header.Set("Authorization", "Bearer "+token)
	}
	t.sign(header, r, body)

	res, err := t.roundTrip(ctx, t.transports.pooled, header, body)
	if errors.Is(err, errClosedIdle) {
		return t.roundTrip(ctx, t.transports.fresh, header, body)
	}
	return res, err
}

func (t *target) roundTrip(ctx context.Context, transport *http.Transport, header http.Header, body [][]byte) (*http.Response, error) {
	size := 0
	for _, piece := range body {
		size += len(piece)
	}
	req := &http.Request{Method: http.MethodPost, URL: t.url, Host: t.url.Host, Header: header, ContentLength: int64(size)}
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(new(net.Buffers(slices.Clone(body)))), nil }
	if size < joinBelow {
		joined := bytes.Join(body, nil)
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(joined)), nil }
	}
	req.Body, _ = req.GetBody()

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
