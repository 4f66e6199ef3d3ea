package history

import (
	"cmp"
	"context"
	"maps"
	"math"
	"math/big"
	"slices"
	"time"

	"github.com/chainbell/chainbell/services/internal/family"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

// acceptSize is how many balances are accepted in one SQL transaction.
const acceptSize = 4000

// BalanceFilter selects a project's balances. Its texts are in their one form, and an empty one selects all.
type BalanceFilter struct {
	ProjectID, ChainGID, AssetGID string
	// Addresses are the spellings of one address.
	Addresses []string
	Status    ledger.BalanceStatus
}

// Heights has, by chain id, the block after which amounts are wanted. A chain that it lacks has none, and so no amounts.
type Heights map[string]int64

func (h Heights) of(chainGID string) int64 {
	height, has := h[chainGID]
	if !has {
		return ledger.NoHeight
	}
	return height
}

// Balance is a balance after a block.
type Balance struct {
	ChainGID, Address string
	Asset             ledger.Asset
	Height            int64
	Amount            *big.Int
	// State is how it stands now, whatever the height.
	State ledger.Balance
	// Accepted is the figure that Amount starts from, or nil for zero.
	Accepted *Acceptance
}

// Acceptance is a node's figure that a project took as a balance's new start.
type Acceptance struct {
	Height int64
	Amount *big.Int
	Note   string
	At     time.Time
}

// BalanceTotal is the sum of a project's balances in one asset after a block.
type BalanceTotal struct {
	ChainGID string
	Asset    ledger.Asset
	Height   int64
	Amount   *big.Int
	// Counts has how many of them have each status.
	Counts map[ledger.BalanceStatus]int64
}

// totalsOf returns the totals whose balances may pass a filter: those of listed assets first, and then the newest.
func totalsOf(ctx context.Context, t *sqldb.Tx, f BalanceFilter) ([]queries.BalanceTotal, error) {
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

// BalanceChains lists the chains of the balances that may pass a filter.
func (s *Store) BalanceChains(ctx context.Context, f BalanceFilter) (chainGIDs []string, err error) {
	err = s.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		totals, err := totalsOf(ctx, t, f)
		chainGIDs = sqldb.Pluck(totals, func(row queries.BalanceTotal) string { return row.ChainGID })
		return err
	})
	slices.Sort(chainGIDs)
	return slices.Compact(chainGIDs), err
}

// TotalsPage is a page of a project's totals.
type TotalsPage struct {
	Totals []BalanceTotal
	// Differing counts the balances that differ, on every page. Cursor is empty after the last.
	Differing int64
	Cursor    string
}

// BalanceTotals lists a project's totals, in the order of Balances. Only the filter's chain and asset count.
func (s *Store) BalanceTotals(ctx context.Context, f BalanceFilter, heights Heights, page sqldb.Page) (list TotalsPage, err error) {
	from, err := page.Start(time.Time{})
	if err != nil {
		return list, err
	}
	err = s.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		rows, err := totalsOf(ctx, t, BalanceFilter{ProjectID: f.ProjectID, ChainGID: f.ChainGID, AssetGID: f.AssetGID})
		if err != nil {
			return err
		}
		for _, row := range rows {
			list.Differing += row.Differs
		}
		rows = slices.DeleteFunc(rows, func(row queries.BalanceTotal) bool { return rankOf(row) >= from.CreatedAt })
		rows, list.Cursor = sqldb.Cut(rows, page.Size(), func(row queries.BalanceTotal) sqldb.Position { return sqldb.Position{rankOf(row), 0} })
		list.Totals, err = describeTotals(ctx, t, rows, heights)
		return err
	})
	return list, err
}

func describeTotals(ctx context.Context, t *sqldb.Tx, rows []queries.BalanceTotal, heights Heights) ([]BalanceTotal, error) {
	totals := make([]BalanceTotal, len(rows))
	amounts, ledgers := map[int64]*big.Int{}, map[int64]int64{}
	for i, row := range rows {
		height := heights.of(row.ChainGID)
		totals[i] = BalanceTotal{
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
			if amount := amounts[change.TotalSerial]; amount != nil {
				amount.Sub(amount, delta)
			}
		}
	}
	return totals, nil
}

// Balances lists a project's balances by asset, listed assets first, and within one newest first. The cursor returned is
// empty after the last page.
func (s *Store) Balances(ctx context.Context, f BalanceFilter, heights Heights, page sqldb.Page) (list []Balance, cursor string, err error) {
	from, err := page.Start(time.Time{})
	if err != nil {
		return nil, "", err
	}
	err = s.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		found, err := findBalances(ctx, t, newBook(), f, from, page.Size()+1)
		if err != nil {
			return err
		}
		found, cursor = sqldb.Cut(found, page.Size(), (*balance).position)
		list, err = describeBalances(ctx, t, found, heights)
		return err
	})
	return list, cursor, err
}

