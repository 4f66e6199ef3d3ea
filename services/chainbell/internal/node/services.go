package node

import (
	"context"

	"github.com/chainbell/chainbell/services/api"
	"github.com/chainbell/chainbell/services/dispatcher"
	"github.com/chainbell/chainbell/services/internal/egress"
	"github.com/chainbell/chainbell/services/producer"
	"github.com/chainbell/chainbell/services/recorder"
	"github.com/chainbell/chainbell/services/retryscheduler"
)

// services returns the Run function of each service of the role. They share only the connection and its mirror.
func (n *Node) services() ([]func(context.Context) error, error) {
	broker, catalog := n.store.Broker, n.store.Catalog
	guard := egress.Guard{AllowHTTP: n.AllowHTTP, Allow: n.AllowCIDRs}
	services := []func(context.Context) error{paceCollector}
	add := func(role Role, run func(context.Context) error) {
		if n.Role.runs(role) {
			services = append(services, run)
		}
	}

	if n.Role.runs(API) {
		service, err := api.New(api.Config{
			Listener: n.listener, Broker: broker, Catalog: catalog, History: n.history, Guard: guard, EgressIPs: n.EgressIPs,
			KeyRateLimit: n.KeyRateLimit, MaxBacklog: n.MaxBacklog, TrustedProxies: n.TrustedProxies,
			PublicURL: n.PublicURL, TraceURL: n.TraceURL, RPCUpstreams: n.upstreams, RPCMethods: n.RPCMethods,
			Version: Version(), Logger: n.Logger.With("service", API),
		})
		if err != nil {
			return nil, err
		}
		add(API, service.Run)
	}
	add(Producer, func(ctx context.Context) error {
		return producer.Run(ctx, producer.Config{Broker: broker, Catalog: catalog, Logger: n.Logger.With("service", Producer)})
	})
	add(Dispatcher, func(ctx context.Context) error {
		return dispatcher.Run(ctx, dispatcher.Config{
			Broker: broker, Catalog: catalog, Route: egress.Route{Guard: guard, Proxy: n.proxy},
			UserAgent: "Chainbell/" + Version(), Logger: n.Logger.With("service", Dispatcher),
		})
	})
	add(RetryScheduler, func(ctx context.Context) error {
		return retryscheduler.Run(ctx, retryscheduler.Config{
			Broker: broker, Catalog: catalog, Schedule: n.RetrySchedule, OutboundSchedule: n.OutboundRetrySchedule,
			OutboundMaxAttempts: n.OutboundMaxAttempts, Logger: n.Logger.With("service", RetryScheduler),
		})
	})
	add(Recorder, func(ctx context.Context) error {
		return recorder.Run(ctx, recorder.Config{
			Broker: broker, Catalog: catalog, History: n.history, Retention: n.Retention,
			Window: min(n.DuplicateWindow, n.Retention), WindowSize: n.DuplicateWindowSize, HeldLimit: n.HeldLimit,
			Logger: n.Logger.With("service", Recorder),
		})
	})
	return services, nil
}
