package producer

import (
	"context"
	"slices"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/producer/internal/chain"
)

var statesInBlock = map[chain.BlockState]pb.TransactionState{
	chain.Included:  pb.TransactionState_TRANSACTION_STATE_INCLUDED,
	chain.Confirmed: pb.TransactionState_TRANSACTION_STATE_CONFIRMED,
	chain.Orphaned:  pb.TransactionState_TRANSACTION_STATE_ORPHANED,
}

// precedence says which of a transaction's blocks speaks for it.
var precedence = map[chain.BlockState]int{chain.Orphaned: 0, chain.Included: 1, chain.Confirmed: 2}

// statement is a transaction's fact with its record, and with the ruling on its block if it is in one.
type statement struct {
	*pb.TransactionFact
	record *pb.Record
	ruling chain.Ruling
}

// publishFact tells the history where a firing leaves one project's transaction. This is the only place that decides it.
func (a *chainApplier) publishFact(ctx context.Context, f firing, fired *pb.Owner, skips []*pb.Skip, offers []*pb.DepositOffer) error {
	owner := fired
	fact := &pb.TransactionFact{ProjectId: owner.GetProjectId(), Txid: f.GetTxid(), Skips: skips}
	fact.Traceparent, fact.Tracestate = f.GetTraceparent(), f.GetTracestate()
	shown := f.reported
	ruling := a.stored.ruling(f.key())
	switch {
	case f.drop != nil:
		fact.State, fact.ReplacedBy = pb.TransactionState_TRANSACTION_STATE_DROPPED, f.drop.ReplacedBy
		fact.JudgedBlocks = a.lostBlocks(f.GetTxid())
	case f.block.Hash == "":
		fact.State = pb.TransactionState_TRANSACTION_STATE_MEMPOOL
		fact.JudgedBlocks = a.lostBlocks(f.GetTxid())
	default:
		others, err := a.reportsElsewhere(ctx, f.GetTxid(), f.block.Hash)
		if err != nil {
			return err
		}
		shown, owner = a.chooseReport(shown, owner, others)
		ruling = a.stored.ruling(shown.key())
		fact.State = statesInBlock[ruling.BlockState]
		for _, other := range others {
			fact.JudgedBlocks = append(fact.JudgedBlocks, other.block.Hash)
		}
		// A report alone says nothing new of its own block, which an earlier applier may have seen confirmed.
		if f.isVerdict {
			fact.JudgedBlocks = append(fact.JudgedBlocks, f.block.Hash)
		}
		fact.JudgedBlocks = slices.Compact(fact.JudgedBlocks)
	}

	record, err := a.recordOf(ctx, shown)
	if record == nil {
		return err
	}
	fact.BlockHash, fact.BlockHeight, fact.Class = shown.block.Hash, shown.block.Height, shown.GetClass()
	fact.CreatedAt, fact.Failed = shown.GetCreatedAt(), shown.GetFailed()
	fact.Entries, fact.Activity = owner.GetEntries(), owner.GetActivity()
	fact.Revision = a.out.nextRevision()
	if len(offers) == 0 {
		return a.out.transaction(ctx, statement{fact, record, ruling})
	}
	fact.DueBlockAt = f.dueBlockAt(f.offeredAt)
	waited := a.traceOf(f, f.offeredAt)
	fact.Traceparent, fact.Tracestate = waited.Parent, waited.State
	return a.publishOffers(ctx, f, fired, statement{fact, record, ruling}, offers)
}

// chooseReport picks, of a project's reports in several blocks, the one whose block stands best, and then the latest.
func (a *chainApplier) chooseReport(chosen *reported, owner *pb.Owner, others []*reported) (*reported, *pb.Owner) {
	for _, other := range others {
		i := slices.IndexFunc(other.GetOwners(), func(o *pb.Owner) bool { return o.GetProjectId() == owner.GetProjectId() })
		if i < 0 || !a.stored.isJudged(other.key()) {
			continue
		}
		lead := precedence[a.stored.ruling(other.key()).BlockState] - precedence[a.stored.ruling(chosen.key()).BlockState]
		if lead > 0 || lead == 0 && other.GetReportedAt() > chosen.GetReportedAt() {
			chosen, owner = other, other.GetOwners()[i]
		}
	}
	return chosen, owner
}

// lostBlocks lists a transaction's orphaned blocks.
func (a *chainApplier) lostBlocks(txid string) (hashes []string) {
	for _, block := range a.stored.holding(txid) {
		if a.state.IsOrphaned(block.hash) {
			hashes = append(hashes, block.hash)
		}
	}
	return hashes
}
