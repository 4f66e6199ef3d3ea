package dispatcher

import (
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/broker"
)

// reportLinger lets outcomes share a message. It delays no delivery, and a crash within it repeats an attempt.
const reportLinger = 20 * time.Millisecond

// report stores what came of the jobs, and only then settles them.
func (s *service) report(jobs []*job) {
	// A claimed row is finished only once its failure is stored, or a crash between the two would leave neither.
	err := s.Broker.PublishWithRetry(s.work, failureMessages(jobs)...)
	if err == nil {
		err = s.Broker.PublishWithRetry(s.work, outcomeMessages(jobs)...)
	}
	if err != nil {
		s.Logger.Warn("could not store outcomes; their attempts may be repeated", "attempts", len(jobs), "error", err)
	}
	s.acks.settle(jobs, err == nil)
	s.decide(func(now time.Time) {
		for _, j := range jobs {
			s.scheduler.Parked(&j.Job, now)
		}
	})
}

// failureMessages are for the retry-scheduler, which records each attempt together with what follows it.
func failureMessages(jobs []*job) (messages []broker.Message) {
	var builder batch.Builder
	var failures []*pb.Failure
	finish := func() {
		if len(failures) > 0 {
			messages = append(messages, broker.FailuresMessage(&pb.Failures{Batch: builder.Take(), Failures: failures}))
		}
		failures = nil
	}
	for _, j := range jobs {
		if j.failure == nil {
			continue
		}
		size := proto.Size(j.failure)
		if !builder.AddWith(j.delivery, size) {
			finish()
			builder.AddWith(j.delivery, size)
		}
		failures = append(failures, j.failure)
	}
	finish()
	return messages
}

// outcomeMessages are for the recorder.
func outcomeMessages(jobs []*job) []broker.Message {
	var outcomes broker.Outcomes
	for _, j := range jobs {
		if j.attempt != nil && j.failure == nil {
			outcomes.Attempted(j.attempt)
		}
		switch {
		case j.isParked && j.IsClaimed:
			outcomes.Released(j.delivery.Parked())
		case j.isParked:
			outcomes.Parked(newRow(j))
		case j.IsClaimed:
			outcomes.Finished(j.delivery.Parked())
		}
	}
	return outcomes.Messages()
}

// newRow puts a retry that is due before the later notifications' first attempts. Behind them, a hung endpoint's backlog
// would keep every notification from using up its attempts, and so the channel from ever being disabled.
func newRow(j *job) *pb.Parked {
	row := j.delivery.Parked()
	if row.GetAttempt() > 1 {
		// A whole block's notifications may have one time.
		row.DueAt = j.delivery.GetNotification().GetCreatedAt() - 1
	}
	return row
}
