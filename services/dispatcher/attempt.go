package dispatcher

import (
	"errors"
	"log/slog"
	"strconv"
	"time"

	"github.com/google/uuid"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/egress"
	"github.com/chainbell/chainbell/services/internal/payload"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

// ownFaultWait is how long a job waits after a fault of ours, which uses up no attempt.
const ownFaultWait = 2 * time.Second

// run takes a started job to its end.
func (s *service) run(j *job, rate, demand int) {
	l := j.lane
	var err error
	if rate > 0 {
		err = l.pacer.wait(s.taking, s.Broker, l.id, rate, demand)
		s.mu.Lock()
		l.pacing = false
		s.pump(l, s.Catalog.Channels.Get(l.id))
		s.mu.Unlock()
	}
	// Read now, so that the URL, the headers and the secrets are the current ones.
	channel := s.Catalog.Channels.Get(l.id)
	wanted := !channel.Gone()
	if err == nil && wanted {
		wanted, err = s.stillWanted(j, channel)
	}
	var r reply
	if err == nil && wanted && (channel.Active() || j.isTest()) {
		r, err = s.attempt(j, channel)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case j.outcome != nil:
		l.learn(time.Duration(j.outcome.GetAttempt().GetDuration()), r.outcome == outcomeTimeout, channel.MaxInFlight)
		s.reporter.add(j)
	case err != nil && s.taking.Err() == nil:
		s.Logger.Warn("could not make an attempt; it will be tried again", "event_id", j.GetNotification().GetId(), "error", err)
		delete(s.held, j.source)
		// If this is lost, the ack wait hands the job back.
		_ = j.msg.NakWithDelay(ownFaultWait)
	case err != nil || wanted && j.parked:
		s.settleLocked(false, j)
	case wanted:
		s.park(j)
	default:
		s.settleLocked(true, j)
	}
	s.release(j)
}

// stillWanted reports false for a scheduled attempt whose notification a resend has delivered.
func (s *service) stillWanted(j *job, channel *catalog.Channel) (bool, error) {
	n := j.GetNotification()
	// The margin covers the difference between the API's clock and the broker's.
	if !j.scheduled() || channel.ResentAt.IsZero() || n.GetCreatedAt() > channel.ResentAt.Add(time.Second).UnixNano() {
		return true, nil
	}
	resent, err := s.Broker.WasResent(s.work, n.GetId())
	return !resent, err
}

// attempt sends the job and sets its outcome. An error is a fault of ours, and leaves no outcome.
func (s *service) attempt(j *job, channel *catalog.Channel) (reply, error) {
	target, err := s.targetOf(j.lane, channel)
	if err != nil {
		return reply{}, err
	}
	n, now := j.GetNotification(), time.Now()
	span := telemetry.Trace{Parent: n.GetTraceparent(), State: n.GetTracestate()}.Start("POST", trace.SpanKindClient, now)
	defer span.End()
	request := request{
		notification: n, version: payload.Version(n, j.GetVersion(), channel.PayloadVersion),
		deliveryID: uuid.NewString(), trace: span.Trace, at: now,
	}
	r := s.post(target, request)
	if errors.As(r.err, &egress.LocalError{}) || r.err != nil && s.work.Err() != nil {
		return r, r.err
	}

	attempt := newAttempt(j, request.deliveryID, now)
	attempt.Version, attempt.Url, attempt.Duration = request.version, target.shownURL, int64(time.Since(now))
	attempt.StatusCode, attempt.ResponseBody, attempt.Error = uint32(r.status), r.body, r.cause
	attempt.IsSuccess = r.outcome == outcomeSuccess
	attempt.IsLast = j.isTest() && j.GetAttempt() > 0 && !attempt.IsSuccess
	j.outcome = &pb.Failure{Attempt: attempt, RetryAfter: int64(r.retryAfter), ChannelEpoch: channel.Epoch, Traceparent: span.Trace.Parent}

	s.observe(j, r, span, target)
	return r, nil
}

func newAttempt(j *job, deliveryID string, at time.Time) *pb.Attempt {
	n := j.GetNotification()
	return &pb.Attempt{
		DeliveryId: deliveryID, NotificationId: n.GetId(), ProjectId: n.GetProjectId(), ChannelId: n.GetChannelId(),
		IsTest: n.GetIsTest(), Attempt: j.GetAttempt(), AttemptedAt: at.UnixNano(),
	}
}

// refuseTest fails a test without sending it. Tests can't be parked, and must not pile up behind a hung endpoint.
func (s *service) refuseTest(j *job) {
	attempt := newAttempt(j, uuid.NewString(), time.Now())
	attempt.Error, attempt.IsLast = "not sent: "+strconv.Itoa(maxTests)+" test deliveries are already waiting for this endpoint", j.GetAttempt() > 0
	j.outcome = &pb.Failure{Attempt: attempt}
	s.reporter.add(j)
}

// observe writes an attempt's span, metrics and log line. None holds the URL's path, a header or a body.
func (s *service) observe(j *job, r reply, span telemetry.Span, target *target) {
	n, attempt := j.GetNotification(), j.outcome.GetAttempt()
	if span.IsRecording() {
		span.SetAttributes(telemetry.Notification(n)...)
		span.SetAttributes(telemetry.Attempt.Int(int(j.GetAttempt())), attribute.String("chainbell.delivery.id", attempt.GetDeliveryId()),
			attribute.String("http.request.method", "POST"), attribute.String("url.scheme", target.url.Scheme),
			attribute.String("server.address", target.url.Hostname()), attribute.Int("server.port", target.port()))
		if j.GetAttempt() > 1 {
			span.SetAttributes(attribute.Int("http.request.resend_count", int(j.GetAttempt()-1)))
		}
		if r.status != 0 {
			span.SetAttributes(attribute.Int("http.response.status_code", r.status))
		}
		if !attempt.GetIsSuccess() {
			span.SetAttributes(attribute.String("error.type", string(r.outcome)))
			span.SetStatus(codes.Error, r.summary())
		}
	}

	took := time.Duration(attempt.GetDuration())
	attempts.Add(s.work, 1, outcomeLabels[r.outcome])
	attemptDuration.Record(s.work, took.Seconds())
	switch late := time.Duration(attempt.GetAttemptedAt() - j.GetDueAt()); {
	case j.GetAttempt() > 1:
		retryLateness.Record(s.work, max(late, 0).Seconds())
	case j.scheduled() && attempt.GetIsSuccess():
		deliveryLatency.Record(s.work, max(late+took, 0).Seconds())
	}

	s.Logger.LogAttrs(s.work, slog.LevelInfo, "attempt", slog.String("outcome", string(r.outcome)), slog.Int("status", r.status),
		slog.Uint64("attempt", uint64(j.GetAttempt())), slog.Int64("ms", took.Milliseconds()), slog.String("event_id", n.GetId()),
		slog.String("channel_id", n.GetChannelId()), slog.String("trace_id", span.Trace.ID()))
}
