package ingest

import (
	"context"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	chainbellv1 "github.com/chainbell/chainbell/proto/chainbell/v1"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/chainstatus"
)

var gapReasons = map[pb.GapReason]string{
	pb.GapReason_GAP_REASON_UNREAD:    "unread",
	pb.GapReason_GAP_REASON_NO_TRACES: "no_traces",
	pb.GapReason_GAP_REASON_SKIPPED:   "skipped",
}

// ShowCoverage spells a chain's coverage for the API. It is nil before the first block.
func ShowCoverage(status *pb.ChainStatus) *model.Coverage {
	coverage := chainstatus.Coverage(status)
	if coverage == nil {
		return nil
	}
	shown := &model.Coverage{FromHeight: coverage.GetFromHeight(), ToHeight: coverage.GetToHeight(), Gaps: []model.Gap{}}
	for _, g := range coverage.GetGaps() {
		heights := model.Heights{FromHeight: g.GetFromHeight(), ToHeight: g.GetToHeight()}
		shown.Gaps = append(shown.Gaps, model.Gap{Heights: heights, Reason: gapReasons[g.GetReason()]})
	}
	return shown
}

func (a *API) coverage(ctx context.Context, call *rest.Call, _ rest.None) (model.CoverageAnswer, error) {
	chain, err := a.findBlockchain(ctx, call.Path("gid"))
	if err != nil {
		return model.CoverageAnswer{}, err
	}
	a.AwaitProducer(ctx, chain.GID)
	return a.readCoverage(ctx, chain.GID)
}

func (a *API) readCoverage(ctx context.Context, gid string) (model.CoverageAnswer, error) {
	status, err := chainstatus.Read(ctx, a.Broker, gid)
	return model.CoverageAnswer{Item: ShowCoverage(status)}, err
}

func (a *API) skip(ctx context.Context, call *rest.Call, in model.Heights) (model.CoverageAnswer, error) {
	if in.ToHeight < in.FromHeight {
		return model.CoverageAnswer{}, problem.Invalid("to_height", "must not be below from_height")
	}
	chain, err := a.findBlockchain(ctx, call.Path("chain_gid"))
	if err != nil {
		return model.CoverageAnswer{}, err
	}
	call.Change = rest.Change{ObjectID: chain.GID, After: in}
	heights := &chainbellv1.Heights{FromHeight: in.FromHeight, ToHeight: in.ToHeight}
	if err := a.command(ctx, chain.GID, &chainbellv1.ChainRecord{Record: &chainbellv1.ChainRecord_Skip{Skip: heights}}); err != nil {
		return model.CoverageAnswer{}, err
	}
	return a.readCoverage(ctx, chain.GID)
}
