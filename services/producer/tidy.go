package producer

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
)

const (
	// keepDepth is how deep a confirmed block's transactions are kept even if no subscription waits that long, for
	// one that is made meanwhile.
	keepDepth = 128
	// purgesPerRound keeps a round short, since the chain waits for it.
	purgesPerRound = 500
)

// tidy removes the chain's stored state that neither this producer nor the recorder needs any more.
func (a *chainApplier) tidy(ctx context.Context) error {
	orphans := map[string]bool{}
	for _, hash := range a.state.Orphans() {
		orphans[hash] = true
	}
	maps.DeleteFunc(a.displaced, func(_ string, d displacement) bool { return !orphans[d.blockHash] })
	a.sightings.expire(a.lastAt)
	if a.journalled == 0 {
		return nil
	}

	recorder, err := a.Broker.QueueInfo(ctx, broker.QueueRecordChains)
	if err != nil {
		return err
	}
	purge := func(subject string, below uint64) error {
		if below = min(below, recorder.AckFloor.Stream+1); below <= 1 {
			return nil // a purge below 0 or 1 would take everything
		}
		return a.Broker.Stream(broker.StreamChains).Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(below))
	}

	stored, err := a.Broker.Subjects(ctx, broker.StreamChains, broker.PrefixReports(a.gid)+"*")
	if err != nil {
		return err
	}
	for _, hash := range a.state.Unsettled(slices.Max(append([]uint64{keepDepth}, a.rules.depths...))) {
		delete(stored, broker.SubjectReports(a.gid, hash))
	}
	for _, subject := range slices.Collect(maps.Keys(stored))[:min(len(stored), purgesPerRound)] {
		if err := purge(subject, recorder.AckFloor.Stream+1); err != nil {
			return err
		}
	}

	sightings, err := a.firstLiveSightings(ctx)
	if err != nil {
		return err
	}
	// The last entry stays: the next one's compare-and-set names it.
	return errors.Join(purge(broker.SubjectSightings(a.gid), sightings), purge(broker.SubjectJournal(a.gid), min(a.state.OldestEntry(), a.journalled)))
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
