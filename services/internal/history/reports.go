package history

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/record"
)

const (
	// noBlock is the block key of a report from the mempool, and of a drop.
	noBlock = 0
	// placeBits is how much of a report's place orders the reports of one message.
	placeBits = 16
)

// blockKey names the transactions that one verdict applies to.
func blockKey(chainGID, blockHash string, cohort pb.Cohort) int64 {
	switch {
	case blockHash == "":
		return noBlock
	case cohort == pb.Cohort_COHORT_UNSPECIFIED:
		return key(chainGID, blockHash)
	}
	return key(chainGID, blockHash, strconv.Itoa(int(cohort)))
}

// directionBits are those of a report's directions.
var directionBits = map[string]int64{"in": 1, "out": 2}

func listKey(projectID, chainGID string, state State, directions int64) int64 {
	return key(projectID, chainGID, string(state), strconv.FormatInt(directions, 10))
}

// incoming is a report for one of its owners, before it has met the stored ones.
type incoming struct {
	row queries.Report
	// record is shared by the owners, and nil in a drop.
	record   *queries.AddRecordsParams
	activity []queries.AddActivityParams
}

// readReports returns the reports in the order of their stream. One that names no owner is nobody's, and is left out.
func readReports(messages []SequencedReports) (reports []*incoming, err error) {
	var c compressor
	for _, m := range messages {
		for i, report := range m.GetReports() {
			if len(report.GetOwners()) == 0 {
				continue
			}
			shared := incoming{row: queries.Report{
				ChainGID: text(m.GetChainGid()), Txid: text(report.GetTxid()), BlockHash: text(m.GetBlockHash()), BlockHeight: int64(m.GetBlockHeight()),
				BlockKey: blockKey(m.GetChainGid(), m.GetBlockHash(), report.GetCohort()), ReplacedBy: text(report.GetDrop().GetReplacedBy()),
				Place: int64(m.Sequence)<<placeBits + int64(min(i, 1<<placeBits-1)), TouchedAt: report.GetReportedAt(),
			}}
			if raw := report.GetRecord(); report.GetDrop() == nil {
				if report, err = summarised(report); err != nil {
					return nil, err
				}
				shared.record = &queries.AddRecordsParams{Data: c.bytes(raw)}
				shared.row.RecordSize, shared.row.RecordDigest = int64(len(raw)), int64(xxhash.Sum64(raw))
				shared.row.CreatedAt, shared.row.IsSuccess = report.GetCreatedAt(), !report.GetFailed()
			}
			for _, owner := range report.GetOwners() {
				own := shared
				own.narrow(owner)
				reports = append(reports, &own)
			}
		}
	}
	slices.SortFunc(reports, func(a, b *incoming) int {
		return cmp.Or(cmp.Compare(a.row.ProjectID, b.row.ProjectID), cmp.Compare(a.row.Place, b.row.Place))
	})
	return reports, nil
}

// summarised returns a report whose owners have their activity, which it reads from the record if need be.
func summarised(report *pb.Report) (*pb.Report, error) {
	isShort := func(o *pb.Owner) bool { return len(o.GetActivity()) != len(o.GetEntries()) }
	if report.CreatedAt != nil && len(report.GetRecord()) > 0 && !slices.ContainsFunc(report.GetOwners(), isShort) {
		return report, nil
	}
	tx, err := record.ParseStored(report.GetRecord())
	if err != nil {
		return nil, fmt.Errorf("the record of %s is unreadable: %w", report.GetTxid(), err)
	}
	summary := &pb.Report{CreatedAt: new(nanos(tx.CreatedAt)), Failed: tx.Failed}
	for _, owner := range report.GetOwners() {
		activity, ok := tx.Entries(owner.GetEntries())
		if !ok {
			return nil, fmt.Errorf("the record of %s lacks an activity entry that its report names", report.GetTxid())
		}
		summary.Owners = append(summary.Owners, &pb.Owner{ProjectId: owner.GetProjectId(), Entries: owner.GetEntries(), Activity: activity})
	}
	return summary, nil
}

