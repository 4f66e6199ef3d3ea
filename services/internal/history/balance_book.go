package history

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/big"
	"slices"

	hpb "github.com/chainbell/chainbell/proto/chainbell/history/v1"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

// unknownDecimals is stored for an asset that no record has described.
const unknownDecimals = -1

func (s *Store) changeBalances(ctx context.Context, change func(context.Context, *sqldb.Tx) error) error {
	return s.Update(ctx, []sqldb.Lock{sqldb.BalancesLock}, change)
}

type totalID struct{ projectID, chainGID, assetGID string }

func (id totalID) key() int64 { return sqldb.Key(id.projectID, id.chainGID, id.assetGID) }

type balanceID struct {
	totalID
	address string
}

// total is a row of balance_totals.
type total struct {
	queries.BalanceTotal
	// stored is the row as it was, or zero.
	stored queries.BalanceTotal
	// added is what its amount has yet to take in.
	added big.Int
}

func (t *total) id() totalID { return totalID{t.ProjectID, t.ChainGID, t.AssetGID} }

// count adds a balance to the counts, or with -1 takes it out.
func (t *total) count(status ledger.BalanceStatus, stage ledger.InquiryStage, by int64) {
	*countOf(&t.BalanceTotal, status) += by
	switch stage {
	case ledger.InquiryOpen, ledger.InquiryRescanning:
		t.Inquiring += by
	case ledger.InquiryReported:
		t.Reported += by
	}
}

func countOf(row *queries.BalanceTotal, status ledger.BalanceStatus) *int64 {
	switch status {
	case ledger.BalanceAgrees:
		return &row.Agrees
	case ledger.BalanceDiffers:
		return &row.Differs
	case ledger.BalanceUnsupported:
		return &row.Unsupported
	}
	return &row.Unchecked
}

// assetOf describes an asset by the built-in list, or else as the first record that named it did.
func assetOf(row queries.BalanceTotal) ledger.Asset {
	asset := ledger.AssetOf(nil, row.AssetGID)
	if asset.Symbol == nil && row.Symbol != "" {
		asset.Symbol = &row.Symbol
	}
	if asset.Decimals == nil && row.Decimals != unknownDecimals {
		asset.Decimals = new(int(row.Decimals))
	}
	return asset
}

// balance is a row of balances.
type balance struct {
	ledger.Balance
	serial  int64
	address string
	total   *total
	// stored is the balance as it was. For a new one it has no status.
	stored ledger.Balance
}

func parseAmount(digits string) (*big.Int, error) {
	amount, ok := new(big.Int).SetString(cmp.Or(digits, "0"), 10)
	if !ok {
		return nil, fmt.Errorf("%w: an amount is not a number", sqldb.ErrDamaged)
	}
	return amount, nil
}

func spellAmount(amount *big.Int) string {
	if amount == nil || amount.Sign() == 0 {
		return ""
	}
	return amount.String()
}

func decodeBalance(row queries.Balance, of *total) (*balance, error) {
	var d hpb.Balance
	if err := sqldb.Decode(row.Details, &d); err != nil {
		return nil, err
	}
	amount, err1 := parseAmount(row.Amount)
	checked, err2 := parseAmount(d.GetCheckedAmount())
	difference, err3 := parseAmount(d.GetDifference())
	unexplained, err4 := parseAmount(d.GetUnexplained())
	stored := ledger.Balance{
		Amount: amount, AcceptedHeight: d.GetAcceptedHeight(), LastHeight: d.GetLastHeight(), DueHeight: row.DueHeight,
		Status: ledger.BalanceStatus(row.Status), Difference: difference, AgreedHeight: d.GetAgreedHeight(),
		Checked: ledger.Reading{Height: d.GetCheckedHeight(), Hash: d.GetCheckedHash(), Amount: checked, At: sqldb.Instant(d.GetCheckedAt())},
		Inquiry: ledger.Inquiry{
			Stage: ledger.InquiryStage(row.Inquiry), FromHeight: d.GetInquiryFromHeight(), ToHeight: d.GetInquiryToHeight(),
			RescanID: d.GetRescanId(), Unexplained: unexplained,
		},
	}
	return &balance{stored, row.Serial, row.Address, of, stored}, cmp.Or(err1, err2, err3, err4)
}

func (b *balance) encode() (queries.AddBalancesParams, error) {
	d := &hpb.Balance{
		AcceptedHeight: b.AcceptedHeight, LastHeight: b.LastHeight, AgreedHeight: b.AgreedHeight,
		CheckedHeight: b.Checked.Height, CheckedHash: b.Checked.Hash, CheckedAmount: spellAmount(b.Checked.Amount),
		Difference: spellAmount(b.Difference), InquiryFromHeight: b.Inquiry.FromHeight, InquiryToHeight: b.Inquiry.ToHeight,
		RescanId: b.Inquiry.RescanID, Unexplained: spellAmount(b.Inquiry.Unexplained),
	}
	if !b.Checked.At.IsZero() {
		d.CheckedAt = b.Checked.At.UnixNano()
	}
	details, err := sqldb.AppendMessage([]byte{}, d)
	return queries.AddBalancesParams{
		Serial: b.serial, TotalSerial: b.total.Serial, Address: b.address, AddressKey: sqldb.Key(b.total.ProjectID, b.address),
		ChainKey: sqldb.Key(b.total.ChainGID), Amount: b.Amount.String(), Status: string(b.Status), DueHeight: b.DueHeight,
		Inquiry: int64(b.Inquiry.Stage), Details: details,
	}, err
}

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
