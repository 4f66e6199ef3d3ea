package balances

import (
	"cmp"
	"context"
	"math/big"
	"slices"
	"time"

	"github.com/chainbell/chainbell/services/internal/family"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

// Total is the sum of a project's balances in one asset after a block.
type Total struct {
	ChainGID string
	Asset    ledger.Asset
	Height   int64
	Amount   *big.Int
	// Counts has how many of them have each status.
	Counts map[ledger.BalanceStatus]int64
}

// totalsOf returns the totals whose balances may pass a filter: those of listed assets first, and then the newest.
func totalsOf(ctx context.Context, t *sqldb.Tx, f Filter) ([]queries.BalanceTotal, error) {
	rows, err := t.TotalsOfProject(ctx, sqldb.Text(f.ProjectID))
	rows = slices.DeleteFunc(rows, func(row queries.BalanceTotal) bool {
		isOther := cmp.Or(f.ChainGID, row.ChainGID) != row.ChainGID || cmp.Or(f.AssetGID, row.AssetGID) != row.AssetGID
		return isOther || f.Status != "" && *countOf(&row, f.Status) == 0
	})
	ranks := make(map[int64]int64, len(rows))
	for _, row := range rows {
		ranks[row.Serial] = rankOf(row)
	}
	slices.SortFunc(rows, func(a, b queries.BalanceTotal) int { return cmp.Compare(ranks[b.Serial], ranks[a.Serial]) })
	return rows, err
}

// rankOf is a total's place in a list, which starts with the highest.
func rankOf(row queries.BalanceTotal) int64 {
	const aboveEverySerial = 1 << 62
	return row.Serial + aboveEverySerial*sqldb.Flag(family.IsListedAsset(row.AssetGID))
}

// Chains lists the chains of the balances that may pass a filter.
func (s *Store) Chains(ctx context.Context, f Filter) (chainGIDs []string, err error) {
	err = s.db.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		totals, err := totalsOf(ctx, t, f)
		chainGIDs = sqldb.Pluck(totals, func(row queries.BalanceTotal) string { return row.ChainGID })
		return err
	})
	slices.Sort(chainGIDs)
	return slices.Compact(chainGIDs), err
}

// TotalsPage is a page of a project's totals.
type TotalsPage struct {
	Totals []Total
	// Differing counts the balances that differ, on every page. Cursor is empty after the last.
	Differing int64
	Cursor    string
}

// Totals lists a project's totals, in the order of List. Only the filter's chain and asset count.
func (s *Store) Totals(ctx context.Context, f Filter, heights Heights, page sqldb.Page) (list TotalsPage, err error) {
	from, err := page.Start(time.Time{})
	if err != nil {
		return list, err
	}
	err = s.db.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		rows, err := totalsOf(ctx, t, Filter{ProjectID: f.ProjectID, ChainGID: f.ChainGID, AssetGID: f.AssetGID})
		if err != nil {
			return err
		}
		for _, row := range rows {
			list.Differing += row.Differs
		}
		rows = slices.DeleteFunc(rows, func(row queries.BalanceTotal) bool { return rankOf(row) >= from.CreatedAt })
		rows, list.Cursor = sqldb.Cut(rows, page.Size(), func(row queries.BalanceTotal) sqldb.Position {
			return sqldb.Position{CreatedAt: rankOf(row), Serial: 0}
		})
		list.Totals, err = describeTotals(ctx, t, rows, heights)
		return err
	})
	return list, err
}

func describeTotals(ctx context.Context, t *sqldb.Tx, rows []queries.BalanceTotal, heights Heights) ([]Total, error) {
	totals := make([]Total, len(rows))
	amounts, ledgers := map[int64]*big.Int{}, map[int64]int64{}
	for i, row := range rows {
		height := heights.of(row.ChainGID)
		totals[i] = Total{
			ChainGID: row.ChainGID, Asset: assetOf(row), Height: height, Amount: new(big.Int),
			Counts: map[ledger.BalanceStatus]int64{},
		}
		for _, status := range ledger.BalanceStatuses {
			totals[i].Counts[status] = *countOf(&row, status)
		}
		if height == ledger.NoHeight {
			continue
		}
		amount, err := parseAmount(row.Amount)
		if err != nil {
			return nil, err
		}
		totals[i].Amount = amount
		amounts[row.Serial] = amount
		ledgers[sqldb.Key(row.ProjectID, row.ChainGID)] = height
	}
	for ledgerKey, height := range ledgers {
		later, err := t.TotalChangesAbove(ctx, ledgerKey, height)
		if err != nil {
			return nil, err
		}
		for _, change := range later {
			delta, err := parseAmount(change.Delta)
			if err != nil {
				return nil, err
			}
			amount := amounts[change.TotalSerial]
			if amount != nil {
				amount.Sub(amount, delta)
			}
		}
	}
	return totals, nil
}

// Differing is how many of a project's balances on a chain differ.
type Differing struct {
	ProjectID, ChainGID string
	Balances            int64
	// Inquiring counts those of them whose cause is being looked for.
	Inquiring int64
}

// Differing lists each project and chain with a balance that differs.
func (s *Store) Differing(ctx context.Context) (list []Differing, err error) {
	err = s.db.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		rows, err := t.DifferingTotals(ctx)
		places := map[totalID]int{}
		for _, row := range rows {
			id := totalID{projectID: row.ProjectID, chainGID: row.ChainGID}
			if _, has := places[id]; !has {
				places[id] = len(list)
				list = append(list, Differing{ProjectID: row.ProjectID, ChainGID: row.ChainGID})
			}
			list[places[id]].Balances += row.Differs
			list[places[id]].Inquiring += row.Inquiring
		}
		return err
	})
	return list, err
}
