package producer

import (
	"context"
	"hash/maphash"
	"slices"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
)

// A transaction may be reported again in the same block, with another record. Both stay stored, and for each project
// the later one speaks.

// mayCorrect reports whether a record may take entries from the owners of an earlier one in its block, who must hear of that.
func (a *chainApplier) mayCorrect(ctx context.Context, r *reported) (bool, error) {
	if len(r.tx.Activity) > 0 || r.tx.Failed {
		return !a.stored.hadOnly(r.GetTxid(), r.GetOwners()), nil
	}
	// A stub of the same record only says that its addresses were not tracked when the API looked.
	latest, err := a.latestReports(ctx, r.GetTxid(), r.block.Hash)
	for _, before := range latest {
		if err := a.parse(ctx, before); err != nil {
			return false, err
		}
		if before.tx != nil && before.tx.AddressDigest() != r.tx.AddressDigest() {
			return true, nil
		}
	}
	return false, err
}

// latestReports finds each project's last report of a transaction in a block.
func (a *chainApplier) latestReports(ctx context.Context, txid, blockHash string) (byProject map[string]*reported, err error) {
	reports, err := a.reportsElsewhere(ctx, txid, "")
	if len(reports) == 0 {
		return nil, err
	}
	byProject = map[string]*reported{}
	for _, r := range reports {
		if r.block.Hash != blockHash {
			continue
		}
		for _, owner := range r.GetOwners() {
			byProject[owner.GetProjectId()] = r
		}
	}
	return byProject, err
}

// version tells the records of one transaction apart.
type version struct {
	digest uint64
	parts  uint32
	// A rescan's parts are stored apart, and may differ.
	isRescannedParts bool
}

func versionOf(r *reported) version {
	return version{maphash.Bytes(txSeed, r.GetRecord()), r.GetParts(), r.GetParts() > 0 && r.GetIsRescan()}
}

// eachCurrentReport is eachReport without the owners that have had another record since.
func (a *chainApplier) eachCurrentReport(ctx context.Context, blockHash string, each func(*reported) error) error {
	block := a.stored.blocks[blockHash]
	if block == nil || !slices.ContainsFunc(block.txs, func(key txKey) bool { return a.stored.repeated[key] }) {
		return a.eachReport(ctx, blockHash, each)
	}
	// The block is read twice, since it may be too large to hold.
	type owned struct {
		tx        txKey
		projectID string
	}
	latest := map[owned]version{}
	err := a.eachReport(ctx, blockHash, func(r *reported) error {
		if a.stored.isRepeated(r.GetTxid()) {
			this := versionOf(r)
			for _, owner := range r.GetOwners() {
				latest[owned{keyOf(r.GetTxid()), owner.GetProjectId()}] = this
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return a.eachReport(ctx, blockHash, func(r *reported) error {
		if !a.stored.isRepeated(r.GetTxid()) {
			return each(r)
		}
		this := versionOf(r)
		return each(r.onlyFor(func(projectID string) bool { return latest[owned{keyOf(r.GetTxid()), projectID}] == this }))
	})
}

// onlyFor returns a copy with some of the owners, since a stored report never changes.
func (r *reported) onlyFor(isKept func(projectID string) bool) *reported {
	owners := slices.DeleteFunc(slices.Clone(r.GetOwners()), func(owner *pb.Owner) bool { return !isKept(owner.GetProjectId()) })
	return &reported{withOwners(r.Report, owners), r.block, r.content}
}
