package dispatcher

import (
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"golang.org/x/time/rate"

	"github.com/chainbell/chainbell/services/dispatcher/internal/destination"
	"github.com/chainbell/chainbell/services/dispatcher/internal/send"
	"github.com/chainbell/chainbell/services/internal/egress"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

var outcomeLabels = func() map[destination.Outcome]metric.MeasurementOption {
	labels := map[destination.Outcome]metric.MeasurementOption{}
	for _, o := range destination.Outcomes {
		labels[o] = telemetry.Labels("outcome", string(o))
	}
	return labels
}()

var (
	attempts = telemetry.Counter(
		"chainbell.attempts",
		"Attempts, by how they ended.",
		slices.Collect(maps.Values(outcomeLabels))...)
	attemptDuration = telemetry.Seconds("chainbell.attempt.duration", "How long attempts took.")
	deliveryLatency = telemetry.Seconds(
		"chainbell.delivery.latency",
		"From the publishing of the record that made a notification due to the success of its first attempt.",
	)
	parked        = telemetry.Counter("chainbell.deliveries.parked", "Deliveries that had to wait in the history.")
	retryLateness = telemetry.Seconds("chainbell.retry.lateness", "How long after their time retries began, other than those that were parked.")

	causeProxy = telemetry.Labels("cause", "proxy")
	causePause = telemetry.Labels("cause", "pause")
	causeOther = telemetry.Labels("cause", "other")
	ownFaults  = telemetry.Counter(
		"chainbell.own_faults",
		"Requests that failed on Chainbell's side, and used up no attempt.",
		causeProxy, causePause, causeOther,
	)
	// One fault, such as the proxy's, fails every request.
	ownFaultLog = rate.Sometimes{Interval: time.Second}
)

func (s *service) observeOwnFault(j *job, err error) {
	cause := causeOther
	if errors.Is(err, egress.ErrProxy) {
		cause = causeProxy
	} else if errors.Is(err, send.ErrPaused) {
		cause = causePause
	}
	ownFaults.Add(s.work, 1, cause)
	ownFaultLog.Do(func() {
		s.Logger.Warn("could not make an attempt; it will be tried again", "event_id", j.delivery.GetNotification().GetId(), "error", err)
	})
}

// observe writes an attempt's span, metrics and log line. None holds the URL's path, a header or a body.
func (s *service) observe(j *job, r send.Reply, span telemetry.Span) {
	n, attempt, number := j.delivery.GetNotification(), j.attempt, int(j.delivery.GetAttempt())
	if span.IsRecording() {
		span.SetAttributes(telemetry.Notification(n)...)
		span.SetAttributes(telemetry.Attempt.Int(number), attribute.String("chainbell.delivery.id", attempt.GetDeliveryId()),
			attribute.String("url.scheme", r.Scheme), attribute.String("server.address", r.Host), attribute.Int("server.port", r.Port))
		span.SetAttributes(protocolAttributes(r.Kind, number)...)
		if r.Status != 0 {
			span.SetAttributes(attribute.Int("http.response.status_code", r.Status))
		}
		if !attempt.GetIsSuccess() {
			span.SetAttributes(attribute.String("error.type", string(r.Outcome)))
			span.SetStatus(codes.Error, r.Summary())
		}
	}

	took := time.Duration(attempt.GetDuration())
	attempts.Add(s.work, 1, outcomeLabels[r.Outcome])
	attemptDuration.Record(s.work, took.Seconds())
	late := time.Duration(attempt.GetAttemptedAt() - j.delivery.GetDueAt())
	switch {
	case number > 1 && !j.IsClaimed: // A parked retry has lost its due time.
		retryLateness.Record(s.work, max(late, 0).Seconds())
	case j.onSchedule() && attempt.GetIsSuccess():
		deliveryLatency.Record(s.work, max(late+took, 0).Seconds())
	}
	if attempt.GetIsSuccess() {
		s.observeReceipt(j)
	}

	s.Logger.LogAttrs(s.work, slog.LevelInfo, "attempt", slog.String("outcome", string(r.Outcome)), slog.Int("status", r.Status),
		slog.Int("attempt", number), slog.Int64("ms", took.Milliseconds()), slog.String("event_id", n.GetId()),
		slog.String("channel_id", n.GetChannelId()), slog.String("trace_id", span.Trace.ID()))
}
