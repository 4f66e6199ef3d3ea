package producer

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/record"
	"github.com/chainbell/chainbell/services/producer/internal/match"
)

var unkeptLog = rate.Sometimes{Interval: time.Minute}

func (a *chainApplier) reportInMempool(f firing) {
	if len(f.tracked) == 0 || a.sightings.isAfter(f.tx.Txid, f.at) {
		return
	}
	waits := !a.isIncluded(f.tx.Txid)
	if waits && !a.sightings.admit(f.report, a.spare.Limit()) {
		waits = false
		unkeptLog.Do(func() {
			a.Logger.Warn("a project's pending transactions have used its share of the broker's storage; further ones get no notice if dropped",
				"chain_gid", a.gid, "project_id", f.report.GetOwners()[0].GetProjectId())
		})
	}
	f.moment.Episode = a.sightings.inMempool(f.report, waits)
	f.report.KnownSince = f.moment.Episode
	a.step.reports.add(a.gid, record.Block{}, f.report)
	a.step.firings = append(a.step.firings, f)
}

// endWait notes that a transaction was mined. The projects that saw it in the mempool and have none of its activity now
// are added to its owners, and get a notice.
func (a *chainApplier) endWait(ctx context.Context, mined firing) error {
	waited := a.sightings.inBlock(mined.tx.Txid, mined.tx.Block.Hash, mined.at)
	var lost []*pb.Owner
	for _, owner := range waited.GetReport().GetOwners() {
		if mined.tracked[owner.GetProjectId()] == nil {
			lost = append(lost, &pb.Owner{ProjectId: owner.GetProjectId()})
		}
	}
	if len(lost) == 0 {
		return nil
	}
	mined.report.Owners = append(mined.report.Owners, lost...)
	expected, err := a.reread(ctx, "", waited.GetReport())
	if expected != nil {
		a.step.firings = append(a.step.firings, firing{
			tx: expected, tracked: a.track(expected, lost), shown: mined.tx, report: waited.GetReport(), moment: match.Failed(waited.GetEpisode()), at: mined.at,
		})
	}
	return err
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
		return a.reportDrop(ctx, in, drop, "", waited.GetReport(), waited.GetEpisode())
	}
	// A reorganisation puts a block's transactions back in the mempool, where one may be replaced before it is reported.
	lost := a.stored.holding(drop.Txid)
	if len(lost) == 0 || a.sightings.wasDropped(drop.Txid) {
		return nil
	}
	return a.eachReport(ctx, lost[0].hash, func(report *pb.Report) error {
		if report.GetTxid() != drop.Txid {
			return nil
		}
		return a.reportDrop(ctx, in, drop, lost[0].hash, report, 0)
	})
}

// reportDrop tells the owners of a transaction's last report, which is stored under a block's hash or none.
func (a *chainApplier) reportDrop(ctx context.Context, in input, drop *record.Drop, blockHash string, last *pb.Report, episode int64) error {
	tx, err := a.reread(ctx, blockHash, last)
	if tx == nil {
		return err
	}
	found := a.track(tx, last.GetOwners())
	report := &pb.Report{Txid: drop.Txid, ReportedAt: in.at, Drop: &pb.Drop{ReplacedBy: drop.ReplacedBy}}
	for _, owner := range last.GetOwners() {
		report.Owners = append(report.Owners, &pb.Owner{ProjectId: owner.GetProjectId()})
	}
	a.step.reports.add(a.gid, record.Block{}, report)
	a.step.firings = append(a.step.firings, firing{tx: tx, tracked: found, report: last, moment: match.Dropped(episode, drop.ReplacedBy), at: in.at})
	return nil
}

func (a *chainApplier) loadSightings(ctx context.Context) error {
	return a.Broker.Replay(ctx, broker.StreamChains, broker.SubjectSightings(a.gid), func(msg *jetstream.RawStreamMsg) error {
		var stored pb.Sightings
		if a.readable(msg, &stored) {
			for _, sighting := range stored.GetSightings() {
				if a.sightings.restore(sighting, msg.Time.UnixNano()); sighting.GetReport() != nil {
					// It is stored already, and counts against the hour's share.
					a.sightings.admit(sighting.GetReport(), 0)
				}
			}
		}
		return nil
	})
}
