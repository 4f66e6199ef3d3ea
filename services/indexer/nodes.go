package indexer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

const (
	// A node that has failed is passed over for this many poll intervals, doubled each time that it fails again.
	shunPolls = 30
	maxShun   = 5 * time.Minute
	// besideInFlight is how many calls votes, rescans and the mempool may add to the live chain's.
	besideInFlight = 6

	// A node has stood still once another has been taller for stillBlocks block times, and at least for minStill.
	stillBlocks = 4
	minStill    = 5 * time.Second
	// unknownStill is for a chain whose block time is not known yet.
	unknownStill = 10 * time.Second
)

// node is one --rpc-url.
type node struct {
	label  string
	client *rpc.Client
	// live reads for the follower, behind for gaps, balances for their checks, and beside for everything else. None can
	// take another's connections.
	live, behind, balances, beside *reader
	balanceClient                  *rpc.Client
	// wake asks for its survey ahead of time.
	wake chan struct{}

	nodeState // under nodes.mu
}

type nodeState struct {
	// isHere says that it serves this chain, and isElsewhere another. Neither is set until it has answered.
	isHere, isElsewhere bool
	// isDown says that it failed its survey or a vote, and isStray that the others have outvoted it.
	isDown, isStray bool
	outvotedAt      time.Time

	latest source.Header
	// trails says that latest was below what had been published.
	trails bool
	// behindSince is since when another has been taller, and this one has brought nothing new.
	behindSince time.Time

	failures, shuns         int
	shunnedAt, shunnedUntil time.Time
}

// isUsable reports whether anything that the node says may be published.
func (s *nodeState) isUsable() bool { return s.isHere && !s.isDown && !s.isStray }

// nodes decides which node to read.
type nodes struct {
	ix  *Indexer
	all []*node

	mu      sync.Mutex
	current *node
}

func newNodes(ix *Indexer) (*nodes, error) {
	cfg, ns := ix.cfg, &nodes{ix: ix}
	open := ix.family.Sources(source.Options{
		Log: ix.log, PollInterval: ix.poll, Mempool: cfg.Mempool, NoTraces: cfg.Traces == tracesOff,
	})
	for i, url := range cfg.RPCURLs {
		client, err := rpc.New(rpc.Config{
			URL: url, CookieFile: cfg.RPCCookie, MaxInFlight: ix.family.MaxInFlight, Rate: cfg.RPCRate,
			Backoff: min(ix.poll, maxCallBackoff), Observe: ix.metrics.countRequest,
		})
		if err != nil {
			return nil, err
		}
		n := &node{label: fmt.Sprintf("node %d (%s)", i+1, client.Label()), client: client, wake: make(chan struct{}, 1)}
		n.live = &reader{Source: open(client), node: n}
		n.behind = &reader{Source: open(client.Behind(ix.family.MaxInFlight / 2)), node: n}
		n.balanceClient = client.Behind(balancesInFlight)
		n.balances = &reader{Source: open(n.balanceClient), node: n}
		n.beside = &reader{Source: open(client.Beside(besideInFlight)), node: n}
		ns.all = append(ns.all, n)
	}
	ns.current = ns.all[0]
	return ns, nil
}

func (ns *nodes) close() {
	for _, n := range ns.all {
		n.client.Close()
	}
}

// calls counts those made so far to follow the chain, and for balances.
func (ns *nodes) calls() (live, balances int64) {
	for _, n := range ns.all {
		live += n.client.Calls()
		balances += n.balanceClient.Calls()
	}
	return live, balances
}

func (ns *nodes) state(n *node) nodeState {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	return n.nodeState
}

// where returns the nodes in some state, in the order of their URLs.
func (ns *nodes) where(is func(*nodeState) bool) []*node {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	return ns.filter(is)
}

func (ns *nodes) filter(is func(*nodeState) bool) []*node {
	return slices.DeleteFunc(slices.Clone(ns.all), func(n *node) bool { return !is(&n.nodeState) })
}

// inOrder returns the node that the follower reads, and then the other usable ones.
func (ns *nodes) inOrder() []*node {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	others := slices.DeleteFunc(ns.filter((*nodeState).isUsable), func(n *node) bool { return n == ns.current })
	return append([]*node{ns.current}, others...)
}

func (ns *nodes) identify(n *node, isHere bool) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	n.isHere, n.isElsewhere = isHere, !isHere
}

