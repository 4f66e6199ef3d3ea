package producer

import (
	"context"
	"errors"
	"math"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	chainbellv1 "github.com/chainbell/chainbell/proto/chainbell/v1"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/record"
	"github.com/chainbell/chainbell/services/internal/telemetry"
	"github.com/chainbell/chainbell/services/producer/internal/chain"
	"github.com/chainbell/chainbell/services/producer/internal/match"
)

// stepHeads bounds a journal entry.
const stepHeads = 256

// chainApplier applies one chain's records.
//
// It works in steps: a run of transactions, then a run of heads. A step stores its transactions, then its journal entry,
// then its notifications, so that a reader is never behind a notification. After a crash only the last entry's
// notifications can be missing; they are made again, and their ids drop the repeats.
type chainApplier struct {
	*service
	gid   string
	chain *catalog.Blockchain
	state *chain.State
	rules rules
	out   outbox
	step  step

	// journalled is the sequence of the journal's last entry, and lastAt the time of the last message applied.
	journalled uint64
	lastAt     int64
	// status is the last one journalled, and tipAt when its tip came.
	status    *pb.ChainStatus
	tipAt     int64
	sightings sightings
	// displaced holds the transactions of orphaned blocks, which may come back in another block, long after.
	displaced map[string]displacement
}

type displacement struct {
	blockHash  string
	knownSince int64
}

// step is what has been applied in memory and not yet stored.
type step struct {
	update  *pb.ChainUpdate
	changed bool
	reports reportBatches
	firings []firing
	// blocks remembers what the state said of each block, which stays true until the step's first head.
	blocks map[string]blockFacts
	heads  int
}

type blockFacts struct {
	due        chain.Due
	knownSince int64
}

func (a *chainApplier) apply(ctx context.Context, batch []input) error {
	a.chain = a.Catalog.Blockchains.Get(a.gid)
	a.rules.refresh(a.Catalog)
	a.state.Depths = a.rules.depths
	for _, in := range batch {
		var message chainbellv1.ChainRecords
		err := decode(in, &message, func() int { return len(message.GetRecords()) })
		if err == nil && a.chain == nil {
			err = errors.New("the subject's chain is not known; register it with PUT /v1/ingest/blockchains/{gid}, then requeue")
		}
		if err != nil {
			err = a.setAside(ctx, in, err)
		} else {
			err = a.applyMessage(ctx, in, message.GetRecords())
		}
		if err != nil {
			return err
		}
	}
	return a.commit(ctx)
}

func (a *chainApplier) applyMessage(ctx context.Context, in input, records []*chainbellv1.ChainRecord) error {
	for i, r := range records {
		_, isHead := r.GetRecord().(*chainbellv1.ChainRecord_Head)
		if a.step.heads > 0 && !isHead || a.step.heads == stepHeads || len(a.step.blocks) == stepHeads {
			if err := a.commit(ctx); err != nil {
				return err
			}
		}
		a.begin(in)
		var invalid error
		if isHead {
			applied.Add(ctx, 1, kindHead)
			invalid = a.applyHead(r.GetHead())
		} else {
			applied.Add(ctx, 1, kindTransaction)
			invalid = a.applyTransaction(in.of(r), r.GetTransaction())
		}
		if invalid != nil {
			if err := a.setRecordAside(ctx, in, &chainbellv1.ChainRecords{Records: records[i : i+1]}, i, invalid); err != nil {
				return err
			}
		}
	}
	return nil
}

// of gives a record its own trace, if it has one.
func (in input) of(r *chainbellv1.ChainRecord) input {
	if own := telemetry.Extract(r.GetTraceparent(), r.GetTracestate()); own.Parent != "" {
		in.trace = own
	}
	return in
}

// begin opens a step if none is open, and extends it to a message.
func (a *chainApplier) begin(in input) {
	if a.step.update == nil {
		policy := a.chain.Confirmation
		a.state.Entry = a.journalled + 1
		a.step = step{
			update:  &pb.ChainUpdate{ChainGid: a.gid, ReportedAt: in.at, Policy: &pb.Policy{AfterBlocks: policy.AfterBlocks, Finalized: policy.Finalized}},
			changed: a.state.SetPolicy(chain.Policy(policy)),
			blocks:  map[string]blockFacts{},
		}
	}
	a.step.update.IngestSequence, a.lastAt = in.sequence, in.at
}

