package node

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/chainstatus"
	"github.com/chainbell/chainbell/services/internal/chainwatch"
)

// watchChains adds the gaps that are not shrinking to /readyz's body. They don't fail it, since no restart cures them.
func (n *Node) watchChains(ctx context.Context) error {
	if !n.Role.runs(API) && !n.Role.runs(Producer) {
		return nil
	}
	watcher := &chainwatch.Watcher{Broker: n.store.Broker, Catalog: n.store.Catalog, Logger: n.Logger, Announces: n.Role.runs(Producer)}
	n.ops.gaps.Store(new(watcher.Problem))
	return watcher.Run(ctx)
}

// checkCoverage warns of a chain's unread gaps.
func (d *doctor) checkCoverage(ctx context.Context, chains jetstream.Stream, gid string) {
	status, err := chainstatus.ReadFrom(ctx, chains, gid)
	if d.failed(gid, err) {
		return
	}
	gaps := chainstatus.FirstUnread(status)
	if len(gaps) > 0 {
		d.say(gid, Warning, "%s", chainstatus.Advise(gid, gaps, time.Now()))
	}
}
