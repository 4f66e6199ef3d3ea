package producer

import (
	"cmp"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/telemetry"
	"github.com/chainbell/chainbell/services/producer/internal/chain"
	"github.com/chainbell/chainbell/services/producer/internal/match"
)

// traceMatch writes the span of a transaction that some project tracks, and moves the report's trace to it.
func (a *chainApplier) traceMatch(r *reported) {
	span := r.trace().Start("match", trace.SpanKindConsumer, time.Now())
	defer span.End()
	if span.IsRecording() {
		span.SetAttributes(telemetry.Messaging("process", broker.PrefixIngestChain+a.gid)...)
		span.SetAttributes(a.attributesOf(r)...)
		span.SetAttributes(attribute.Int("chainbell.projects", len(r.GetOwners())))
	}
	r.Traceparent, r.Tracestate = span.Trace.Parent, span.Trace.State
}

func (r *reported) trace() telemetry.Trace {
	return telemetry.Trace{Parent: r.GetTraceparent(), State: r.GetTracestate()}
}

func (a *chainApplier) attributesOf(r *reported) []attribute.KeyValue {
	attributes := []attribute.KeyValue{telemetry.Chain.String(a.gid), telemetry.Txid.String(r.GetTxid())}
	if r.block.Hash == "" {
		return attributes
	}
	return append(attributes, telemetry.Block(r.block.Height, time.Unix(0, r.GetCreatedAt()))...)
}

// dueBlockAt is the time of the block that brought a moment about: the transaction's own, or the head that deepened it.
// It is 0 where no block did, and for a rescan, which is late on purpose.
func (f firing) dueBlockAt(m match.Moment) int64 {
	if m.Episode != 0 || m.Notice.Kind != "" || f.GetIsRescan() {
		return 0
	}
	at := f.GetCreatedAt()
	if m.From.Depth != chain.Outside {
		at = max(at, cmp.Or(f.headAt, f.at))
	}
	// A block's time may be ahead of the clock.
	return min(at, f.at)
}

// traceOf continues the transaction's trace, with spans that reach from its block's time until now: the wait for the
// block that made it due, for that block to be published, and for this producer.
func (a *chainApplier) traceOf(f firing, m match.Moment) telemetry.Trace {
	parent := f.trace()
	if !telemetry.IsTracing() {
		return parent
	}
	about := a.attributesOf(f.reported)
	published := time.Unix(0, f.at)
	// The trace of a backfilled transaction would otherwise last for years.
	isFromBlock := f.GetClass() != pb.Class_CLASS_AGED && !f.GetIsRescan()
	began, due := f.GetReportedAt(), f.at
	at := f.dueBlockAt(m)
	if at != 0 && isFromBlock {
		began = min(f.GetCreatedAt(), at)
		due = at
	}
	parent.Wait("wait for indexer", time.Unix(0, due), published, about...)
	parent.Wait("wait for producer", published, time.Now(), about...)
	if m.From.Depth == chain.Outside || m.Episode != 0 || m.Notice.Kind != "" {
		return parent
	}
	span := parent.Start("wait for confirmations", trace.SpanKindInternal, time.Unix(0, began))
	span.SetAttributes(about...)
	span.SetAttributes(attribute.Int64("chainbell.depth", min(m.To.Depth, catalog.MaxDepth+1)))
	span.End(trace.WithTimestamp(time.Unix(0, due)))
	return span.Trace
}
