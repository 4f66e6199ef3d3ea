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
			tx := &record.Transaction{}
			if report.GetDrop() == nil {
				if tx, err = record.ParseStored(report.GetRecord()); err != nil {
					return nil, fmt.Errorf("the record of %s is unreadable: %w", report.GetTxid(), err)
				}
				shared.record = &queries.AddRecordsParams{Data: c.bytes(tx.Raw)}
				shared.row.RecordSize, shared.row.RecordDigest = int64(len(tx.Raw)), int64(xxhash.Sum64(tx.Raw))
				shared.row.CreatedAt, shared.row.IsSuccess = nanos(tx.CreatedAt), !tx.Failed
			}
			for _, owner := range report.GetOwners() {
				own := shared
				if err := own.narrow(tx, owner); err != nil {
					return nil, err
				}
				reports = append(reports, &own)
			}
		}
	}
	slices.SortStableFunc(reports, func(a, b *incoming) int { return cmp.Compare(a.row.Place, b.row.Place) })
	return reports, nil
}

func (r *incoming) narrow(tx *record.Transaction, owner *pb.Owner) error {
	row := &r.row
	row.ProjectID = text(owner.GetProjectId())
	row.TxidKey = key(row.ProjectID, row.Txid)
	var places, content []string
	for _, place := range owner.GetEntries() {
		if int(place) >= len(tx.Activity) {
			return fmt.Errorf("the record of %s has no activity entry %d", row.Txid, place)
		}
		a := tx.Activity[place]
		entry := queries.AddActivityParams{
			Entry: int64(place), Address: text(a.Address), AssetGID: text(a.AssetGID), Direction: a.Direction,
			Amount: cmp.Or(string(a.Amount), "0"), EntryKind: text(a.EntryKind), CreatedAt: row.CreatedAt,
		}
		entry.AddressKey, entry.AssetKey = key(row.ProjectID, entry.Address, a.Direction), key(row.ProjectID, entry.AssetGID, a.Direction)
		r.activity, row.Directions = append(r.activity, entry), row.Directions|directionBits[a.Direction]
		places = append(places, strconv.Itoa(int(place)))
		content = append(content, entry.Address, entry.AssetGID, entry.Direction, entry.Amount, entry.EntryKind)
	}
	row.Entries, row.ActivityDigest = strings.Join(places, ","), key(content...)
	return nil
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
