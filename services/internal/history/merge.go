package history

import (
	"cmp"
	"slices"

	hpb "github.com/chainbell/chainbell/proto/chainbell/history/v1"
	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

// These rules add facts up. They do no I/O, and give the same result in any order and with any repeats.

// maxSkips is how many subscriptions' skips a transaction keeps.
const maxSkips = 64

// The firmness of a state. A fact lowers it only in a block that it was judged in.
const (
	outsideBlocks = iota
	included
	confirmed
)

func firmness(state pb.TransactionState) int {
	switch state {
	case pb.TransactionState_TRANSACTION_STATE_CONFIRMED:
		return confirmed
	case pb.TransactionState_TRANSACTION_STATE_INCLUDED:
		return included
	}
	return outsideBlocks
}

// mergeVersion adds a version, and drops those that are overruled. An inclusion that a later fact couldn't lower keeps
// that fact behind it, for when its block is taken back after all.
func mergeVersion(t *hpb.Transaction, v *hpb.Version, judgedBlocks []string) {
	t.Revision = max(t.Revision, v.Revision)
	if firmness(v.State) >= included {
		t.IncludedRevision = max(t.IncludedRevision, v.Revision)
	}
	if firmness(v.State) == confirmed {
		t.ConfirmedRevision = max(t.ConfirmedRevision, v.Revision)
	}
	for _, hash := range judgedBlocks {
		place, found := findJudged(t, hash)
		if !found {
			t.Judged = slices.Insert(t.Judged, place, &hpb.Judged{Block: sqldb.Key(hash)})
		}
		t.Judged[place].Revision = max(t.Judged[place].Revision, v.Revision)
	}
	// A confirmation overrules all that came before it.
	t.Judged = slices.DeleteFunc(t.Judged, func(j *hpb.Judged) bool { return j.Revision <= t.ConfirmedRevision })

	place, found := slices.BinarySearchFunc(t.Versions, v, compareVersions)
	if !found {
		t.Versions = slices.Insert(t.Versions, place, v)
	}
	t.Versions = slices.DeleteFunc(t.Versions, func(v *hpb.Version) bool { return isOverruled(t, v) })
}

func findJudged(t *hpb.Transaction, hash string) (int, bool) {
	return slices.BinarySearchFunc(t.Judged, sqldb.Key(hash), func(j *hpb.Judged, block int64) int { return cmp.Compare(j.Block, block) })
}

func isOverruled(t *hpb.Transaction, v *hpb.Version) bool {
	asFirm := [...]int64{t.Revision, t.IncludedRevision, t.ConfirmedRevision}[firmness(v.State)]
	if asFirm > v.Revision {
		return true
	}
	place, found := findJudged(t, v.BlockHash)
	return found && t.Judged[place].Revision > v.Revision
}

// compareVersions goes past the revision only so that a tie has the same winner in any order.
func compareVersions(a, b *hpb.Version) int {
	return cmp.Or(cmp.Compare(a.Revision, b.Revision), cmp.Compare(a.State, b.State), cmp.Compare(a.BlockHash, b.BlockHash),
		cmp.Compare(a.RecordDigest, b.RecordDigest), cmp.Compare(a.Class, b.Class), cmp.Compare(a.ReplacedBy, b.ReplacedBy))
}

// blockState is the state that a block's fact gave to all the transactions in it. The zero value gives none.
type blockState struct {
	state    pb.TransactionState
	revision int64
}

// show returns the place of the version that readers are given, and its state: the firmest, and then the latest.
func show(t *hpb.Transaction, stateOfBlock func(*hpb.Version) blockState) (place int, state pb.TransactionState) {
	var best blockState
	for i, v := range t.Versions {
		now := stateOfBlock(v)
		if now.state == 0 || now.revision <= v.Revision {
			now = blockState{v.State, v.Revision}
		}
		if i == 0 || cmp.Or(firmness(now.state)-firmness(best.state), cmp.Compare(now.revision, best.revision)) >= 0 {
			place, best = i, now
		}
	}
	return place, best.state
}

// mergeSkips keeps each subscription's latest skip, for the maxSkips that have the latest.
func mergeSkips(t *hpb.Transaction, skips []*pb.Skip, revision int64) {
	if len(skips) == 0 {
		return
	}
	for _, skip := range skips {
		t.Skips = append(t.Skips, &hpb.Skip{Skip: skip, Revision: revision})
	}
	slices.SortFunc(t.Skips, func(a, b *hpb.Skip) int {
		return cmp.Or(cmp.Compare(b.Revision, a.Revision), cmp.Compare(a.Skip.GetSubscriptionId(), b.Skip.GetSubscriptionId()),
			cmp.Compare(a.Skip.GetReason(), b.Skip.GetReason()), cmp.Compare(a.Skip.GetDetail(), b.Skip.GetDetail()))
	})
	seen := map[string]bool{}
	t.Skips = slices.DeleteFunc(t.Skips, func(s *hpb.Skip) bool {
		isOlder := seen[s.Skip.GetSubscriptionId()]
		seen[s.Skip.GetSubscriptionId()] = true
		return isOlder
	})
	t.Skips = t.Skips[:min(len(t.Skips), maxSkips)]
}
