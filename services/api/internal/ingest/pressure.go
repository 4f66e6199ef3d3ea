package ingest

import (
	"context"
	"log/slog"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/backlog"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/capacity"
	"github.com/chainbell/chainbell/services/internal/dupwindow"
)

const (
	watchEvery = 250 * time.Millisecond
	// maxStorageShare leaves room for the notifications and retries that accepted records turn into.
	maxStorageShare = 0.8
	maxIngestBytes  = 256 << 20
	// shortPause outlasts the time that a notification must stay in the broker, after which its room is freed.
	shortPause = dupwindow.Min + 3*time.Second

	nearlyFull     = "the broker's storage is nearly full"
	producerBehind = "over 256 MiB of records wait for the producer"
	backlogged     = "the backlog of notifications is past the operator's limit"
)

// pause is why ingest is paused, and since when.
type pause struct {
	reason string
	since  time.Time
}

// Gate makes a request wait through a short pause, which slows a burst to the pipeline's pace and refuses nobody.
func (a *API) Gate(ctx context.Context) error { return a.pass(ctx, func(string) bool { return true }) }

// gateHeads lets heads through full storage, since they are what frees it of the transactions that wait for them.
func (a *API) gateHeads(ctx context.Context) error {
	return a.pass(ctx, func(reason string) bool { return reason == producerBehind })
}

func (a *API) pass(ctx context.Context, applies func(reason string) bool) error {
	for began := time.Now(); ; {
		p := model.Or(a.pause.Load(), pause{})
		if p.reason == "" && a.room.IsOut() {
			p = pause{nearlyFull, began}
		}
		if p.reason == "" || !applies(p.reason) {
			return nil
		}
		if p.reason == backlogged || time.Since(p.since) > shortPause || time.Since(began) > shortPause ||
			!broker.Sleep(ctx, watchEvery/10) {
			return problem.Unavailable("Ingest is paused because " + p.reason + ". Nothing was stored; try again shortly.")
		}
	}
}

// Watch pauses ingest while the pipeline is behind, until ctx ends. It polls so that a request need not ask.
func (a *API) Watch(ctx context.Context, log *slog.Logger) {
	for logged := false; ; {
		// Without an answer the last one stands. A broker that is away fails each publish by itself.
		reason, err := a.pressure(ctx)
		if err == nil {
			before := a.pause.Load()
			switch {
			case reason != "":
				a.pause.Store(&pause{reason, model.Or(before, pause{since: time.Now()}).since})
			case before != nil:
				a.pause.Store(nil)
			}
			refusing := before != nil && (before.reason == backlogged || time.Since(before.since) > shortPause)
			if refusing && !logged {
				log.Warn("paused ingest", "reason", before.reason)
				logged = true
			} else if logged && reason == "" {
				log.Info("resumed ingest")
				logged = false
			}
		}
		if !broker.Sleep(ctx, watchEvery) {
			return
		}
	}
}

// pressure returns why ingest should pause, or "".
func (a *API) pressure(ctx context.Context) (string, error) {
	storage, err := capacity.Read(ctx, a.Broker)
	if err != nil {
		return "", err
	}
	a.room.Reset(storage, maxStorageShare)
	if storage.Above(maxStorageShare) {
		return nearlyFull, nil
	}
	waiting, err := a.Broker.Info(ctx, broker.StreamIngest)
	if err != nil || waiting.Bytes > maxIngestBytes {
		return producerBehind, err
	}
	if a.MaxBacklog == 0 {
		return "", nil
	}
	isPast, err := backlog.HasMoreFirstAttempts(ctx, a.Broker, uint64(a.MaxBacklog))
	if err != nil || isPast {
		return backlogged, err
	}
	return "", nil
}
