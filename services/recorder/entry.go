package recorder

import (
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/history"
)

// entry is rows for the history, with the message that they came in.
type entry struct {
	msg  jetstream.Msg
	rows history.Batch
}

func decode(msg jetstream.Msg) (e entry, err error) {
	e.msg = msg
	subject := msg.Subject()
	switch {
	case subject == broker.SubjectAttempts:
		e.rows.Outcomes = []*pb.Outcomes{{}}
		return e, broker.Decode(msg.Headers(), msg.Data(), e.rows.Outcomes[0])
	case strings.HasPrefix(subject, broker.PrefixPart):
		e.rows.Parts = []*pb.RecordPart{{}}
		return e, broker.Decode(msg.Headers(), msg.Data(), e.rows.Parts[0])
	}
	b, _, err := broker.DecodeBatch(msg.Headers(), msg.Data())
	if strings.HasPrefix(msg.Subject(), broker.PrefixDeferred) {
		e.rows.Deferred = []*pb.Batch{b}
	} else {
		e.rows.Batches = []*pb.Batch{b}
	}
	return e, err
}

// count is about how many rows the entry writes.
func (e entry) count() (rows int) {
	for _, b := range slices.Concat(e.rows.Batches, e.rows.Deferred) {
		rows += len(b.GetDeliveries()) + len(b.GetFacts().GetBlocks())
		for _, fact := range b.GetFacts().GetTransactions() {
			rows += 1 + len(fact.GetEntries())
		}
	}
	for _, o := range e.rows.Outcomes {
		rows += len(o.GetAttempts()) + len(o.GetParked()) + len(o.GetFinished()) + len(o.GetReleased())
	}
	return rows
}

// parkedEndpoints adds the endpoints for which the entry leaves something to claim.
func (e entry) parkedEndpoints(ids map[string]bool) {
	for _, b := range e.rows.Deferred {
		for _, d := range b.GetDeliveries() {
			ids[d.GetNotification().GetChannelId()] = true
		}
	}
	for _, o := range e.rows.Outcomes {
		for _, p := range slices.Concat(o.GetParked(), o.GetReleased()) {
			ids[p.GetChannelId()] = true
		}
	}
}

// split returns an entry for each row that can be stored alone.
func (e entry) split() (singles []entry) {
	for _, b := range e.rows.Batches {
		for _, single := range splitBatch(b) {
			singles = append(singles, entry{e.msg, history.Batch{Batches: []*pb.Batch{single}}})
		}
	}
	for _, b := range e.rows.Deferred {
		for _, single := range splitBatch(b) {
			singles = append(singles, entry{e.msg, history.Batch{Deferred: []*pb.Batch{single}}})
		}
	}
	for _, o := range e.rows.Outcomes {
		for _, single := range splitOutcomes(o) {
			singles = append(singles, entry{e.msg, history.Batch{Outcomes: []*pb.Outcomes{single}}})
		}
	}
	return singles
}

func splitBatch(b *pb.Batch) (singles []*pb.Batch) {
	facts := b.GetFacts()
	if len(facts.GetBlocks()) > 0 || facts.GetTip() != nil {
		singles = append(singles, &pb.Batch{Facts: &pb.Facts{ChainGid: facts.GetChainGid(), Blocks: facts.GetBlocks(), Tip: facts.GetTip()}})
	}
	for one := range slices.Chunk(facts.GetTransactions(), 1) {
		singles = append(singles, &pb.Batch{Records: b.GetRecords(), Facts: &pb.Facts{ChainGid: facts.GetChainGid(), Transactions: one}})
	}
	if facts.GetClock() != nil {
		singles = append(singles, &pb.Batch{Facts: &pb.Facts{ChainGid: facts.GetChainGid(), Clock: facts.GetClock()}})
	}
	for one := range slices.Chunk(b.GetDeliveries(), 1) {
		singles = append(singles, &pb.Batch{Records: b.GetRecords(), Bodies: b.GetBodies(), Deliveries: one})
	}
	return singles
}

func splitOutcomes(o *pb.Outcomes) (singles []*pb.Outcomes) {
	for one := range slices.Chunk(o.GetAttempts(), 1) {
		singles = append(singles, &pb.Outcomes{Attempts: one})
	}
	for one := range slices.Chunk(o.GetParked(), 1) {
		singles = append(singles, &pb.Outcomes{Parked: one})
	}
	if len(o.GetFinished())+len(o.GetReleased()) > 0 {
		singles = append(singles, &pb.Outcomes{Finished: o.GetFinished(), Released: o.GetReleased()})
	}
	return singles
}
