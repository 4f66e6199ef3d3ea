package producer

import (
	"context"
	"errors"
	"maps"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	chainbellv1 "github.com/chainbell/chainbell/proto/chainbell/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/catalog/addressindex"
	"github.com/chainbell/chainbell/services/internal/record"
	"github.com/chainbell/chainbell/services/internal/telemetry"
	"github.com/chainbell/chainbell/services/producer/internal/chain"
	"github.com/chainbell/chainbell/services/producer/internal/match"
)

// stepInputs bounds the blocks, and the heads, of a journal entry.
const stepInputs = 256

// chainApplier applies one chain's records.
//
// It works in steps: some transactions, then some heads. A step stores its transactions, then its journal entry,
// then its batches of facts and notifications. After a crash only the last entry's batches can be missing; they are made
// again, and the window drops the notifications that repeat.
type chainApplier struct {
	*service
	gid   string
	chain *catalog.Blockchain
	state *chain.State
	rules match.Projects
	out   *outbox
	// step is nil between steps.
	step *step

	// journalled is the sequence of the journal's last entry, and status that entry's.
	journalled uint64
	status     *pb.ChainStatus
	// resumed is the entry that was last when this applier started.
	resumed *pb.ChainUpdate
	// lastAt is the time of the last message applied.
	lastAt int64
	// toldClock is the last clock that this applier published.
	toldClock *chain.Clock

	stored storedBlocks
	// readBlocks holds the reports that reportsElsewhere has read, by block and txid.
	readBlocks map[string]map[string][]*reported
	sightings  sightings
	assemblies map[string]*assembly
	trackers   []addressindex.Tracker
	// derived are the trackers from extended keys that the last call of track met.
	derived []addressindex.Tracker
	recent  recentBlocks
}

// step is what has been applied in memory and not yet stored.
type step struct {
	ingestSequence uint64
	reports        reportBatches
	firings        []firing
	// knownSince remembers what the state said of each block before the step's first report in it.
	knownSince map[string]int64
	heads      int
}

func (a *chainApplier) apply(ctx context.Context, batch []input) error {
	a.chain = a.Catalog.Chain(a.gid)
	a.rules.Refresh()
	defer clear(a.readBlocks)
	for _, in := range batch {
		var message chainbellv1.ChainRecords
		err := decode(in, &message, func() int { return len(message.GetRecords()) })
		if err == nil && a.chain == nil {
			err = errors.New("the subject's chain is not known; register it with PUT /v1/ingest/blockchains/{gid}, then requeue")
		}
		switch {
		case err != nil:
			// What can't be read may hold a deposit.
			transactionsSetAside.Add(ctx, 1)
			err = a.setAside(ctx, in, err)
		case a.chain.GID != a.gid:
			// The subject names the chain by an alias.
			err = a.Broker.PublishWithRetry(
				ctx,
				broker.Message{Subject: broker.PrefixIngestChain + a.chain.GID, Header: in.traceHeader(), Body: &message},
			)
		default:
			err = a.applyMessage(ctx, in, message.GetRecords())
		}
		if err != nil {
			return err
		}
	}
	if err := a.matchAgain(ctx); err != nil {
		return err
	}
	return a.commit(ctx)
}

