package indexer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

const (
	// Every node's latest block is looked at about once a block, but within these bounds.
	surveyPolls   = 3
	longestSurvey = 15 * time.Second
)

// survey watches every node, if there is a choice of nodes, and finds those that are on another branch.
func (ns *nodes) survey(ctx context.Context, background *sync.WaitGroup) {
	if len(ns.all) == 1 {
		return
	}
	for _, n := range ns.all {
		background.Go(func() { ns.watch(ctx, n) })
	}
	background.Go(func() {
		for rpc.Sleep(ctx, ns.surveyInterval()) {
			answering := ns.where(func(s *nodeState) bool { return s.isHere && !s.isDown })
			ns.ix.newElection(ctx).hold(answering)
		}
	})
}

func (ns *nodes) surveyInterval() time.Duration {
	if ns.ix.cfg.PollInterval > 0 {
		return surveyPolls * ns.ix.poll
	}
	return max(surveyPolls*ns.ix.poll, min(time.Duration(ns.ix.blockTime.Load()), longestSurvey))
}

func (ns *nodes) wakeSurveys() {
	for _, n := range ns.all {
		select {
		case n.wake <- struct{}{}:
		default:
		}
	}
}

func (ns *nodes) watch(ctx context.Context, n *node) {
	var before error
	for ctx.Err() == nil {
		err := ns.check(ctx, n)
		wait := ns.surveyInterval()
		wake := n.wake
		isElsewhere := errors.Is(err, errOtherChain)
		if isElsewhere {
			wait, wake = max(wait, time.Minute), nil
		}
		// In a group, another chain's node is another indexer's.
		if err != nil && before == nil && ctx.Err() == nil && (!isElsewhere || ns.ix.member == nil) {
			ns.ix.log.WarnContext(ctx, "a node can't be used", "node", n.label, "error", err)
		}
		before = err
		select {
		case <-ctx.Done():
		case <-wake:
		case <-time.After(wait):
		}
	}
}

// check notes a node's latest block, and whether it is down. A node that is behind and says that it is syncing is.
func (ns *nodes) check(ctx context.Context, n *node) error {
	_, err := ns.ix.latest(ctx, n.beside)
	if err == nil && !ns.state(n).behindSince.IsZero() {
		unsynced := n.beside.checkSynced(ctx)
		if errors.Is(unsynced, source.ErrSyncing) {
			err = unsynced
		}
	}
	if ctx.Err() == nil {
		ns.setDown(n, err != nil)
	}
	return err
}

func (ns *nodes) setDown(n *node, isDown bool) {
	if isDown {
		n.beside.doubt()
	}
	ns.mu.Lock()
	defer ns.mu.Unlock()
	n.isDown = isDown
}

// setStray takes the outcome of an election. A node that was outvoted isn't believed the moment that the others fall silent.
func (ns *nodes) setStray(ctx context.Context, n *node, hasLost bool) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	if hasLost && !n.isStray {
		ns.ix.log.WarnContext(ctx, "a node is on another branch, and is outvoted", "node", n.label)
	}
	isAnyMissing := len(ns.filter(func(s *nodeState) bool { return s.isHere && s.isDown })) > 0
	if hasLost {
		n.isStray = true
		n.outvotedAt = time.Now()
	} else if !isAnyMissing || time.Since(n.outvotedAt) >= ns.standstill() {
		n.isStray = false
	}
	strays := ns.filter(func(s *nodeState) bool { return s.isStray })
	ns.ix.metrics.strays.Record(ctx, int64(len(strays)), ns.ix.onChain())
}

// remarks names the nodes that answer but are not believed.
func (ns *nodes) remarks() (all error) {
	for _, n := range ns.all {
		s := ns.state(n)
		switch {
		case s.isStray:
			all = errors.Join(all, fmt.Errorf("%s is on another branch, and is outvoted", n.label))
		case s.isElsewhere && ns.ix.member == nil:
			all = errors.Join(all, fmt.Errorf("%s serves another chain", n.label))
		}
	}
	return all
}
