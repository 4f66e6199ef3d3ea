package dispatcher

import (
	"errors"
	"time"

	"github.com/google/uuid"
	"go.opentelemetry.io/otel/trace"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/dispatcher/internal/destination"
	"github.com/chainbell/chainbell/services/dispatcher/internal/schedule"
	"github.com/chainbell/chainbell/services/dispatcher/internal/send"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/payload"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

// run takes a job that the scheduler has sent to its end.
func (s *service) run(j *job, rate, demand int) {
	var err error
	if rate > 0 {
		err = s.pacers.of(j.EndpointID).wait(s.taking, s.Broker, j.EndpointID, s.gapOf(j.EndpointID, rate), demand)
		s.decide(func(now time.Time) { s.scheduler.Paced(&j.Job, now) })
	}
	// Read now, so that the URL, the headers and the secrets are the current ones.
	endpoint := s.Catalog.Channels.Get(j.EndpointID)
	var answer schedule.Answer
	if err == nil && j.maySendTo(endpoint) {
		answer, err = s.attempt(j, endpoint)
	}
	if err != nil && s.taking.Err() == nil {
		s.observeOwnFault(j, err)
		answer.OwnFault = true
		switch {
		case errors.Is(err, errRecordLost):
			j.fail(err.Error())
		case j.IsTest:
			j.fail("a fault on Chainbell's side prevented it, which its operator can see in the log")
		}
	}
	answer.Attempted = j.attempt != nil
	if answer.Attempted {
		s.reporter.add(j)
	}
	s.decide(func(now time.Time) { s.scheduler.Done(&j.Job, answer, now) })
}

// maySendTo is false for a job that must be parked after all, or discarded.
func (j *job) maySendTo(endpoint *catalog.Channel) bool {
	switch {
	case endpoint.Gone():
		return false
	case j.IsTest:
		return true
	case !j.IsClaimed && endpoint.MayHaveResent(j.delivery.GetNotification().GetCreatedAt()):
		// Only the history knows whether the resend delivered it.
		return false
	}
	return endpoint.Active()
}

// attempt sends the job and notes what came of it. An error is a fault of ours, and leaves no attempt.
func (s *service) attempt(j *job, endpoint *catalog.Channel) (schedule.Answer, error) {
	n, body := j.delivery.GetNotification(), j.delivery.Body
	record, err := s.records.read(s.taking, body)
	if err != nil {
		return schedule.Answer{}, err
	}
	now := time.Now()
	j.traceWaits(endpoint, now)
	span := telemetry.Trace{Parent: n.GetTraceparent(), State: n.GetTracestate()}.Start(spanName(endpoint), trace.SpanKindClient, now)
	defer span.End()
	request := send.Request{
		Notification: n, Body: body.Pieces(record), Version: payload.Version(n, j.delivery.GetVersion(), endpoint.PayloadVersion),
		DeliveryID: uuid.NewString(), Trace: span.Trace, At: now,
	}
	reply, err := s.sender.Send(s.work, endpoint, request)
	if err != nil {
		return schedule.Answer{}, err
	}
	if reply.IsThrottled && !j.IsTest {
		s.observeThrottled(j, reply, span)
		return schedule.Answer{Wait: reply.RetryAfter}, nil
	}

	took := time.Since(now)
	j.attempt = newAttempt(j, request.DeliveryID, now, reply.Outcome == destination.Success)
	j.attempt.Version, j.attempt.Url, j.attempt.Duration = request.Version, reply.ShownURL, int64(took)
	j.attempt.StatusCode, j.attempt.ResponseBody, j.attempt.Error = uint32(reply.Status), reply.Body, reply.Cause
	if j.onSchedule() && reply.Outcome != destination.Success {
		j.failure = &pb.Failure{
			Attempt: j.attempt, RetryAfter: int64(reply.RetryAfter), ChannelEpoch: endpoint.Epoch, Traceparent: span.Trace.Parent,
			IsGone: reply.IsGone,
		}
	}
	s.observe(j, reply, span)
	return answerOf(reply.Outcome, took), nil
}

func answerOf(outcome destination.Outcome, took time.Duration) schedule.Answer {
	answer := schedule.Answer{Took: took, Delivered: outcome == destination.Success, TimedOut: outcome == destination.Timeout}
	switch outcome {
	case destination.Timeout, destination.DNS, destination.TLS, destination.Connection, destination.Blocked:
		answer.Unanswered = true
	}
	return answer
}

func newAttempt(j *job, deliveryID string, at time.Time, isSuccess bool) *pb.Attempt {
	number := j.delivery.GetAttempt()
	return &pb.Attempt{
		DeliveryId: deliveryID, NotificationId: j.delivery.GetNotification().GetId(), ProjectId: j.ProjectID, ChannelId: j.EndpointID,
		IsTest: j.IsTest, Attempt: number, AttemptedAt: at.UnixNano(), IsSuccess: isSuccess, IsLast: j.IsTest && number > 0 && !isSuccess,
	}
}

// fail ends a job that can't be sent with its last attempt, so that the history shows why.
func (j *job) fail(cause string) {
	j.attempt = newAttempt(j, uuid.NewString(), time.Now(), false)
	j.attempt.Error, j.attempt.IsLast = "not sent: "+cause, j.delivery.GetAttempt() > 0
}
