package producer

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/record"
	"github.com/chainbell/chainbell/services/internal/telemetry"
	"github.com/chainbell/chainbell/services/producer/internal/chain"
	"github.com/chainbell/chainbell/services/producer/internal/match"
)

// firing is a moment in the life of a tracked transaction.
type firing struct {
	tx     *record.Transaction
	owners map[string][]record.Own
	report *pb.Report
	moment match.Moment
	// at is when the record that caused it was stored.
	at int64
}

func (a *chainApplier) fire(ctx context.Context, f firing) error {
	for projectID, own := range f.owners {
		selected := a.rules.of(a.Catalog, projectID).Select(f.tx, own, f.moment)
		if len(selected) == 0 {
			continue
		}
		n := news{projectID: projectID, content: &pb.TransactionContent{ChainGid: a.gid, Txid: f.tx.Txid}, at: f.at, knownSince: f.report.GetKnownSince(), trace: a.traceOf(f)}
		n.content.Item, n.content.References = f.tx.View(own, a.chain.Reference())
		for _, s := range selected {
			n.recipients = append(n.recipients, recipient{s, f.moment.EventID(s.ID, f.tx)})
		}
		if err := a.out.tell(ctx, n); err != nil {
			return err
		}
	}
	return nil
}

// traceOf continues the transaction's trace, with a span for the wait if there was one.
func (a *chainApplier) traceOf(f firing) telemetry.Trace {
	parent := telemetry.Trace{Parent: f.report.GetTraceparent(), State: f.report.GetTracestate()}
	if f.moment.InBlock || f.moment.Episode != 0 {
		return parent
	}
	span := parent.Start("wait for confirmations", trace.SpanKindInternal, time.Unix(0, f.report.GetReportedAt()))
	defer span.End()
	span.SetAttributes(telemetry.Chain.String(a.gid), telemetry.Txid.String(f.tx.Txid),
		attribute.Int64("chainbell.depth", int64(min(f.moment.To, catalog.MaxDepth+1))))
	return span.Trace
}

// fireDue notifies of the stored transactions of blocks that have become due, and publishes all that is in the outbox.
func (a *chainApplier) fireDue(ctx context.Context, dues []chain.Due) error {
	for _, due := range dues {
		if len(a.rules.depths) == 0 && !a.rules.network {
			break
		}
		moment := match.Moment{From: due.From, To: due.To, Confirmed: due.Confirmed}
		err := a.eachReport(ctx, due.Hash, func(report *pb.Report) error {
			tx, err := record.ParseTransaction(report.GetRecord())
			if err != nil {
				return a.Broker.SetAside(ctx, broker.PrefixIngestChain+a.gid, nil, report.GetRecord(), err)
			}
			report.KnownSince = min(report.GetKnownSince(), a.displacedSince(tx.Txid))
			return a.fire(ctx, firing{tx: tx, owners: a.rules.owners(a.Catalog, tx), report: report, moment: moment, at: a.lastAt})
		})
		if err != nil {
			return err
		}
	}
	return a.out.flush(ctx)
}
