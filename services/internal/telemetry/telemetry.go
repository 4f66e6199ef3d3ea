// Package telemetry sets up traces, metrics and logs, and carries a trace from hop to hop as plain text.
package telemetry

import (
	"context"
	"errors"
	"fmt"
	"go.opentelemetry.io/otel/sdk/metric/exemplar"
	"log/slog"
	"net/http"
	"os"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

const scope = "github.com/chainbell/chainbell"

// Telemetry is the process's providers.
type Telemetry struct {
	// Metrics serves /metrics.
	Metrics http.Handler
	stops   []func(context.Context) error
}

// Start installs the global providers. Export follows the standard OTEL_* variables, and is off without them.
func Start(ctx context.Context, service, version string, log *slog.Logger) (*Telemetry, error) {
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("telemetry failed", "error", err) }))
	host, _ := os.Hostname()
	res, err := resource.New(ctx, resource.WithTelemetrySDK(), resource.WithAttributes(
		attribute.String("service.name", service), attribute.String("service.version", version),
		attribute.String("service.instance.id", fmt.Sprintf("%s-%d", host, os.Getpid())),
	), resource.WithFromEnv())
	if err != nil {
		// The resource has all the rest.
		log.Warn("ignored a part of OTEL_RESOURCE_ATTRIBUTES that is not name=value")
	}
	t := &Telemetry{}
	t.startTraces(res, traces.exporters(ctx, log))
	return t, t.startMetrics(ctx, res, metrics.exporters(ctx, log))
}

// Stop exports what is buffered.
func (t *Telemetry) Stop(ctx context.Context) error {
	var errs []error
	for _, stop := range t.stops {
		errs = append(errs, stop(ctx))
	}
	return errors.Join(errs...)
}

func (t *Telemetry) startTraces(res *resource.Resource, exporters []sdktrace.SpanExporter) {
	if len(exporters) == 0 {
		return
	}
	options := []sdktrace.TracerProviderOption{sdktrace.WithResource(res)}
	for _, exporter := range exporters {
		options = append(options, sdktrace.WithBatcher(exporter))
	}
	provider := sdktrace.NewTracerProvider(options...)
	otel.SetTracerProvider(provider)
	exporting.Store(true)
	t.stops = append(t.stops, provider.Shutdown)
}

func (t *Telemetry) startMetrics(ctx context.Context, res *resource.Resource, exporters []sdkmetric.Exporter) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scrape, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo())
	if err != nil {
		return err
	}
	t.Metrics = promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	// No context here carries a span, so looking for an exemplar in it would be wasted.
	options := []sdkmetric.Option{
		sdkmetric.WithResource(res),
		sdkmetric.WithReader(scrape),
		sdkmetric.WithExemplarFilter(exemplar.AlwaysOffFilter),
	}
	for _, exporter := range exporters {
		options = append(options, sdkmetric.WithReader(sdkmetric.NewPeriodicReader(exporter)))
	}
	provider := sdkmetric.NewMeterProvider(options...)
	otel.SetMeterProvider(provider)
	t.stops = append(t.stops, provider.Shutdown)
	// A counter that has never moved is absent from a scrape, and its first rise then escapes an alert.
	for _, zero := range zeroes {
		zero(ctx)
	}
	return nil
}
