package history

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	format2 "github.com/chainbell/chainbell/proto/chainbell/format2/v1"
	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/batch"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txdata"
	"github.com/chainbell/chainbell/services/internal/record"
)

// oldChains holds the verdicts and tips of formats 1 and 2.
type oldChains struct {
	verdicts map[int64]queries.Format2Verdict
	// hasHeights is set for a chain whose tip is still format 1's, which gave no verdict on a block until its state changed.
	hasHeights map[int64]bool
}

func loadOldChains(ctx context.Context, t *sqldb.Tx, blockKeys []int64) (oldChains, error) {
	c := oldChains{map[int64]queries.Format2Verdict{}, map[int64]bool{}}
	verdicts, err := t.Format2Verdicts(ctx, blockKeys)
	if err != nil {
		return c, err
	}
	for _, v := range verdicts {
		c.verdicts[v.BlockKey] = v
	}
	tips, err := t.Format2Tips(ctx)
	for _, tip := range tips {
		c.hasHeights[tip.ChainKey] = tip.IsHeight != 0
	}
	return c, err
}

// batchOf gives facts of one record their block's fact, which any that a producer publishes will replace.
func (c oldChains) batchOf(chainGID string, r *pb.Record, facts ...*pb.TransactionFact) *pb.Batch {
	first := facts[0]
	block := &pb.BlockFact{Hash: first.GetBlockHash(), Class: first.GetClass(), Revision: 1}
	verdict, hasVerdict := c.verdicts[blockKey(chainGID, block.GetHash(), block.GetClass())]
	switch {
	case verdict.Depth != nil:
		block.HeadsAbove = &pb.BlockFact_Depth{Depth: uint64(*verdict.Depth)}
	case verdict.Rank != nil:
		block.HeadsAbove = &pb.BlockFact_Rank{Rank: *verdict.Rank}
	case hasVerdict || c.hasHeights[sqldb.Key(chainGID)]:
		block.HeadsAbove = &pb.BlockFact_Rank{Rank: int64(first.GetBlockHeight())}
	}
	return &pb.Batch{Records: []*pb.Record{r}, Facts: &pb.Facts{ChainGid: chainGID, Transactions: facts, Blocks: []*pb.BlockFact{block}}}
}

// format2Reports converts the reports that were current. Each keeps its place in the feed, so that cursors go on.
func (c *conversion) format2Reports(ctx context.Context, t *sqldb.Tx) (int, error) {
	rows, err := t.Format2Reports(ctx, c.serial, upgradeStep)
	if err != nil || len(rows) == 0 {
		return 0, err
	}
	var current []queries.Format2Report
	var count int
	for size := int64(0); count < len(rows) && size < upgradeStepBytes; count++ {
		row := rows[count]
		if row.Change > 0 {
			current = append(current, row)
			size += row.RecordSize
		}
	}
	c.serial = rows[count-1].Serial

	chains, err := loadOldChains(ctx, t, sqldb.Pluck(current, func(r queries.Format2Report) int64 { return r.BlockKey }))
	if err != nil {
		return 0, err
	}
	stored, err := t.Format2Records(ctx, sqldb.Pluck(current, func(r queries.Format2Report) int64 { return r.RecordSerial }))
	if err != nil {
		return 0, err
	}
	var b Batch
	records := map[int64]*pb.Record{}
	for _, row := range stored {
		data, err := txdata.Decompress(row.Data)
		if err != nil {
			return 0, fmt.Errorf("row %d of format2_records: %w", row.Serial, err)
		}
		records[row.Serial] = b.addRecord(data)
	}
	changes := map[txdata.ID]int64{}
	for _, row := range current {
		if records[row.RecordSerial] == nil {
			return 0, fmt.Errorf("%w: row %d of format2_records is missing", sqldb.ErrDamaged, row.RecordSerial)
		}
		changes[txdata.ID{ProjectID: row.ProjectID, ChainGID: row.ChainGID, Txid: row.Txid}] = row.Change
		b.Batches = append(b.Batches, chains.batchOf(row.ChainGID, records[row.RecordSerial], factOf(row)))
	}
	_, err = writeCounted(ctx, t, b, func(_ context.Context, _ *sqldb.Tx, news []*revision) error {
		for _, r := range news {
			r.change = changes[r.ID]
		}
		return nil
	})
	return count, err
}

func (b *Batch) addRecord(data []byte) *pb.Record {
	r, parts := batch.NewRecord(data)
	b.Parts = append(b.Parts, parts...)
	return r
}

