package indexer

import (
	"context"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

// oldestTraced keeps the trace of a backfilled block from lasting for years.
const oldestTraced = 24 * time.Hour

var tracer = otel.Tracer("github.com/chainbell/chainbell/services/indexer")

// traceBlock begins the trace of a block that has been read, from the block's own time. What is published with the
// context continues it. Without an exporter it does nothing.
func (ix *Indexer) traceBlock(ctx context.Context, block source.Block) (_ context.Context, end func(error)) {
	began := block.ReadFrom
	if block.Time.Before(began) && began.Sub(block.Time) < oldestTraced {
		began = block.Time
	}
	whole, root := tracer.Start(ctx, "index block", trace.WithNewRoot(), trace.WithTimestamp(began))
	if !root.IsRecording() {
		// The context may still say that the trace is not sampled.
		return whole, func(error) {}
	}
	about := []attribute.KeyValue{
		attribute.String("chainbell.chain", ix.chain.GID),
		attribute.Int64("chainbell.block.height", int64(block.Height)),
		attribute.Int("chainbell.block.transactions", len(block.Transactions)),
	}
	if !block.Time.IsZero() {
		about = append(about, attribute.String("chainbell.block.time", block.Time.UTC().Format(time.RFC3339Nano)))
	}
	root.SetAttributes(about...)
	past := func(name string, from, until time.Time) {
		if until.After(from) {
			_, span := tracer.Start(whole, name, trace.WithTimestamp(from), trace.WithAttributes(about...))
			span.End(trace.WithTimestamp(until))
		}
	}
	past("wait for block", began, block.ReadFrom)
	past("read block", block.ReadFrom, block.ReadUntil)
	past("wait for earlier blocks", block.ReadUntil, time.Now())

	publishing, span := tracer.Start(whole, "publish block", trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(about...))
	return publishing, func(err error) {
		if err != nil {
			// The error's text may quote a record, and the log has it.
			span.SetStatus(codes.Error, "Chainbell did not take the block")
		}
		span.End()
		root.End()
	}
}