func (a *chainApplier) applyHead(raw []byte) error {
	head, err := record.ParseHead(raw)
	if err != nil {
		return err
	}
	if head.ChainGID != a.gid {
		return record.Invalid("chain_gid", "must be the subject's chain")
	}
	a.step.heads++
	stored := &pb.Head{Hash: head.Hash, Height: head.Height, ParentHash: head.ParentHash, FinalizedHeight: head.FinalizedHeight}
	if a.state.Head(headOf(stored)) {
		a.step.update.Heads, a.step.changed = append(a.step.update.Heads, stored), true
	}
	return nil
}

func (a *chainApplier) applyTransaction(in input, raw []byte) error {
	tx, err := record.ParseTransaction(raw)
	if err != nil {
		return err
	}
	if tx.ChainGID != a.gid {
		return record.Invalid("item.chain_gid", "must be the subject's chain")
	}
	span := in.trace.Start("match", trace.SpanKindConsumer, time.Now())
	defer span.End()
	owners := a.rules.owners(a.Catalog, tx)
	if span.IsRecording() {
		span.SetAttributes(telemetry.Messaging("process", in.Subject())...)
		span.SetAttributes(telemetry.Chain.String(a.gid), telemetry.Txid.String(tx.Txid), attribute.Int("chainbell.projects", len(owners)))
	}
	if len(owners) == 0 {
		return nil
	}

	report := &pb.Report{Txid: tx.Txid, Record: raw, ReportedAt: in.at, Traceparent: span.Trace.Parent, Tracestate: span.Trace.State}
	var moment match.Moment
	if tx.Block.Hash == "" {
		moment.Episode = a.sightings.inMempool(tx.Txid, in.at)
		report.KnownSince = moment.Episode
	} else {
		a.sightings.inBlock(tx.Txid, in.at)
		facts := a.reportBlock(chain.Block(tx.Block))
		moment = match.Moment{InBlock: true, To: facts.due.To, Confirmed: facts.due.Confirmed}
		report.KnownSince = min(in.at, nanos(tx.CreatedAt), facts.knownSince, a.displacedSince(tx.Txid))
	}
	a.step.reports.add(a.gid, tx.Block, report)
	a.step.firings = append(a.step.firings, firing{tx: tx, owners: owners, report: report, moment: moment, at: in.at})
	return nil
}

func (a *chainApplier) reportBlock(block chain.Block) blockFacts {
	facts, ok := a.step.blocks[block.Hash]
	if !ok {
		var changed bool
		facts.knownSince = a.state.KnownSince(block.Height)
		if facts.due, changed = a.state.Report(block, a.step.update.GetReportedAt()); changed {
			a.step.update.Blocks, a.step.changed = append(a.step.update.Blocks, &pb.Block{Hash: block.Hash, Height: block.Height}), true
		}
		a.step.blocks[block.Hash] = facts
	}
	return facts
}

func (a *chainApplier) displacedSince(txid string) int64 {
	if d, ok := a.displaced[txid]; ok {
		return d.knownSince
	}
	return math.MaxInt64
}

// commit stores the open step and what follows from it.
func (a *chainApplier) commit(ctx context.Context) error {
	open, effects := a.step, a.state.Take()
	if open.update == nil {
		return nil
	}
	a.step = step{}
	if err := a.Broker.Insist(ctx, append(open.reports.messages, a.sightings.take(a.gid)...)...); err != nil {
		return err
	}
	if open.changed {
		if err := a.journal(ctx, open.update, effects.Verdicts); err != nil {
			return err
		}
	}
	for _, f := range open.firings {
		if err := a.fire(ctx, f); err != nil {
			return err
		}
	}
	for _, verdict := range effects.Verdicts {
		if verdict.Standing == chain.Orphaned {
			if err := a.displace(ctx, verdict.Hash); err != nil {
				return err
			}
		}
	}
	return a.fireDue(ctx, effects.Due)
}
