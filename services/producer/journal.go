package producer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/producer/internal/chain"
	"github.com/chainbell/chainbell/services/producer/internal/match"
)

// editSkew is how far the clock of the API that stamps an edit may be behind the broker's.
const editSkew = 10 * time.Minute

// journal appends a step's entry. It fails if another producer has appended one, so two can't both advance the chain.
func (a *chainApplier) journal(ctx context.Context, entry chain.Entry, ingestSequence uint64) error {
	update := encodeEntry(entry)
	update.ChainGid, update.IngestSequence, update.Status.TipAt = a.gid, ingestSequence, a.status.GetTipAt()
	if update.GetStatus().GetTip().GetHash() != a.status.GetTip().GetHash() {
		update.Status.TipAt = entry.At
	}
	update.Status.UnreadSince = unreadSince(a.status, update.GetStatus(), entry.At)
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
	a.status = update.GetStatus()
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

// loadChain rebuilds a chain's state from the broker, and finishes the step that a crash may have cut short.
func (s *service) loadChain(ctx context.Context, gid string) (*chainApplier, error) {
	if err := s.Catalog.CatchUp(ctx); err != nil {
		return nil, err
	}
	out, err := s.loadOutbox(ctx, gid)
	if err != nil {
		return nil, err
	}
	a := &chainApplier{
		service: s, gid: gid, chain: s.Catalog.Blockchains.Get(gid), state: chain.New(catalog.MaxDepth), out: out,
		rules:      match.Projects{ChainGID: gid, Source: s.Catalog.Subscriptions},
		readBlocks: map[string]map[string][]*reported{}, assemblies: map[string]*assembly{},
	}
	last, err := a.loadJournal(ctx)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(a.loadReports(ctx), a.loadSightings(ctx), a.loadParts(ctx)); err != nil {
		return nil, err
	}
	oldest, err := s.Broker.Stream(broker.StreamIngest).GetMsg(ctx, 1, jetstream.WithGetMsgSubject(broker.PrefixIngestChain+gid))
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		err = nil
	case err == nil && oldest.Sequence <= a.resumed.GetIngestSequence() && a.chain != nil:
		err = a.followAgain(ctx, last)
	}
	if err == nil {
		err = a.journalFirstCoverage(ctx, last.Entry)
	}
	if err == nil {
		s.gauges.set(a)
	}
	return a, err
}

// followAgain publishes what follows from the journal's last step, of which the history may have heard nothing.
func (a *chainApplier) followAgain(ctx context.Context, last chain.Step) error {
	a.lastAt = last.At
	for _, v := range last.Verdicts {
		block := a.stored.blocks[v.Hash]
		if block != nil {
			delete(block.rulings, v.Class)
		}
	}
	return a.follow(ctx, last, nil)
}

// loadJournal replays the journal, and returns its last step.
func (a *chainApplier) loadJournal(ctx context.Context) (chain.Step, error) {
	var last *chain.Entry
	var ahead []*pb.Verdict
	err := a.Broker.Replay(ctx, broker.StreamChains, broker.SubjectJournal(a.gid), func(msg *jetstream.RawStreamMsg) error {
		update := new(pb.ChainUpdate)
		if !a.readable(ctx, msg, update) {
			return nil
		}
		a.journalled = msg.Sequence
		ahead = append(ahead, update.GetVerdicts()...)
		if update.GetPolicy() == nil {
			return nil
		}
		if last != nil {
			a.state.Replay(*last)
			if len(last.Heads) > 0 {
				a.rules.JudgedUntil = time.Unix(0, last.At).Add(-editSkew)
			}
		}
		update.Verdicts, ahead = ahead, nil
		last = new(decodeEntry(msg.Sequence, update))
		a.resumed = update
		a.status = update.GetStatus()
		return nil
	})
	if err != nil || last == nil {
		return chain.Step{}, err
	}
	if a.status != nil && a.status.GetTipAt() == 0 {
		a.status.TipAt = last.At
	}
	return a.state.Resume(*last), nil
}

// readable decodes stored state. What it can't may hold a deposit, and is set aside.
func (a *chainApplier) readable(ctx context.Context, msg *jetstream.RawStreamMsg, into proto.Message) bool {
	unreadable := broker.Decode(msg.Header, msg.Data, into)
	if unreadable == nil {
		return true
	}
	transactionsSetAside.Add(ctx, 1)
	err := a.Broker.SetAside(ctx, msg.Subject, msg.Header, msg.Data, unreadable)
	if err == nil {
		err = a.Broker.Stream(broker.StreamChains).DeleteMsg(ctx, msg.Sequence)
	}
	if err != nil {
		a.Logger.Error("skipped unreadable chain state", "chain", a.gid, "sequence", msg.Sequence, "error", err)
	}
	return false
}
