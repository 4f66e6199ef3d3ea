package producer

import (
	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/family"
	"github.com/chainbell/chainbell/services/producer/internal/chain"
)

// tellClock queues the chain's clock if it has moved. It must come after all of a step's other facts, since invoices
// expire on its word that no earlier payment is still to come.
func (a *chainApplier) tellClock(status chain.Status) {
	// A transaction that still lacks a part may be such a payment.
	incomplete, _ := a.incomplete()
	if incomplete > 0 {
		return
	}
	clock := a.state.Clock(status, family.ClockOf(a.gid).MedianOf)
	if a.toldClock != nil && *a.toldClock == clock {
		return
	}
	a.toldClock = &clock
	fact := &pb.ClockFact{Revision: a.out.nextRevision(), Time: clock.Time, ReadFrom: clock.ReadFrom}
	a.out.builders[broker.PrefixFirst].Facts().Clock = fact
}
