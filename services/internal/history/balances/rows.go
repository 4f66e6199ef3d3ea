package balances

import (
	"cmp"
	"fmt"
	"math/big"

	hpb "github.com/chainbell/chainbell/proto/chainbell/history/v1"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

// unknownDecimals is stored for an asset that no record has described.
const unknownDecimals = -1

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
		Checked: ledger.Reading{
			Height: d.GetCheckedHeight(), Hash: d.GetCheckedHash(), Amount: checked, At: sqldb.Instant(d.GetCheckedAt()),
		},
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
