package dispatcher

import (
	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/dispatcher/internal/schedule"
	"github.com/chainbell/chainbell/services/internal/batch"
)

// job is a delivery that this replica holds, from its arrival until what came of it is stored.
type job struct {
	schedule.Job
	delivery batch.Delivery
	// from is the batch that it came in, and nil if it was claimed from the history.
	from *openBatch

	// A job ends with an attempt, or parked, or with neither if its endpoint is gone.
	attempt  *pb.Attempt
	isParked bool
	// failure is set beside the attempt if the retry-scheduler is to decide what follows.
	failure *pb.Failure
}

func newJobs(deliveries []batch.Delivery, from *openBatch) []*job {
	jobs := make([]*job, len(deliveries))
	for i, d := range deliveries {
		n := d.GetNotification()
		j := &job{delivery: d, from: from}
		j.Job = schedule.Job{
			ProjectID: n.GetProjectId(), EndpointID: n.GetChannelId(), IsTest: n.GetIsTest(), Delivery: j,
			IsClaimed: from == nil, MayRepeat: d.GetMayRepeat(), Bytes: len(d.Body.Record.GetData()) + d.Body.OwnSize(),
		}
		if d.GetAttempt() == 1 {
			j.Entity = n.GetEvent().GetEntityId()
		}
		jobs[i] = j
	}
	return jobs
}

func jobOf(j *schedule.Job) *job { return j.Delivery.(*job) }

// onSchedule reports whether a failure goes to the retry-scheduler. Tests and resends get one attempt and disable nothing.
func (j *job) onSchedule() bool { return j.delivery.GetAttempt() > 0 && !j.IsTest }
