package producer

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/lease"
	"github.com/chainbell/chainbell/services/producer/internal/chain"
	"github.com/chainbell/chainbell/services/producer/internal/match"
)

// purgesPerRound keeps a round within the lease.
const purgesPerRound = 500

// purge drops the messages of a subject of the chains' stream that are below a sequence.
type purge struct {
	subject string
	below   uint64
}

// tidier runs a session's rounds of tidying.
type tidier struct {
	*service
	subject string
	logic   applier
	lease   *lease.Lease
	purging sync.WaitGroup
}

// begin decides between two batches what can go, and purges beside the next ones: a purge reads whole blocks of the
// stream from disk, and the chain must not wait for that. What is stored meanwhile is above every purge's sequence.
func (t *tidier) begin(ctx context.Context) {
	t.purging.Wait()
	// Past the lease, the blocks that this replica doesn't know may be its successor's, and still be needed.
	ctx, cancel := context.WithDeadline(ctx, t.lease.Until())
	purges, err := t.logic.tidy(ctx)
	t.purging.Go(func() {
		defer cancel()
		for _, p := range purges {
			// A purge below 0 or 1 would take everything.
			if err == nil && p.below > 1 {
				err = t.Broker.Stream(broker.StreamChains).Purge(ctx, jetstream.WithPurgeSubject(p.subject), jetstream.WithPurgeSequence(p.below))
			}
		}
		if err != nil {
			t.Logger.Warn("could not tidy up", "subject", t.subject, "error", err)
		}
	})
}

// tidy lists the chain's stored state that is no longer needed.
func (a *chainApplier) tidy(ctx context.Context) ([]purge, error) {
	a.rules.Refresh()
	a.rules.Tidy()
	a.sightings.expire(a.lastAt, a.spare.Limit())
	if err := a.Broker.Publish(ctx, a.sightings.take(a.gid, a.lastAt)...); err != nil {
		// They are no longer marked as unstored, so nothing older may go until they have been stored again.
		a.sightings.storeAll()
		return nil, err
	}
	if err := a.out.tidy(ctx); err != nil {
		return nil, err
	}
	stream, err := a.Broker.Info(ctx, broker.StreamChains)
	if err != nil {
		return nil, err
	}
	stored, err := a.Broker.Subjects(ctx, broker.StreamChains, broker.PrefixReports(a.gid)+"*")
	if err != nil {
		return nil, err
	}
	sightings, err := a.firstLiveSightings(ctx)
	if err != nil {
		return nil, err
	}

	end := stream.LastSeq + 1
	var purges []purge
	if sightings > 0 {
		purges = append(purges, purge{broker.SubjectSightings(a.gid), sightings})
	}
	if a.journalled > 0 {
		// The last entry stays: the next one's compare-and-set names it.
		purges = append(purges, purge{broker.SubjectJournal(a.gid), min(a.state.OldestEntry(), a.journalled)})
	}
	needed := a.neededBlocks()
	a.stored.keepOnly(needed)
	for hash := range needed {
		delete(stored, broker.SubjectReports(a.gid, hash))
	}
	parts, err := a.tidyParts(ctx)
	for _, subject := range slices.AppendSeq(parts, maps.Keys(stored)) {
		purges = append(purges, purge{subject, end})
	}
	a.gauges.set(a)
	return purges[:min(len(purges), purgesPerRound)], err
}

// neededBlocks lists the blocks whose transactions a trigger may yet fire for. Unless storage is tight, that includes
// the triggers of subscriptions still to be made, and the blocks whose state is still likely to change.
func (a *chainApplier) neededBlocks() map[string]bool {
	needed := map[string]bool{}
	tight := a.spare.IsOut()
	for key, progress := range a.state.Blocks() {
		block := a.stored.blocks[key.Hash]
		if block == nil {
			continue
		}
		if progress.Depth == chain.Outside || !tight && (!progress.Confirmed || progress.Depth < chain.KeepDepth) ||
			a.anyOwner(block, func(x *match.Index) bool { return x.Awaits(progress) }) {
			needed[key.Hash] = true
		}
	}
	return needed
}

// firstLiveSightings finds a sequence below which every sighting is of an episode that is over.
func (a *chainApplier) firstLiveSightings(ctx context.Context) (uint64, error) {
	var live uint64
	found := errors.New("found")
	err := a.Broker.Scan(ctx, broker.StreamChains, broker.SubjectSightings(a.gid), func(msg *jetstream.RawStreamMsg) error {
		// A sighting is stored after it is made, so its message's time errs on the side of keeping it.
		if a.lastAt-msg.Time.UnixNano() <= episodeGap {
			return found
		}
		live = msg.Sequence + 1
		return nil
	})
	if errors.Is(err, found) {
		err = nil
	}
	return live, err
}
