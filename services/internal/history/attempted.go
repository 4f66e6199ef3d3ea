package history

import (
	"slices"

	hpb "github.com/chainbell/chainbell/proto/chainbell/history/v1"
	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
)

// A transaction that reverts is mined without the entries that its mempool record had. Those are its attempted entries.
// They moved nothing, but the customer who sent it will ask after it by their address.

// mergeExpected keeps the entries of the latest fact from the mempool.
func mergeExpected(t *hpb.Transaction, f *pb.TransactionFact) {
	if f.GetBlockHash() == "" && f.GetRevision() > t.ExpectedRevision {
		t.ExpectedRevision = f.GetRevision()
		t.Expected = f.GetActivity()[:min(len(f.GetActivity()), txdata.MaxKeptActivity)]
	}
}

// attempted returns the expected entries of each address that the shown record moves nothing to, or from.
func attempted(projectID string, t *hpb.Transaction) []*pb.Entry {
	return slices.DeleteFunc(slices.Clone(t.GetExpected()), func(e *pb.Entry) bool {
		_, moved := slices.BinarySearch(t.GetEntries().GetKeys(), txdata.ActivityKey(projectID, e.GetAddress(), e.GetDirection()))
		return moved || t.GetVersions()[t.GetShown()].GetBlockHash() == ""
	})
}

// activityKeys are those of all the transaction's rows in the table activity, sorted.
func activityKeys(projectID string, t *hpb.Transaction) []int64 {
	tried := attempted(projectID, t)
	if len(tried) == 0 {
		return t.GetEntries().GetKeys()
	}
	keys := slices.Concat(t.GetEntries().GetKeys(), txdata.DescribeEntries(projectID, nil, tried).GetKeys())
	slices.Sort(keys)
	return slices.Compact(keys)
}
