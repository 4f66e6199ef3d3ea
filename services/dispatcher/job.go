package dispatcher

import (
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/dispatcher/internal/schedule"
	"github.com/chainbell/chainbell/services/internal/broker"
)

// touchEvery keeps a job from expiring while it waits, however long that is.
const touchEvery = broker.AckWait / 4

// source is a message's place in the broker.
type source struct {
	stream   string
	sequence uint64
}

// job is a delivery that this replica has in hand, from its arrival until its message is settled.
type job struct {
	schedule.Job
	delivery *pb.Delivery
	msg      jetstream.Msg
	source   source
	// touched is when the broker last heard that the job is in hand.
	touched time.Time

	// attempt is set once one has been made, and failure too if the retry-scheduler is to decide what follows.
	attempt *pb.Attempt
	failure *pb.Failure
}

func newJob(msg jetstream.Msg, fromLane bool) (*job, error) {
	meta, err := msg.Metadata()
	if err != nil {
		return nil, err
	}
	delivery, err := broker.DecodeDelivery(msg.Headers(), msg.Data())
	if err != nil {
		return nil, err
	}
	n := delivery.GetNotification()
	j := &job{delivery: delivery, msg: msg, source: source{meta.Stream, meta.Sequence.Stream}, touched: time.Now()}
	j.Job = schedule.Job{ProjectID: n.GetProjectId(), EndpointID: n.GetChannelId(), IsTest: n.GetIsTest(), FromLane: fromLane, Bytes: broker.Size(msg), Delivery: j}
	if delivery.GetAttempt() == 1 {
		j.Entity = n.GetEvent().GetEntityId()
	}
	return j, nil
}

func jobOf(j *schedule.Job) *job { return j.Delivery.(*job) }

// onSchedule reports whether a failure goes to the retry-scheduler. Tests and resends get one attempt and disable nothing.
func (j *job) onSchedule() bool { return j.delivery.GetAttempt() > 0 && !j.IsTest }

// hand has every job that is not yet settled.
type hand struct {
	mu   sync.Mutex
	jobs map[source]*job
}

// take leaves out the jobs that the broker has sent again, having missed our progress. Settling one copy settles both.
func (h *hand) take(jobs []*job) []*job {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.jobs == nil {
		h.jobs = map[source]*job{}
	}
	return slices.DeleteFunc(jobs, func(j *job) bool {
		if h.jobs[j.source] != nil {
			return true
		}
		h.jobs[j.source] = j
		return false
	})
}

// The ways to settle a job. If the broker misses one, its ack wait hands the job out again.
var (
	finish   = jetstream.Msg.Ack
	handBack = jetstream.Msg.Nak
	tryLater = func(msg jetstream.Msg) error { return msg.NakWithDelay(ownFaultWait) }
)

func finishUnless(err error) func(jetstream.Msg) error {
	if err != nil {
		return handBack
	}
	return finish
}

func (h *hand) settle(how func(jetstream.Msg) error, jobs ...*job) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, j := range jobs {
		delete(h.jobs, j.source)
		_ = how(j.msg)
	}
}

func (h *hand) touch(now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, j := range h.jobs {
		if now.Sub(j.touched) > touchEvery && j.msg.InProgress() == nil {
			j.touched = now
		}
	}
}
