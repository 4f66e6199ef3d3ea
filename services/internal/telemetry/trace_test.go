package telemetry

import (
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"
)

func TestTracingThatIsOffAllocatesNothing(t *testing.T) {
	parent := Trace{Parent: "00-5eed5eed5eed5eed5eed5eed5eed5eed-00000000000000a1-01"}
	now := time.Now()
	allocations := testing.AllocsPerRun(100, func() {
		parent.Wait("wait", now.Add(-time.Minute), now)
		span := parent.Start("step", trace.SpanKindInternal, now)
		span.End()
		if span.Trace != parent {
			t.Errorf("the next hop continues %v, want %v", span.Trace, parent)
		}
	})
	if allocations > 0 {
		t.Errorf("got %v allocations, want none", allocations)
	}
}
