package producer

import (
	"context"
	"maps"
	"slices"
	"strings"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/catalog/addressindex"
	"github.com/chainbell/chainbell/services/internal/record"
)

// An owner has its labels and activity beside its entries only up to these sizes, so that a report stays small.
const describedEntries, describedBytes = 64, 64 << 10

// track finds the projects that track an address of a transaction, or did when the message in hand was published. If
// any owners are given, only they count.
func (a *chainApplier) track(tx *record.Transaction, only []*pb.Owner) []*pb.Owner {
	a.derived = a.derived[:0]
	var found map[string]*pb.Owner
	trackersOf := a.newTrackerFinder(tx, only)
	for place := range tx.Activity {
		for _, tracker := range trackersOf(tx.Activity[place].Address) {
			if found == nil {
				found = map[string]*pb.Owner{}
			}
			if found[tracker.ProjectID] == nil {
				found[tracker.ProjectID] = &pb.Owner{ProjectId: tracker.ProjectID}
			}
			addEntry(found[tracker.ProjectID], place, tracker.Label)
		}
	}
	return sortedOwners(found)
}

// newTrackerFinder returns the trackers of an address, which are valid until its next call.
func (a *chainApplier) newTrackerFinder(
	tx *record.Transaction,
	only []*pb.Owner,
) func(address string) []addressindex.Tracker {
	counts := ownersByProject(only)
	find := func(address string) []addressindex.Tracker {
		a.trackers = a.Catalog.Addresses.AppendTrackersAt(a.trackers[:0], address, a.lastAt)
		if len(only) > 0 {
			a.trackers = slices.DeleteFunc(a.trackers, func(t addressindex.Tracker) bool { return counts[t.ProjectID] == nil })
		}
		for _, tracker := range a.trackers {
			if tracker.XpubID != "" {
				a.derived = append(a.derived, tracker)
			}
		}
		return a.trackers
	}
	if len(tx.Activity) <= describedEntries {
		return find
	}
	// A large transaction may name one address, which hundreds of projects track, thousands of times.
	known := map[string][]addressindex.Tracker{}
	return func(address string) []addressindex.Tracker {
		trackers, isKnown := known[address]
		if !isKnown {
			trackers = slices.Clone(find(address))
			known[address] = trackers
		}
		return trackers
	}
}

func addEntry(owner *pb.Owner, place int, label string) {
	owner.Entries = append(owner.Entries, uint32(place))
	if len(owner.GetEntries()) <= describedEntries {
		owner.Labels = append(owner.Labels, label)
	} else {
		owner.Labels = nil
	}
}

func ownersByProject(owners []*pb.Owner) map[string]*pb.Owner {
	if len(owners) == 0 {
		return nil
	}
	byProject := make(map[string]*pb.Owner, len(owners))
	for _, owner := range owners {
		byProject[owner.GetProjectId()] = owner
	}
	return byProject
}

func sortedOwners(byProject map[string]*pb.Owner) []*pb.Owner {
	if len(byProject) == 0 {
		return nil
	}
	owners := slices.AppendSeq(make([]*pb.Owner, 0, len(byProject)), maps.Values(byProject))
	slices.SortFunc(owners, func(a, b *pb.Owner) int { return strings.Compare(a.GetProjectId(), b.GetProjectId()) })
	return owners
}

func countEntries(owners []*pb.Owner) (count int) {
	for _, owner := range owners {
		count += len(owner.GetEntries())
	}
	return count
}

// keepOwners adds to a transaction's owners those of an earlier report of it, with the addresses that they had there. So
// an address that is removed is still told of what it received. An owner with none of its activity now has no entries.
func (a *chainApplier) keepOwners(
	ctx context.Context,
	tx *record.Transaction,
	owners []*pb.Owner,
	earlier *reported,
) ([]*pb.Owner, error) {
	byProject := map[string]*pb.Owner{}
	maps.Copy(byProject, ownersByProject(owners))
	for _, before := range earlier.GetOwners() {
		now := byProject[before.GetProjectId()]
		if now != nil && earlier.tx == tx && slices.Equal(now.GetEntries(), before.GetEntries()) {
			continue
		}
		if len(before.GetActivity()) != len(before.GetEntries()) {
			if err := a.parse(ctx, earlier); err != nil || earlier.tx == nil {
				return owners, err
			}
		}
		labels := labelsByAddress(before, earlier.tx)
		maps.Copy(labels, labelsByAddress(now, tx))
		kept := &pb.Owner{ProjectId: before.GetProjectId()}
		for place := range tx.Activity {
			if label, isOwn := labels[tx.Activity[place].Address]; isOwn {
				addEntry(kept, place, label)
			}
		}
		byProject[kept.GetProjectId()] = kept
	}
	return sortedOwners(byProject), nil
}

// labelsByAddress needs the transaction only for an owner that lacks its activity.
func labelsByAddress(owner *pb.Owner, tx *record.Transaction) map[string]string {
	labels := map[string]string{}
	for i, place := range owner.GetEntries() {
		var label string
		if i < len(owner.GetLabels()) {
			label = owner.GetLabels()[i]
		}
		if tx != nil {
			labels[tx.Activity[place].Address] = label
		} else {
			labels[owner.GetActivity()[i].GetAddress()] = label
		}
	}
	return labels
}

// describe adds to a report what its facts need of the record, so that a change of state doesn't have to read that.
func describe(r *reported) {
	r.CreatedAt = new(nanos(r.tx.CreatedAt))
	r.Failed = r.tx.Failed
	for _, owner := range r.GetOwners() {
		if len(owner.GetEntries()) <= describedEntries && len(r.tx.Raw) <= describedBytes {
			owner.Activity, _ = r.tx.Entries(owner.GetEntries()) // The places came from this transaction.
		}
	}
}

// ownEntries lists an owner's entries with their labels.
func (a *chainApplier) ownEntries(owner *pb.Owner, tx *record.Transaction) []record.Own {
	own := make([]record.Own, len(owner.GetEntries()))
	var lastAddress, lastLabel string
	for i, place := range owner.GetEntries() {
		address := tx.Activity[place].Address
		switch {
		case i < len(owner.GetLabels()):
			lastLabel = owner.GetLabels()[i]
		case address != lastAddress:
			lastAddress, lastLabel = address, a.Catalog.Addresses.LatelyMatching(owner.GetProjectId(), address).Label
		}
		own[i] = record.Own{Index: int(place), Label: lastLabel}
	}
	return own
}
