package dispatcher

import (
	"log/slog"

	"go.opentelemetry.io/otel/attribute"

	"github.com/chainbell/chainbell/services/dispatcher/internal/send"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

var throttled = telemetry.Counter(
	"chainbell.deliveries.throttled",
	"Times that a chat service's rate limit put a delivery off, which used up no attempt.",
)

// spanName follows OpenTelemetry's conventions for HTTP and for messaging.
func spanName(endpoint *catalog.Channel) string {
	if catalog.IsQueue(endpoint.Kind) {
		return "send"
	}
	return "POST"
}

func protocolAttributes(kind string, attempt int) []attribute.KeyValue {
	if catalog.IsQueue(kind) {
		return []attribute.KeyValue{attribute.String("messaging.system", kind), attribute.String("messaging.operation.type", "send")}
	}
	attributes := []attribute.KeyValue{attribute.String("http.request.method", "POST")}
	if attempt > 1 {
		attributes = append(attributes, attribute.Int("http.request.resend_count", attempt-1))
	}
	return attributes
}

func (s *service) observeThrottled(j *job, r send.Reply, span telemetry.Span) {
	n := j.delivery.GetNotification()
	span.SetAttributes(append(telemetry.Notification(n), attribute.Int("http.response.status_code", r.Status))...)
	throttled.Add(s.work, 1)
	s.Logger.LogAttrs(s.work, slog.LevelInfo, "waiting for a service's rate limit", slog.Duration("wait", r.RetryAfter),
		slog.String("event_id", n.GetId()), slog.String("channel_id", n.GetChannelId()), slog.String("trace_id", span.Trace.ID()))
}