func factOf(row queries.Format2Report) *pb.TransactionFact {
	f := &pb.TransactionFact{
		ProjectId: row.ProjectID, Txid: row.Txid, Revision: max(1, row.TouchedAt), BlockHash: row.BlockHash,
		BlockHeight: uint64(row.BlockHeight), ReplacedBy: row.ReplacedBy, CreatedAt: row.CreatedAt, Failed: !row.IsSuccess,
	}
	for state, name := range txdata.States {
		if string(name) == row.State {
			f.State = state
		}
	}
	// The row has its class only inside a hash.
	for _, class := range []pb.Class{pb.Class_CLASS_COINBASE, pb.Class_CLASS_AGED} {
		if row.BlockKey != txdata.NoBlock && row.BlockKey == blockKey(row.ChainGID, row.BlockHash, class) {
			f.Class = class
		}
	}
	for place := range strings.SplitSeq(row.Entries, ",") {
		n, err := strconv.ParseUint(place, 10, 32)
		if err == nil {
			f.Entries = append(f.Entries, uint32(n))
		}
	}
	return f
}

// format1Reports makes a fact of each report, and leaves it to the usual merge to find the one that stands. The report goes
// to the projects that track one of its addresses now, as that format's API had it.
func (c *conversion) format1Reports(ctx context.Context, t *sqldb.Tx) (int, error) {
	at := c.format1
	if !at.NeedsUpgrade {
		return 0, nil
	}
	rows, err := t.Format1Reports(ctx, at.ReportSequence, at.ReportTxidKey, upgradeStep)
	if err != nil || len(rows) == 0 {
		return 0, err
	}
	var messages []*format2.Reports
	err = unpack(ctx, t, sqldb.Pluck(rows, func(r queries.Format1ReportsRow) int64 { return r.Content }), func(message []byte) error {
		reports := &format2.Reports{}
		messages = append(messages, reports)
		return sqldb.Decode(message, reports)
	})
	if err != nil {
		return 0, err
	}
	blockOf := func(m *format2.Reports) int64 { return blockKey(m.GetChainGid(), m.GetBlockHash(), 0) }
	chains, err := loadOldChains(ctx, t, sqldb.Pluck(messages, blockOf))
	if err != nil {
		return 0, err
	}
	var b Batch
	for _, m := range messages {
		for _, report := range m.GetReports() {
			facts := c.format1Facts(m, report, chains.verdicts[blockOf(m)])
			if len(facts) > 0 {
				b.Batches = append(b.Batches, chains.batchOf(m.GetChainGid(), b.addRecord(report.GetRecord()), facts...))
			}
		}
	}
	if err := c.write(ctx, t, b); err != nil {
		return 0, err
	}
	last := rows[len(rows)-1]
	return len(rows), t.SetFormat1Progress(ctx, at.NotificationSerial, last.Sequence, last.TxidKey)
}

func (c *conversion) format1Facts(
	m *format2.Reports,
	report *format2.Report,
	verdict queries.Format2Verdict,
) (facts []*pb.TransactionFact) {
	transaction, err := record.ParseStored(report.GetRecord())
	if err != nil {
		c.Unreadable(fmt.Errorf("the record of %s: %w", report.GetTxid(), err))
		return nil
	}
	entries := map[string][]uint32{}
	for place, entry := range transaction.Activity {
		for _, projectID := range c.trackers(entry.Address) {
			entries[projectID] = append(entries[projectID], uint32(place))
		}
	}
	state, revision := pb.TransactionState_TRANSACTION_STATE_INCLUDED, max(1, report.GetReportedAt())
	switch {
	case m.GetBlockHash() == "":
		state = pb.TransactionState_TRANSACTION_STATE_MEMPOOL
	case format2.BlockState(verdict.State) == format2.BlockState_BLOCK_STATE_CONFIRMED:
		state = pb.TransactionState_TRANSACTION_STATE_CONFIRMED
	case format2.BlockState(verdict.State) == format2.BlockState_BLOCK_STATE_ORPHANED:
		// A stay in the mempool that was reported before the reorganisation may be the one that the block ended.
		state, revision = pb.TransactionState_TRANSACTION_STATE_ORPHANED, max(revision, verdict.ReportedAt)
	}
	for _, projectID := range slices.Sorted(maps.Keys(entries)) {
		activity, _ := transaction.Entries(entries[projectID]) // They are its own places.
		facts = append(facts, &pb.TransactionFact{
			ProjectId: projectID, Txid: report.GetTxid(), Revision: revision, State: state,
			BlockHash: m.GetBlockHash(), BlockHeight: m.GetBlockHeight(), CreatedAt: sqldb.Nanos(transaction.CreatedAt),
			Failed:  transaction.Failed,
			Entries: entries[projectID], Activity: activity,
		})
	}
	return facts
}
