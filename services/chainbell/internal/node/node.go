// Package node wires the services into a process: one of them on an external broker, or all of them under `serve`.
package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chainbell/chainbell/services/chainbell/internal/config"
	"github.com/chainbell/chainbell/services/chainbell/internal/datadir"
	"github.com/chainbell/chainbell/services/chainbell/internal/installation"
	"github.com/chainbell/chainbell/services/internal/backlog"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/history"
)

// staleAfter is how long the broker may fail to answer before the process says that it isn't ready.
const staleAfter = 5 * time.Second

// Started describes a process whose services are running.
type Started struct {
	// APIURL has no /v1. It is empty in a process without the API.
	APIURL  string
	Catalog *catalog.Catalog
	// Credentials are set on the first start of `serve`.
	Credentials *catalog.Credentials
}

// Node is a process to run.
type Node struct {
	*config.Settings
	Role   config.Role
	Logger *slog.Logger
	// Announce, if set, is called before the process says that it is ready.
	Announce func(Started)
	// Beside, if set, runs with the services. Its error stops them.
	Beside func(context.Context, Started) error
	// BesideProblem, if set, says what holds that up. /readyz shows it and stays 200, since the API and deliveries go on.
	BesideProblem func() error

	store    installation.Store
	history  *history.Store
	listener net.Listener
	ops      *Ops
	census   census
	// acceptHistory holds --accept-data-loss until the history has been reached.
	acceptHistory bool
}

// Run blocks until ctx ends, drains the services, and returns nil on a clean stop.
func (n *Node) Run(ctx context.Context) error {
	if err := n.Check(n.Role); err != nil {
		return err
	}
	defer n.store.Close()
	if n.Role == config.Serve {
		unlock, err := datadir.Dir(n.DataDir).Lock()
		if err != nil {
			return err
		}
		n.store.OnClose(unlock)
	}
	name := "chainbell-" + string(n.Role)
	if n.Role == config.Serve {
		name = "chainbell"
	}
	ops, err := StartOps(ctx, n.OpsListen, name, n.Profiling, n.Logger)
	if err != nil {
		return err
	}
	n.store.OnClose(ops.Stop)
	n.ops, n.store.Role = ops, n.Role
	if n.AcceptDataLoss {
		n.Logger.Warn("--accept-data-loss is given: take it away after this start, or the next loss will be accepted too")
	}
	n.store.Waiting = func(reason error) { ops.SetReady(func() error { return reason }) }

	started, err := n.open(ctx)
	if err != nil {
		if errors.Is(err, ctx.Err()) {
			return nil
		}
		return err
	}
	services, err := n.services()
	if err != nil {
		return err
	}
	if n.Beside != nil {
		services = append(services, func(ctx context.Context) error { return n.Beside(ctx, started) })
	}
	if n.Announce != nil {
		n.Announce(started)
	}
	group, running := errgroup.WithContext(ctx)
	for _, run := range services {
		group.Go(func() error { return run(running) })
	}
	if n.BesideProblem != nil {
		ops.remark.Store(&n.BesideProblem)
	}
	ops.SetReady(func() error { return n.ready(running) })
	n.Logger.Info("started", "role", n.Role, "version", Version(), "api", started.APIURL, "ops", ops.Addr.String())
	defer n.Logger.Info("stopped")
	return group.Wait()
}

// ready doesn't ask the database: deliveries go on without it.
func (n *Node) ready(running context.Context) error {
	switch {
	case running.Err() != nil:
		return errors.New("stopping")
	case !n.store.Broker.Conn.IsConnected() || n.store.Catalog.Age() > staleAfter:
		return errors.New("the broker is unreachable")
	}
	return nil
}

func (n *Node) open(ctx context.Context) (started Started, err error) {
	if n.Role.Runs(config.API) {
		n.listener, err = net.Listen("tcp", n.Listen)
		if err != nil {
			return started, fmt.Errorf("--listen: %w", err)
		}
		n.store.OnClose(func() { n.listener.Close() })
		started.APIURL = localURL(n.listener.Addr().(*net.TCPAddr))
	}
	if err := n.store.Start(ctx, n.Settings, n.Role.Runs(config.API) || n.Role.Runs(config.Producer), n.Logger); err != nil {
		return started, err
	}
	if n.Role == config.Serve {
		if err := datadir.Dir(n.DataDir).Stamp(broker.Format); err != nil {
			return started, err
		}
	}
	if n.Role.Runs(config.API) {
		if err := n.store.Catalog.DeclareKey(ctx); err != nil {
			return started, err
		}
	}
	// Opening the history migrates it, which must wait, as the broker's opening did, until older replicas have stopped.
	if n.Role.UsesHistory() {
		if err := n.openHistory(ctx); err != nil {
			return started, err
		}
	}
	n.store.OnClose(backlog.Register(n.store.Broker, n.store.Catalog, n.Logger))
	n.reportHealth(ctx)
	started.Catalog = n.store.Catalog
	if n.Role == config.Serve {
		err = n.settleIn(ctx, &started)
	}
	return started, err
}

// settleIn does what only `serve` does: it installs on the first start, and tells local commands where it is.
func (n *Node) settleIn(ctx context.Context, started *Started) error {
	dir := datadir.Dir(n.DataDir)
	saved := false
	credentials, err := n.store.Catalog.Install(ctx, func(c catalog.Credentials) error {
		saved = true
		return dir.SaveCredentials(c)
	})
	switch {
	case err == nil:
		started.Credentials = &credentials
		if err := n.store.AuditWorkspace(ctx, credentials); err != nil {
			return err
		}
	case !errors.Is(err, catalog.ErrExists):
		return err
	case saved:
		// Another process installed first, so these keys open nothing.
		if err := os.Remove(dir.CredentialsPath()); err != nil {
			return err
		}
	}

	running := datadir.Running{APIURL: started.APIURL}
	server := n.store.Embedded
	if server != nil {
		if !n.NATSListen.IsValid() {
			if err := n.store.Broker.Reclaim(ctx); err != nil {
				return err
			}
		}
		var stop func()
		running.BrokerSocket, stop, err = installation.ShareBroker(server)
		if err == nil {
			n.store.OnClose(stop)
		} else {
			n.Logger.Warn("the operator's commands will work only while serve is stopped", "error", err)
		}
	}
	withdraw, err := dir.Announce(running)
	n.store.OnClose(withdraw)
	return err
}

// localURL is how this machine reaches a listener.
func localURL(addr *net.TCPAddr) string {
	local := *addr
	if local.IP.IsUnspecified() {
		local.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + local.String()
}