func (a *chainApplier) applyMessage(ctx context.Context, in input, records []*chainbellv1.ChainRecord) error {
	for i, r := range records {
		err := a.applyRecord(ctx, in.of(r), r)
		if _, isInvalid := errors.AsType[*record.Error](err); isInvalid {
			if r.GetHead() == nil && r.GetDrop() == nil {
				transactionsSetAside.Add(ctx, 1)
			}
			err = a.setRecordAside(ctx, in, &chainbellv1.ChainRecords{Records: records[i : i+1]}, i, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// applyRecord returns a *record.Error for a record that is invalid.
func (a *chainApplier) applyRecord(ctx context.Context, in input, r *chainbellv1.ChainRecord) error {
	_, isHead := r.GetRecord().(*chainbellv1.ChainRecord_Head)
	rewind, isRewind := r.GetRecord().(*chainbellv1.ChainRecord_RewindFrom)
	skip := r.GetSkip()
	isCommand := isRewind || skip != nil
	// A message comes again if its acknowledgement was lost. Its heads would undo a later rewind, or its rewind later heads.
	if (isHead || isCommand) && in.sequence < a.resumed.GetIngestSequence() && in.at < a.resumed.GetReportedAt() {
		return nil
	}
	if isHead || isCommand {
		if err := a.matchAgain(ctx); err != nil {
			return err
		}
	}
	s := a.step
	if s != nil && (isCommand || s.heads > 0 && !isHead || s.heads == stepInputs || len(s.knownSince) >= stepInputs) {
		if err := a.commit(ctx); err != nil {
			return err
		}
	}
	a.begin(in)
	switch {
	case isHead:
		applied.Add(ctx, 1, kindHead)
		return a.applyHead(ctx, r.GetHead())
	case isRewind:
		a.Logger.Warn("rewinding a chain", "chain", a.gid, "from_height", rewind.RewindFrom)
		a.state.Rewind(rewind.RewindFrom)
		return a.commit(ctx)
	case skip != nil:
		a.Logger.Warn("giving up on unread blocks", "chain", a.gid, "from_height", skip.GetFromHeight(), "to_height", skip.GetToHeight())
		a.state.Skip(skip.GetFromHeight(), skip.GetToHeight())
		return a.commit(ctx)
	case r.GetDrop() != nil:
		applied.Add(ctx, 1, kindDrop)
		return a.applyDrop(ctx, in, r.GetDrop())
	}
	applied.Add(ctx, 1, kindTransaction)
	return a.applyTransaction(ctx, in, r.GetTransaction(), r.GetRescanProjectId())
}

// of gives a record its own trace, if it has one.
func (in input) of(r *chainbellv1.ChainRecord) input {
	own := telemetry.Extract(r.GetTraceparent(), r.GetTracestate())
	if own.Parent != "" {
		in.trace = own
	}
	return in
}

// begin opens a step if none is open, and extends it to a message.
func (a *chainApplier) begin(in input) {
	if a.step == nil {
		a.state.Begin(a.journalled+1, in.at, policyOf(a.chain))
		a.step = &step{knownSince: map[string]int64{}}
	}
	a.step.ingestSequence, a.lastAt = in.sequence, in.at
}

func (a *chainApplier) checkChain(field, gid string) error {
	if gid == a.gid {
		return nil
	}
	named := a.Catalog.Chain(gid)
	if named != nil && named.GID == a.gid {
		return nil
	}
	return record.Invalid(field, "must be the subject's chain")
}

func (a *chainApplier) applyHead(ctx context.Context, raw []byte) error {
	head, err := record.ParseHead(raw)
	if err != nil {
		return err
	}
	if err := a.checkChain("chain_gid", head.ChainGID); err != nil {
		return err
	}
	if head.OverstatesFinality() {
		ignoredFinality.Add(ctx, 1)
	}
	a.step.heads++
	a.recent.forget(head.Hash)
	a.state.Head(chain.Head{
		Block: chain.Block(head.Block), Parent: head.ParentHash, Finalized: head.FinalizedHeight,
		Time: nanos(head.BlockTime), Read: reads[head.Read],
	})
	return nil
}

// commit stores the open step and what follows from it.
func (a *chainApplier) commit(ctx context.Context) error {
	open := a.step
	if open == nil {
		return nil
	}
	a.step = nil
	if open.heads > 0 {
		a.state.CarryForward()
		if depths, ok := a.rules.Depths(maps.Keys(a.stored.owners)); ok {
			a.state.Watch(depths)
		}
	}
	result := a.state.End()
	if err := a.Broker.PublishWithRetry(ctx, open.reports.messages...); err != nil {
		return err
	}
	for _, m := range open.reports.messages {
		a.stored.countMessage(m.Body.(*pb.Reports).GetBlockHash())
	}
	if result.Changed {
		if err := a.journal(ctx, result.Entry, open.ingestSequence); err != nil {
			return err
		}
		a.gauges.set(a)
	}
	if err := a.follow(ctx, result, open.firings); err != nil {
		return err
	}
	// Mempool sightings are stored last, because after a crash a record that they include counts as notified.
	return a.Broker.PublishWithRetry(ctx, a.sightings.take(a.gid, a.lastAt)...)
}
