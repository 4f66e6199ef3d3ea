package recorder

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/request"
)

const (
	// answerTimeout is less than an asker waits, so that nothing is claimed for one that has given up.
	answerTimeout = 4 * time.Second
	// So many ids, and so many of their counts, fit in a message beside a batch.
	listedEndpoints, countedEndpoints = 4096, 1024
)

// answer serves the services that have no database, until ctx ends.
func (s *service) answer(ctx context.Context) error {
	stopClaims, err1 := request.Answer(s.Broker, broker.SubjectClaim, within(ctx, s.claim))
	defer stopClaims()
	stopParts, err2 := request.Answer(s.Broker, broker.SubjectPart, within(ctx, s.part))
	defer stopParts()
	stopDelivered, err3 := request.Answer(s.Broker, broker.SubjectDelivered, within(ctx, s.delivered))
	defer stopDelivered()
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// within lets an answer that has begun finish, though the service stops.
func within[Q any](ctx context.Context, answer func(context.Context, Q) (proto.Message, error)) func(Q) (proto.Message, error) {
	return func(question Q) (proto.Message, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerTimeout)
		defer cancel()
		return answer(ctx, question)
	}
}

func (s *service) claim(ctx context.Context, question *pb.Claim) (proto.Message, error) {
	now := time.Now()
	recordedUntil := time.Unix(0, s.recordedUntil.Load())
	answer := &pb.Claimed{Lag: int64(now.Sub(recordedUntil))}
	if question.GetListsDue() {
		due, err := s.History.Parked.DueEndpoints(ctx, now, recordedUntil)
		if err != nil {
			return nil, err
		}
		answer.Due = s.activeAmong(due)
		answer.DueCounts = s.dueCounts(answer.GetDue())
	}
	if len(question.GetWants()) == 0 {
		return answer, nil
	}
	claimed, err := s.History.Claim(ctx, question.GetWants(), now, recordedUntil)
	if claimed.Lost > 0 {
		s.Logger.Warn("dropped parked deliveries whose notifications the history no longer has", "deliveries", claimed.Lost)
	}
	answer.Batch, answer.Drained = claimed.Batch, claimed.Drained
	return answer, err
}

// activeAmong leaves out the disabled endpoints. If the rest are too many, each has the same chance to be listed.
func (s *service) activeAmong(ids []string) []string {
	ids = slices.DeleteFunc(ids, func(id string) bool { return !s.Catalog.Channels.Get(id).Active() })
	if len(ids) > listedEndpoints {
		rand.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	}
	return ids[:min(len(ids), listedEndpoints)]
}

// part answers with the question itself if the part is lost.
func (s *service) part(ctx context.Context, question *pb.RecordPart) (proto.Message, error) {
	part, err := s.History.RecordPart(ctx, question.GetKey(), question.GetIndex())
	if errors.Is(err, sqldb.ErrNotFound) {
		return question, nil
	}
	return part, err
}

func (s *service) delivered(ctx context.Context, question *pb.Delivered) (proto.Message, error) {
	if err := s.Broker.Await(ctx, broker.QueueRecordOutcomes); err != nil {
		return nil, err
	}
	ids, err := s.History.Delivered(ctx, question.GetNotificationIds())
	return &pb.Delivered{NotificationIds: ids}, err
}
