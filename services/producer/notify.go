package producer

import (
	"context"
	"slices"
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

// rules is what a partition derives from the subscriptions. A project's index is built when first needed.
type rules struct {
	version  uint64
	projects map[string]*match.Index
	// depths are those that triggers wait for, and network says whether any waits for confirmation.
	depths   []uint64
	network  bool
	trackers []catalog.Tracker
}

func (r *rules) refresh(c *catalog.Catalog) {
	version := c.Subscriptions.Version()
	if r.projects != nil && version == r.version {
		return
	}
	*r = rules{version: version, projects: map[string]*match.Index{}}
	for _, s := range c.Subscriptions.All() {
		r.network = r.network || s.Trigger.Kind == catalog.TriggerNetwork
		if s.Trigger.AfterBlocks > 0 {
			r.depths = append(r.depths, s.Trigger.AfterBlocks)
		}
	}
	slices.Sort(r.depths)
	r.depths = slices.Compact(r.depths)
}

func (r *rules) of(c *catalog.Catalog, projectID string) *match.Index {
	if r.projects[projectID] == nil {
		r.projects[projectID] = match.NewIndex(c.Subscriptions.Of(projectID))
	}
	return r.projects[projectID]
}

// owners finds, for each project that tracks an address of the transaction, its own activity.
func (r *rules) owners(c *catalog.Catalog, tx *record.Transaction) map[string][]record.Own {
	var owners map[string][]record.Own
	for i := range tx.Activity {
		r.trackers = c.Addresses.AppendTrackers(r.trackers[:0], tx.Activity[i].Address)
		for _, tracker := range r.trackers {
			if owners == nil {
				owners = map[string][]record.Own{}
			}
			owners[tracker.ProjectID] = append(owners[tracker.ProjectID], record.Own{Index: i, Label: tracker.Label})
		}
	}
	return owners
}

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
		item, references := f.tx.View(own, a.chain.Reference())
		parent := a.traceOf(f)
		for _, s := range selected {
			err := a.out.add(ctx, &pb.Notification{
				Id: f.moment.EventID(s.ID, f.tx), ProjectId: projectID, ChannelId: s.ChannelID, CreatedAt: f.at,
				Content: &pb.Notification_Transaction{Transaction: &pb.TransactionContent{
					SubscriptionId: s.ID, ChainGid: a.gid, Txid: f.tx.Txid, V1Event: s.Trigger.V1Event(), Item: item, References: references,
				}},
			}, parent, f.report.GetKnownSince())
			if err != nil {
				return err
			}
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
