package evmindexer

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/chainbell/chainbell/services/evmindexer/internal/evm"
)

type metrics struct {
	blocks, transactions, reorganisations, abridged, failures, requests metric.Int64Counter
	height, lag                                                         metric.Int64Gauge
}

func newMetrics() (*metrics, error) {
	meter := otel.Meter("github.com/chainbell/chainbell/services/evmindexer")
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
		blocks:          counter("blocks", "Blocks published."),
		transactions:    counter("transactions", "Transactions published, by source: block or mempool."),
		reorganisations: counter("reorganisations", "Times that the indexer walked back to a fork."),
		abridged:        counter("abridged_transactions", "Transactions too large to publish whole."),
		failures:        counter("failures", "Passes over the chain that failed and were repeated."),
		requests:        counter("rpc_requests", "Requests to the node, by method and outcome."),
		height:          gauge("height", "The last block published."),
		lag:             gauge("lag_blocks", "Blocks that the node has and that are not published yet."),
	}
	return m, errs
}

func onChain(chain evm.Chain, more ...attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributes(append(more, attribute.String("chain_gid", chain.GID))...)
}

func (m *metrics) countRequest(ctx context.Context, method, outcome string) {
	m.requests.Add(ctx, 1, metric.WithAttributes(attribute.String("method", method), attribute.String("outcome", outcome)))
}

func (m *metrics) countBlock(ctx context.Context, chain evm.Chain, transactions int) {
	m.blocks.Add(ctx, 1, onChain(chain))
	m.transactions.Add(ctx, int64(transactions), onChain(chain, attribute.String("source", "block")))
}

func (m *metrics) countPending(ctx context.Context, chain evm.Chain, transactions int) {
	m.transactions.Add(ctx, int64(transactions), onChain(chain, attribute.String("source", "mempool")))
}

func (m *metrics) recordPosition(ctx context.Context, chain evm.Chain, next, latest uint64) {
	last := int64(next) - 1
	m.height.Record(ctx, max(last, 0), onChain(chain))
	m.lag.Record(ctx, max(int64(latest)-last, 0), onChain(chain))
}
