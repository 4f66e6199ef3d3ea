package producer

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
)

const (
	// keepDepth is how deep a confirmed block's transactions are kept even if no subscription waits that long, for
	// one that is made meanwhile.
	keepDepth = 128
	// purgesPerRound keeps a round within the lease.
	purgesPerRound = 500
)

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
	lease   *lease
	purging sync.WaitGroup
}

// begin decides between two batches what can go, and purges beside the next ones: a purge reads whole blocks of the
// stream from disk, and the chain must not wait for that. What is stored meanwhile is above every purge's sequence.
func (t *tidier) begin(ctx context.Context) {
	t.purging.Wait()
	// Past the lease, the blocks that this replica doesn't know may be its successor's, and still be needed.
	ctx, cancel := context.WithDeadline(ctx, *t.lease.until.Load())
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

// tidy lists the chain's stored state that neither this producer nor the recorder needs any more.
func (a *chainApplier) tidy(ctx context.Context) ([]purge, error) {
	orphans := map[string]bool{}
	for _, hash := range a.state.Orphans() {
		orphans[hash] = true
	}
	maps.DeleteFunc(a.displaced, func(_ string, d displacement) bool { return !orphans[d.blockHash] })
	a.sightings.expire(a.lastAt)
	if a.journalled == 0 {
		return nil, nil
	}

	recorder, err := a.Broker.QueueInfo(ctx, broker.QueueRecordChains)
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

	unrecorded := recorder.AckFloor.Stream + 1
	purges := []purge{
		{broker.SubjectSightings(a.gid), min(sightings, unrecorded)},
		// The last entry stays: the next one's compare-and-set names it.
		{broker.SubjectJournal(a.gid), min(a.state.OldestEntry(), a.journalled, unrecorded)},
	}
	for _, hash := range a.state.Unsettled(slices.Max(append([]uint64{keepDepth}, a.rules.depths...))) {
		delete(stored, broker.SubjectReports(a.gid, hash))
	}
	for subject := range stored {
		purges = append(purges, purge{subject, unrecorded})
	}
	return purges[:min(len(purges), purgesPerRound)], nil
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
