package history

import (
	"cmp"
	"context"
	"maps"
	"slices"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history/queries"
)

// dossier holds the reports of one project's transaction while a batch is applied to them.
type dossier struct {
	reports []*queries.Report
	// shown is the row that was current before the batch, or the zero value.
	shown queries.Report
}

type dossierID struct{ projectID, chainGID, txid string }

// chainChanges gathers what a batch's reports and verdicts change.
type chainChanges struct {
	byID     map[dossierID]*dossier
	dossiers []*dossier
	verdicts map[int64]queries.Verdict
	// Each report is in one of these: as it is stored, or with the rows that come with it.
	stored map[*queries.Report]queries.Report
	fresh  map[*queries.Report]*incoming
	// replaced are stored reports that gave way to a later one of the same block.
	replaced []queries.Report
}

// writeChains stores reports and verdicts, and rules again on each transaction that they touch.
func writeChains(ctx context.Context, t *tx, reports []*incoming, updates []SequencedUpdate) error {
	moved, err := writeUpdates(ctx, t, updates)
	if err != nil || len(reports)+len(moved) == 0 {
		return err
	}
	keys := pluck(reports, func(r *incoming) int64 { return r.row.TxidKey })
	if len(moved) > 0 {
		inBlocks, err := t.TxidsInBlocks(ctx, moved)
		if err != nil {
			return err
		}
		keys = append(keys, inBlocks...)
	}
	rows, err := t.ReportsOfTxids(ctx, keys)
	if err != nil {
		return err
	}
	slices.SortFunc(rows, func(a, b queries.Report) int { return cmp.Compare(a.Serial, b.Serial) })

	// The same txid on another chain is under another lock.
	chains := map[string]bool{}
	for _, r := range reports {
		chains[r.row.ChainGID] = true
	}
	for _, u := range updates {
		chains[text(u.GetChainGid())] = true
	}
	c := chainChanges{byID: map[dossierID]*dossier{}, stored: map[*queries.Report]queries.Report{}, fresh: map[*queries.Report]*incoming{}}
	blocks := map[int64]bool{}
	for i, row := range rows {
		if chains[row.ChainGID] {
			d := c.dossier(&row)
			d.reports, c.stored[&rows[i]], blocks[row.BlockKey] = append(d.reports, &rows[i]), row, true
			if row.Change > 0 {
				d.shown = row
			}
		}
	}
	for _, r := range reports {
		c.merge(r)
		blocks[r.row.BlockKey] = true
	}
	if c.verdicts, err = loadVerdicts(ctx, t, slices.Collect(maps.Keys(blocks))); err != nil {
		return err
	}
	if err := numberChanges(ctx, t, c.rule()); err != nil {
		return err
	}
	return c.store(ctx, t)
}

// writeUpdates stores the tips and verdicts that are news, and returns the blocks whose state has changed.
func writeUpdates(ctx context.Context, t *tx, inOrder []SequencedUpdate) (moved []int64, err error) {
	tips, latest := map[int64]SequencedUpdate{}, map[int64]queries.SetVerdictParams{}
	for _, u := range inOrder {
		if u.GetStatus() != nil {
			tips[key(u.GetChainGid())] = u
		}
		for _, v := range u.GetVerdicts() {
			row := queries.SetVerdictParams{
				BlockKey: blockKey(u.GetChainGid(), v.GetBlockHash(), v.GetCohort()), Sequence: int64(u.Sequence), State: int64(v.GetState()), ReportedAt: u.GetReportedAt(),
			}
			switch above := v.GetHeadsAbove().(type) {
			case *pb.Verdict_Rank:
				row.Rank = &above.Rank
			case *pb.Verdict_Depth:
				row.Depth = new(int64(above.Depth))
			}
			latest[row.BlockKey] = row
		}
	}
	for chain, u := range tips {
		rank := u.GetStatus().GetTipRank()
		if u.GetStatus().TipRank == nil {
			rank = int64(u.GetStatus().GetTip().GetHeight())
		}
		if err := t.SetTip(ctx, chain, int64(u.Sequence), rank); err != nil {
			return nil, err
		}
	}
	stored, err := loadVerdicts(ctx, t, slices.Collect(maps.Keys(latest)))
	if err != nil {
		return nil, err
	}
	for block, row := range latest {
		if row.Sequence <= stored[block].Sequence {
			continue
		}
		if err := t.SetVerdict(ctx, row); err != nil {
			return nil, err
		}
		// When a block was orphaned decides whether a report from the mempool came after.
		if row.State != cmp.Or(stored[block].State, int64(pb.BlockState_BLOCK_STATE_INCLUDED)) || pb.BlockState(row.State) == pb.BlockState_BLOCK_STATE_ORPHANED {
			moved = append(moved, block)
		}
	}
	return moved, nil
}

func loadVerdicts(ctx context.Context, t *tx, blocks []int64) (map[int64]queries.Verdict, error) {
	if len(blocks) == 0 {
		return nil, nil
	}
	rows, err := t.Verdicts(ctx, blocks)
	verdicts := make(map[int64]queries.Verdict, len(rows))
	for _, v := range rows {
		verdicts[v.BlockKey] = v
	}
	return verdicts, err
}

func (c *chainChanges) dossier(r *queries.Report) *dossier {
	id := dossierID{r.ProjectID, r.ChainGID, r.Txid}
	if c.byID[id] == nil {
		c.byID[id] = &dossier{}
		c.dossiers = append(c.dossiers, c.byID[id])
	}
	return c.byID[id]
}

