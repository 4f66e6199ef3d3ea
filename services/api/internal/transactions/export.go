package transactions

import (
	"bufio"
	"context"
	"encoding/csv"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/history/txread"
	"github.com/chainbell/chainbell/services/internal/spreadsheet"
)

var exportColumns = []string{
	"deposit_key", "chain_gid", "txid", "state", "depth", "block_height", "block_hash", "created_at", "is_success",
	"address", "label", "asset_gid", "direction", "entry_kind", "amount", "amount_text", "attempted_amount",
}

func (a *API) export(ctx context.Context, call *rest.Call, q model.ExportQuery) (rest.None, error) {
	filter, err := a.filter(call.ProjectID, q.TransactionFilter)
	if err != nil {
		return rest.None{}, err
	}
	if err := a.awaitRecorder(ctx, longWait); err != nil {
		return rest.None{}, err
	}
	if q.Rows == "deposits" {
		return rest.None{}, explainExpiry(a.exportDeposits(ctx, call, filter))
	}
	// One page is written while the next is read.
	pages := make(chan []txread.Transaction)
	working, ctx := errgroup.WithContext(ctx)
	working.Go(func() error {
		defer close(pages)
		return a.History.Transactions.Export(ctx, filter, func(page []txread.Transaction) error {
			pages <- page
			return nil
		})
	})
	out := csv.NewWriter(bufio.NewWriterSize(call.Stream("transactions.csv"), 64<<10))
	working.Go(func() error {
		_ = out.Write(exportColumns) // The writer keeps its error.
		for page := range pages {
			a.writeRows(out, call.ProjectID, page)
		}
		return nil
	})
	if err := working.Wait(); err != nil {
		return rest.None{}, explainExpiry(err)
	}
	out.Flush()
	return rest.None{}, out.Error()
}

func (a *API) writeRows(out *csv.Writer, projectID string, page []txread.Transaction) {
	var row []string
	for _, tx := range page {
		var depth, height string
		if tx.Depth != nil {
			depth = strconv.FormatUint(*tx.Depth, 10)
		}
		if tx.BlockHash != "" {
			height = strconv.FormatUint(tx.BlockHeight, 10)
		}
		write := func(key string, e txread.Entry, amount, attempted string) {
			tracked, _ := a.Catalog.Addresses.Matching(projectID, e.Address) // One deleted since has no label.
			inert := spreadsheet.Inert
			// A spreadsheet keeps 15 digits of a number, so the amount comes a second time, as text.
			row = append(row[:0], inert(key), inert(tx.ChainGID), inert(tx.Txid), string(tx.State),
				depth, height, inert(tx.BlockHash), tx.CreatedAt.Format(time.RFC3339Nano), strconv.FormatBool(tx.IsSuccess),
				inert(e.Address), spreadsheet.Label(tracked.Label), inert(e.AssetGID), e.Direction, inert(e.Kind),
				amount, "'"+amount, attempted)
			_ = out.Write(row) // A caller who has gone ends the request's context too.
		}
		for _, e := range tx.Activity {
			amount := e.Amount
			if e.Direction == "out" && amount != "0" {
				amount = "-" + amount
			}
			write(tx.ChainGID+"/"+tx.Txid+"/"+e.Address+"/"+e.AssetGID, e, amount, "")
		}
		// What moved nothing has no deposit key and an amount of 0, so no sum counts it.
		for _, e := range tx.Attempted {
			write("", e, "0", "'"+e.Amount)
		}
		if len(tx.Activity)+len(tx.Attempted) == 0 {
			write("", txread.Entry{}, "0", "")
		}
	}
}
