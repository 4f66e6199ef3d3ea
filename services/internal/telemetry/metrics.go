package telemetry

import (
	"context"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

var (
	meter  = otel.Meter(scope)
	zeroes []func(context.Context)
)

// Labels prepares a set of labels once, from name and value pairs, for use on a hot path.
func Labels(pairs ...string) metric.MeasurementOption {
	attributes := make([]attribute.KeyValue, 0, len(pairs)/2)
	for i := 0; i+1 < len(pairs); i += 2 {
		attributes = append(attributes, attribute.String(pairs[i], pairs[i+1]))
	}
	return metric.WithAttributeSet(attribute.NewSet(attributes...))
}

// chainLabels is by chain. Only the operator's indexers can add a chain.
var chainLabels sync.Map

// ChainLabel is Labels for a chain, which is prepared once.
func ChainLabel(gid string) metric.MeasurementOption {
	label, isKnown := chainLabels.Load(gid)
	if !isKnown {
		label, _ = chainLabels.LoadOrStore(gid, Labels("chain", gid))
	}
	return label.(metric.MeasurementOption)
}

// Counter declares a counter, in a package-level variable. It starts at zero for each of the label sets given.
func Counter(name, description string, known ...metric.MeasurementOption) metric.Int64Counter {
	counter := must(meter.Int64Counter(name, metric.WithDescription(description)))
	if len(known) == 0 {
		known = append(known, Labels())
	}
	zeroes = append(zeroes, func(ctx context.Context) {
		for _, labels := range known {
			counter.Add(ctx, 0, labels)
		}
	})
	return counter
}

// Seconds declares a histogram of durations from a millisecond to an hour.
func Seconds(name, description string) metric.Float64Histogram {
	return histogram(name, description, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 3600)
}

// BlockSeconds declares a histogram of durations that start at a block's time, which most chains give in whole seconds.
func BlockSeconds(name, description string) metric.Float64Histogram {
	return histogram(name, description, .5, 1, 2, 3, 5, 7.5, 10, 15, 20, 30, 60, 120, 300, 600, 1800, 3600, 6*3600)
}

func histogram(name, description string, bounds ...float64) metric.Float64Histogram {
	return must(meter.Float64Histogram(name, metric.WithDescription(description), metric.WithUnit("s"),
		metric.WithExplicitBucketBoundaries(bounds...)))
}

// Observe reports one value of a gauge, with name and value pairs as its labels.
type Observe func(value float64, labels ...string)

// Gauge reads a gauge at each collection, until stop is called. The unit is "s", "By" or "".
func Gauge(name, unit, description string, read func(Observe)) (stop func()) {
	gauge := must(meter.Float64ObservableGauge(name, metric.WithDescription(description), metric.WithUnit(unit)))
	registration := must(meter.RegisterCallback(func(_ context.Context, observer metric.Observer) error {
		read(func(value float64, labels ...string) { observer.ObserveFloat64(gauge, value, Labels(labels...)) })
		return nil
	}, gauge))
	return func() {
		if err := registration.Unregister(); err != nil {
			otel.Handle(err)
		}
	}
}

// must reports the error of a badly named instrument. The instrument still works.
func must[T any](instrument T, err error) T {
	if err != nil {
		otel.Handle(err)
	}
	return instrument
}
