package producer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/producer/internal/chain"
)

var blockStates = map[chain.Standing]pb.BlockState{
	chain.Included:  pb.BlockState_BLOCK_STATE_INCLUDED,
	chain.Confirmed: pb.BlockState_BLOCK_STATE_CONFIRMED,
	chain.Orphaned:  pb.BlockState_BLOCK_STATE_ORPHANED,
}

// journal appends an entry. It fails if another producer has appended one, so two can't both advance the chain.
func (a *chainApplier) journal(ctx context.Context, update *pb.ChainUpdate, verdicts []chain.Verdict) error {
	status := a.state.Status()
	update.Status = &pb.ChainStatus{FinalizedHeight: status.Finalized, LowestMissingHeight: status.LowestMissing, Floor: status.Floor}
	if status.Tip != nil {
		update.Status.Tip = &pb.Block{Hash: status.Tip.Hash, Height: status.Tip.Height}
	}
	update.Verdicts = lastVerdicts(verdicts)
	// A long gap that closes may judge every block at once. What doesn't fit goes first, in entries with no inputs,
	// which a repeat of this step would write again.
	const perEntry = 2048
	for len(update.Verdicts) > perEntry {
		if err := a.append(ctx, &pb.ChainUpdate{ChainGid: a.gid, Verdicts: update.Verdicts[:perEntry], Status: a.status}); err != nil {
			return err
		}
		update.Verdicts = update.Verdicts[perEntry:]
	}
	if err := a.append(ctx, update); err != nil {
		return err
	}
	a.noteEntry(update)
	a.gauges.set(a)
	return nil
}

func (a *chainApplier) append(ctx context.Context, update *pb.ChainUpdate) error {
	sequence, err := a.Broker.Append(ctx, broker.Message{Subject: broker.SubjectJournal(a.gid), Body: update},
		jetstream.WithExpectLastSequencePerSubject(a.journalled))
	if err != nil {
		return fmt.Errorf("write the journal: %w", err)
	}
	a.journalled = sequence
	return nil
}

func (a *chainApplier) noteEntry(update *pb.ChainUpdate) {
	if update.GetStatus().GetTip().GetHash() != a.status.GetTip().GetHash() {
		a.tipAt = update.GetReportedAt()
	}
	a.status = update.GetStatus()
}

func lastVerdicts(verdicts []chain.Verdict) []*pb.Verdict {
	var last []*pb.Verdict
	seen := map[string]bool{}
	for _, v := range slices.Backward(verdicts) {
		if !seen[v.Hash] {
			seen[v.Hash] = true
			last = append(last, &pb.Verdict{BlockHash: v.Hash, State: blockStates[v.Standing]})
		}
	}
	return last
}

// loadChain rebuilds a chain's state from the broker, and finishes the step that a crash may have cut short.
func (s *service) loadChain(ctx context.Context, gid string) (*chainApplier, error) {
	if err := s.Catalog.CatchUp(ctx); err != nil {
		return nil, err
	}
	a := &chainApplier{
		service: s, gid: gid, chain: s.Catalog.Blockchains.Get(gid), state: chain.New(catalog.MaxDepth),
		out: outbox{service: s}, displaced: map[string]displacement{},
	}
	a.rules.refresh(s.Catalog)
	a.state.Depths = a.rules.depths

	var last *pb.ChainUpdate
	var effects chain.Effects
	err := s.Broker.Replay(ctx, broker.StreamChains, broker.SubjectJournal(gid), func(msg *jetstream.RawStreamMsg) error {
		a.journalled, a.state.Entry = msg.Sequence, msg.Sequence
		if update := new(pb.ChainUpdate); a.readable(msg, update) && update.GetPolicy() != nil {
			last, effects = update, a.replay(update)
		}
		return nil
	})
	if err == nil {
		err = a.loadSightings(ctx)
	}
	for _, hash := range a.state.Orphans() {
		err = errors.Join(err, a.displace(ctx, hash))
	}
	if err != nil || last == nil {
		return a, err
	}

	oldest, err := s.Broker.Stream(broker.StreamIngest).GetMsg(ctx, 1, jetstream.WithGetMsgSubject(broker.PrefixIngestChain+gid))
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		err = nil
	case err == nil && oldest.Sequence <= last.GetIngestSequence():
		a.lastAt = last.GetReportedAt()
		err = a.fireDue(ctx, effects.Due)
	}
	if err == nil {
		s.gauges.set(a)
	}
	return a, err
}

func (a *chainApplier) replay(update *pb.ChainUpdate) chain.Effects {
	a.state.SetPolicy(chain.Policy{AfterBlocks: update.GetPolicy().GetAfterBlocks(), Finalized: update.GetPolicy().GetFinalized()})
	for _, block := range update.GetBlocks() {
		a.state.Report(chain.Block{Hash: block.GetHash(), Height: block.GetHeight()}, update.GetReportedAt())
	}
	for _, head := range update.GetHeads() {
		a.state.Head(headOf(head))
	}
	if status := update.GetStatus(); status != nil {
		a.state.Restore(chain.Status{Finalized: status.FinalizedHeight, LowestMissing: status.LowestMissingHeight, Floor: status.GetFloor()})
	}
	a.noteEntry(update)
	return a.state.Take()
}

func (a *chainApplier) loadSightings(ctx context.Context) error {
	return a.Broker.Replay(ctx, broker.StreamChains, broker.SubjectSightings(a.gid), func(msg *jetstream.RawStreamMsg) error {
		var stored pb.Sightings
		if a.readable(msg, &stored) {
			for _, sighting := range stored.GetSightings() {
				a.sightings.restore(sighting)
			}
		}
		return nil
	})
}

// readable decodes stored state. The recorder reads the same stream, and sets aside what can't be decoded.
func (a *chainApplier) readable(msg *jetstream.RawStreamMsg, into proto.Message) bool {
	err := broker.Decode(msg.Header, msg.Data, into)
	if err != nil {
		a.Logger.Error("skipped unreadable chain state", "chain", a.gid, "sequence", msg.Sequence, "error", err)
	}
	return err == nil
}

func headOf(h *pb.Head) chain.Head {
	return chain.Head{Block: chain.Block{Hash: h.GetHash(), Height: h.GetHeight()}, Parent: h.GetParentHash(), Finalized: h.FinalizedHeight}
}
