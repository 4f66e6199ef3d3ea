package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	chainbellv1 "github.com/chainbell/chainbell/proto/chainbell/v1"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/broker"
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
	state, err := a.Broker.Info(ctx, broker.StreamIngest)
	if err != nil {
		return
	}
	from := max(state.FirstSeq, 1)
	for wait := 2 * time.Millisecond; ; wait = min(2*wait, 50*time.Millisecond) {
		oldest, err := a.Broker.Stream(broker.StreamIngest).GetMsg(ctx, from, jetstream.WithGetMsgSubject(broker.PrefixIngestChain+gid))
		if err != nil || oldest.Sequence > state.LastSeq || !broker.Sleep(ctx, wait) {
			return
		}
		from = oldest.Sequence
	}
}

// Tip reads where a known chain stands, or nil before its first head.
func Tip(ctx context.Context, b *broker.Broker, gid string) (*model.Tip, error) {
	last, err := b.Stream(broker.StreamChains).GetLastMsgForSubject(ctx, broker.SubjectJournal(gid))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	var update pb.ChainUpdate
	if err == nil {
		err = broker.Decode(last.Header, last.Data, &update)
	}
	if err != nil {
		return nil, fmt.Errorf("read the journal of %s: %w", gid, err)
	}
	status := update.GetStatus()
	if status.GetTip() == nil {
		return nil, nil
	}
	return &model.Tip{
		ChainGID: gid, Block: model.Block{BlockHash: status.GetTip().GetHash(), BlockHeight: status.GetTip().GetHeight()},
		ParentHash: parentOf(&update), LinkedFrom: status.GetLinkedFrom(), ReceivedAt: time.Unix(0, cmp.Or(status.GetTipAt(), update.GetReportedAt())).UTC(),
		FinalizedHeight: status.FinalizedHeight, LowestMissingHeight: status.LowestMissingHeight,
	}, nil
}

// parentOf looks among the heads too, since format 1 kept the tip's parent nowhere else.
func parentOf(update *pb.ChainUpdate) string {
	for _, head := range update.GetHeads() {
		if head.GetHash() == update.GetStatus().GetTip().GetHash() && head.GetParentHash() != "" {
			return head.GetParentHash()
		}
	}
	return update.GetStatus().GetTipParentHash()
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
	// It takes its place among the chain's records, so it applies to those before it and to none after.
	err = a.Broker.Publish(ctx, broker.Message{Subject: broker.PrefixIngestChain + chain.GID, Body: &chainbellv1.ChainRecords{
		Records: []*chainbellv1.ChainRecord{{Record: &chainbellv1.ChainRecord_RewindFrom{RewindFrom: from}}},
	}})
	if err == nil {
		a.AwaitProducer(ctx, chain.GID)
	}
	return rest.None{}, err
}
