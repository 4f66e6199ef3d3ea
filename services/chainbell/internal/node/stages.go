package node

import (
	"context"
	"net"

	"github.com/chainbell/chainbell/services/chainbell/internal/config"
	"github.com/chainbell/chainbell/services/dispatcher"
	"github.com/chainbell/chainbell/services/internal/audit"
	"github.com/chainbell/chainbell/services/internal/egress"
	"github.com/chainbell/chainbell/services/producer"
	"github.com/chainbell/chainbell/services/recorder"
	"github.com/chainbell/chainbell/services/retryscheduler"
)

func (n *Node) runProducer(ctx context.Context) error {
	return producer.Run(ctx, producer.Config{
		Broker: n.store.Broker, Catalog: n.store.Catalog, Window: n.EffectiveWindow(), WindowSize: n.DuplicateWindowSize,
		Logger: n.Logger.With("service", config.Producer),
	})
}

func (n *Node) runDispatcher(ctx context.Context) error {
	return dispatcher.Run(ctx, dispatcher.Config{
		Broker:      n.store.Broker,
		Catalog:     n.store.Catalog,
		Route:       egress.Route{Guard: n.Guard(), Proxy: n.Proxy, ProxyResolves: n.ProxyResolves},
		UserAgent:   "Chainbell/" + Version(),
		Replicas:    n.census.dispatchers,
		Logger:      n.Logger.With("service", config.Dispatcher),
		ConsoleURL:  n.consoleURL(),
		TelegramURL: n.TelegramURL,
	})
}

// consoleURL is empty in a process that neither was told it nor serves the console.
func (n *Node) consoleURL() string {
	if n.PublicURL != "" || n.listener == nil {
		return n.PublicURL
	}
	return localURL(n.listener.Addr().(*net.TCPAddr))
}

func (n *Node) runRetryScheduler(ctx context.Context) error {
	return retryscheduler.Run(ctx, retryscheduler.Config{
		Broker: n.store.Broker, Catalog: n.store.Catalog, Schedule: n.RetrySchedule, OutboundSchedule: n.OutboundRetrySchedule,
		OutboundMaxAttempts: n.OutboundMaxAttempts, Logger: n.Logger.With("service", config.RetryScheduler),
	})
}

func (n *Node) runRecorder(ctx context.Context) error {
	return recorder.Run(ctx, recorder.Config{
		Broker: n.store.Broker, Catalog: n.store.Catalog, History: n.history, Retention: n.Retention,
		TransactionRetention: n.TransactionRetention, Window: n.EffectiveWindow(), WindowSize: n.DuplicateWindowSize,
		Logger: n.Logger.With("service", config.Recorder),
	})
}

func (n *Node) recordAudit(ctx context.Context) error {
	audit.Log{Broker: n.store.Broker, Logger: n.Logger.With("service", config.Recorder)}.Record(ctx, n.history)
	return nil
}
