package node

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/capacity"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/migrate"
	"github.com/chainbell/chainbell/services/internal/process"
)

const watchEvery = time.Second

// watchStore ends with an error when the process must not go on with its store. A broker that doesn't answer is no such
// reason, and shows in /readyz.
func (n *Node) watchStore(ctx context.Context) error {
	var measured time.Time
	for broker.Sleep(ctx, watchEvery) {
		server := n.store.Embedded
		if server != nil {
			if err := server.Health(); err != nil {
				n.ops.Fail(err)
			}
		}
		running := n.census.take(ctx, n.store.Broker)
		if err := errors.Join(migrate.Check(ctx, n.store.Broker, running), n.store.Catalog.CheckAway()); broker.IsPermanent(err) {
			return err
		}
		if time.Since(measured) > 15*time.Second && n.store.Broker.Conn.IsConnected() {
			measured = time.Now()
			if err := capacity.MeasureLimit(ctx, n.store.Broker); err != nil && ctx.Err() == nil {
				n.Logger.Warn("the broker's storage limit is not known", "error", err)
			}
		}
	}
	return nil
}

// warnOfOtherKeys is for the API, the one service that seals. It runs after the start, since listing the processes takes
// seconds beside a lost server.
func (n *Node) warnOfOtherKeys(ctx context.Context) error {
	others, _ := process.List(ctx, n.store.Broker) // They only serve a warning.
	for _, other := range others {
		if other.Role != "" && !slices.Contains(other.Keys, n.store.Catalog.Box.Fingerprints()[0]) {
			n.Logger.Warn(
				"a process lacks the first --encryption-key, and can't read the channels that this one saves until it is restarted",
				"process",
				other.String(),
			)
		}
	}
	return nil
}

func (n *Node) sweepCatalog(ctx context.Context) error {
	return n.daily(ctx, "sweep the catalog's old delete markers", func() error {
		return n.store.Catalog.Sweep(ctx, time.Now().Add(-catalog.MarkerLife))
	})
}

func (n *Node) forgetRemovedAddresses(ctx context.Context) error {
	return n.daily(ctx, "forget the addresses that were removed long ago", func() error {
		return n.store.Catalog.Addresses.ForgetRemovals(ctx, time.Now().Add(-catalog.RemovedLife))
	})
}

// daily runs a chore soon after the start too, since a process may never get to be a day old.
func (n *Node) daily(ctx context.Context, what string, chore func() error) error {
	for wait := 10 * time.Minute; broker.Sleep(ctx, wait); wait = 24 * time.Hour {
		if err := chore(); err != nil && ctx.Err() == nil {
			n.Logger.Warn("a daily chore failed, and waits until tomorrow", "chore", what, "error", err)
		}
	}
	return nil
}

// leaveAfter outlasts an ordinary election.
const leaveAfter = 10 * time.Second

// leaveMinority moves away from a server that is cut off from its cluster, which keeps its clients and can do nothing for them.
func (n *Node) leaveMinority(ctx context.Context) error {
	conn := n.store.Broker.Conn
	for broker.Sleep(ctx, watchEvery) {
		if n.store.Catalog.Age() > leaveAfter && conn.ConnectedClusterName() != "" {
			n.Logger.Warn("trying another server, since this one doesn't answer for the cluster", "server", conn.ConnectedServerName())
			_ = conn.ForceReconnect() // It fails only on a closed connection.
			broker.Sleep(ctx, leaveAfter)
		}
	}
	return nil
}
