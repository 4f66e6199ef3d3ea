package producer

import (
	"context"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/chainstatus"
	"github.com/chainbell/chainbell/services/internal/family"
	"github.com/chainbell/chainbell/services/internal/record"
	"github.com/chainbell/chainbell/services/producer/internal/chain"
)

var reads = map[string]chain.Read{
	record.ReadAll: chain.ReadAll, record.ReadNoTraces: chain.ReadNoTraces, record.ReadNone: chain.ReadNone,
}

// policyOf adds to the operator's policy what holds of the chain whatever that is.
func policyOf(b *catalog.Blockchain) chain.Policy {
	facts := family.ChainOf(b.GID)
	return chain.Policy{
		AfterBlocks: b.Confirmation.AfterBlocks, Finalized: b.Confirmation.Finalized,
		AlsoFinal: facts.AlsoNeedsFinality, CoinbaseMaturity: facts.CoinbaseMaturity,
	}
}

func encodeCoverage(c *chain.Coverage) *pb.Coverage {
	if c == nil {
		return nil
	}
	coverage := &pb.Coverage{FromHeight: c.From, ToHeight: c.To}
	for _, g := range c.Gaps {
		coverage.Gaps = append(coverage.Gaps, &pb.Gap{
			FromHeight: g.From, ToHeight: g.To, Reason: pb.GapReason(g.Reason),
			Below: g.Below, Highest: g.Above.Block, Depth: g.Above.Depth, IsFinal: g.Above.IsFinal,
		})
	}
	return coverage
}

func decodeCoverage(c *pb.Coverage) *chain.Coverage {
	if c == nil {
		return nil
	}
	coverage := &chain.Coverage{From: c.GetFromHeight(), To: c.GetToHeight()}
	for _, g := range c.GetGaps() {
		above := chain.Burial{Block: g.GetHighest(), Depth: g.GetDepth(), IsFinal: g.GetIsFinal()}
		coverage.Gaps = append(coverage.Gaps, chain.Gap{
			From: g.GetFromHeight(), To: g.GetToHeight(), Reason: chain.Reason(g.GetReason()),
			Edges: chain.Edges{Below: g.GetBelow(), Above: above},
		})
	}
	return coverage
}

// unreadSince is a new status's unread_since.
func unreadSince(before, after *pb.ChainStatus, now int64) int64 {
	unread := chainstatus.Heights(chainstatus.Unread(after))
	switch {
	case unread == 0:
		return 0
	case before.GetUnreadSince() == 0 || unread < chainstatus.Heights(chainstatus.Unread(before)):
		return now
	}
	return before.GetUnreadSince()
}

// journalFirstCoverage tells readers the coverage of a journal from before format 3, without waiting for the next head.
// The last step must have been finished, since this entry takes its place.
func (a *chainApplier) journalFirstCoverage(ctx context.Context, last chain.Entry) error {
	status := a.state.Status()
	if a.status.GetCoverage() != nil || status.Coverage == nil {
		return nil
	}
	return a.journal(ctx, chain.Entry{At: last.At, Policy: last.Policy, Status: status}, a.resumed.GetIngestSequence())
}
