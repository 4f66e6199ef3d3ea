package txdata

import (
	"slices"

	hpb "github.com/chainbell/chainbell/proto/chainbell/history/v1"
	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
)

// A transaction that reverts is mined without the entries that its mempool record had. Those are its attempted entries.
// They moved nothing, but the customer who sent it will ask after it by their address.

// MergeExpected keeps the entries of the latest fact from the mempool.
func MergeExpected(t *hpb.Transaction, f *pb.TransactionFact) {
	if f.GetBlockHash() == "" && f.GetRevision() > t.ExpectedRevision {
		t.ExpectedRevision = f.GetRevision()
		t.Expected = f.GetActivity()[:min(len(f.GetActivity()), MaxKeptActivity)]
	}
}

// Attempted returns the expected entries of each address that the shown record moves nothing to, or from.
func Attempted(projectID string, t *hpb.Transaction) []*pb.Entry {
	return slices.DeleteFunc(slices.Clone(t.GetExpected()), func(e *pb.Entry) bool {
		_, moved := slices.BinarySearch(t.GetEntries().GetKeys(), ActivityKey(projectID, e.GetAddress(), e.GetDirection()))
		return moved || t.GetVersions()[t.GetShown()].GetBlockHash() == ""
	})
}

// ActivityKeys are those of all the transaction's rows in the table activity, sorted.
func ActivityKeys(projectID string, t *hpb.Transaction) []int64 {
	tried := Attempted(projectID, t)
	if len(tried) == 0 {
		return t.GetEntries().GetKeys()
	}
	keys := slices.Concat(t.GetEntries().GetKeys(), DescribeEntries(projectID, nil, tried).GetKeys())
	slices.Sort(keys)
	return slices.Compact(keys)
}
