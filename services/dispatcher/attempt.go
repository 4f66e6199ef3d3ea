package dispatcher

import (
	"errors"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel/trace"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/dispatcher/internal/schedule"
	"github.com/chainbell/chainbell/services/dispatcher/internal/send"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/parking"
	"github.com/chainbell/chainbell/services/internal/payload"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

// ownFaultWait is how long a job waits after a fault of ours, which uses up no attempt.
const ownFaultWait = 2 * time.Second

// run takes a job that the scheduler has sent to its end.
func (s *service) run(j *job, rate, demand int) {
	var err error
	if rate > 0 {
		err = s.pacers.of(j.EndpointID).wait(s.taking, s.Broker, j.EndpointID, rate, demand)
		s.decide(func(now time.Time) { s.scheduler.Paced(&j.Job, now) })
	}
	// Read now, so that the URL, the headers and the secrets are the current ones.
	endpoint := s.Catalog.Channels.Get(j.EndpointID)
	wanted := !endpoint.Gone()
	if err == nil && wanted {
		wanted, err = s.stillWanted(j, endpoint)
	}
	var answer schedule.Answer
	if err == nil && wanted && (endpoint.Active() || j.IsTest) {
		answer, err = s.attempt(j, endpoint)
	}

	switch {
	case answer.Attempted:
		s.reporter.add(j)
	case errors.Is(err, parking.ErrBodyLost):
		s.Broker.Reject(s.work, j.msg, err)
		s.hand.settle(func(jetstream.Msg) error { return nil }, j)
	case err != nil && s.taking.Err() == nil:
		s.observeOwnFault(j, err)
		s.hand.settle(tryLater, j)
	case err != nil || !wanted:
		s.hand.settle(finishUnless(err), j)
	default:
		s.decide(func(now time.Time) { s.scheduler.Postpone(&j.Job, now) })
		return
	}
	s.decide(func(now time.Time) { s.scheduler.Done(&j.Job, answer, now) })
}

// stillWanted reports false for an attempt on the schedule whose notification a resend has delivered.
func (s *service) stillWanted(j *job, endpoint *catalog.Channel) (bool, error) {
	n := j.delivery.GetNotification()
	// The margin covers the difference between the API's clock and the broker's.
	if !j.onSchedule() || endpoint.ResentAt.IsZero() || n.GetCreatedAt() > endpoint.ResentAt.Add(time.Second).UnixNano() {
		return true, nil
	}
	resent, err := s.Broker.WasResent(s.work, n.GetId())
	return !resent, err
}

// attempt sends the job and notes what came of it. An error is a fault of ours, and leaves no attempt.
func (s *service) attempt(j *job, endpoint *catalog.Channel) (schedule.Answer, error) {
	n, err := s.bodies.Fill(s.taking, j.delivery.GetNotification())
	if err != nil {
		return schedule.Answer{}, err
	}
	now := time.Now()
	span := telemetry.Trace{Parent: n.GetTraceparent(), State: n.GetTracestate()}.Start("POST", trace.SpanKindClient, now)
	defer span.End()
	request := send.Request{
		Notification: n, Version: payload.Version(n, j.delivery.GetVersion(), endpoint.PayloadVersion),
		DeliveryID: uuid.NewString(), Trace: span.Trace, At: now,
	}
	reply, err := s.sender.Send(s.work, endpoint, request)
	if err != nil {
		return schedule.Answer{}, err
	}

	took := time.Since(now)
	j.attempt = newAttempt(j, request.DeliveryID, now, reply.Outcome == send.Success)
	j.attempt.Version, j.attempt.Url, j.attempt.Duration = request.Version, reply.ShownURL, int64(took)
	j.attempt.StatusCode, j.attempt.ResponseBody, j.attempt.Error = uint32(reply.Status), reply.Body, reply.Cause
	if j.onSchedule() && reply.Outcome != send.Success {
		j.failure = &pb.Failure{
			Delivery: j.delivery, Attempt: j.attempt, RetryAfter: int64(reply.RetryAfter), ChannelEpoch: endpoint.Epoch, Traceparent: span.Trace.Parent,
		}
	}
	s.observe(j, reply, span)
	return schedule.Answer{Attempted: true, TimedOut: reply.Outcome == send.Timeout, Took: took}, nil
}

func newAttempt(j *job, deliveryID string, at time.Time, isSuccess bool) *pb.Attempt {
	number := j.delivery.GetAttempt()
	return &pb.Attempt{
		DeliveryId: deliveryID, NotificationId: j.delivery.GetNotification().GetId(), ProjectId: j.ProjectID, ChannelId: j.EndpointID,
		IsTest: j.IsTest, Attempt: number, AttemptedAt: at.UnixNano(), IsSuccess: isSuccess, IsLast: j.IsTest && number > 0 && !isSuccess,
	}
}

// refuseTest fails a test without sending it. Tests can't be parked, and must not pile up behind a hung endpoint.
func (s *service) refuseTest(j *job) {
	j.attempt = newAttempt(j, uuid.NewString(), time.Now(), false)
	j.attempt.Error = "not sent: " + strconv.Itoa(schedule.Usual.Tests) + " test deliveries are already waiting for this endpoint"
	s.reporter.add(j)
}
