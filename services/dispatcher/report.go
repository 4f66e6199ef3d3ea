package dispatcher

import (
	"slices"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
)

const (
	// reportLinger lets outcomes share a message. It delays no delivery, and a crash within it repeats an attempt.
	reportLinger = 20 * time.Millisecond
	// attemptsPerMessage fits even with the longest URLs and replies.
	attemptsPerMessage = 100
)

// storeOutcomes publishes what came of the jobs, and only then acknowledges them. A failure that may be retried goes
// to the retry-scheduler, which records it together with what follows; everything else goes to the recorder.
func (s *service) storeOutcomes(jobs []*job) {
	var messages []broker.Message
	var finished []*pb.Attempt
	for _, j := range jobs {
		if j.failure != nil {
			messages = append(messages, broker.Message{Subject: broker.SubjectFailure, Body: j.failure})
			continue
		}
		if j.attempt.GetAttempt() == 0 && j.attempt.GetIsSuccess() {
			messages = append(messages, broker.MarkResent(j.attempt.GetNotificationId()))
		}
		finished = append(finished, j.attempt)
	}
	for chunk := range slices.Chunk(finished, attemptsPerMessage) {
		messages = append(messages, broker.Message{Subject: broker.SubjectAttempts, Body: &pb.Attempts{Attempts: chunk}})
	}
	err := s.Broker.Insist(s.work, messages...)
	if err != nil {
		s.Logger.Warn("could not store outcomes; their attempts will be repeated", "attempts", len(jobs), "error", err)
	}
	s.hand.settle(finishUnless(err), jobs...)
}
