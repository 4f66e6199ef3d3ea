package dispatcher

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/payload"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

const (
	// keptReply is how much of a reply's body goes into the history.
	keptReply = 4 << 10
	// A body is read up to readReply, for up to replyTime, so that its connection can be used again. The status has
	// settled the outcome by then.
	readReply = 64 << 10
	replyTime = time.Second
)

// request is one attempt at a notification.
type request struct {
	notification        *pb.Notification
	version, deliveryID string
	trace               telemetry.Trace
	at                  time.Time
}

// post sends one request.
func (s *service) post(t *target, r request) reply {
	if t.refusal != nil {
		return reply{outcome: outcomeBlocked, cause: "not sent: the URL " + t.refusal.Error()}
	}
	body := payload.Render(r.notification, r.version)
	header := make(http.Header, len(t.header)+10)
	maps.Copy(header, t.header)
	header["X-Webhook-Event-Id"] = []string{r.notification.GetId()}
	header["X-Webhook-Delivery-Id"] = []string{r.deliveryID}
	header["Traceparent"] = []string{r.trace.Parent}
	if r.trace.State != "" {
		header["Tracestate"] = []string{r.trace.State}
	}
	t.profile.sign(header, t, r, body)

	ctx, cancel := context.WithTimeout(s.work, t.profile.timeout)
	defer cancel()
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	// With GetBody the transport may try another connection if an idle one proves closed before anything is written.
	req := &http.Request{Method: http.MethodPost, URL: t.url, Host: t.url.Host, Header: header, ContentLength: int64(len(body)), GetBody: open}
	req.Body, _ = open()
	res, err := s.transport.RoundTrip(req.WithContext(ctx))
	if err != nil {
		failed := unanswered(err, t.profile.timeout)
		// A malformed reply is quoted in the error, and may be anything.
		failed.cause = strings.ToValidUTF8(fmt.Sprintf("%.512s", t.redact([]byte(failed.cause))), "\uFFFD")
		return failed
	}
	defer res.Body.Close()

	result := answered(res.StatusCode, res.Header.Get("Retry-After"), r.at)
	// After a 101 the body is the connection itself, which the timeout no longer covers.
	if res.ContentLength != 0 && res.StatusCode != http.StatusSwitchingProtocols {
		defer time.AfterFunc(replyTime, cancel).Stop()
		// What came before an error is still worth keeping.
		kept, _ := io.ReadAll(io.LimitReader(res.Body, readReply))
		kept = t.redact(kept)
		result.body = bytes.Clone(kept[:min(len(kept), keptReply)])
	}
	return result
}