// observe takes a node's latest block, and the follower's next as it was before the node was asked.
func (ns *nodes) observe(n *node, latest source.Header, reached uint64) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	n.trails = latest.Number+1 < reached
	if latest.Number > n.latest.Number && !n.trails {
		n.behindSince = time.Time{}
	}
	n.latest = latest
	var tallest uint64
	for _, other := range ns.filter((*nodeState).isUsable) {
		tallest = max(tallest, other.latest.Number)
	}
	for _, each := range ns.all {
		if each.latest.Number >= tallest {
			each.behindSince = time.Time{}
		} else if each.behindSince.IsZero() {
			each.behindSince = time.Now()
		}
	}
}

// standstill is how long a node must have been behind, or silent, before another's word counts without it.
func (ns *nodes) standstill() time.Duration {
	blockTime := time.Duration(ns.ix.blockTime.Load())
	if blockTime > 0 {
		return max(stillBlocks*blockTime, minStill)
	}
	return unknownStill
}

func (ns *nodes) hasStoodStill(s nodeState) bool {
	return !s.behindSince.IsZero() && time.Since(s.behindSince) >= ns.standstill()
}

// others returns the nodes that answer for this chain, but for one.
func (ns *nodes) others(n *node) []*node {
	return ns.where(func(s *nodeState) bool { return s.isHere && !s.isDown && s != &n.nodeState })
}

// choose returns the first node that is well, or else the one that failed longest ago.
func (ns *nodes) choose(ctx context.Context) *node {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	chosen := ns.best()
	if chosen == ns.current {
		return chosen
	}
	reason := "it is preferred, or the other has stood still"
	if ns.current.isStray {
		reason = "the other is outvoted"
	} else if !ns.isWell(ns.current) {
		reason = "the other is failing"
	}
	ns.ix.metrics.switches.Add(ctx, 1, ns.ix.onChain())
	ns.ix.log.WarnContext(ctx, "changing to another node", "from", ns.current.label, "to", chosen.label, "reason", reason)
	ns.current = chosen
	return chosen
}

func (ns *nodes) best() *node {
	candidates := ns.candidates()
	if len(candidates) == 0 {
		return ns.current
	}
	keepsCurrent := ns.isWell(ns.current) && slices.Contains(candidates, ns.current)
	for _, n := range candidates {
		if ns.isWell(n) && (n == ns.current || !n.trails || !keepsCurrent) {
			return n
		}
	}
	return slices.MinFunc(candidates, func(a, b *node) int { return a.shunnedAt.Compare(b.shunnedAt) })
}

// candidates leaves out a node that lacks the next block if an earlier one has it, or if it has stood still.
func (ns *nodes) candidates() []*node {
	if ns.ix.chain.GID == "" && ns.ix.member == nil { // any may name the chain
		return ns.all
	}
	next := ns.ix.reached.Load()
	hasNext := func(n *node) bool { return n.latest.Number >= next }
	usable := ns.filter((*nodeState).isUsable)
	var kept []*node
	for i, n := range usable {
		isOvertaken := ns.hasStoodStill(n.nodeState) && slices.ContainsFunc(usable, hasNext)
		if hasNext(n) || !isOvertaken && !slices.ContainsFunc(usable[:i], hasNext) {
			kept = append(kept, n)
		}
	}
	return kept
}

func (ns *nodes) isWell(n *node) bool {
	isTooSlow := n.client.IsSlowed() && ns.ix.lag.Load() > yieldAtLag
	return !n.isDown && !isTooSlow && !time.Now().Before(n.shunnedUntil)
}

func (ns *nodes) succeeded(n *node) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	n.failures, n.shunnedUntil = 0, time.Time{}
	if time.Since(n.shunnedAt) > 2*maxShun {
		n.shuns = 0
	}
}

// failed has a node asked once more, where that may help, and then passed over. It reports whether a node that is well takes over.
func (ns *nodes) failed(n *node, err error) bool {
	if errors.Is(err, errHeld) || errors.Is(err, errBehind) { // no fault of the node's
		return false
	}
	n.live.doubt()
	defer ns.wakeSurveys()
	ns.mu.Lock()
	defer ns.mu.Unlock()
	n.failures++
	if errors.Is(err, rpc.ErrHung) && len(ns.all) > 1 { // or a vote would wait for it too
		n.isDown = true
	}
	if n.failures < 2 && !isAny(err, rpc.ErrHung, source.ErrNoTraces, source.ErrPruned, source.ErrSyncing, errOutvoted) {
		return false
	}
	n.shunnedAt = time.Now()
	n.shunnedUntil = n.shunnedAt.Add(min(min(shunPolls*ns.ix.poll, maxShun)<<n.shuns, maxShun))
	n.shuns = min(n.shuns+1, 16)
	return ns.isWell(ns.best())
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