// position has the rank of its total in the place of a time.
func (b *balance) position() sqldb.Position {
	return sqldb.Position{rankOf(b.total.BalanceTotal), b.serial}
}

// findBalances returns up to so many balances below a position.
func findBalances(ctx context.Context, t *sqldb.Tx, k *book, f BalanceFilter, from sqldb.Position, most int) ([]*balance, error) {
	totals, err := totalsOf(ctx, t, f)
	if err != nil {
		return nil, err
	}
	k.keepTotals(totals)
	var rows []queries.Balance
	if len(f.Addresses) > 0 {
		rows, err = balancesOfAddress(ctx, t, f, totals)
	} else {
		rows, err = balancesOfTotals(ctx, t, f, totals, from, most)
	}
	if err != nil {
		return nil, err
	}
	found, err := k.keep(ctx, t, rows)
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(b *balance) bool { return sqldb.NewestFirst(from, b.position()) >= 0 })
	slices.SortFunc(found, func(a, b *balance) int { return sqldb.NewestFirst(a.position(), b.position()) })
	return found[:min(len(found), most)], nil
}

func balancesOfAddress(ctx context.Context, t *sqldb.Tx, f BalanceFilter, totals []queries.BalanceTotal) ([]queries.Balance, error) {
	spellings := sqldb.Pluck(f.Addresses, sqldb.Text)
	keys := sqldb.Pluck(spellings, func(address string) int64 { return sqldb.Key(sqldb.Text(f.ProjectID), address) })
	rows, err := t.BalancesOfAddresses(ctx, keys, sqldb.Pluck(totals, func(row queries.BalanceTotal) int64 { return row.Serial }))
	return slices.DeleteFunc(rows, func(row queries.Balance) bool {
		return !slices.Contains(spellings, row.Address) || cmp.Or(string(f.Status), row.Status) != row.Status
	}), err
}

// balancesOfTotals reads each status apart, since the index has that before the serial.
func balancesOfTotals(
	ctx context.Context,
	t *sqldb.Tx,
	f BalanceFilter,
	totals []queries.BalanceTotal,
	from sqldb.Position,
	most int,
) (rows []queries.Balance, err error) {
	for _, of := range totals {
		rank := rankOf(of)
		wanted := most - len(rows)
		if wanted <= 0 {
			break
		}
		if rank > from.CreatedAt {
			continue
		}
		p := queries.BalancesOfStatusParams{TotalSerial: of.Serial, Before: math.MaxInt64, Most: int64(wanted)}
		if rank == from.CreatedAt {
			p.Before = from.Serial
		}
		for _, status := range ledger.BalanceStatuses {
			if cmp.Or(f.Status, status) != status || *countOf(&of, status) == 0 {
				continue
			}
			p.Status = string(status)
			more, err := t.BalancesOfStatus(ctx, p)
			if err != nil {
				return nil, err
			}
			rows = append(rows, more...)
		}
	}
	return rows, nil
}

func describeBalances(ctx context.Context, t *sqldb.Tx, found []*balance, heights Heights) ([]Balance, error) {
	ofChain := map[string][]*balance{}
	for _, b := range found {
		ofChain[b.total.ChainGID] = append(ofChain[b.total.ChainGID], b)
	}
	described := map[*balance]Balance{}
	for chainGID, balances := range ofChain {
		height := heights.of(chainGID)
		past, err := balancesAt(ctx, t, balances, height)
		if err != nil {
			return nil, err
		}
		accepted, err := acceptancesAt(ctx, t, balances, height)
		if err != nil {
			return nil, err
		}
		for _, b := range balances {
			described[b] = Balance{
				ChainGID: chainGID, Address: b.address, Asset: assetOf(b.total.BalanceTotal), Height: height,
				Amount: past[b.serial].amount, State: b.Balance, Accepted: accepted[b.serial],
			}
		}
	}
	return sqldb.Pluck(found, func(b *balance) Balance { return described[b] }), nil
}

// acceptancesAt returns, by their balances' serials, the last figures that were accepted up to a height.
func acceptancesAt(ctx context.Context, t *sqldb.Tx, balances []*balance, height int64) (map[int64]*Acceptance, error) {
	var serials []int64
	for _, b := range balances {
		if b.AcceptedHeight != ledger.NoHeight {
			serials = append(serials, b.serial)
		}
	}
	if len(serials) == 0 {
		return nil, nil
	}
	rows, err := t.Acceptances(ctx, serials, height)
	if err != nil {
		return nil, err
	}
	last := map[int64]*Acceptance{}
	for _, row := range rows {
		amount, err := parseAmount(row.Amount)
		if err != nil {
			return nil, err
		}
		last[row.BalanceSerial] = &Acceptance{row.Height, amount, row.Note, sqldb.Instant(row.AcceptedAt)}
	}
	return last, nil
}

