package indexer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

const (
	// hangAfter is how long a node has for an answer. For a whole block it grows while that proves too short.
	hangAfter    = 10 * time.Second
	maxHangAfter = 5 * time.Minute
	// A node that has failed is passed over for this many poll intervals, doubled each time that it fails again.
	shunPolls = 30
	maxShun   = 5 * time.Minute
	// surveyPolls is how many poll intervals lie between looks at every node's latest block.
	surveyPolls = 3
	// besideInFlight is how many calls rescans and the mempool may add to the live chain's.
	besideInFlight = 6
)

var (
	errHung       = errors.New("the node gave no answer in time")
	errOtherChain = errors.New("another chain")
)

// reader is a source and what has been learnt of it.
type reader struct {
	source.Source
	// checked says that the node has named the right chain since it last failed.
	checked atomic.Bool
	// extra is the time beyond hangAfter that it has for a block.
	extra atomic.Int64
}

// node is one --rpc-url.
type node struct {
	label  string
	client *rpc.Client
	// live reads for the follower, and beside for everything else, so that nothing else can take its connections.
	live, beside *reader

	// These are under nodes.mu.
	failures, shuns int
	shunnedAt       time.Time
	shunnedUntil    time.Time
	// down says that the last survey failed, and elsewhere that it found another chain.
	down, elsewhere bool
	// latest is its latest block at the last survey, and before at the one before that.
	latest, before uint64
}

// nodes decides which node to read.
type nodes struct {
	ix  *Indexer
	all []*node

	mu      sync.Mutex
	current *node
}

func newNodes(ix *Indexer) (*nodes, error) {
	cfg, ns := ix.cfg, &nodes{ix: ix}
	open := ix.family.Sources(source.Options{Log: ix.log, PollInterval: cfg.PollInterval, Mempool: cfg.Mempool, NoTraces: cfg.Traces == "off"})
	for i, url := range cfg.RPCURLs {
		client, err := rpc.New(rpc.Config{
			URL: url, CookieFile: cfg.RPCCookie, MaxInFlight: ix.family.MaxInFlight,
			Backoff: min(cfg.PollInterval, maxCallBackoff), Observe: ix.metrics.countRequest,
		})
		if err != nil {
			return nil, err
		}
		ns.all = append(ns.all, &node{
			label: fmt.Sprintf("node %d (%s)", i+1, client.Label()), client: client,
			live: &reader{Source: open(client)}, beside: &reader{Source: open(client.Beside(besideInFlight))},
		})
	}
	ns.current = ns.all[0]
	return ns, nil
}

// anchor sets every node but one aside, until the survey has found it to serve the same chain.
func (ns *nodes) anchor(at int) {
	ns.current = ns.all[at]
	for _, n := range ns.all {
		n.down, n.elsewhere = n != ns.current, n != ns.current
	}
}

func (ns *nodes) close() {
	for _, n := range ns.all {
		n.client.Close()
	}
}

// choose returns the first node that is neither failing nor behind, or else the one that failed longest ago. A node is
// behind if it still lacks a block that another had a survey earlier, which holds at any chain's pace.
func (ns *nodes) choose(ctx context.Context) *node {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	well := slices.DeleteFunc(slices.Clone(ns.all), (*node).failing)
	chosen := ns.current
	for _, n := range ns.all {
		if !n.elsewhere && n.shunnedAt.Before(chosen.shunnedAt) {
			chosen = n
		}
	}
	for _, n := range slices.Backward(well) {
		if !slices.ContainsFunc(well, func(other *node) bool { return min(other.before, other.latest) > n.latest }) {
			chosen = n
		}
	}
	if chosen != ns.current {
		reason := "it is preferred, or the other is behind"
		if ns.current.failing() {
			reason = "the other is failing"
		}
		ns.ix.metrics.switches.Add(ctx, 1, ns.ix.onChain())
		ns.ix.log.WarnContext(ctx, "changing to another node", "from", ns.current.label, "to", chosen.label, "reason", reason)
		ns.current = chosen
	}
	return chosen
}

func (n *node) failing() bool { return n.down || time.Now().Before(n.shunnedUntil) }

// inOrder returns the nodes, from the one that the follower reads.
func (ns *nodes) inOrder() []*node {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	at := slices.Index(ns.all, ns.current)
	return slices.Concat(ns.all[at:], ns.all[:at])
}

func (ns *nodes) succeeded(n *node) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	n.failures, n.shunnedUntil = 0, time.Time{}
	if time.Since(n.shunnedAt) > 2*maxShun {
		n.shuns = 0
	}
}

