// Package indexer follows an EVM, Bitcoin, Solana or Tron chain through its nodes, and publishes it to Chainbell.
// It keeps no state of its own and reaches Chainbell only through pkg/, as an outside indexer would.
package indexer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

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
	// maxLatePasses is how many passes in a row may find a block late before that counts as a failure.
	maxLatePasses = 4
	// apiTimeout bounds a question to Chainbell.
	apiTimeout = 10 * time.Second
)

// errDone ends an indexer that has nothing left to do.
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

	// poll is the unit of the indexer's waits.
	poll time.Duration

	// member is set in a Group.
	member *member
	// chain is set before the follower starts anything beside itself.
	chain source.Chain
	first firstStart

	trail   trail
	numbers numbers
	// reached is the number of the next block to publish, and lag counts the node's blocks from there.
	reached, lag atomic.Uint64
	// skips counts the gaps that the follower has left.
	skips atomic.Uint64
	// owedFrom is the lowest height that Chainbell should have.
	owedFrom atomic.Uint64
	// blockTime is a duration, or zero while it is not known.
	blockTime  atomic.Int64
	gapProblem atomic.Pointer[error]
	// finalityProblem says why no block becomes final, or is nil.
	finalityProblem  atomic.Pointer[error]
	warnUntraced     sync.Once
	warnUnclassified rate.Sometimes
}

// New checks the configuration. It makes no request.
func New(cfg Config) (*Indexer, error) {
	cfg.setDefaults()
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	ix := &Indexer{cfg: cfg, family: sources[cfg.Family], log: cfg.Logger, poll: cmp.Or(cfg.PollInterval, defaultPoll)}
	ix.warnUnclassified.Interval = time.Minute
	ix.owedFrom.Store(math.MaxUint64)
	ix.status.problem = errStarting
	var err error
	ix.metrics, err = newMetrics()
	if err != nil {
		return nil, fmt.Errorf("create the indexer's metrics: %w", err)
	}
	ix.nodes, err = newNodes(ix)
	if err != nil {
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
// or of Chainbell, and gives up no block. It returns an error only for a wrong setting, which waiting would not mend.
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
		f, err = ix.start(ctx, n)
		if ix.chain.GID != "" {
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
		fatal := explainRefusal(err)
		if fatal != nil {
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
		background.Go(func() { ix.fillGaps(ctx) })
		background.Go(func() { ix.checkBalances(ctx) })
	}
	ix.follow(ctx, f)
	return nil
}

// Ready returns nil while the indexer is backfilling or following the chain, and otherwise what is in the way.
func (ix *Indexer) Ready() error {
	_, _, problem := ix.status.get()
	return problem
}

// Remark returns what is wrong although the live chain goes on: gaps that are not shrinking, finality that doesn't come,
// and nodes that are not believed.
func (ix *Indexer) Remark() error {
	remarks := ix.nodes.remarks()
	for _, problem := range []*error{ix.finalityProblem.Load(), ix.gapProblem.Load()} {
		if problem != nil {
			remarks = errors.Join(*problem, remarks)
		}
	}
	return remarks
}

func (ix *Indexer) tip(ctx context.Context) (ingest.Tip, error) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	return ix.api.Tip(ctx, ix.chain.GID)
}

func (ix *Indexer) follow(ctx context.Context, f *follower) {
	for failures := 0; ctx.Err() == nil; {
		n := ix.nodes.choose(ctx)
		before := f.next
		rest, err := f.pass(ctx, n)
		if err == nil || f.next > before {
			failures = 0
			ix.nodes.succeeded(n)
			ix.status.set(nil, awaited{})
		}
		switch {
		case errors.Is(err, errDone):
			if ix.skips.Load() > 0 {
				ix.fillOwnGaps(ctx)
			}
			ix.log.InfoContext(ctx, "reached --to-block", "chain_gid", ix.chain.GID, "to_block", *ix.cfg.ToBlock)
			return
		case err != nil:
			failures++
			ix.backOff(ctx, n, err, failures)
		default:
			rpc.Sleep(ctx, rest)
		}
	}
}

// backOff reports a failed pass and waits before the next. It returns false if ctx has ended.
func (ix *Indexer) backOff(ctx context.Context, n *node, err error, failures int) bool {
	if ctx.Err() != nil {
		return false
	}
	wait := ix.waitAfter(err, failures)
	what := ix.awaiting(nil)
	switched := false
	if _, ours := errors.AsType[chainbellError](err); !ours {
		what = ix.awaiting(n)
		switched = ix.nodes.failed(n, err)
		err = fmt.Errorf("%s: %w", n.label, err)
	}
	if switched {
		wait = 0
	}
	if errors.Is(err, source.ErrNoTraces) {
		err = fmt.Errorf("%w; use a node with traces, or set --traces off (in serve, --%s-traces off) "+
			"and miss what contracts pay out", err, ix.cfg.Family)
	}
	if !isLate(err) || failures > maxLatePasses || switched {
		ix.status.set(err, what)
		ix.metrics.failures.Add(ctx, 1)
		ix.log.WarnContext(ctx, "indexing failed; trying again", "error", err, "wait", wait)
	}
	return rpc.Sleep(ctx, wait)
}

// isLate reports whether an error is of the kind that passes by itself within moments.
func isLate(err error) bool { return isAny(err, rpc.ErrNotYet, errBehind, errHeld) }

func (ix *Indexer) waitAfter(err error, failures int) time.Duration {
	wait := min(min(ix.poll, maxPassBackoff)<<min(failures-1, 16), maxPassBackoff)
	if isLate(err) || isAny(err, source.ErrSyncing, source.ErrNoTraces) {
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
