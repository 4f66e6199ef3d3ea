package producer

import (
	"context"
	"errors"
	"maps"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/record"
	"github.com/chainbell/chainbell/services/internal/telemetry"
	"github.com/chainbell/chainbell/services/producer/internal/chain"
	"github.com/chainbell/chainbell/services/producer/internal/match"
)

// firing is a moment in the life of a tracked transaction.
type firing struct {
	tx      *record.Transaction
	tracked tracked
	// shown, if set, is sent in tx's place, with none of its activity.
	shown  *record.Transaction
	report *pb.Report
	moment match.Moment
	// at is when the record that caused it was stored.
	at int64
}

func (a *chainApplier) fire(ctx context.Context, f firing) error {
	for projectID, own := range f.tracked {
		selected := a.rules.Index(projectID).Select(f.tx, own, f.moment)
		if len(selected) == 0 {
			continue
		}
		notice := f.moment.Notice
		content := &pb.TransactionContent{
			ChainGid: a.gid, Txid: f.tx.Txid, IsRescan: f.report.GetIsRescan(),
			Notice: notice.Kind, State: notice.State, Reason: notice.Reason, ReplacedBy: notice.ReplacedBy,
		}
		if f.shown != nil {
			content.Item, content.References = f.shown.View(nil, a.chain.Reference())
		} else {
			content.Item, content.References = f.tx.View(own, a.chain.Reference())
		}
		n := news{
			template:   &pb.Notification{ProjectId: projectID, CreatedAt: f.at, Content: &pb.Notification_Transaction{Transaction: content}},
			knownSince: f.report.GetKnownSince(), trace: a.traceOf(f),
		}
		for _, s := range selected {
			n.recipients = append(n.recipients, &pb.Recipient{
				NotificationId: f.moment.EventID(s.ID, a.gid, f.tx.Txid), ChannelId: s.ChannelID, SubscriptionId: s.ID, V1Event: s.Trigger.V1Event(),
			})
		}
		if err := a.out.tell(ctx, n); err != nil {
			return err
		}
	}
	return nil
}

// traceOf continues the transaction's trace, with a span for the wait if it was one for heads.
func (a *chainApplier) traceOf(f firing) telemetry.Trace {
	parent := telemetry.Trace{Parent: f.report.GetTraceparent(), State: f.report.GetTracestate()}
	if m := f.moment; m.From.Depth == chain.Outside || m.Episode != 0 || m.Notice.Kind != "" {
		return parent
	}
	span := parent.Start("wait for confirmations", trace.SpanKindInternal, time.Unix(0, f.report.GetReportedAt()))
	defer span.End()
	span.SetAttributes(telemetry.Chain.String(a.gid), telemetry.Txid.String(f.tx.Txid),
		attribute.Int64("chainbell.depth", min(f.moment.To.Depth, catalog.MaxDepth+1)))
	return span.Trace
}

// follow notifies of the stored transactions of the blocks that a step has moved, and publishes all that is in the outbox.
func (a *chainApplier) follow(ctx context.Context, step chain.Step) error {
	// A head moves every recent block, and most are past all that anyone waits for.
	var isAwaited func(chain.Progress) bool
	if len(step.Due) > 0 {
		isAwaited = a.rules.AnyAwaits(maps.Keys(a.stored.owners))
	}
	for _, due := range step.Due {
		moment := match.Moment{From: due.From, To: due.To}
		if due.To.Depth == chain.Outside && due.From.Depth != chain.Outside {
			moment = match.Orphaned(due.Hash)
		} else if !isAwaited(due.From) {
			continue
		}
		if block := a.stored.blocks[due.Hash]; block != nil && a.anyOwner(block, func(x *match.Index) bool { return x.Wants(moment) }) {
			if err := a.fireBlock(ctx, due.Key, moment); err != nil {
				return err
			}
		}
	}
	for _, key := range step.Abandoned {
		if err := a.abandon(ctx, key); err != nil {
			return err
		}
	}
	if len(step.Heads) > 0 {
		a.rules.Judged()
	}
	return a.out.flush(ctx)
}

func (a *chainApplier) anyOwner(block *storedBlock, holds func(*match.Index) bool) bool {
	for projectID := range block.owners {
		if holds(a.rules.Index(projectID)) {
			return true
		}
	}
	return false
}

func (a *chainApplier) fireBlock(ctx context.Context, key chain.Key, moment match.Moment) error {
	return a.eachReport(ctx, key.Hash, func(report *pb.Report) error {
		if chain.Cohort(report.GetCohort()) != key.Cohort || !a.mayWant(report, moment) || moment.Notice.Kind != "" && a.isIncluded(report.GetTxid()) {
			return nil
		}
		tx, err := a.reread(ctx, key.Hash, report)
		if tx == nil {
			return err
		}
		report.KnownSince = min(report.GetKnownSince(), a.stored.knownSince(tx.Txid, key.Hash))
		return a.fire(ctx, firing{tx: tx, tracked: a.track(tx, report.GetOwners()), report: report, moment: moment, at: a.lastAt})
	})
}

// mayWant saves reading the transactions of the block's other projects. A report of format 1 names no owners.
func (a *chainApplier) mayWant(report *pb.Report, moment match.Moment) bool {
	for _, owner := range report.GetOwners() {
		if a.rules.Index(owner.GetProjectId()).Wants(moment) {
			return true
		}
	}
	return len(report.GetOwners()) == 0
}

// abandon sets aside the transactions of a block that is no longer followed, if a trigger was waiting for it.
func (a *chainApplier) abandon(ctx context.Context, key chain.Key) error {
	block := a.stored.blocks[key.Hash]
	if block == nil || !a.anyOwner(block, func(x *match.Index) bool { return x.Awaits(chain.Progress{}) }) {
		return nil
	}
	return a.eachReport(ctx, key.Hash, func(report *pb.Report) error {
		if chain.Cohort(report.GetCohort()) != key.Cohort {
			return nil
		}
		return a.setTransactionAside(ctx, report.GetRecord(), errors.New("10,000 later blocks were reported and the chain has no head; publish heads, then requeue"))
	})
}
