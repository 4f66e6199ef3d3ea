package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/pkg/client"
)

const changesPage = 1000

var transactionTable = table[client.TransactionState]{
	[]string{"CHAIN", "TXID", "CREATED", "STATE", "DEPTH", "ENTRIES"},
	func(tx client.TransactionState) []string {
		return []string{tx.ChainGID, tx.Txid, when(&tx.CreatedAt), tx.State, text(tx.Depth), count(len(tx.Activity), "entry", "entries")}
	},
}

func transactionsCommand() *cobra.Command {
	var filter client.ExportTransactionsParams
	list := transactionTable.command(
		"list",
		"List transactions, newest first",
		cobra.NoArgs,
		func(ctx context.Context, c *call) (pager[client.TransactionState], error) {
			return transactionPages(ctx, c, filter), nil
		},
	)
	var output string
	export := apiCommand(
		"export",
		"Write transactions as CSV, a row for each entry or each deposit",
		cobra.NoArgs,
		func(ctx context.Context, c *call) error {
			return c.writeOutput(output, func(into io.Writer) error { return c.api.ExportTransactions(ctx, filter, into) })
		},
	)
	export.Flags().
		StringVarP(&output, "output", "o", "", "the `file` to write, which appears only once it is whole; standard output by default")
	choice(export, &filter.Rows, "rows", "`what` each row is: entries (the default) or deposits", "entries", "deposits")
	for _, cmd := range []*cobra.Command{list, export} {
		cmd.Flags().StringVar(&filter.ChainGID, "chain", "", "only this `chain`'s, such as eip155:1")
		cmd.Flags().StringVar(&filter.Address, "address", "", "only those with an entry on this `address`")
		cmd.Flags().StringVar(&filter.AssetGID, "asset", "", "only those with an entry in this `asset`, such as eip155:1/slip44:60")
		choice(cmd, &filter.Direction, "direction", "only those with an entry in this `direction`: in or out", "in", "out")
		choice(
			cmd,
			&filter.State,
			"state",
			"only this `state`: mempool, included, confirmed, orphaned or dropped",
			"mempool",
			"included",
			"confirmed",
			"orphaned",
			"dropped",
		)
		periodFlags(cmd, &filter.Since, &filter.Until)
	}
	return Parent(
		"transactions",
		"See what the tracked addresses have received and sent, notified or not",
		list,
		export,
		changesCommand(),
		apiCommand("show TXID", "Show where a transaction stands, and its entries", cobra.ExactArgs(1), showTransaction),
	)
}

func transactionPages(ctx context.Context, c *call, f client.ExportTransactionsParams) pager[client.TransactionState] {
	return func(limit int, cursor string) ([]client.TransactionState, client.Meta, error) {
		page, err := c.api.ListTransactions(ctx, client.ListTransactionsParams{
			Limit: limit, Cursor: cursor, ChainGID: f.ChainGID, Txid: f.Txid, Address: f.Address, AssetGID: f.AssetGID,
			Direction: f.Direction, State: f.State, Since: f.Since, Until: f.Until,
		})
		if err != nil {
			return nil, client.Meta{}, err
		}
		return page.Items, page.Meta, nil
	}
}

func showTransaction(ctx context.Context, c *call) error {
	if strings.TrimSpace(c.args[0]) == "" {
		return errors.New("give the transaction's txid")
	}
	found, err := transactionPages(ctx, c, client.ExportTransactionsParams{Txid: c.args[0]}).all()
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return errors.New(
			"no such transaction has touched the project's addresses; if one was tracked too late, see `chainbell rescans create --help`",
		)
	}
	entries := table[client.Activity]{[]string{"\nADDRESS", "ASSET", "KIND", "BASE UNITS"}, func(a client.Activity) []string {
		return []string{a.Address, a.AssetGID, a.EntryKind, a.Delta.Base}
	}}
	deposits := table[client.Deposit]{[]string{"\nDEPOSIT TO", "ASSET", "TO CREDIT", "INTERNAL"}, func(d client.Deposit) []string {
		return []string{d.Address, d.Asset.GID, d.Amount.Base, d.InternalAmount.Base}
	}}
	for _, tx := range found {
		err := c.show(tx, fields{
			{"Txid", tx.Txid}, {"Chain", tx.ChainGID}, {"Created", when(&tx.CreatedAt)}, {"State", tx.State}, {"Depth", text(tx.Depth)},
			{"Succeeded", text(tx.Details.IsSuccess)}, {"Replaced by", tx.ReplacedBy},
		})
		if err == nil && !c.asJSON {
			err = entries.print(c, tx.Activity)
		}
		if err == nil && !c.asJSON && len(tx.Deposits) > 0 {
			err = deposits.print(c, tx.Deposits)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// writeOutput has write fill standard output, or a file that appears only once it is whole.
func (c *call) writeOutput(path string, write func(io.Writer) error) error {
	if path == "" || path == "-" {
		return write(c.cmd.OutOrStdout())
	}
	file, err := os.OpenFile(path+".partial", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func changesCommand() *cobra.Command {
	var after string
	var follow bool
	cmd := apiCommand(
		"changes",
		"Print the feed of changes, oldest first, and the cursor to go on from",
		cobra.NoArgs,
		func(ctx context.Context, c *call) error {
			for {
				page, err := c.api.ListTransactionChanges(ctx, client.ListTransactionChangesParams{After: after, Limit: changesPage})
				if err == nil {
					err = printChanges(c, page, follow)
				}
				if err == nil && len(page.Items) == 0 && follow {
					err = pause(ctx, time.Second)
				}
				if err == nil {
					after = page.Meta.NextCursor
				}
				if err != nil || len(page.Items) == 0 && !follow {
					if after != "" {
						c.note("To go on from here: --after=%s", after)
					}
					return err
				}
			}
		},
	)
	cmd.Flags().StringVar(&after, "after", "", "the `cursor` that an earlier run gave; by default the feed's start")
	cmd.Flags().BoolVar(&follow, "follow", false, "keep waiting for more")
	return cmd
}

// printChanges gives a script one line for each page, so that it can store the items and the cursor together.
func printChanges(c *call, page *client.TransactionChanges, follow bool) error {
	if !c.asJSON {
		return PrintTable(c.cmd.OutOrStdout(), nil, page.Items, transactionTable.cells)
	}
	if len(page.Items) == 0 && follow {
		return nil
	}
	return printJSON(c.cmd.OutOrStdout(), page, "")
}
