// Package evmindexer is the reference indexer: it follows an EVM chain by JSON-RPC and publishes it to Chainbell.
// It keeps no state of its own and uses only pkg/, as an outside indexer would.
package evmindexer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/evmindexer/internal/evm"
	"github.com/chainbell/chainbell/services/evmindexer/internal/node"
)

const (
	maxCallBackoff = 250 * time.Millisecond
	maxPassBackoff = 30 * time.Second
	// publishRetryFor is short, so that an outage soon shows in the log and in Ready. The next pass goes on trying.
	publishRetryFor = 3 * time.Second
	// patience is how many passes in a row may find a block missing before that counts as a failure.
	patience = 4
)

var (
	errStarting = errors.New("the indexer has not reached the node and Chainbell yet")
	errStopped  = errors.New("the indexer has stopped")
)

// Indexer follows one chain.
type Indexer struct {
	cfg     Config
	log     *slog.Logger
	node    *node.Client
	api     *ingest.Client
	apiHTTP *http.Client
	tokens  *tokenCache
	metrics *metrics

	mu       sync.Mutex
	notReady error
}

// New checks the configuration. It makes no request.
func New(cfg Config) (*Indexer, error) {
	cfg.setDefaults()
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	ix := &Indexer{cfg: cfg, log: cfg.Logger, notReady: errStarting}
	var err error
	if ix.metrics, err = newMetrics(); err != nil {
		return nil, fmt.Errorf("create the indexer's metrics: %w", err)
	}
	if ix.node, err = node.New(cfg.RPCURL, min(cfg.PollInterval, maxCallBackoff), ix.metrics.countRequest); err != nil {
		return nil, fmt.Errorf("--rpc-url %w", err)
	}
	ix.apiHTTP = &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute}}
	ix.api, err = ingest.NewHTTP(cfg.APIURL, cfg.IngestKey, ingest.WithHTTPClient(ix.apiHTTP), ingest.WithRetryFor(publishRetryFor))
	if err != nil {
		return nil, fmt.Errorf("--api-url: %w", err)
	}
	ix.tokens = newTokenCache(ix.node, ix.log)
	return ix, nil
}

// Run indexes until ctx ends, and then returns nil. It outlasts any outage of the node or of Chainbell, and never
// skips a block. It returns an error only if Chainbell refuses it at the start, which waiting would not mend.
func (ix *Indexer) Run(ctx context.Context) error {
	var background sync.WaitGroup
	defer func() {
		background.Wait()
		ix.node.Close()
		ix.apiHTTP.CloseIdleConnections()
		ix.setReady(errStopped)
	}()

	var f *follower
	for failures := 1; ; failures++ {
		var err error
		if f, err = ix.start(ctx); err == nil {
			break
		}
		if fatal := explainRefusal(err); fatal != nil {
			return fatal
		}
		if !ix.backOff(ctx, err, failures) {
			return nil
		}
	}
	if ix.cfg.Mempool {
		background.Go(func() { newMempool(ix, f.chain).watch(ctx) })
	}
	ix.follow(ctx, f)
	return nil
}

// Ready returns nil while the indexer is backfilling or following the chain, and otherwise what is in the way.
func (ix *Indexer) Ready() error {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	return ix.notReady
}

func (ix *Indexer) setReady(problem error) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	ix.notReady = problem
}

func (ix *Indexer) follow(ctx context.Context, f *follower) {
	for failures := 0; ctx.Err() == nil; {
		before := f.next
		rest, err := f.pass(ctx)
		if err == nil || f.next > before {
			failures = 0
			ix.setReady(nil)
		}
		switch {
		case err != nil:
			failures++
			ix.backOff(ctx, err, failures)
		case rest:
			sleep(ctx, ix.cfg.PollInterval)
		}
	}
}

// backOff reports a failed pass and waits before the next. It returns false if ctx has ended.
func (ix *Indexer) backOff(ctx context.Context, err error, failures int) bool {
	if ctx.Err() != nil {
		return false
	}
	wait := ix.waitAfter(err, failures)
	if !errors.Is(err, node.ErrNotYet) || failures > patience {
		ix.setReady(err)
		ix.metrics.failures.Add(ctx, 1)
		ix.log.WarnContext(ctx, "indexing failed; trying again", "error", err, "wait", wait)
	}
	return sleep(ctx, wait)
}

func (ix *Indexer) waitAfter(err error, failures int) time.Duration {
	wait := min(min(ix.cfg.PollInterval, maxPassBackoff)<<min(failures-1, 16), maxPassBackoff)
	if refusal, ok := errors.AsType[*ingest.Error](err); ok {
		return max(wait, refusal.RetryAfter)
	}
	return wait
}

// explainRefusal returns nil unless err comes of a wrong flag.
func explainRefusal(err error) error {
	refusal, ok := errors.AsType[*ingest.Error](err)
	switch {
	case !ok || refusal.Status == http.StatusTooManyRequests || refusal.Status >= http.StatusInternalServerError:
		return nil
	case refusal.Status == http.StatusUnauthorized || refusal.Status == http.StatusForbidden:
		return fmt.Errorf("check --ingest-key: %w", err)
	}
	return fmt.Errorf("check --api-url: %w", err)
}

// publish sends the transactions, abridging any that is too large, and then the records in after.
func (ix *Indexer) publish(ctx context.Context, txs []ingest.Transaction, after ...ingest.Record) error {
	records := make([]ingest.Record, 0, len(txs)+len(after))
	for _, tx := range txs {
		parts, abridged, err := evm.Fit(tx)
		if err != nil {
			return err
		}
		if abridged {
			ix.metrics.abridged.Add(ctx, 1)
			ix.log.WarnContext(ctx, "a transaction is over 768 KiB: publishing it with no events and with its entries summed",
				"chain_gid", tx.Item.ChainGID, "txid", tx.Item.TxID, "entries", len(tx.Item.Activity), "parts", len(parts))
		}
		records = append(records, parts...)
	}
	return ix.api.Publish(ctx, append(records, after...)...)
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