func (r *incoming) narrow(owner *pb.Owner) {
	row := &r.row
	row.ProjectID = text(owner.GetProjectId())
	row.TxidKey = key(row.ProjectID, row.Txid)
	var places, content []string
	for i, a := range owner.GetActivity()[:min(len(owner.GetActivity()), len(owner.GetEntries()))] {
		place := owner.GetEntries()[i]
		entry := queries.AddActivityParams{
			Entry: int64(place), Address: text(a.GetAddress()), AssetGID: text(a.GetAssetGid()), Direction: a.GetDirection(),
			Amount: cmp.Or(a.GetAmount(), "0"), EntryKind: text(a.GetKind()), CreatedAt: row.CreatedAt,
		}
		entry.AddressKey, entry.AssetKey = key(row.ProjectID, entry.Address, entry.Direction), key(row.ProjectID, entry.AssetGID, entry.Direction)
		r.activity, row.Directions = append(r.activity, entry), row.Directions|directionBits[entry.Direction]
		places = append(places, strconv.Itoa(int(place)))
		content = append(content, entry.Address, entry.AssetGID, entry.Direction, entry.Amount, entry.EntryKind)
	}
	row.Entries, row.ActivityDigest = strings.Join(places, ","), key(content...)
}

func splitEntries(entries string) (places []int) {
	for place := range strings.SplitSeq(entries, ",") {
		if n, err := strconv.Atoi(place); err == nil {
			places = append(places, n)
		}
	}
	return places
}

// isWithin reports whether a's entries are all among b's.
func isWithin(a, b *queries.Report) bool {
	held := splitEntries(b.Entries)
	return a.RecordDigest == b.RecordDigest && !slices.ContainsFunc(splitEntries(a.Entries), func(place int) bool {
		_, found := slices.BinarySearch(held, place)
		return !found
	})
}

func isDrop(r *queries.Report) bool { return r.RecordSize == 0 }

// ruling is where a transaction stands, and the report that shows it.
type ruling struct {
	report     *queries.Report
	state      State
	replacedBy string
}

// choose rules on a transaction from all its reports, so the order in which they arrived doesn't matter. The ruling has
// no report while only a drop has arrived.
func choose(reports []*queries.Report, verdicts map[int64]queries.Verdict) ruling {
	latest := map[State]*queries.Report{}
	var orphanedAt int64
	for _, r := range reports {
		state, verdict := StateIncluded, verdicts[r.BlockKey]
		switch {
		case isDrop(r):
			state = StateDropped
		case r.BlockKey == noBlock:
			state = StateMempool
		case pb.BlockState(verdict.State) == pb.BlockState_BLOCK_STATE_CONFIRMED:
			state = StateConfirmed
		case pb.BlockState(verdict.State) == pb.BlockState_BLOCK_STATE_ORPHANED:
			state, orphanedAt = StateOrphaned, max(orphanedAt, r.Place, verdict.Sequence<<placeBits)
		}
		if latest[state] == nil || r.Place > latest[state].Place {
			latest[state] = r
		}
	}
	for _, state := range []State{StateConfirmed, StateIncluded} {
		if r := latest[state]; r != nil {
			return ruling{report: r, state: state}
		}
	}
	// A stay in the mempool that was reported before the reorganisation may be the one that the block ended.
	outside := ruling{report: latest[StateOrphaned], state: StateOrphaned}
	if waiting := latest[StateMempool]; waiting != nil && (outside.report == nil || waiting.Place > orphanedAt) {
		outside = ruling{report: waiting, state: StateMempool}
	}
	if drop := latest[StateDropped]; drop != nil && outside.report != nil && drop.Place > outside.report.Place {
		outside.state, outside.replacedBy = StateDropped, drop.ReplacedBy
	}
	return outside
}
