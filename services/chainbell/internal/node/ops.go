package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"sync/atomic"
	"time"

	"github.com/chainbell/chainbell/services/internal/telemetry"
)

// Ops is a process's telemetry, and its /healthz, /readyz and /metrics. It starts first, so that a process that waits
// for its broker is alive but not ready.
type Ops struct {
	// Addr is where it listens.
	Addr                net.Addr
	ready, remark, gaps atomic.Pointer[func() error]
	failure             atomic.Pointer[error]

	server    *http.Server
	telemetry *telemetry.Telemetry
	log       *slog.Logger
}

// StartOps listens at --ops-listen.
func StartOps(ctx context.Context, address, service string, profiling bool, log *slog.Logger) (*Ops, error) {
	t, err := telemetry.Start(ctx, service, Version(), log)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--ops-listen: %w", err)
	}
	o := &Ops{Addr: listener.Addr(), telemetry: t, log: log}
	o.SetReady(func() error { return errors.New("starting") })

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", t.Metrics)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if err := o.health(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := cmp.Or(o.health(), (*o.ready.Load())()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
		for _, remark := range []*func() error{o.remark.Load(), o.gaps.Load()} {
			if remark == nil {
				continue
			}
			if err := (*remark)(); err != nil {
				fmt.Fprintln(w, err)
			}
		}
	})
	if profiling {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}
	o.server = &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() {
		if err := o.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("--ops-listen stopped answering", "error", err)
		}
	}()
	return o, nil
}

func (o *Ops) health() error {
	if err := o.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Fail makes both probes fail from now on, for a fault that only a restart cures.
func (o *Ops) Fail(err error) {
	if o.failure.CompareAndSwap(nil, &err) {
		o.log.Error("/healthz fails from now on", "error", err)
	}
}

// SetReady says how /readyz decides.
func (o *Ops) SetReady(check func() error) { o.ready.Store(&check) }

// SetRemark says what /readyz adds to its answer while the process is ready.
func (o *Ops) SetRemark(remark func() error) { o.remark.Store(&remark) }

// Stop exports the last telemetry and closes the listener.
func (o *Ops) Stop() {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	if err := errors.Join(o.telemetry.Stop(ctx), o.server.Close()); err != nil {
		o.log.Warn("the last telemetry was not exported", "error", err)
	}
}