// pastBalance is a balance after a block.
type pastBalance struct {
	amount *big.Int
	// movedNext is the lowest block above with a movement. It is set only from the accepted block up.
	movedNext int64
}

// balancesAt returns balances after a block, by their serials. It takes the later movements off, so a recent block costs
// next to nothing. Below the accepted block it adds up from the figure before that instead.
func balancesAt(ctx context.Context, t *sqldb.Tx, balances []*balance, height int64) (map[int64]*pastBalance, error) {
	past := make(map[int64]*pastBalance, len(balances))
	var movedSince []int64
	var acceptedSince []*balance
	for _, b := range balances {
		past[b.serial] = &pastBalance{new(big.Int), ledger.NoHeight}
		switch {
		case height == ledger.NoHeight:
		case height < b.AcceptedHeight:
			acceptedSince = append(acceptedSince, b)
		default:
			past[b.serial].amount.Set(b.Amount)
			if b.LastHeight > height {
				movedSince = append(movedSince, b.serial)
			}
		}
	}
	err := eachMovement(ctx, t, movedSince, height, math.MaxInt64, func(serial, at int64, delta *big.Int) {
		p := past[serial]
		p.amount.Sub(p.amount, delta)
		if p.movedNext == ledger.NoHeight || at < p.movedNext {
			p.movedNext = at
		}
	})
	if err != nil {
		return nil, err
	}

	accepted, err := acceptancesAt(ctx, t, acceptedSince, height)
	if err != nil {
		return nil, err
	}
	byStart := map[int64][]int64{}
	for _, b := range acceptedSince {
		start := cmp.Or(accepted[b.serial], &Acceptance{Height: ledger.NoHeight, Amount: new(big.Int)})
		past[b.serial].amount.Set(start.Amount)
		byStart[start.Height] = append(byStart[start.Height], b.serial)
	}
	for _, start := range slices.Sorted(maps.Keys(byStart)) {
		err := eachMovement(ctx, t, byStart[start], start, height, func(serial, _ int64, delta *big.Int) {
			past[serial].amount.Add(past[serial].amount, delta)
		})
		if err != nil {
			return nil, err
		}
	}
	return past, nil
}

// eachMovement visits balances' movements above one height and up to another. A generated query would hold all of a hot
// wallet's in memory.
func eachMovement(
	ctx context.Context,
	t *sqldb.Tx,
	serials []int64,
	above, upTo int64,
	visit func(serial, height int64, delta *big.Int),
) error {
	if len(serials) == 0 {
		return nil
	}
	const query = `SELECT balance_serial, height, delta FROM balance_movements
		WHERE balance_serial = ANY($1::bigint[]) AND height > $2::bigint AND height <= $3::bigint`
	rows, err := t.Session.Query(ctx, query, serials, above, upTo)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var m queries.BalanceMovement
		if err := rows.Scan(&m.BalanceSerial, &m.Height, &m.Delta); err != nil {
			return err
		}
		delta, err := parseAmount(m.Delta)
		if err != nil {
			return err
		}
		visit(m.BalanceSerial, m.Height, delta)
	}
	return rows.Err()
}

// AcceptBalances takes the node's figure as the new start of each balance that passes a filter and differs, and returns
// how many those were.
func (s *Store) AcceptBalances(ctx context.Context, f BalanceFilter, note string, now time.Time) (accepted int, err error) {
	f.Status = ledger.BalanceDiffers
	from := sqldb.Position{math.MaxInt64, math.MaxInt64}
	err = s.InSteps(ctx, []sqldb.Lock{sqldb.BalancesLock}, func(ctx context.Context, t *sqldb.Tx) (bool, error) {
		k := newBook()
		found, err := findBalances(ctx, t, k, f, from, acceptSize)
		if err != nil || len(found) == 0 {
			return false, err
		}
		p := queries.SetAcceptancesParams{Note: sqldb.Text(note), AcceptedAt: now.UnixNano()}
		for _, b := range found {
			k.addToTotal(b, b.Checked.Height, b.Accept())
			p.BalanceSerial = append(p.BalanceSerial, b.serial)
			p.Height = append(p.Height, b.Checked.Height)
			p.Amount = append(p.Amount, b.Checked.Amount.String())
		}
		if err := t.SetAcceptances(ctx, p); err != nil {
			return false, err
		}
		from = found[len(found)-1].position()
		accepted += len(found)
		return len(found) == acceptSize, k.store(ctx, t)
	})
	return accepted, err
}

// Differing is how many of a project's balances on a chain differ.
type Differing struct {
	ProjectID, ChainGID string
	Balances            int64
	// Inquiring counts those of them whose cause is being looked for.
	Inquiring int64
}

// DifferingBalances lists each project and chain with a balance that differs.
func (s *Store) DifferingBalances(ctx context.Context) (list []Differing, err error) {
	err = s.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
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
