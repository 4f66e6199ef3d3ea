package node

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/chainbell/chainbell/services/chainbell/internal/config"
	"github.com/chainbell/chainbell/services/chainbell/internal/installation"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/process"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

// databaseTimeout keeps a scrape well within Prometheus's 10 seconds.
const databaseTimeout = 2 * time.Second

// census is the installation's processes, as the broker last listed them.
type census struct {
	// processes is nil while they are not known.
	processes atomic.Pointer[[]broker.Process]
}

// take lists the processes, this one included. It returns none if the broker doesn't answer.
func (c *census) take(ctx context.Context, b *broker.Broker) []broker.Process {
	others, err := process.List(ctx, b)
	if err != nil {
		c.processes.Store(nil)
		return nil
	}
	all := append([]broker.Process{b.Config.Process}, others...)
	c.processes.Store(&all)
	return all
}

// dispatchers is for a dispatcher, which knows of itself if of no other.
func (c *census) dispatchers() int {
	processes := c.processes.Load()
	if processes != nil {
		return installation.ReplicasOf(config.Dispatcher, *processes)
	}
	return 1
}

// reportHealth adds the gauges that say which part of the installation is gone.
func (n *Node) reportHealth(ctx context.Context) {
	n.store.OnClose(telemetry.Gauge("chainbell.service.replicas", "", "Processes that run a service, by the broker's list.",
		func(observe telemetry.Observe) {
			processes := n.census.processes.Load()
			if processes == nil {
				return
			}
			for _, service := range config.ServiceRoles {
				// Not "service", which is a label that the Prometheus Operator sets.
				observe(float64(installation.ReplicasOf(service, *processes)), "role", string(service))
			}
		}))
	if n.history == nil {
		return
	}
	n.store.OnClose(telemetry.Gauge("chainbell.database.up", "", "1 while this process can read the history.",
		func(observe telemetry.Observe) {
			// The last export comes after the process has been told to stop.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), databaseTimeout)
			defer cancel()
			if _, err := n.history.Stamp(ctx); err != nil {
				observe(0)
				return
			}
			observe(1)
		}))
}
