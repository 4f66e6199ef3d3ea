package ingest

import (
	"context"
	"strconv"
	"time"

	chainbellv1 "github.com/chainbell/chainbell/proto/chainbell/v1"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/chainstatus"
)

const producerWait = 2 * time.Second

func (a *API) tip(ctx context.Context, call *rest.Call, _ rest.None) (answer model.One[model.Tip], err error) {
	chain, err := a.findBlockchain(ctx, call.Path("chain_gid"))
	if err != nil {
		return answer, err
	}
	a.AwaitProducer(ctx, chain.GID)
	tip, err := Tip(ctx, a.Broker, chain.GID)
	if err != nil {
		return answer, err
	}
	if tip == nil {
		return answer, problem.NotFound("tip: no head of this chain has been published")
	}
	return model.One[model.Tip]{Item: *tip}, nil
}

// AwaitProducer waits until the chain's records accepted so far have left the queue. It may give up, since an old tip
// only makes an indexer publish something again.
func (a *API) AwaitProducer(ctx context.Context, gid string) {
	ctx, cancel := context.WithTimeout(ctx, producerWait)
	defer cancel()
	_ = a.Broker.AwaitIngest(ctx, gid)
}

// Tip reads where a known chain stands, or nil before its first head.
func Tip(ctx context.Context, b *broker.Broker, gid string) (*model.Tip, error) {
	status, err := chainstatus.Read(ctx, b, gid)
	if err != nil || status.GetTip() == nil {
		return nil, err
	}
	tip := &model.Tip{
		ChainGID: gid, Block: model.Block{BlockHash: status.GetTip().GetHash(), BlockHeight: status.GetTip().GetHeight()},
		ParentHash: status.GetTipParentHash(), LinkedFrom: status.GetLinkedFrom(), ReceivedAt: time.Unix(0, status.GetTipAt()).UTC(),
		FinalizedHeight: status.FinalizedHeight, LowestMissingHeight: status.LowestMissingHeight,
		ConfirmedHeight: status.ConfirmedHeight, Coverage: ShowCoverage(status),
	}
	madeAt := chainstatus.BlockTime(status)
	if !madeAt.IsZero() {
		tip.BlockTime = &madeAt
	}
	return tip, nil
}

func (a *API) rewind(ctx context.Context, call *rest.Call, q model.RewindQuery) (rest.None, error) {
	from, err := strconv.ParseUint(q.FromHeight, 10, 64)
	if err != nil {
		return rest.None{}, problem.Invalid("from_height", "is required")
	}
	chain, err := a.findBlockchain(ctx, call.Path("chain_gid"))
	if err != nil {
		return rest.None{}, err
	}
	call.Change = rest.Change{ObjectID: chain.GID, After: map[string]uint64{"from_height": from}}
	return rest.None{}, a.command(ctx, chain.GID, &chainbellv1.ChainRecord{Record: &chainbellv1.ChainRecord_RewindFrom{RewindFrom: from}})
}

// command takes its place among the chain's records, so it applies to those before it and to none after.
func (a *API) command(ctx context.Context, gid string, r *chainbellv1.ChainRecord) error {
	body := &chainbellv1.ChainRecords{Records: []*chainbellv1.ChainRecord{r}}
	if err := a.Broker.Publish(ctx, broker.Message{Subject: broker.PrefixIngestChain + gid, Body: body}); err != nil {
		return err
	}
	a.AwaitProducer(ctx, gid)
	return nil
}
