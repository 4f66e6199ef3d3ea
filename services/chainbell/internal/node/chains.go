package node

import (
	"context"

	"github.com/chainbell/chainbell/services/chainbell/internal/config"
	"github.com/chainbell/chainbell/services/internal/chainwatch"
)

// watchChains adds the gaps that are not shrinking to /readyz's body. They don't fail it, since no restart cures them.
func (n *Node) watchChains(ctx context.Context) error {
	if !n.Role.Runs(config.API) && !n.Role.Runs(config.Producer) {
		return nil
	}
	watcher := &chainwatch.Watcher{
		Broker: n.store.Broker, Catalog: n.store.Catalog, Logger: n.Logger, Announces: n.Role.Runs(config.Producer),
	}
	n.ops.gaps.Store(new(watcher.Problem))
	return watcher.Run(ctx)
}
