package dispatcher

import (
	"time"

	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
)

// source is a message's place in the broker.
type source struct {
	stream   string
	sequence uint64
}

// job is a delivery that this replica holds, from its arrival until its message is settled.
type job struct {
	*pb.Delivery
	msg    jetstream.Msg
	source source
	// parked jobs came from the channel's lane in the broker.
	parked bool
	lane   *lane
	// touched is when the broker last heard that the job is in hand.
	arrived, touched time.Time

	// outcome is set once an attempt has been made.
	outcome *pb.Failure
}

func newJob(msg jetstream.Msg, parked bool) (*job, error) {
	meta, err := msg.Metadata()
	if err != nil {
		return nil, err
	}
	delivery, err := broker.DecodeDelivery(msg.Headers(), msg.Data())
	if err != nil {
		return nil, err
	}
	now := time.Now()
	return &job{Delivery: delivery, msg: msg, source: source{meta.Stream, meta.Sequence.Stream}, parked: parked, arrived: now, touched: now}, nil
}

func (j *job) isTest() bool { return j.GetNotification().GetIsTest() }

// scheduled reports whether a failure goes to the retry-scheduler. Tests and resends get one attempt and disable nothing.
func (j *job) scheduled() bool { return j.GetAttempt() > 0 && !j.isTest() }

// entity is what the job must keep its order within, or "". Only an outbound event's first attempt has one.
func (j *job) entity() string {
	if j.GetAttempt() != 1 {
		return ""
	}
	return j.GetNotification().GetEvent().GetEntityId()
}

// settle lets go of jobs, and tells the broker that they are done or that it should hand them out again.
func (s *service) settle(done bool, jobs ...*job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settleLocked(done, jobs...)
}

func (s *service) settleLocked(done bool, jobs ...*job) {
	for _, j := range jobs {
		delete(s.held, j.source)
		if done {
			broker.Ack(j.msg)
		} else {
			broker.Nak(j.msg)
		}
	}
}
