package indexer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

const (
	// heldTries is how often a vote is held before the block is given back. The others are often only a moment late.
	heldTries = 4
	// skippedProbes bounds the search for the block that proves a slot skipped.
	skippedProbes = 16
	// skippedHash is a node's answer for a slot that its branch has skipped.
	skippedHash = "skipped"
)

var (
	errOutvoted = errors.New("it is on another branch than the other nodes, and is outvoted")
	// errHeld says that a block waits for other nodes.
	errHeld = errors.New("it waits for the other nodes")
)

// ballot is a node that answers, and the number of its latest block.
type ballot[N comparable] struct {
	node N
	top  uint64
}

// outvoted returns the nodes that are on a losing branch. It compares them at each of some numbers and at each one's
// top, from the lowest up. The most common hash wins, and the earlier ballot breaks a tie. A node that has no block so
// high has no say there, nor has one for which hashAt gives "".
func outvoted[N comparable](ballots []ballot[N], numbers []uint64, hashAt func(N, uint64) string) (losers []N) {
	for _, b := range ballots {
		numbers = append(numbers, b.top)
	}
	slices.Sort(numbers)
	remaining := slices.Clone(ballots)
	for _, number := range slices.Compact(numbers) {
		remaining = slices.DeleteFunc(remaining, func(b ballot[N]) bool { return b.top < number || slices.Contains(losers, b.node) })
		if len(remaining) < 2 {
			break
		}
		hashes, votes := make([]string, len(remaining)), map[string]int{}
		for i, b := range remaining {
			hashes[i] = hashAt(b.node, number)
			if hashes[i] != "" {
				votes[hashes[i]]++
			}
		}
		var winner string
		for _, hash := range hashes {
			if votes[hash] > votes[winner] {
				winner = hash
			}
		}
		for i, hash := range hashes {
			if hash != "" && hash != winner {
				losers = append(losers, remaining[i].node)
			}
		}
	}
	return losers
}

// election asks nodes for hashes, each only once. One goroutine owns it.
type election struct {
	*Indexer
	ctx    context.Context
	hashes map[question]string
}

type question struct {
	node   *node
	number uint64
}

func (ix *Indexer) newElection(ctx context.Context) *election {
	return &election{Indexer: ix, ctx: ctx, hashes: map[question]string{}}
}

// ask gives a voter a fixed time, its pace included, since a block waits. One that takes longer is down until its next survey.
func (e *election) ask(n *node, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(e.ctx, rpc.HangAfter)
	defer cancel()
	err := call(ctx)
	if e.ctx.Err() == nil && err != nil && (ctx.Err() != nil || isAny(err, rpc.ErrHung, rpc.ErrRateLimited)) {
		e.nodes.setDown(n, true)
	}
	return err
}

// hashAt returns "" if the node doesn't say.
func (e *election) hashAt(n *node, number uint64) string {
	hash, known := e.hashes[question{n, number}]
	if known || e.nodes.state(n).isDown {
		return hash
	}
	_ = e.ask(n, func(ctx context.Context) error {
		if err := e.checkChainOnce(ctx, n.beside); err != nil {
			return err
		}
		to := number
		if n.beside.isSlotted() {
			to = max(number, min(number+skippedProbes, e.nodes.state(n).latest.Number))
		}
		header, err := n.beside.firstFrom(ctx, number, to)
		switch {
		case err != nil:
		case header.Number == number:
			hash = header.Hash
		case header.ParentNumber != nil && *header.ParentNumber < number:
			hash = skippedHash
		}
		return err
	})
	e.hashes[question{n, number}] = hash
	return hash
}

// hold compares nodes at their latest blocks and at some other numbers, and notes which of them are stray.
func (e *election) hold(voters []*node, numbers ...uint64) (losers []*node) {
	var ballots []ballot[*node]
	for _, n := range voters {
		latest := e.nodes.state(n).latest
		top := latest.Number
		_, asked := e.hashes[question{n, top}]
		if !asked && latest.Hash != "" {
			e.hashes[question{n, top}] = latest.Hash
		}
		for _, number := range numbers {
			if e.hashes[question{n, number}] != "" {
				top = max(top, number)
			}
		}
		ballots = append(ballots, ballot[*node]{n, top})
	}
	losers = outvoted(ballots, slices.Clone(numbers), e.hashAt)
	if e.ctx.Err() == nil {
		for _, n := range voters {
			e.nodes.setStray(e.ctx, n, slices.Contains(losers, n))
		}
	}
	return losers
}

// approve returns nil if a node's block may be published.
func (ix *Indexer) approve(ctx context.Context, from *node, block source.Header) error {
	for try := 1; ; try++ {
		err := ix.vote(ctx, from, block, ix.cfg.Quorum, "--quorum")
		if !errors.Is(err, errHeld) || try == heldTries || !rpc.Sleep(ctx, min(ix.poll, defaultPoll)/4) {
			return err
		}
	}
}

// vote returns nil if a block is on the winning branch, and enough nodes have it. rule names what asks for that many.
func (ix *Indexer) vote(ctx context.Context, from *node, block source.Header, enough int, rule string) error {
	e := ix.newElection(ctx)
	e.hashes[question{from, block.Number}] = block.Hash
	voters := ix.nodes.where(func(s *nodeState) bool { return !s.isDown && !s.isElsewhere || s == &from.nodeState })

	// Nodes are paid by the call, so they are asked only until the rest could not change the outcome.
	backers := []*node{from}
	isDecided := func() bool {
		lead := 2*len(backers) - len(voters)
		return len(backers) >= enough && (lead > 0 || lead == 0 && slices.Contains(backers, voters[0]))
	}
	var quick, slowed []*node
	for _, n := range voters {
		if n.client.IsSlowed() {
			slowed = append(slowed, n)
		} else {
			quick = append(quick, n)
		}
	}
	for _, n := range append(quick, slowed...) {
		if n != from && !isDecided() && e.hashAt(n, block.Number) == block.Hash {
			backers = append(backers, n)
		}
	}
	if isDecided() {
		return nil
	}

	// One that lacks the block may be behind, or on another branch. Its latest block tells which.
	answering := slices.DeleteFunc(voters, func(n *node) bool {
		if slices.Contains(backers, n) {
			return false
		}
		return ix.nodes.state(n).isDown || e.ask(n, func(ctx context.Context) error { return ix.nodes.check(ctx, n) }) != nil
	})
	for _, n := range answering {
		if e.hashes[question{n, block.Number}] == "" && ix.nodes.state(n).latest.Number >= block.Number {
			delete(e.hashes, question{n, block.Number}) // it may have come meanwhile
		}
	}
	losers := e.hold(answering, block.Number)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case slices.Contains(losers, from):
		return errOutvoted
	case len(backers) < enough:
		return fmt.Errorf("%w: %s takes %d nodes with the same block %d, and there are %d",
			errHeld, rule, enough, block.Number, len(backers))
	}
	for _, n := range answering[:slices.Index(answering, from)] {
		state := ix.nodes.state(n)
		if state.latest.Number < block.Number && !state.isStray && !ix.nodes.hasStoodStill(state) {
			return fmt.Errorf("%w: %s is preferred, and is only at block %d", errHeld, n.label, state.latest.Number)
		}
	}
	return nil
}

// majority is more than half of the nodes that were given for this chain, whether they answer or not.
func (ns *nodes) majority() int {
	configured := ns.where(func(s *nodeState) bool { return !s.isElsewhere || ns.ix.member == nil })
	return len(configured)/2 + 1
}
