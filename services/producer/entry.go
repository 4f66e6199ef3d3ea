package producer

import (
	"cmp"
	"slices"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/producer/internal/chain"
)

// blockStates is indexed by chain.BlockState.
var blockStates = []pb.BlockState{
	pb.BlockState_BLOCK_STATE_INCLUDED,
	pb.BlockState_BLOCK_STATE_CONFIRMED,
	pb.BlockState_BLOCK_STATE_ORPHANED,
}

// encodeEntry spells an entry as the journal stores it.
func encodeEntry(e chain.Entry) *pb.ChainUpdate {
	s := e.Status
	update := &pb.ChainUpdate{
		ReportedAt: e.At, RewindFrom: e.RewindFrom,
		Policy: &pb.Policy{
			AfterBlocks: e.Policy.AfterBlocks, Finalized: e.Policy.Finalized,
			AlsoFinal: e.Policy.AlsoFinal, CoinbaseMaturity: e.Policy.CoinbaseMaturity,
		},
		Status: &pb.ChainStatus{
			TipRank:             &s.TipRank,
			FinalizedHeight:     s.Finalized,
			LowestMissingHeight: s.LowestMissing,
			LinkedFrom:          s.LinkedFrom,
			Floor:               s.Floor,
			Origin:              s.Origin,
			Coverage:            encodeCoverage(s.Coverage),
			ConfirmedHeight:     s.Confirmed,
			HasFinality:         s.HasFinality,
		},
	}
	if s.Tip != nil {
		update.Status.Tip, update.Status.TipParentHash = &pb.Block{Hash: s.Tip.Hash, Height: s.Tip.Height}, s.Tip.Parent
		update.Status.TipBlockTime = s.Tip.Time
	}
	for _, r := range e.Reports {
		update.Blocks = append(update.Blocks, &pb.Block{Hash: r.Hash, Height: r.Height, Class: pb.Class(r.Class), CreatedAt: r.CreatedAt})
	}
	for _, h := range e.Heads {
		update.Heads = append(update.Heads, &pb.Head{
			Hash: h.Hash, Height: h.Height, ParentHash: h.Parent, FinalizedHeight: h.Finalized,
			BlockTime: h.Time, Read: pb.Read(h.Read), Buried: h.Buried,
		})
	}
	for _, v := range e.Verdicts {
		verdict := &pb.Verdict{
			BlockHash:  v.Hash,
			Class:      pb.Class(v.Class),
			State:      blockStates[v.BlockState],
			HeadsAbove: &pb.Verdict_Depth{Depth: uint64(v.Count)},
		}
		if v.Deepens {
			verdict.HeadsAbove = &pb.Verdict_Rank{Rank: v.Count}
		}
		update.Verdicts = append(update.Verdicts, verdict)
	}
	return update
}

func decodeEntry(sequence uint64, update *pb.ChainUpdate) chain.Entry {
	s, policy := update.GetStatus(), update.GetPolicy()
	e := chain.Entry{
		Sequence: sequence, At: update.GetReportedAt(), RewindFrom: update.RewindFrom,
		Policy: chain.Policy{
			AfterBlocks: policy.GetAfterBlocks(), Finalized: policy.GetFinalized(),
			AlsoFinal: policy.GetAlsoFinal(), CoinbaseMaturity: policy.GetCoinbaseMaturity(),
		},
		Status: chain.Status{
			TipRank: s.GetTipRank(), LinkedFrom: s.GetLinkedFrom(), Floor: s.GetFloor(), Origin: s.GetOrigin(),
			Coverage: decodeCoverage(s.GetCoverage()), HasFinality: s.GetHasFinality(),
		},
	}
	tip := s.GetTip()
	if tip != nil {
		e.Status.Tip = &chain.Head{Block: chain.Block{Hash: tip.GetHash(), Height: tip.GetHeight()}, Parent: s.GetTipParentHash()}
		e.Status.Finalized, e.Status.LowestMissing = s.FinalizedHeight, s.LowestMissingHeight
	}
	for _, b := range update.GetBlocks() {
		key := chain.Key{Hash: b.GetHash(), Class: chain.Class(b.GetClass())}
		e.Reports = append(e.Reports, chain.Report{Key: key, Height: b.GetHeight(), CreatedAt: b.GetCreatedAt()})
	}
	for _, h := range update.GetHeads() {
		e.Heads = append(e.Heads, chain.Head{
			Block: chain.Block{Hash: h.GetHash(), Height: h.GetHeight()}, Parent: h.GetParentHash(), Finalized: h.FinalizedHeight,
			Time: h.GetBlockTime(), Read: chain.Read(h.GetRead()), Buried: h.GetBuried(),
		})
	}
	for _, v := range update.GetVerdicts() {
		_, deepens := v.GetHeadsAbove().(*pb.Verdict_Rank)
		ruling := chain.Ruling{
			BlockState: chain.BlockState(max(slices.Index(blockStates, v.GetState()), 0)),
			Deepens:    deepens,
			Count:      cmp.Or(v.GetRank(), int64(v.GetDepth())),
		}
		e.Verdicts = append(
			e.Verdicts,
			chain.Verdict{Key: chain.Key{Hash: v.GetBlockHash(), Class: chain.Class(v.GetClass())}, Ruling: ruling},
		)
	}
	return e
}
