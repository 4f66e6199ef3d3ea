package producer

import (
	"math"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
)

// waitingShare divides the broker's limit. Nothing frees a stored report for an hour, so without a share of their own
// the reports of pending transactions could fill a small broker, and pause the ingest that would end their waits.
const waitingShare = 16

// waitingRoom is that share of a storage limit, where 0 is none.
func waitingRoom(limit int64) int64 {
	if limit == 0 {
		return math.MaxInt64
	}
	return limit / waitingShare
}

// allowance divides room among projects. Each may have as much as it leaves free, so none can take it all.
type allowance struct {
	used      int64
	byProject map[string]int64
}

// take charges a report to whichever of its owners has least, and reports false if that one may have no more.
func (a *allowance) take(report *pb.Report, room int64) bool {
	var payer string
	for i, owner := range report.GetOwners() {
		if i == 0 || a.byProject[owner.GetProjectId()] < a.byProject[payer] {
			payer = owner.GetProjectId()
		}
	}
	size := int64(len(report.GetRecord()))
	if a.byProject[payer]+size > room-a.used-size {
		return false
	}
	if a.byProject == nil {
		a.byProject = map[string]int64{}
	}
	a.used, a.byProject[payer] = a.used+size, a.byProject[payer]+size
	return true
}