// merge keeps one report for each block: the latest, unless it is the same record and only lacks some entries, as when
// an address has been deleted since.
func (c *chainChanges) merge(r *incoming) {
	d, row := c.dossier(&r.row), new(r.row)
	i := slices.IndexFunc(d.reports, func(other *queries.Report) bool {
		return other.BlockKey == row.BlockKey && isDrop(other) == isDrop(row)
	})
	if i < 0 {
		d.reports, c.fresh[row] = append(d.reports, row), r
		return
	}
	kept := d.reports[i]
	place, touchedAt, replacedBy := max(kept.Place, row.Place), max(kept.TouchedAt, row.TouchedAt), kept.ReplacedBy
	if row.Place > kept.Place {
		replacedBy = row.ReplacedBy
	}
	if !isWithin(row, kept) && (row.Place > kept.Place || isWithin(kept, row)) {
		if before, ok := c.stored[kept]; ok {
			c.replaced = append(c.replaced, before)
		}
		kept, d.reports[i], c.fresh[row] = row, row, r
	}
	kept.Place, kept.TouchedAt, kept.ReplacedBy = place, touchedAt, replacedBy
}

// rule marks each transaction's current report, and returns those that are news to a reader of the feed.
func (c *chainChanges) rule() (news []*queries.Report) {
	for _, d := range c.dossiers {
		ruled, latest := choose(d.reports, c.verdicts), int64(0)
		for _, r := range d.reports {
			latest = max(latest, r.TouchedAt, c.verdicts[r.BlockKey].ReportedAt)
			if r.State, r.Change, r.ListKey = "", 0, 0; !isDrop(r) {
				r.ReplacedBy = ""
			}
		}
		r := ruled.report
		if r == nil {
			continue
		}
		r.State, r.ReplacedBy, r.Change = string(ruled.state), ruled.replacedBy, d.shown.Change
		r.ListKey = listKey(r.ProjectID, r.ChainGID, ruled.state, r.Directions)
		if r.State != d.shown.State || r.BlockHash != d.shown.BlockHash || r.ActivityDigest != d.shown.ActivityDigest {
			r.TouchedAt, news = latest, append(news, r)
		}
	}
	return news
}

// numberChanges gives reports the next places in their projects' feeds.
func numberChanges(ctx context.Context, t *tx, news []*queries.Report) error {
	if len(news) == 0 {
		return nil
	}
	counts := map[string]int64{}
	for _, r := range news {
		counts[r.ProjectID]++
	}
	// Sorted, so that two chains' writers lock the rows in the same order.
	projects := slices.Sorted(maps.Keys(counts))
	if err := t.TakeChanges(ctx, projects, pluck(projects, func(id string) int64 { return counts[id] })); err != nil {
		return err
	}
	feeds, err := t.Feeds(ctx, projects)
	last := make(map[string]int64, len(feeds))
	for _, feed := range feeds {
		last[feed.ProjectID] = feed.LastChange - counts[feed.ProjectID]
	}
	for _, r := range news {
		last[r.ProjectID]++
		r.Change = last[r.ProjectID]
	}
	return err
}

func (c *chainChanges) store(ctx context.Context, t *tx) (err error) {
	var records []queries.AddRecordsParams
	var reports []queries.AddReportsParams
	var activity []queries.AddActivityParams
	var u queries.UpdateReportsParams
	for _, d := range c.dossiers {
		for _, r := range d.reports {
			source := c.fresh[r]
			if source == nil {
				if *r != c.stored[r] {
					u.Serial, u.Place, u.ReplacedBy = append(u.Serial, r.Serial), append(u.Place, r.Place), append(u.ReplacedBy, r.ReplacedBy)
					u.State, u.Change = append(u.State, r.State), append(u.Change, r.Change)
					u.ListKey, u.TouchedAt = append(u.ListKey, r.ListKey), append(u.TouchedAt, r.TouchedAt)
				}
				continue
			}
			if r.Serial, err = t.serial(ctx); err != nil {
				return err
			}
			if source.record != nil {
				if source.record.Serial == 0 {
					source.record.Serial = r.Serial
					records = append(records, *source.record)
				}
				r.RecordSerial = source.record.Serial
			}
			reports = append(reports, queries.AddReportsParams(*r))
			for _, entry := range source.activity {
				entry.ReportSerial = r.Serial
				activity = append(activity, entry)
			}
		}
	}
	if len(c.replaced) > 0 {
		serials := pluck(c.replaced, func(r queries.Report) int64 { return r.Serial })
		if err := t.DeleteReports(ctx, serials); err != nil {
			return err
		}
		if err := deleteBelongings(ctx, t, serials, pluck(c.replaced, func(r queries.Report) int64 { return r.RecordSerial })); err != nil {
			return err
		}
	}
	if len(u.Serial) > 0 {
		if err := t.UpdateReports(ctx, u); err != nil {
			return err
		}
	}
	if err := add(ctx, t.AddRecords, records); err != nil {
		return err
	}
	if err := add(ctx, t.AddReports, reports); err != nil {
		return err
	}
	return add(ctx, t.AddActivity, activity)
}

// deleteBelongings deletes the activity of reports that are gone, and those of their records that no other points at.
func deleteBelongings(ctx context.Context, t *tx, reports, records []int64) error {
	if err := t.DeleteActivity(ctx, reports); err != nil {
		return err
	}
	return t.DeleteUnusedRecords(ctx, records)
}
