package producer

import (
	"context"
	"errors"
	"maps"
	"slices"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/producer/internal/chain"
	"github.com/chainbell/chainbell/services/producer/internal/match"
)

// move is what a step did to a block whose transactions are stored.
type move struct {
	chain.Key
	// moments are those that a subscription may want.
	moments   []match.Moment
	isVerdict bool
}

// moves holds one move for each block, in the order that they came.
type moves struct {
	list  []*move
	byKey map[chain.Key]*move
}

func (m *moves) of(key chain.Key) *move {
	if m.byKey == nil {
		m.byKey = map[chain.Key]*move{}
	}
	if m.byKey[key] == nil {
		m.byKey[key] = &move{Key: key}
		m.list = append(m.list, m.byKey[key])
	}
	return m.byKey[key]
}

// follow publishes all that follows from a step: its own firings, and those of the stored blocks that it has moved.
func (a *chainApplier) follow(ctx context.Context, step chain.Step, firings []firing) error {
	var moved moves
	a.noteMoments(step, &moved)
	if err := a.noteVerdicts(ctx, step, &moved); err != nil {
		return err
	}
	for _, f := range firings {
		if err := a.fire(ctx, f); err != nil {
			return err
		}
	}
	var headAt int64
	if len(step.Heads) > 0 {
		headAt = step.Heads[len(step.Heads)-1].Time
	}
	for _, m := range moved.list {
		if err := a.fireBlock(ctx, m, headAt); err != nil {
			return err
		}
	}
	for _, key := range step.Abandoned {
		if err := a.abandon(ctx, key); err != nil {
			return err
		}
	}
	if len(step.Heads) > 0 {
		a.rules.Judged()
	}
	a.tellClock(step.Status)
	return a.out.flush(ctx)
}

func (a *chainApplier) noteMoments(step chain.Step, moved *moves) {
	if len(step.Due) == 0 {
		return
	}
	// A head may move every recent block, and most are past all that anyone waits for.
	isAwaited := a.rules.AnyAwaits(maps.Keys(a.stored.owners))
	for _, due := range step.Due {
		moment := match.Moment{From: due.From, To: due.To}
		if due.To.Depth == chain.Outside && due.From.Depth != chain.Outside {
			moment = match.Orphaned(due.Hash)
		} else if !isAwaited(due.From) {
			continue
		}
		block := a.stored.blocks[due.Hash]
		if block != nil && a.anyOwner(block, func(x *match.Index) bool { return x.Concerns(moment) }) {
			m := moved.of(due.Key)
			m.moments = append(m.moments, moment)
		}
	}
}

// noteVerdicts publishes the tip's and the blocks' facts, and notes the blocks whose transactions change state.
func (a *chainApplier) noteVerdicts(ctx context.Context, step chain.Step, moved *moves) error {
	if len(step.Heads) > 0 || step.RewindFrom != nil {
		a.out.tip(step.Status.TipRank)
	}
	for _, v := range step.Verdicts {
		block := a.stored.blocks[v.Hash]
		isChange := !a.stored.isJudged(v.Key) || a.stored.ruling(v.Key).BlockState != v.BlockState
		lacksSome := block == nil || block.isPartial
		isAlike := a.stored.confirmsAlike(v)
		if err := a.out.block(ctx, v, isChange && (lacksSome || isAlike)); err != nil {
			return err
		}
		if block != nil {
			block.rulings[v.Class] = v.Ruling
		}
		if block != nil && isChange && !isAlike {
			moved.of(v.Key).isVerdict = true
		}
	}
	return nil
}

func (a *chainApplier) anyOwner(block *storedBlock, holds func(*match.Index) bool) bool {
	for projectID := range block.owners {
		if holds(a.rules.Index(projectID)) {
			return true
		}
	}
	return false
}

func (a *chainApplier) fireBlock(ctx context.Context, m *move, headAt int64) error {
	return a.eachCurrentReport(ctx, m.Hash, func(r *reported) error {
		if r.key() != m.Key {
			return nil
		}
		f := firing{reported: r, moments: m.moments, at: a.lastAt, headAt: headAt, isVerdict: m.isVerdict}
		isNotice := func(moment match.Moment) bool { return moment.Notice.Kind != "" }
		if slices.ContainsFunc(f.moments, isNotice) && a.isIncluded(r.GetTxid()) {
			f.moments = slices.DeleteFunc(slices.Clone(f.moments), isNotice)
		}
		if a.isWanted(f) {
			if err := a.trackAgain(ctx, r); err != nil || r.tx == nil {
				return err
			}
			r.KnownSince = min(r.GetKnownSince(), a.stored.knownSince(r.GetTxid(), m.Hash))
		}
		return a.fire(ctx, f)
	})
}

// isWanted saves parsing the transactions of which nobody will be notified.
func (a *chainApplier) isWanted(f firing) bool {
	return slices.ContainsFunc(f.GetOwners(), func(owner *pb.Owner) bool {
		return slices.ContainsFunc(f.moments, a.rules.Index(owner.GetProjectId()).Wants)
	})
}

// trackAgain parses a stored report, and gives its owners the addresses and labels that they have added since. Its
// transaction stays nil if it is unreadable.
func (a *chainApplier) trackAgain(ctx context.Context, r *reported) error {
	if err := a.parse(ctx, r); err != nil || r.tx == nil {
		return err
	}
	owners, err := a.keepOwners(ctx, r.tx, a.track(r.tx, r.GetOwners()), r)
	r.IsFirst = r.GetIsFirst() && countEntries(owners) == countEntries(r.GetOwners())
	r.Owners = owners
	describe(r)
	return err
}

// abandon sets aside the transactions of a block that is no longer followed, if a trigger was waiting for it.
func (a *chainApplier) abandon(ctx context.Context, key chain.Key) error {
	block := a.stored.blocks[key.Hash]
	if block == nil || !a.anyOwner(block, func(x *match.Index) bool { return x.Awaits(chain.Progress{}) }) {
		return nil
	}
	return a.eachReport(ctx, key.Hash, func(r *reported) error {
		if r.key() != key {
			return nil
		}
		reason := errors.New("10,000 later blocks were reported and the chain has no head; publish heads, then requeue")
		return a.setTransactionAside(ctx, r.GetRecord(), reason)
	})
}
