package sre_test

import (
	"fmt"
	"net/url"
	"os"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/test/harness"
)

// jaegerConfig has only what the test needs: Jaeger's default opens a dozen fixed ports and reports on itself.
const jaegerConfig = `
service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines:
    traces: {receivers: [otlp], exporters: [jaeger_storage_exporter]}
  telemetry:
    metrics: {level: none}
extensions:
  jaeger_storage:
    backends:
      memory: {memory: {max_traces: 100}}
  jaeger_query:
    storage: {traces: memory}
    enable_tracing: false
    http: {endpoint: %q}
    grpc: {endpoint: %q}
receivers:
  otlp:
    protocols:
      grpc: {endpoint: %q}
exporters:
  jaeger_storage_exporter: {trace_storage: memory}
`

// Jaeger is built from the OpenTelemetry Collector, so a second one runs our collector configuration.
func TestJaegerFindsTheTraceByTxid(t *testing.T) {
	t.Parallel()
	if os.Getenv("CHAINBELL_INSTALL_JAEGER") == "" {
		t.Skip("Jaeger takes too long to build for CI: set CHAINBELL_INSTALL_JAEGER=1 here and for .ci/install-tools")
	}
	jaeger := need(t, "jaeger")
	query, store, collector, metrics := harness.FreeAddr(t), harness.FreeAddr(t), harness.FreeAddr(t), harness.FreeAddr(t)
	harness.Start(t, jaeger, nil, "--config", tempFile(t, fmt.Sprintf(jaegerConfig, query, harness.FreeAddr(t), store)))
	harness.Eventually(t, "Jaeger", func() bool { return get("http://"+query+"/api/services") != "" })
	harness.Start(t, jaeger, nil, "--config", tempFile(t, onLoopback(t, read(t, "deploy/collector/collector.yaml"),
		"0.0.0.0:4317", harness.FreeAddr(t), "0.0.0.0:4318", collector, "0.0.0.0:8889", metrics, "jaeger:4317", store)))
	harness.Eventually(t, "the collector", func() bool { return listens(collector) })

	s := tellStory(t, "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+collector, "OTEL_METRIC_EXPORT_INTERVAL=500")
	s.deliverAnother(t)
	harness.Eventually(t, "the collector to have every metric that is queried", func() bool {
		return len(unanswered(queries(t), get("http://"+metrics+"/metrics"))) == 0
	})
	s.stop()

	for key, value := range map[string]string{"chainbell.txid": s.txid, "chainbell.event.id": s.requests[0].EventID()} {
		search := url.Values{"service": {"chainbell-producer"}, "tags": {fmt.Sprintf("{%q:%q}", key, value)}}
		var found gjson.Result
		harness.Eventually(t, "the whole trace by "+key, func() bool {
			found = gjson.Get(get("http://"+query+"/api/traces?"+search.Encode()), "data")
			return int(found.Get("0.spans.#").Int()) >= len(storySpans)
		})
		equal(t, "traces found by "+key, found.Get("#.traceID").Raw, `["`+traceID+`"]`)
	}
}