// failed has a node asked once more, unless it hung, and then passed over. It reports whether a node that is well takes over.
func (ns *nodes) failed(n *node, err error) bool {
	n.live.checked.Store(false)
	ns.mu.Lock()
	defer ns.mu.Unlock()
	if n.failures++; n.failures < 2 && !errors.Is(err, errHung) {
		return false
	}
	n.shunnedAt = time.Now()
	n.shunnedUntil = n.shunnedAt.Add(min(min(shunPolls*ns.ix.cfg.PollInterval, maxShun)<<n.shuns, maxShun))
	n.shuns = min(n.shuns+1, 16)
	return slices.ContainsFunc(ns.all, func(other *node) bool { return !other.failing() })
}

// survey watches every node's latest block, if there is a choice of nodes.
func (ns *nodes) survey(ctx context.Context, background *sync.WaitGroup) {
	if len(ns.all) == 1 {
		return
	}
	for _, n := range ns.all {
		background.Go(func() {
			for wait := time.Duration(0); rpc.Sleep(ctx, wait); {
				wait = surveyPolls * ns.ix.cfg.PollInterval
				latest, err := ns.ix.latest(ctx, n.beside)
				ns.mu.Lock()
				wasDown, elsewhere := n.down, errors.Is(err, errOtherChain)
				n.down, n.elsewhere, n.before, n.latest = err != nil, elsewhere, n.latest, latest.Number
				ns.mu.Unlock()
				if err == nil {
					continue
				}
				n.beside.checked.Store(false)
				if elsewhere {
					wait = max(wait, time.Minute)
				}
				// In a group, another chain's node is another indexer's.
				if !wasDown && ctx.Err() == nil && (!elsewhere || ns.ix.member == nil) {
					ns.ix.log.WarnContext(ctx, "a node can't be used", "node", n.label, "error", err)
				}
			}
		})
	}
}

// checkChain matters since another chain's node behind the same URL looks just like a reorganisation.
func (ix *Indexer) checkChain(ctx context.Context, r *reader) error {
	chain, err := ask(ctx, r.Chain)
	if err == nil && chain.GID != ix.chain.GID {
		err = fmt.Errorf("%w: it now serves %s, not %s", errOtherChain, chain.GID, ix.chain.GID)
	}
	r.checked.Store(err == nil)
	return err
}

// latest comes first in any use of a reader, so it checks the chain if that is due.
func (ix *Indexer) latest(ctx context.Context, r *reader) (source.Header, error) {
	if !r.checked.Load() {
		if err := ix.checkChain(ctx, r); err != nil {
			return source.Header{}, err
		}
	}
	return ask(ctx, r.Latest)
}

// ask gives up on a node that hangs.
func ask[T any](ctx context.Context, question func(context.Context) (T, error)) (T, error) {
	return askWithin(ctx, hangAfter, question)
}

func askWithin[T any](ctx context.Context, limit time.Duration, question func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errHung)
	defer cancel()
	answer, err := question(ctx)
	if err != nil && errors.Is(context.Cause(ctx), errHung) && !errors.Is(err, errHung) {
		err = fmt.Errorf("%w: %w", errHung, err)
	}
	return answer, err
}

func (r *reader) header(ctx context.Context, number uint64) (source.Header, error) {
	return ask(ctx, func(ctx context.Context) (source.Header, error) { return r.Header(ctx, number) })
}

// block tells a slow node from a hung one by giving it twice as long the next time.
func (r *reader) block(ctx context.Context, number uint64) (source.Block, error) {
	limit, started := hangAfter+time.Duration(r.extra.Load()), time.Now()
	block, err := askWithin(ctx, limit, func(ctx context.Context) (source.Block, error) { return r.Block(ctx, number) })
	if errors.Is(err, errHung) {
		r.extra.Store(int64(min(2*limit, maxHangAfter) - hangAfter))
	} else if err == nil && time.Since(started) < limit/4 {
		r.extra.Store(r.extra.Load() * 9 / 10)
	}
	return block, err
}

// numberAt returns the number by which the node knows the block at a height.
func (r *reader) numberAt(ctx context.Context, height uint64) (uint64, error) {
	slotted, ok := r.Source.(source.Slotted)
	if !ok {
		return height, nil
	}
	return askWithin(ctx, 2*hangAfter, func(ctx context.Context) (uint64, error) { return slotted.NumberAt(ctx, height) })
}

// byHash gives [source.ErrNoBlock] if the node can't look a block up by its hash.
func (r *reader) byHash(ctx context.Context, hash string) (source.Header, error) {
	forks, ok := r.Source.(source.Forks)
	if !ok || hash == "" {
		return source.Header{}, source.ErrNoBlock
	}
	return ask(ctx, func(ctx context.Context) (source.Header, error) { return forks.HeaderByHash(ctx, hash) })
}
