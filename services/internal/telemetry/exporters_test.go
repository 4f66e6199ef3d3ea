package telemetry

import (
	"log/slog"
	"strings"
	"testing"
)

func TestChosenExporters(t *testing.T) {
	const endpoint = "EXPORTER_OTLP_ENDPOINT=http://collector:4318;"
	for _, tc := range []struct{ env, traces, metrics, warning string }{
		{"", "", "", ""},
		{endpoint, httpProtobuf, httpProtobuf, ""},
		{endpoint + "SDK_DISABLED=TRUE", "", "", ""},
		{"EXPORTER_OTLP_TRACES_ENDPOINT=http://collector:4318", httpProtobuf, "", ""},
		{endpoint + "TRACES_EXPORTER=none;METRICS_EXPORTER=prometheus", "", "", ""},
		{endpoint + "TRACES_EXPORTER=console", console, httpProtobuf, ""},
		{"METRICS_EXPORTER=otlp,prometheus", "", httpProtobuf, ""},
		{"TRACES_EXPORTER=otlp,;METRICS_EXPORTER= Console , OTLP,otlp", httpProtobuf, console + " " + httpProtobuf, ""},
		{endpoint + "TRACES_EXPORTER=,", httpProtobuf, httpProtobuf, ""},
		{"TRACES_EXPORTER=zipkin", "", "", "OTEL_TRACES_EXPORTER"},
		{endpoint + "TRACES_EXPORTER=zipkin", httpProtobuf, httpProtobuf, "zipkin"},
		{endpoint + "EXPORTER_OTLP_PROTOCOL=http/json", httpJSON, httpProtobuf, "signal=metrics"},
		{endpoint + "EXPORTER_OTLP_PROTOCOL=GRPC;EXPORTER_OTLP_METRICS_PROTOCOL=http/protobuf", grpc, httpProtobuf, ""},
		{endpoint + "EXPORTER_OTLP_PROTOCOL=grpc;EXPORTER_OTLP_TRACES_PROTOCOL=console", grpc, grpc, "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"},
	} {
		env := map[string]string{}
		for setting := range strings.SplitSeq(tc.env, ";") {
			name, value, _ := strings.Cut(setting, "=")
			env["OTEL_"+name] = value
		}
		var logged strings.Builder
		getenv, log := func(name string) string { return env[name] }, slog.New(slog.NewTextHandler(&logged, nil))
		gotTraces, gotMetrics := strings.Join(traces.chosen(getenv, log), " "), strings.Join(metrics.chosen(getenv, log), " ")
		if gotTraces != tc.traces || gotMetrics != tc.metrics {
			t.Errorf("%s: traces go by %q and metrics by %q; want %q and %q", tc.env, gotTraces, gotMetrics, tc.traces, tc.metrics)
		}
		if got := logged.String(); !strings.Contains(got, tc.warning) || (got == "") != (tc.warning == "") {
			t.Errorf("%s: logged %q; want %q", tc.env, got, tc.warning)
		}
	}
}
