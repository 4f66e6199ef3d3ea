package producer

import (
	"context"
	"maps"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/record"
	"github.com/chainbell/chainbell/services/internal/telemetry"
	"github.com/chainbell/chainbell/services/producer/internal/chain"
	"github.com/chainbell/chainbell/services/producer/internal/match"
)

// tracked holds a transaction's activity by the project that tracks its address.
type tracked map[string][]record.Own

// track finds the projects that track an address of a transaction. If any owners are given, only they count.
func (a *chainApplier) track(tx *record.Transaction, owners []*pb.Owner) (found tracked) {
	a.derived = a.derived[:0]
	for i := range tx.Activity {
		a.trackers = a.Catalog.Addresses.AppendTrackers(a.trackers[:0], tx.Activity[i].Address)
		for _, tracker := range a.trackers {
			if found == nil {
				found = tracked{}
			}
			found[tracker.ProjectID] = append(found[tracker.ProjectID], record.Own{Index: i, Label: tracker.Label})
			if tracker.XpubID != "" {
				a.derived = append(a.derived, tracker)
			}
		}
	}
	if len(owners) == 0 || found == nil {
		return found
	}
	kept := make(tracked, len(owners))
	for _, owner := range owners {
		if own := found[owner.GetProjectId()]; own != nil {
			kept[owner.GetProjectId()] = own
		}
	}
	return kept
}

func (t tracked) owners() []*pb.Owner {
	owners := make([]*pb.Owner, 0, len(t))
	for _, projectID := range slices.Sorted(maps.Keys(t)) {
		owner := &pb.Owner{ProjectId: projectID, Entries: make([]uint32, len(t[projectID]))}
		for i, own := range t[projectID] {
			owner.Entries[i] = uint32(own.Index)
		}
		owners = append(owners, owner)
	}
	return owners
}

// summarise adds to a report what the recorder would otherwise read its record for, if a message has room for that.
func summarise(report *pb.Report, tx *record.Transaction) {
	const maxBytes = 64 << 10
	if size := len(tx.Raw) * len(report.GetOwners()); size == 0 || size > maxBytes {
		return
	}
	report.CreatedAt, report.Failed = new(nanos(tx.CreatedAt)), tx.Failed
	for _, owner := range report.GetOwners() {
		owner.Activity, _ = tx.Entries(owner.GetEntries()) // The places came from tx.
	}
}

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
		if report.IsRescan, report.Owners = true, []*pb.Owner{{ProjectId: rescanFor}}; tx.Block.Hash == "" {
			return record.Invalid("item.details.block", "is required in a rescan")
		}
	}
	if tx.Part.Of > 0 {
		if tx, err = a.assemble(ctx, tx, report); tx == nil {
			return err
		}
		report.Record = nil
	}
	found, err := a.applyWhole(ctx, in, tx, report)
	if err == nil {
		a.remember(in, tx, report, found)
	}
	return err
}

// applyWhole takes a transaction that has all its parts, and returns what projects track of it.
func (a *chainApplier) applyWhole(ctx context.Context, in input, tx *record.Transaction, report *pb.Report) (tracked, error) {
	span := in.trace.Start("match", trace.SpanKindConsumer, time.Now())
	defer span.End()
	found, err := a.trackAndMove(ctx, tx, report.GetOwners())
	if err != nil {
		return nil, err
	}
	if span.IsRecording() {
		span.SetAttributes(telemetry.Messaging("process", in.Subject())...)
		span.SetAttributes(telemetry.Chain.String(a.gid), telemetry.Txid.String(tx.Txid), attribute.Int("chainbell.projects", len(found)))
	}
	report.Owners, report.Traceparent, report.Tracestate = found.owners(), span.Trace.Parent, span.Trace.State
	summarise(report, tx)
	f := firing{tx: tx, tracked: found, report: report, at: in.at}
	if tx.Block.Hash == "" {
		a.reportInMempool(f)
		return found, nil
	}
	if !report.GetIsRescan() {
		if err := a.endWait(ctx, f); err != nil {
			return nil, err
		}
	}
	if tx.Failed && !report.GetIsRescan() {
		if err := a.keepOwners(ctx, tx, report); err != nil {
			return nil, err
		}
	}
	if len(report.GetOwners()) > 0 {
		a.reportInBlock(f)
	}
	return found, nil
}

func (a *chainApplier) reportInBlock(f firing) {
	block, createdAt := f.tx.Block, nanos(f.tx.CreatedAt)
	key := chain.Key{Hash: block.Hash}
	if f.tx.IsCoinbase {
		key.Cohort = chain.Coinbase
	} else if f.at-createdAt > chain.OldAfter {
		key.Cohort = chain.Aged
	}
	if _, ok := a.step.knownSince[block.Hash]; !ok {
		a.step.knownSince[block.Hash] = a.state.KnownSince(block.Height)
	}
	f.report.Cohort = pb.Cohort(key.Cohort)
	if !f.report.GetIsRescan() {
		f.report.KnownSince = min(f.at, createdAt, a.step.knownSince[block.Hash], a.stored.knownSince(f.tx.Txid, block.Hash))
	}
	progress := a.state.Report(chain.Report{Key: key, Height: block.Height, CreatedAt: createdAt})
	a.step.reports.add(a.gid, block, f.report)
	a.stored.add(block.Hash, f.report)
	f.moment = match.Reported(progress)
	a.step.firings = append(a.step.firings, f)
	if progress.Depth == chain.Outside && !a.isIncluded(f.tx.Txid) {
		f.moment = match.Orphaned(block.Hash)
		a.step.firings = append(a.step.firings, f)
	}
}

// isIncluded reports whether a transaction is in a block that is not orphaned.
func (a *chainApplier) isIncluded(txid string) bool {
	return slices.ContainsFunc(a.stored.holding(txid), func(b *storedBlock) bool { return !a.state.IsOrphaned(b.hash) })
}

// keepOwners adds to a failed transaction the projects that knew it from another block and have none of its activity
// now. Otherwise it would stay orphaned for them, though it is mined.
func (a *chainApplier) keepOwners(ctx context.Context, tx *record.Transaction, report *pb.Report) error {
	for _, block := range a.stored.holding(tx.Txid) {
		if block.hash == tx.Block.Hash {
			continue
		}
		err := a.eachReport(ctx, block.hash, func(earlier *pb.Report) error {
			for _, owner := range earlier.GetOwners() {
				isOwner := func(o *pb.Owner) bool { return o.GetProjectId() == owner.GetProjectId() }
				if earlier.GetTxid() == tx.Txid && !slices.ContainsFunc(report.GetOwners(), isOwner) {
					report.Owners = append(report.Owners, &pb.Owner{ProjectId: owner.GetProjectId()})
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
