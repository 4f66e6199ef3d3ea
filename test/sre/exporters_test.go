package sre_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/chainbell/chainbell/test/harness"
)

// A cluster often has one set of OTEL_* variables for programs in every language.
func TestOTELVariablesAreUsedOrIgnoredWithAWarning(t *testing.T) {
	t.Parallel()
	collector := newOTLPReceiver(t)
	in := harness.ServeWith(t, []string{
		"OTEL_TRACES_EXPORTER=console,zipkin,", "OTEL_METRICS_EXPORTER=otlp,prometheus", "OTEL_RESOURCE_ATTRIBUTES=team=payments,",
		"OTEL_EXPORTER_OTLP_PROTOCOL=http/json", "OTEL_EXPORTER_OTLP_ENDPOINT=http://" + collector.addrs["http/protobuf"],
	}, harness.Loopback...)
	receiver := harness.NewReceiver(t)
	in.API().Watch(wallet, receiver.URL)
	in.Ingest().Publish(harness.Deposit(1, wallet))
	receiver.Await(1)
	equal(t, "/metrics has the resource's attributes", strings.Contains(in.Serve.Scrape(), `team="payments"`), true)
	in.Serve.Stop()

	for _, want := range []string{`"Name":"match"`, "zipkin", "http/json", "OTEL_RESOURCE_ATTRIBUTES"} {
		equal(t, want+" in the output", strings.Contains(in.Serve.Output(), want), true)
	}
	spans, metrics, _ := collector.received()
	equal(t, "spans sent over OTLP", len(spans), 0)
	equal(t, "metrics sent over OTLP", slices.ContainsFunc(metrics, func(name string) bool { return strings.HasPrefix(name, "chainbell") }), true)
}
