package indexer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

const (
	// lookEvery is how often Chainbell is asked what it lacks.
	lookEvery = time.Second
	// A gap that no node can read is tried again after a wait that doubles up to longestGapPolls poll intervals.
	longestGapPolls = 30
	// One that is still listed after it was read is read again after a wait that doubles from rereadAfter.
	rereadAfter = 10 * time.Second
	// stuckAfter is how long a gap may go without shrinking, though nothing has failed, before it is reported.
	stuckAfter = time.Minute
	// gapsToName bounds a report.
	gapsToName = 5
)

// filler publishes what Chainbell lacks below the follower: gaps, and heads that a rewind or a restore has lost. It
// learns them from Chainbell, so it keeps nothing over a restart. One goroutine owns it.
type filler struct {
	*Indexer
	gaps []*gap
	// floor is the height below which it leaves gaps alone.
	floor uint64
	// trailing is the height at which Chainbell's tip was below the follower at the last look, with -1 for no tip.
	trailing *int64
	warnedAt time.Time
}

// owe notes that Chainbell should have every block from a height up.
func (ix *Indexer) owe(height uint64) {
	for {
		lowest := ix.owedFrom.Load()
		if lowest <= height || ix.owedFrom.CompareAndSwap(lowest, height) {
			return
		}
	}
}

// fillGaps runs until ctx ends.
func (ix *Indexer) fillGaps(ctx context.Context) {
	f := &filler{Indexer: ix}
	for ctx.Err() == nil {
		if f.look(ctx) != nil || !f.work(ctx) {
			rpc.Sleep(ctx, lookEvery)
		}
	}
}

// fillOwnGaps returns once Chainbell lacks nothing that this process has passed over.
func (ix *Indexer) fillOwnGaps(ctx context.Context) {
	f := &filler{Indexer: ix, floor: ix.owedFrom.Load()}
	for ctx.Err() == nil {
		err := f.look(ctx)
		if err == nil && len(f.gaps) == 0 && f.trailing == nil {
			return
		}
		if err != nil || !f.work(ctx) {
			rpc.Sleep(ctx, lookEvery)
		}
	}
}

// look asks Chainbell what it lacks. An outage is the follower's to report.
func (f *filler) look(ctx context.Context) error {
	last := f.trail.last()
	if last == nil {
		return errStarting
	}
	answer, err := f.tip(ctx)
	if err != nil && !errors.Is(err, ingest.ErrNotFound) {
		return err
	}
	var tip *ingest.Tip
	height := int64(-1)
	if err == nil {
		tip, height = &answer, int64(answer.BlockHeight)
	}
	if tip != nil && tip.Coverage != nil {
		f.owe(tip.Coverage.FromHeight)
	}
	isSettled := f.trailing != nil && *f.trailing == height
	f.trailing = nil
	if height < int64(last.Height) {
		f.trailing = &height
	}

	spans := lacking(tip, span{f.owedFrom.Load(), last.Height}, isSettled)
	spans = slices.DeleteFunc(spans, func(s span) bool { return s.to < f.floor })
	f.gaps = track(f.gaps, spans, time.Now())
	f.report(ctx)
	return nil
}

// work tries to fill the gap that has been due the longest, and reports whether it published anything.
func (f *filler) work(ctx context.Context) bool {
	if len(f.gaps) == 0 || f.lag.Load() > yieldAtLag {
		return false
	}
	g := slices.MinFunc(f.gaps, func(a, b *gap) int { return cmp.Or(a.dueAt.Compare(b.dueAt), cmp.Compare(b.from, a.from)) })
	if time.Now().Before(g.dueAt) {
		return false
	}
	if g.next > g.to {
		g.next = g.from
		g.rereads++
	}

	var (
		problems error
		failed   []*gapFill
	)
	for _, n := range f.nodes.inOrder() {
		fill := &gapFill{Indexer: f.Indexer, gap: g, reader: n.behind}
		err := fill.take(ctx)
		_, isChainbells := errors.AsType[chainbellError](err)
		if isChainbells || ctx.Err() != nil {
			return false
		}
		if err != nil && !errors.Is(err, source.ErrPruned) {
			n.behind.doubt()
		}
		if err == nil || fill.published > 0 {
			f.succeed(ctx, g, fill.published)
			return true
		}
		problems = errors.Join(problems, fmt.Errorf("%s: %w", n.label, err))
		if fill.isOpen && isOfBlock(ctx, err) {
			failed = append(failed, fill)
		}
	}
	for _, fill := range failed {
		fill.salvage(ctx)
		if fill.published > 0 {
			f.succeed(ctx, g, fill.published)
			return true
		}
	}
	g.problem = problems
	g.dueAt = time.Now().Add(min(f.poll<<min(g.failures, 8), longestGapPolls*f.poll))
	g.failures++
	f.report(ctx)
	return false
}

func (f *filler) succeed(ctx context.Context, g *gap, published int) {
	g.failures = 0
	g.problem = nil
	g.dueAt = time.Now()
	if g.next > g.to {
		g.dueAt = g.dueAt.Add(rereadAfter << min(g.rereads, 8))
	}
	f.log.InfoContext(ctx, "published blocks that Chainbell lacked", "chain_gid", f.chain.GID,
		"from_height", g.from, "to_height", g.to, "blocks", published)
}

// report tells the log, the metrics and [Indexer.Remark] of the gaps that are not shrinking.
func (f *filler) report(ctx context.Context) {
	var (
		unread   uint64
		longest  time.Duration
		problems []error
	)
	for _, g := range f.gaps {
		unread += g.size()
		if g.problem == nil && time.Since(g.shrunkAt) < stuckAfter {
			continue
		}
		longest = max(longest, time.Since(g.shrunkAt))
		problems = append(problems, f.explain(g))
	}
	more := len(problems) - gapsToName
	if more > 0 {
		problems = append(problems[:gapsToName], fmt.Errorf("and %d more gaps", more))
	}
	problem := errors.Join(problems...)
	f.gapProblem.Store(&problem)
	f.metrics.unread.Record(ctx, int64(unread), f.onChain())
	f.metrics.gapStuck.Record(ctx, longest.Seconds(), f.onChain())
	if problem != nil && time.Since(f.warnedAt) > time.Minute {
		f.warnedAt = time.Now()
		f.log.WarnContext(ctx, "a gap is not shrinking", "chain_gid", f.chain.GID, "error", problem)
	}
}

func (f *filler) explain(g *gap) error {
	what := fmt.Sprintf("heights %d to %d of %s are unread, and their deposits missing", g.from, g.to, f.chain.GID)
	if g.problem == nil {
		return fmt.Errorf("%s: the indexer is busy with the live chain, or Chainbell with what was published", what)
	}
	return fmt.Errorf("%s; add a node that can read them, such as an archive, or give them up with "+
		"`chainbell blockchains skip %s --from %d --to %d`: %w", what, f.chain.GID, g.from, g.to, g.problem)
}
