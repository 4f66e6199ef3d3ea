package producer

import (
	"context"
	"slices"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/record"
	"github.com/chainbell/chainbell/services/producer/internal/chain"
	"github.com/chainbell/chainbell/services/producer/internal/match"
)

// applyTransaction takes a record. rescanFor names the project whose rescan found it, if one did.
func (a *chainApplier) applyTransaction(ctx context.Context, in input, raw []byte, rescanFor string) error {
	tx, err := record.ParseTransaction(raw)
	if err != nil {
		return err
	}
	if err := a.checkChain("item.chain_gid", tx.ChainGID); err != nil {
		return err
	}
	report := &pb.Report{Txid: tx.Txid, Record: raw, ReportedAt: in.at, Parts: tx.Part.Of}
	if rescanFor != "" {
		if tx.Block.Hash == "" {
			return record.Invalid("item.details.block", "is required in a rescan")
		}
		report.IsRescan, report.Owners = true, []*pb.Owner{{ProjectId: rescanFor}}
	}
	if tx.Part.Of > 0 {
		tx, err = a.assemble(ctx, tx, report)
		if tx == nil {
			return err
		}
		report.Record = nil
	}
	entries, err := a.applyWhole(ctx, in, tx, report)
	if err == nil {
		a.remember(in, tx, report, entries)
	}
	return err
}

// applyWhole takes a transaction that has all its parts, and counts the entries that projects track of it.
func (a *chainApplier) applyWhole(ctx context.Context, in input, tx *record.Transaction, report *pb.Report) (entries int, err error) {
	asking := report.GetOwners()
	report.Owners, err = a.trackAndMove(ctx, tx, asking)
	if err != nil {
		return 0, err
	}
	// The API passes a rescan's record on with none of the project's entries only if it may correct one that had some.
	// Parts come unsifted.
	if len(report.GetOwners()) == 0 && report.GetIsRescan() && report.GetParts() == 0 {
		report.Owners = asking
	}
	report.Traceparent, report.Tracestate = in.trace.Parent, in.trace.State
	entries = countEntries(report.GetOwners())
	r := &reported{report, tx.Block, &content{tx: tx}}
	if tx.Block.Hash == "" {
		return entries, a.reportInMempool(ctx, r)
	}
	return entries, a.reportMined(ctx, r)
}

// reportMined takes a transaction in a block. Unless a rescan found it, it also belongs to all who knew it before.
func (a *chainApplier) reportMined(ctx context.Context, r *reported) error {
	if r.GetIsRescan() {
		if err := a.keepRemoved(ctx, r); err != nil {
			return err
		}
		a.reportInBlock(r)
		return nil
	}
	mayCorrect, err := a.mayCorrect(ctx, r)
	if err != nil {
		return err
	}
	passedOver := r.block.Hash
	if mayCorrect {
		passedOver = ""
	}
	earlier, err := a.reportsElsewhere(ctx, r.GetTxid(), passedOver)
	if err != nil {
		return err
	}
	waited := a.sightings.inBlock(r.GetTxid(), r.block.Hash, r.GetReportedAt())
	var expected *reported
	if waited.GetReport() != nil {
		expected = newReported(waited.GetReport(), record.Block{})
		earlier = append(earlier, expected)
	}
	for _, before := range earlier {
		r.Owners, err = a.keepOwners(ctx, r.tx, r.GetOwners(), before)
		if err != nil {
			return err
		}
	}
	r.IsFirst = expected == nil || hasSameAddresses(expected, r)
	a.reportInBlock(r)
	if expected == nil {
		return nil
	}
	return a.reportFailure(ctx, expected, r, waited.GetEpisode())
}

// keepRemoved gives a rescan's record the addresses that its project had in an earlier report, and has removed since.
func (a *chainApplier) keepRemoved(ctx context.Context, r *reported) error {
	if len(r.GetOwners()) == 0 {
		return nil
	}
	projectID := r.GetOwners()[0].GetProjectId()
	isRemoved := func(entry record.Activity) bool { return a.Catalog.Addresses.WasRemoved(projectID, entry.Address) }
	// This spares most rescans the reading of the block.
	if !slices.ContainsFunc(r.tx.Activity, isRemoved) {
		return nil
	}
	latest, err := a.latestReports(ctx, r.GetTxid(), r.block.Hash)
	if err != nil || latest[projectID] == nil {
		return err
	}
	before := latest[projectID].onlyFor(func(id string) bool { return id == projectID })
	r.Owners, err = a.keepOwners(ctx, r.tx, r.GetOwners(), before)
	return err
}

func (a *chainApplier) reportInBlock(r *reported) {
	if len(r.GetOwners()) == 0 {
		return
	}
	describe(r)
	a.traceMatch(r)
	block, at := r.block, r.GetReportedAt()
	if r.tx.IsCoinbase {
		r.Class = pb.Class_CLASS_COINBASE
	} else if at-r.GetCreatedAt() > chain.OldAfter {
		r.Class = pb.Class_CLASS_AGED
	}
	if _, ok := a.step.knownSince[block.Hash]; !ok {
		a.step.knownSince[block.Hash] = a.state.KnownSince(block.Height)
	}
	if !r.GetIsRescan() {
		r.KnownSince = min(at, r.GetCreatedAt(), a.step.knownSince[block.Hash], a.stored.knownSince(r.GetTxid(), block.Hash))
	}

	_, wasFollowed := a.state.Ruling(r.key())
	wasForgotten := wasFollowed && !a.stored.isJudged(r.key())
	progress := a.state.Report(chain.Report{Key: r.key(), Height: block.Height, CreatedAt: r.GetCreatedAt()})
	stored := a.stored.add(block.Hash, r.Report)
	stored.isPartial = stored.isPartial || wasForgotten
	// The producer may have forgotten an earlier report in a block that is confirmed, or was before a rewind.
	r.IsFirst = r.GetIsFirst() && !progress.Confirmed && !stored.isPartial
	if !wasFollowed || wasForgotten {
		stored.rulings[r.key().Class], _ = a.state.Ruling(r.key())
	}
	a.step.reports.add(a.gid, block, r.Report)
	byTxid := a.readBlocks[block.Hash]
	if byTxid != nil {
		byTxid[r.GetTxid()] = append(byTxid[r.GetTxid()], r)
	}

	f := firing{reported: r, moments: []match.Moment{match.Reported(progress)}, at: at, isNew: true}
	if progress.Depth == chain.Outside && !a.isIncluded(r.GetTxid()) {
		f.moments = append(f.moments, match.Orphaned(block.Hash))
	}
	a.step.firings = append(a.step.firings, f)
}

// isIncluded reports whether a transaction is in a block that is not orphaned.
func (a *chainApplier) isIncluded(txid string) bool {
	return slices.ContainsFunc(a.stored.holding(txid), func(b *storedBlock) bool { return !a.state.IsOrphaned(b.hash) })
}
