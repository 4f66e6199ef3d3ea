package ingest

import (
	"context"
	"log/slog"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/broker"
)

const (
	watchEvery = 250 * time.Millisecond
	// maxStorageShare leaves room for the notifications and retries that accepted records turn into.
	maxStorageShare = 0.8
	maxIngestBytes  = 256 << 20

	nearlyFull     = "the broker's storage is nearly full"
	producerBehind = "over 256 MiB of records wait for the producer"
)

// Gate refuses records while ingest is paused.
func (a *API) Gate() error {
	reason := model.Or(a.pause.Load(), "")
	if a.room.IsOut() {
		reason = nearlyFull
	}
	if reason != "" {
		return problem.Unavailable("Ingest is paused because " + reason + ". Nothing was stored; try again shortly.")
	}
	return nil
}

// gateHeads lets heads through full storage, since they are what frees it of the transactions that wait for them.
func (a *API) gateHeads() error {
	if reason := model.Or(a.pause.Load(), ""); reason == producerBehind {
		return a.Gate()
	}
	return nil
}

// Watch pauses ingest while the pipeline is behind, until ctx ends. It polls so that a request need not ask.
func (a *API) Watch(ctx context.Context, log *slog.Logger) {
	for {
		// Without an answer the last one stands. A broker that is away fails each publish by itself.
		if reason, err := a.pressure(ctx); err == nil {
			switch before := a.pause.Swap(model.OrNull(reason)); {
			case before == nil && reason != "":
				log.Warn("paused ingest", "reason", reason)
			case before != nil && reason == "":
				log.Info("resumed ingest")
			}
		}
		if !broker.Sleep(ctx, watchEvery) {
			return
		}
	}
}

// pressure returns why ingest should pause, or "".
func (a *API) pressure(ctx context.Context) (string, error) {
	storage, err := a.Broker.Storage(ctx)
	if err != nil {
		return "", err
	}
	if a.room.Reset(storage, maxStorageShare); storage.Above(maxStorageShare) {
		return nearlyFull, nil
	}
	waiting, err := a.Broker.Info(ctx, broker.StreamIngest)
	if err != nil || waiting.Bytes > maxIngestBytes {
		return producerBehind, err
	}
	queue, err := a.Broker.QueueInfo(ctx, broker.QueueFirstAttempts)
	if err != nil || a.MaxBacklog > 0 && queue.NumPending > uint64(a.MaxBacklog) {
		return "the backlog of notifications is past the operator's limit", err
	}
	return "", nil
}
