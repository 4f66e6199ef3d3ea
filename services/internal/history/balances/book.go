package balances

import (
	"context"
	"fmt"
	"maps"
	"math/big"
	"slices"

	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

// book holds the balances that one SQL transaction works on, and keeps their totals in step with them.
type book struct {
	totals    map[int64]*total
	totalOf   map[totalID]*total
	balances  map[int64]*balance
	balanceOf map[balanceID]*balance
	changes   map[totalChange]*big.Int
}

type totalChange struct {
	total  *total
	height int64
}

func newBook() *book {
	return &book{
		totals: map[int64]*total{}, totalOf: map[totalID]*total{},
		balances: map[int64]*balance{}, balanceOf: map[balanceID]*balance{}, changes: map[totalChange]*big.Int{},
	}
}

func (k *book) keepTotals(rows []queries.BalanceTotal) {
	for _, row := range rows {
		if k.totals[row.Serial] == nil {
			k.keepTotal(&total{BalanceTotal: row, stored: row})
		}
	}
}

func (k *book) keepTotal(of *total) {
	k.totals[of.Serial] = of
	k.totalOf[of.id()] = of
}

func (k *book) keepBalance(b *balance) {
	k.balances[b.serial] = b
	k.balanceOf[balanceID{b.total.id(), b.address}] = b
}

// keep takes in rows of balances, and returns them in their order.
func (k *book) keep(ctx context.Context, t *sqldb.Tx, rows []queries.Balance) ([]*balance, error) {
	missing := map[int64]bool{}
	for _, row := range rows {
		if k.totals[row.TotalSerial] == nil {
			missing[row.TotalSerial] = true
		}
	}
	if len(missing) > 0 {
		totals, err := t.TotalsOfSerials(ctx, slices.Collect(maps.Keys(missing)))
		if err != nil {
			return nil, err
		}
		k.keepTotals(totals)
	}
	kept := make([]*balance, len(rows))
	for i, row := range rows {
		if k.totals[row.TotalSerial] == nil {
			return nil, fmt.Errorf("%w: a balance has no total", sqldb.ErrDamaged)
		}
		if k.balances[row.Serial] == nil {
			b, err := decodeBalance(row, k.totals[row.TotalSerial])
			if err != nil {
				return nil, err
			}
			k.keepBalance(b)
		}
		kept[i] = k.balances[row.Serial]
	}
	return kept, nil
}

// load takes in the balances of some serials.
func (k *book) load(ctx context.Context, t *sqldb.Tx, serials []int64) ([]*balance, error) {
	if len(serials) == 0 {
		return nil, nil
	}
	rows, err := t.BalancesOfSerials(ctx, serials)
	if err != nil {
		return nil, err
	}
	return k.keep(ctx, t, rows)
}

// open sees to it that balanceOf has each of the balances, new ones included.
func (k *book) open(ctx context.Context, t *sqldb.Tx, ids []balanceID) error {
	if len(ids) == 0 {
		return nil
	}
	serials, err := k.openTotals(ctx, t, ids)
	if err != nil {
		return err
	}
	addressKeys := sqldb.Pluck(ids, func(id balanceID) int64 { return sqldb.Key(id.projectID, id.address) })
	slices.Sort(addressKeys)
	rows, err := t.BalancesOfAddresses(ctx, slices.Compact(addressKeys), serials)
	if err != nil {
		return err
	}
	if _, err := k.keep(ctx, t, rows); err != nil {
		return err
	}
	for _, id := range ids {
		if k.balanceOf[id] != nil {
			continue
		}
		serial, err := t.NewSerial(ctx)
		if err != nil {
			return err
		}
		k.keepBalance(&balance{Balance: ledger.NewBalance(), serial: serial, address: id.address, total: k.totalOf[id.totalID]})
	}
	return nil
}

// openTotals is open for the balances' totals, whose serials it returns.
func (k *book) openTotals(ctx context.Context, t *sqldb.Tx, ids []balanceID) (serials []int64, err error) {
	var distinct []totalID
	seen := map[totalID]bool{}
	for _, id := range ids {
		if !seen[id.totalID] {
			seen[id.totalID] = true
			distinct = append(distinct, id.totalID)
		}
	}
	rows, err := t.TotalsOfKeys(ctx, sqldb.Pluck(distinct, totalID.key))
	if err != nil {
		return nil, err
	}
	k.keepTotals(rows)
	for _, id := range distinct {
		if k.totalOf[id] == nil {
			serial, err := t.NewSerial(ctx)
			if err != nil {
				return nil, err
			}
			k.keepTotal(&total{BalanceTotal: queries.BalanceTotal{
				Serial: serial, TotalKey: id.key(), ProjectID: id.projectID, ChainGID: id.chainGID, AssetGID: id.assetGID,
				Decimals: unknownDecimals, Amount: "0",
			}})
		}
		serials = append(serials, k.totalOf[id].Serial)
	}
	return serials, nil
}

// addToTotal notes that a balance has changed in a block.
func (k *book) addToTotal(b *balance, height int64, delta *big.Int) {
	b.total.added.Add(&b.total.added, delta)
	change := totalChange{b.total, height}
	if k.changes[change] == nil {
		k.changes[change] = new(big.Int)
	}
	k.changes[change].Add(k.changes[change], delta)
}

func (k *book) store(ctx context.Context, t *sqldb.Tx) error {
	var (
		added   []queries.AddBalancesParams
		revised queries.ReviseBalancesParams
	)
	for _, serial := range slices.Sorted(maps.Keys(k.balances)) {
		b := k.balances[serial]
		if b.Balance == b.stored {
			continue
		}
		row, err := b.encode()
		if err != nil {
			return err
		}
		b.total.count(b.Status, b.Inquiry.Stage, +1)
		if b.stored.Status == "" {
			added = append(added, row)
			continue
		}
		b.total.count(b.stored.Status, b.stored.Inquiry.Stage, -1)
		revised.Serial = append(revised.Serial, row.Serial)
		revised.Amount = append(revised.Amount, row.Amount)
		revised.Status = append(revised.Status, row.Status)
		revised.DueHeight = append(revised.DueHeight, row.DueHeight)
		revised.Inquiry = append(revised.Inquiry, row.Inquiry)
		revised.Details = append(revised.Details, row.Details)
	}
	if len(revised.Serial) > 0 {
		if err := t.ReviseBalances(ctx, revised); err != nil {
			return err
		}
	}
	if err := sqldb.Insert(ctx, t.AddBalances, added); err != nil {
		return err
	}
	if err := k.storeTotals(ctx, t); err != nil {
		return err
	}
	return k.storeChanges(ctx, t)
}

func (k *book) storeTotals(ctx context.Context, t *sqldb.Tx) error {
	var rows []queries.AddTotalsParams
	for _, of := range k.totals {
		if of.added.Sign() != 0 {
			amount, err := parseAmount(of.Amount)
			if err != nil {
				return err
			}
			of.Amount = amount.Add(amount, &of.added).String()
		}
		if of.BalanceTotal != of.stored {
			rows = append(rows, queries.AddTotalsParams(of.BalanceTotal))
		}
	}
	if len(rows) == 0 {
		return nil
	}
	if err := t.DeleteTotals(ctx, sqldb.Pluck(rows, func(row queries.AddTotalsParams) int64 { return row.Serial })); err != nil {
		return err
	}
	return sqldb.Insert(ctx, t.AddTotals, rows)
}

func (k *book) storeChanges(ctx context.Context, t *sqldb.Tx) error {
	var rows []queries.AddTotalChangesParams
	for change, delta := range k.changes {
		if delta.Sign() == 0 {
			continue
		}
		serial, err := t.NewSerial(ctx)
		if err != nil {
			return err
		}
		rows = append(rows, queries.AddTotalChangesParams{
			LedgerKey: sqldb.Key(change.total.ProjectID, change.total.ChainGID), Height: change.height, Serial: serial,
			TotalSerial: change.total.Serial, Delta: delta.String(),
		})
	}
	return sqldb.Insert(ctx, t.AddTotalChanges, rows)
}
