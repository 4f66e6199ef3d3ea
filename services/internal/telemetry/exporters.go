package telemetry

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/exporters/stdout/stdoutmetric"
	"go.opentelemetry.io/otel/exporters/stdout/stdouttrace"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// The ways in which a signal can leave: on standard output, or by one of OTLP's protocols.
const (
	console      = "console"
	grpc         = "grpc"
	httpProtobuf = "http/protobuf"
	httpJSON     = "http/json"
)

// signal is traces or metrics.
type signal[Exporter any] struct {
	// name is as the OTEL_* variables spell it.
	name string
	// inert are the values of OTEL_<name>_EXPORTER that are valid and send nothing.
	inert []string
	ways  map[string]func(context.Context) (Exporter, error)
}

var traces = signal[sdktrace.SpanExporter]{"TRACES", []string{"none"}, map[string]func(context.Context) (sdktrace.SpanExporter, error){
	console: func(context.Context) (sdktrace.SpanExporter, error) { return stdouttrace.New() },
	grpc:    func(ctx context.Context) (sdktrace.SpanExporter, error) { return otlptracegrpc.New(ctx) },
	httpProtobuf: func(ctx context.Context) (sdktrace.SpanExporter, error) {
		return otlptracehttp.New(ctx, otlptracehttp.WithEncoding(otlptracehttp.EncodingProtobuf))
	},
	httpJSON: func(ctx context.Context) (sdktrace.SpanExporter, error) {
		return otlptracehttp.New(ctx, otlptracehttp.WithEncoding(otlptracehttp.EncodingJSON))
	},
}}

// Prometheus is inert because /metrics is always served. The library has no JSON for metrics.
var metrics = signal[sdkmetric.Exporter]{
	"METRICS",
	[]string{"none", "prometheus"},
	map[string]func(context.Context) (sdkmetric.Exporter, error){
		console:      func(context.Context) (sdkmetric.Exporter, error) { return stdoutmetric.New() },
		grpc:         func(ctx context.Context) (sdkmetric.Exporter, error) { return otlpmetricgrpc.New(ctx) },
		httpProtobuf: func(ctx context.Context) (sdkmetric.Exporter, error) { return otlpmetrichttp.New(ctx) },
	},
}

// exporters never fails. An operator often sets OTEL_* for every program in a cluster, so OpenTelemetry's specification
// asks for a warning and the default, and a mistake in telemetry must not stop deliveries.
func (s signal[Exporter]) exporters(ctx context.Context, log *slog.Logger) (all []Exporter) {
	for _, way := range s.chosen(os.Getenv, log) {
		exporter, err := s.ways[way](ctx)
		if err != nil {
			log.Warn("an exporter can't start", "variable", "OTEL_"+s.name+"_EXPORTER", "error", err)
			continue
		}
		all = append(all, exporter)
	}
	return all
}

// chosen returns the ways that the variables ask for.
func (s signal[Exporter]) chosen(getenv func(string) string, log *slog.Logger) (ways []string) {
	read := func(variable string) string { return strings.ToLower(strings.TrimSpace(getenv(variable))) }
	if read("OTEL_SDK_DISABLED") == "true" {
		return nil
	}
	variable := "OTEL_" + s.name + "_EXPORTER"
	var names []string
	for name := range strings.SplitSeq(read(variable), ",") {
		name = strings.TrimSpace(name)
		switch {
		case name == "otlp" || name == console || slices.Contains(s.inert, name):
			names = append(names, name)
		case name != "":
			log.Warn("ignored an exporter that Chainbell lacks", "variable", variable, "value", name)
		}
	}
	if slices.Contains(names, console) {
		ways = append(ways, console)
	}
	hasEndpoint := cmp.Or(read("OTEL_EXPORTER_OTLP_"+s.name+"_ENDPOINT"), read("OTEL_EXPORTER_OTLP_ENDPOINT")) != ""
	if slices.Contains(names, "otlp") || len(names) == 0 && hasEndpoint {
		ways = append(ways, s.protocol(read, log))
	}
	return ways
}

func (s signal[Exporter]) protocol(read func(string) string, log *slog.Logger) string {
	for _, variable := range []string{"OTEL_EXPORTER_OTLP_" + s.name + "_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"} {
		protocol := read(variable)
		switch {
		case protocol != console && s.ways[protocol] != nil:
			return protocol
		case protocol != "":
			log.Warn("ignored a protocol that Chainbell lacks", "variable", variable, "value", protocol, "signal", strings.ToLower(s.name))
		}
	}
	return httpProtobuf
}
