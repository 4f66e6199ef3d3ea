package telemetry

import (
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

// shortestWait keeps out of a trace the waits that explain nothing.
const shortestWait = 5 * time.Millisecond

// IsTracing reports whether spans are exported. Work that only serves them can be skipped otherwise.
func IsTracing() bool { return exporting.Load() }

// Wait writes a span below t for a wait that is over.
func (t Trace) Wait(name string, from, until time.Time, attributes ...attribute.KeyValue) {
	if !IsTracing() || t.Parent == "" || until.Sub(from) < shortestWait {
		return
	}
	span := t.Start(name, trace.SpanKindInternal, from)
	span.SetAttributes(attributes...)
	span.End(trace.WithTimestamp(until))
}

// Block returns the attributes of a block. Its time is left out if it is zero.
func Block(height uint64, madeAt time.Time) []attribute.KeyValue {
	attributes := []attribute.KeyValue{attribute.Int64("chainbell.block.height", int64(height))}
	if madeAt.IsZero() {
		return attributes
	}
	return append(attributes, attribute.String("chainbell.block.time", madeAt.UTC().Format(time.RFC3339Nano)))
}
