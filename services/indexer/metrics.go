package indexer

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

var (
	fromBlock   = attribute.String("source", "block")
	fromMempool = attribute.String("source", "mempool")
)

type metrics struct {
	meter metric.Meter

	blocks, transactions, reorganisations, abridged, omitted, unclassified metric.Int64Counter
	drops, rescanned, failures, switches, requests                         metric.Int64Counter
	gapStuck                                                               metric.Float64Gauge
	height, lag, traces, unread, strays                                    metric.Int64Gauge
}

func newMetrics() (*metrics, error) {
	meter := otel.Meter("github.com/chainbell/chainbell/services/indexer")
	var errs error
	counter := func(name, description string) metric.Int64Counter {
		instrument, err := meter.Int64Counter("chainbell.indexer."+name, metric.WithDescription(description))
		errs = errors.Join(errs, err)
		return instrument
	}
	gauge := func(name, description string) metric.Int64Gauge {
		instrument, err := meter.Int64Gauge("chainbell.indexer."+name, metric.WithDescription(description))
		errs = errors.Join(errs, err)
		return instrument
	}
	m := &metrics{
		meter:           meter,
		blocks:          counter("blocks", "Blocks published."),
		transactions:    counter("transactions", "Transactions published, by source: block or mempool."),
		reorganisations: counter("reorganisations", "Times that the indexer walked back to a fork."),
		abridged:        counter("abridged_transactions", "Transactions published in parts."),
		omitted:         counter("omitted_entries", "Entries left out of transactions that were too large even for parts."),
		unclassified:    counter("unclassified", "Logs and calls that looked like a movement of value, but gave no entry."),
		drops:           counter("drops", "Pending transactions reported as replaced or evicted."),
		rescanned:       counter("rescanned_blocks", "Blocks read for rescans."),
		failures:        counter("failures", "Passes over the chain that failed and were repeated."),
		switches:        counter("node_switches", "Times that the indexer changed to another node."),
		requests:        counter("rpc_requests", "Requests to the node, by method and outcome."),
		height:          gauge("height", "The last block published; on Solana, its slot."),
		lag:             gauge("lag_blocks", "Blocks that the node has and that are not published yet."),
		traces:          gauge("traces", "1 if internal transfers are read from the node's traces, and 0 if they are missed."),
		unread:          gauge("unread_blocks", "Heights below the live chain that Chainbell lacks, and that the indexer is to fill."),
		strays:          gauge("stray_nodes", "Nodes that are on another branch, and are outvoted."),
	}
	var err error
	m.gapStuck, err = meter.Float64Gauge("chainbell.indexer.gap_stuck", metric.WithUnit("s"),
		metric.WithDescription("How long a gap that the indexer can't fill has gone without shrinking, or 0."))
	return m, errors.Join(errs, err)
}

// observe reports a stall for as long as it lasts, so that its labels go with it.
func (m *metrics) observe(s *status, family string) (stop func(), err error) {
	// An alert watches this counter rise, and would miss the first value of a new series.
	m.omitted.Add(context.Background(), 0)
	stalled, err := m.meter.Float64ObservableGauge("chainbell.indexer.stalled", metric.WithUnit("s"),
		metric.WithDescription("How long the indexer has been held up, by whom it is waiting for. Absent while all is well."))
	if err != nil {
		return nil, err
	}
	registration, err := m.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		what, since, _ := s.get()
		if what.who != "" {
			o.ObserveFloat64(stalled, time.Since(since).Seconds(), metric.WithAttributes(attribute.String("family", family),
				attribute.String("chain_gid", what.chainGID), attribute.String("waiting_for", what.who)))
		}
		return nil
	}, stalled)
	return func() { _ = registration.Unregister() }, err
}

func (ix *Indexer) onChain(more ...attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributes(append(more, attribute.String("chain_gid", ix.chain.GID))...)
}

func (m *metrics) countRequest(ctx context.Context, method, outcome string) {
	m.requests.Add(ctx, 1, metric.WithAttributes(attribute.String("method", method), attribute.String("outcome", outcome)))
}
