package balances

import (
	"bufio"
	"context"
	"encoding/csv"
	"strconv"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/history/balances"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/spreadsheet"
)

const exportPage = 1000

var exportColumns = []string{
	"chain_gid", "address", "label", "asset_gid", "symbol", "block_height", "amount", "amount_text", "formatted",
	"status", "difference", "difference_text", "checked_height", "checked_at", "accepted_height", "accepted_note", "is_tracked",
}

// export gives every amount at the same heights, however long it takes.
func (a *API) export(ctx context.Context, call *rest.Call, f balances.Filter, heights balances.Heights) error {
	out := csv.NewWriter(bufio.NewWriterSize(call.Stream("balances.csv"), 64<<10))
	_ = out.Write(exportColumns) // The writer keeps its error.
	for page := (sqldb.Page{Limit: exportPage}); out.Error() == nil; {
		rows, next, err := a.History.Balances.List(ctx, f, heights, page)
		if err != nil {
			return err
		}
		for _, row := range rows {
			_ = out.Write(exportRow(a.show(call.ProjectID, row)))
		}
		if next == "" {
			break
		}
		page.Cursor = next
	}
	out.Flush()
	return out.Error()
}

// exportRow has each number a second time as text, since a spreadsheet keeps only 15 digits.
func exportRow(b model.Balance) []string {
	var difference, differenceText, checkedAt, acceptedHeight, note string
	if b.Difference != nil {
		difference = b.Difference.Base
		differenceText = "'" + difference
		checkedAt = b.CheckedAt.Format(time.RFC3339Nano)
	}
	if b.Accepted != nil {
		acceptedHeight = heightText(&b.Accepted.BlockHeight)
		note = b.Accepted.Note
	}
	inert := spreadsheet.Inert
	return []string{
		inert(b.ChainGID), inert(b.Address), spreadsheet.Label(b.Label), inert(b.Asset.GID), spreadsheet.Label(model.Or(b.Asset.Symbol, "")),
		heightText(b.BlockHeight), b.Amount.Base, "'" + b.Amount.Base, b.Amount.Formatted,
		b.Status, difference, differenceText, heightText(b.CheckedHeight), checkedAt, acceptedHeight, spreadsheet.Label(note),
		strconv.FormatBool(b.IsTracked),
	}
}

func heightText(height *int64) string {
	if height == nil {
		return ""
	}
	return strconv.FormatInt(*height, 10)
}
