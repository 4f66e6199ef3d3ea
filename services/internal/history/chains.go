package history

import (
	"cmp"
	"context"
	"maps"
	"slices"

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
	confirmed, keys, err := findMoved(ctx, t, moved)
	if err != nil {
		return err
	}
	for _, r := range reports {
		keys = append(keys, r.row.TxidKey)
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
	c := chainChanges{
		byID: make(map[dossierID]*dossier, len(reports)), fresh: make(map[*queries.Report]*incoming, len(reports)),
		stored: make(map[*queries.Report]queries.Report, len(rows)),
	}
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
	// A transaction with a dossier is ruled on in full.
	for _, row := range rows {
		delete(confirmed, row.Serial)
	}
	plain := slices.SortedFunc(maps.Values(confirmed), func(a, b *queries.Report) int { return cmp.Compare(a.Serial, b.Serial) })
	if err := numberChanges(ctx, t, slices.Concat(plain, c.rule())); err != nil {
		return err
	}
	if err := confirm(ctx, t, plain); err != nil {
		return err
	}
	return c.store(ctx, t)
}

func (c *chainChanges) dossier(r *queries.Report) *dossier {
	id := dossierID{r.ProjectID, r.ChainGID, r.Txid}
	d := c.byID[id]
	if d == nil {
		d = &dossier{}
		c.byID[id], c.dossiers = d, append(c.dossiers, d)
	}
	return d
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
	records := make([]*queries.AddRecordsParams, 0, len(c.fresh))
	reports := make([]queries.AddReportsParams, 0, len(c.fresh))
	activity := make([]queries.AddActivityParams, 0, len(c.fresh))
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
					records = append(records, source.record)
				}
				r.RecordSerial = source.record.Serial
				source.record.Reports++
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
	if err := add(ctx, t.AddRecords, pluck(records, func(r *queries.AddRecordsParams) queries.AddRecordsParams { return *r })); err != nil {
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
	gone, byCount := map[int64]int64{}, map[int64][]int64{}
	for _, serial := range records {
		gone[serial]++
	}
	for serial, count := range gone {
		byCount[count] = append(byCount[count], serial)
	}
	for count, serials := range byCount {
		if err := t.DeleteRecords(ctx, serials, count); err != nil {
			return err
		}
		if err := t.ReleaseRecords(ctx, count, serials); err != nil {
			return err
		}
	}
	return nil
}
