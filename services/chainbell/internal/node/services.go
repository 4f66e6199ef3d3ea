package node

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/chainbell/chainbell/services/api"
	"github.com/chainbell/chainbell/services/chainbell/internal/config"
	"github.com/chainbell/chainbell/services/internal/pause"
)

// services returns the Run function of each service of the role. They share only the connection and its mirror.
func (n *Node) services() ([]func(context.Context) error, error) {
	broker, catalog := n.store.Broker, n.store.Catalog
	services := []func(context.Context) error{limitMemory, n.watchStore, n.keepWitness, n.leaveMinority, n.watchChains}
	// The stages move work from store to store, and stand still during a backup.
	var stages []func(context.Context) error
	add := func(role config.Role, run func(context.Context) error) {
		if n.Role.Runs(role) {
			stages = append(stages, run)
		}
	}

	if n.Role.Runs(config.API) {
		service, err := api.New(api.Config{
			Listener: n.listener, Broker: broker, Catalog: catalog, History: n.history, Guard: n.Guard(), EgressIPs: n.EgressIPs,
			MaxChannels: n.MaxChannels, MaxSubscriptions: n.MaxSubscriptions,
			KeyRateLimit: n.KeyRateLimit, MaxBacklog: n.MaxBacklog, TrustedProxies: n.TrustedProxies,
			PublicURL: n.PublicURL, PortalOrigins: n.PortalOrigins, TraceURL: n.TraceURL,
			RPCUpstreams: n.Upstreams, RPCMethods: n.RPCMethods,
			Provider: api.Provider(n.SignOn), Version: Version(), Logger: n.Logger.With("service", config.API),
		})
		if err != nil {
			return nil, err
		}
		services = append(services, service.Run, n.warnOfOtherKeys)
	}
	add(config.Producer, n.runProducer)
	add(config.Dispatcher, n.runDispatcher)
	add(config.RetryScheduler, n.runRetryScheduler)
	add(config.Recorder, n.runRecorder)
	add(config.Recorder, n.recordAudit)
	add(config.Recorder, n.sweepCatalog)
	add(config.API, n.forgetRemovedAddresses)
	return append(services, func(ctx context.Context) error {
		return pause.Obey(ctx, broker, func(ctx context.Context) error {
			group, ctx := errgroup.WithContext(ctx)
			for _, run := range stages {
				group.Go(func() error { return run(ctx) })
			}
			<-ctx.Done()
			return group.Wait()
		})
	}), nil
}
