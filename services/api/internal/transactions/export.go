package transactions

import (
	"bufio"
	"context"
	"encoding/csv"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/history"
)

var exportColumns = []string{
	"deposit_key", "chain_gid", "txid", "state", "depth", "block_height", "block_hash", "created_at", "is_success",
	"address", "label", "asset_gid", "direction", "entry_kind", "amount", "amount_text",
}

func (a *API) export(ctx context.Context, call *rest.Call, q model.TransactionFilter) (rest.None, error) {
	filter, err := a.filter(call.ProjectID, q)
	if err != nil {
		return rest.None{}, err
	}
	if err := a.awaitRecorder(ctx, longWait); err != nil {
		return rest.None{}, err
	}
	// One run is written while the next is read.
	runs := make(chan []history.Transaction)
	working, ctx := errgroup.WithContext(ctx)
	working.Go(func() error {
		defer close(runs)
		return a.History.Export(ctx, filter, func(run []history.Transaction) error {
			runs <- run
			return nil
		})
	})
	out := csv.NewWriter(bufio.NewWriterSize(call.Stream("transactions.csv"), 64<<10))
	working.Go(func() error {
		_ = out.Write(exportColumns) // The writer keeps its error.
		for run := range runs {
			a.writeRows(out, call.ProjectID, run)
		}
		return nil
	})
	if err := working.Wait(); err != nil {
		return rest.None{}, explainExpiry(err)
	}
	out.Flush()
	return rest.None{}, out.Error()
}

func (a *API) writeRows(out *csv.Writer, projectID string, run []history.Transaction) {
	var row []string
	for _, tx := range run {
		var depth, height string
		if tx.Depth != nil {
			depth = strconv.FormatUint(*tx.Depth, 10)
		}
		if tx.BlockHash != "" {
			height = strconv.FormatUint(tx.BlockHeight, 10)
		}
		for _, e := range tx.Activity {
			amount := e.Amount
			if e.Direction == "out" && amount != "0" {
				amount = "-" + amount
			}
			tracked, _ := a.Catalog.Addresses.Matching(projectID, e.Address) // One deleted since has no label.
			// A spreadsheet keeps 15 digits of a number, so the amount comes a second time, as text.
			row = append(row[:0], inert(tx.ChainGID+"/"+tx.Txid+"/"+e.Address+"/"+e.AssetGID), inert(tx.ChainGID), inert(tx.Txid), string(tx.State),
				depth, height, inert(tx.BlockHash), tx.CreatedAt.Format(time.RFC3339Nano), strconv.FormatBool(tx.IsSuccess),
				inert(e.Address), labelText(tracked.Label), inert(e.AssetGID), e.Direction, inert(e.Kind), amount, "'"+amount)
			_ = out.Write(row) // A caller who has gone ends the request's context too.
		}
	}
}

// inert puts an apostrophe before text that a spreadsheet would run as a formula, and before text that starts with one
// already, so that a program can always take one off.
func inert(text string) string {
	if start := strings.TrimLeft(text, " "); start != "" && strings.ContainsRune("=+-@\t\r\n'＝＋－＠", []rune(start[:min(len(start), 3)])[0]) {
		return "'" + text
	}
	return text
}

// respelled matches what a spreadsheet would read as a number or a date, and so show otherwise: 007, 1E5, 3/4, 16 digits.
var respelled = regexp.MustCompile(`^(0\d+|\d{16,}|\d[\d.]*[eE][-+]?\d+|\d+([-/.:]\d+)+)$`)

func labelText(label string) string {
	if label != "" && label[0] <= '9' && respelled.MatchString(label) {
		return "'" + label
	}
	return inert(label)
}
