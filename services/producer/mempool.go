package producer

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/record"
	"github.com/chainbell/chainbell/services/producer/internal/match"
)

var unkeptLog = rate.Sometimes{Interval: time.Minute}

func (a *chainApplier) reportInMempool(ctx context.Context, r *reported) (err error) {
	if len(r.GetOwners()) == 0 || a.sightings.isAfter(r.GetTxid(), r.GetReportedAt()) {
		return nil
	}
	// This report takes the place of the one that waits, which may have an address that has been removed since.
	waiting := a.sightings.get(r.GetTxid()).GetReport()
	if waiting != nil {
		r.Owners, err = a.keepOwners(ctx, r.tx, r.GetOwners(), newReported(waiting, record.Block{}))
		if err != nil {
			return err
		}
	}
	describe(r)
	a.traceMatch(r)
	waits := !a.isIncluded(r.GetTxid())
	if waits && !a.sightings.admit(r.Report, a.spare.Limit()) {
		waits = false
		unkeptLog.Do(func() {
			a.Logger.Warn("a project's pending transactions have used its share of the broker's storage; further ones get no notice if dropped",
				"chain_gid", a.gid, "project_id", r.GetOwners()[0].GetProjectId())
		})
	}
	episode := a.sightings.inMempool(r.Report, waits)
	r.KnownSince = episode
	a.step.firings = append(
		a.step.firings,
		firing{reported: r, moments: []match.Moment{{Episode: episode}}, at: r.GetReportedAt(), isNew: true},
	)
	return nil
}

// reportFailure gives a notice to the projects that saw a transaction in the mempool, and have none of its activity now
// that it is mined.
func (a *chainApplier) reportFailure(ctx context.Context, expected, mined *reported, episode int64) error {
	now := ownersByProject(mined.GetOwners())
	lost := slices.DeleteFunc(slices.Clone(expected.GetOwners()), func(owner *pb.Owner) bool {
		return len(now[owner.GetProjectId()].GetEntries()) > 0
	})
	if len(lost) == 0 {
		return nil
	}
	expected.Report = withOwners(expected.Report, lost)
	if err := a.parse(ctx, expected); err != nil || expected.tx == nil {
		return err
	}
	f := firing{reported: expected, moments: []match.Moment{match.Failed(episode)}, at: mined.GetReportedAt(), minedAs: mined}
	a.step.firings = append(a.step.firings, f)
	return nil
}

func (a *chainApplier) applyDrop(ctx context.Context, in input, raw []byte) error {
	drop, err := record.ParseDrop(raw)
	if err != nil {
		return err
	}
	if err := a.checkChain("chain_gid", drop.ChainGID); err != nil {
		return err
	}
	if a.isIncluded(drop.Txid) || a.sightings.isAfter(drop.Txid, in.at) {
		return nil
	}
	waited := a.sightings.drop(drop.Txid, in.at)
	if waited != nil {
		return a.reportDrop(ctx, in, drop, newReported(waited.GetReport(), record.Block{}), waited.GetEpisode())
	}
	if a.sightings.wasDropped(drop.Txid) {
		return nil
	}
	// A reorganisation puts a block's transactions back in the mempool, where one may be replaced before it is reported.
	lost, err := a.reportsElsewhere(ctx, drop.Txid, "")
	for _, last := range lost {
		err = errors.Join(err, a.reportDrop(ctx, in, drop, last, 0))
	}
	return err
}

// reportDrop tells the owners of a transaction's last report.
func (a *chainApplier) reportDrop(ctx context.Context, in input, drop *record.Drop, last *reported, episode int64) error {
	// The stored report never changes.
	r := &reported{withOwners(last.Report, last.GetOwners()), last.block, last.content}
	if err := a.trackAgain(ctx, r); err != nil || r.tx == nil {
		return err
	}
	moments := []match.Moment{match.Dropped(episode, drop.ReplacedBy)}
	a.step.firings = append(a.step.firings, firing{reported: r, moments: moments, at: in.at, isNew: true, drop: drop})
	return nil
}

func (a *chainApplier) loadSightings(ctx context.Context) error {
	return a.Broker.Replay(ctx, broker.StreamChains, broker.SubjectSightings(a.gid), func(msg *jetstream.RawStreamMsg) error {
		var stored pb.Sightings
		if a.readable(ctx, msg, &stored) {
			for _, sighting := range stored.GetSightings() {
				a.sightings.restore(sighting, msg.Time.UnixNano())
				if sighting.GetReport() != nil {
					// It is stored already, and counts against the hour's share.
					a.sightings.admit(sighting.GetReport(), 0)
				}
			}
		}
		return nil
	})
}
