// Package indexer follows an EVM, Bitcoin, Solana or Tron chain through its nodes, and publishes it to Chainbell.
// It keeps no state of its own and uses only pkg/, as an outside indexer would.
package indexer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

const (
	maxCallBackoff = 250 * time.Millisecond
	maxPassBackoff = 10 * time.Second
	// maxLateBackoff is for a block that is merely late.
	maxLateBackoff = 2 * time.Second
	// publishRetryFor is short, so that an outage soon shows in the log and in Ready. The next pass goes on trying.
	publishRetryFor = 3 * time.Second
	// patience is how many passes in a row may find a block late before that counts as a failure.
	patience = 4
	// requestEntries is about how many entries and events go to Chainbell at once.
	requestEntries = 2000
)

// errDone ends a run that has nothing left to do.
var errDone = errors.New("done")

// chainbellError is a failure on Chainbell's side, for which no node is to blame.
type chainbellError struct{ error }

func (e chainbellError) Unwrap() error { return e.error }

// Indexer follows one chain.
type Indexer struct {
	cfg     Config
	family  source.Family
	log     *slog.Logger
	nodes   *nodes
	api     *ingest.Client
	apiHTTP *http.Client
	metrics *metrics
	status  status
	pending *pending // nil without Config.Mempool

	// member is set in a Group.
	member *member
	// chain is set before the follower starts anything beside itself.
	chain source.Chain
	// reached is the number of the next block to publish, and lag counts the node's blocks from there.
	reached, lag atomic.Uint64
}

// New checks the configuration. It makes no request.
func New(cfg Config) (*Indexer, error) {
	cfg.setDefaults()
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	ix := &Indexer{cfg: cfg, family: families[cfg.Family], log: cfg.Logger}
	ix.status.problem = errStarting
	var err error
	if ix.metrics, err = newMetrics(); err != nil {
		return nil, fmt.Errorf("create the indexer's metrics: %w", err)
	}
	if ix.nodes, err = newNodes(ix); err != nil {
		return nil, fmt.Errorf("--rpc-url %w", err)
	}
	ix.apiHTTP = &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute}}
	ix.api, err = ingest.NewHTTP(cfg.APIURL, cfg.IngestKey, ingest.WithHTTPClient(ix.apiHTTP), ingest.WithRetryFor(publishRetryFor),
		ingest.WithWarnings(func(warning string) { ix.log.Warn("Chainbell doubts a record", "warning", warning) }))
	if err != nil {
		return nil, fmt.Errorf("--api-url: %w", err)
	}
	if cfg.Mempool {
		ix.pending = newPending()
	}
	return ix, nil
}

// Run indexes until ctx ends or [Config.ToBlock] is published, and then returns nil. It outlasts any outage of a node
// or of Chainbell, and never skips a block. It returns an error only for a wrong setting, which waiting would not mend.
func (ix *Indexer) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer func() {
		stop()
		background.Wait()
		ix.nodes.close()
		ix.apiHTTP.CloseIdleConnections()
		ix.status.set(errStopped, awaited{})
	}()
	unobserve, err := ix.metrics.observe(&ix.status, ix.cfg.Family)
	if err != nil {
		return fmt.Errorf("create the indexer's metrics: %w", err)
	}
	defer unobserve()

	var f *follower
	survey := sync.OnceFunc(func() { ix.nodes.survey(ctx, &background) })
	for failures := 1; ; failures++ {
		n := ix.nodes.choose(ctx)
		if f, err = ix.start(ctx, n); ix.chain.GID != "" {
			survey()
		}
		if err == nil {
			break
		}
		if errors.Is(err, errDone) {
			return nil
		}
		if errors.Is(err, errTwoChains) {
			return err
		}
		if fatal := explainRefusal(err); fatal != nil {
			return fatal
		}
		if !ix.backOff(ctx, n, err, failures) {
			return nil
		}
	}
	if ix.pending != nil {
		background.Go(func() { ix.watchMempool(ctx) })
	}
	if ix.cfg.ToBlock == nil {
		background.Go(func() { ix.runRescans(ctx) })
	}
	ix.follow(ctx, f)
	return nil
}

// Ready returns nil while the indexer is backfilling or following the chain, and otherwise what is in the way.
func (ix *Indexer) Ready() error {
	_, _, problem := ix.status.get()
	return problem
}

func (ix *Indexer) follow(ctx context.Context, f *follower) {
	for failures := 0; ctx.Err() == nil; {
		n, before := ix.nodes.choose(ctx), f.next
		rest, err := f.pass(ctx, n)
		if err == nil || f.next > before {
			failures = 0
			ix.nodes.succeeded(n)
			ix.status.set(nil, awaited{})
		}
		switch {
		case errors.Is(err, errDone):
			ix.log.InfoContext(ctx, "reached --to-block", "chain_gid", ix.chain.GID, "to_block", *ix.cfg.ToBlock)
			return
		case err != nil:
			failures++
			ix.backOff(ctx, n, err, failures)
		case rest:
			rpc.Sleep(ctx, ix.cfg.PollInterval)
		}
	}
}

// backOff reports a failed pass and waits before the next. It returns false if ctx has ended.
func (ix *Indexer) backOff(ctx context.Context, n *node, err error, failures int) bool {
	if ctx.Err() != nil {
		return false
	}
	wait, what, switched := ix.waitAfter(err, failures), ix.awaiting(nil), false
	if _, ours := errors.AsType[chainbellError](err); !ours {
		err, what, switched = fmt.Errorf("%s: %w", n.label, err), ix.awaiting(n), ix.nodes.failed(n, err)
	}
	if switched {
		wait = 0
	}
	if !errors.Is(err, rpc.ErrNotYet) || failures > patience || switched {
		ix.status.set(err, what)
		ix.metrics.failures.Add(ctx, 1)
		ix.log.WarnContext(ctx, "indexing failed; trying again", "error", err, "wait", wait)
	}
	return rpc.Sleep(ctx, wait)
}

func (ix *Indexer) waitAfter(err error, failures int) time.Duration {
	wait := min(min(ix.cfg.PollInterval, maxPassBackoff)<<min(failures-1, 16), maxPassBackoff)
	if errors.Is(err, rpc.ErrNotYet) {
		return min(wait, maxLateBackoff)
	}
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

// publish sends transactions, any that is too large for one record in parts. A request is about a megabyte, since both
// sides hold several copies of one. Two go at once, so that one is encoded while Chainbell checks the other.
func (ix *Indexer) publish(ctx context.Context, txs []source.Transaction, send func(context.Context, ...ingest.Record) error) error {
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(2)
	request := func(records []ingest.Record) { requests.Go(func() error { return send(ctx, records...) }) }
	var records []ingest.Record
	entries := 0
	for i := range txs {
		parts := fit(txs[i].Transaction)
		if first := &parts[0].Item; first.Details.Abridged != nil {
			ix.metrics.abridged.Add(ctx, 1, ix.onChain())
			ix.metrics.omitted.Add(ctx, int64(first.Details.OmittedEntries))
			ix.log.WarnContext(ctx, "a transaction is over 768 KiB: publishing it in parts", "chain_gid", first.ChainGID, "txid", first.TxID,
				"entries", len(txs[i].Item.Activity), "parts", len(parts), "omitted_entries", first.Details.OmittedEntries)
		}
		for _, part := range parts {
			records, entries = append(records, part), entries+1+len(part.Item.Activity)+len(part.Item.Details.Events)
			if entries >= requestEntries {
				request(records)
				records, entries = nil, 0
			}
		}
	}
	request(records)
	return requests.Wait()
}
