package transactions

import (
	"bufio"
	"context"
	"encoding/csv"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/history/txread"
	"github.com/chainbell/chainbell/services/internal/ledger"
	"github.com/chainbell/chainbell/services/internal/spreadsheet"
)

var depositColumns = []string{
	"deposit_key", "revision", "chain_gid", "txid", "state", "block_height", "created_at", "address", "label", "asset_gid", "symbol",
	"is_listed", "amount", "amount_text", "amount_formatted", "internal_amount", "from_addresses", "memo",
}

// depositsPage is how many transactions an export of deposits reads at a time.
const depositsPage = 1000

func (a *API) exportDeposits(ctx context.Context, call *rest.Call, filter txread.Filter) error {
	out := csv.NewWriter(bufio.NewWriterSize(call.Stream("deposits.csv"), 64<<10))
	_ = out.Write(depositColumns) // The writer keeps its error.
	page := sqldb.Page{Limit: depositsPage}
	for {
		rows, next, err := a.History.Transactions.List(ctx, filter, page)
		if err != nil {
			return err
		}
		for _, stored := range rows {
			tx, err := parse(stored)
			if err != nil {
				return err
			}
			for _, d := range a.deposits(call.ProjectID, tx, stored.View) {
				if passes(filter, d) {
					_ = out.Write(depositRow(d))
				}
			}
		}
		if next == "" {
			out.Flush()
			return out.Error()
		}
		page.Cursor = next
	}
}

func passes(f txread.Filter, d ledger.Deposit) bool {
	hasAddress := len(f.Addresses) == 0 || slices.Contains(f.Addresses, d.Address)
	hasAsset := f.AssetGID == "" || f.AssetGID == d.Asset.GID
	return hasAddress && hasAsset && f.Direction != "out"
}

func depositRow(d ledger.Deposit) []string {
	var height string
	if d.BlockHeight != nil {
		height = strconv.FormatUint(*d.BlockHeight, 10)
	}
	inert := spreadsheet.Inert
	return []string{
		inert(d.Key), strconv.FormatInt(d.Revision, 10), inert(d.ChainGID), inert(d.Txid), d.State, height,
		d.CreatedAt.Format(time.RFC3339Nano), inert(d.Address), spreadsheet.Label(d.Label), inert(d.Asset.GID),
		inert(model.Or(d.Asset.Symbol, "")), strconv.FormatBool(d.Asset.IsListed), d.Amount.Base, "'" + d.Amount.Base,
		d.Amount.Formatted, d.InternalAmount.Base, inert(strings.Join(d.FromAddresses, " ")), inert(model.Or(d.Memo, "")),
	}
}
