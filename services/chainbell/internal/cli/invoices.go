package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/pkg/client"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

func invoicesCommand() *cobra.Command {
	type operation func(*client.Client, context.Context, string, ...client.CallOption) (*client.InvoiceItem, error)
	onOne := func(use, short string, run operation) *cobra.Command {
		return apiCommand(use, short, cobra.ExactArgs(1), func(ctx context.Context, c *call) error {
			answer, err := run(c.api, ctx, c.args[0])
			if err != nil {
				return err
			}
			return showInvoice(c, answer.Item)
		})
	}
	return Parent("invoices", "Ask for an amount by a time", createInvoiceCommand(), listInvoicesCommand(),
		onOne("show ID", "Show an invoice and its deposits", (*client.Client).GetInvoice),
		onOne("cancel ID", "Cancel an invoice that is not paid", (*client.Client).CancelInvoice),
	)
}

func createInvoiceCommand() *cobra.Command {
	var (
		input     client.InvoiceInput
		expiresIn time.Duration
		metadata  string
	)
	const use = "create --asset ASSET --amount AMOUNT {--xpub ID | --address ADDRESS}"
	cmd := apiCommand(
		use,
		"Create an invoice, and print the link to its payer's page",
		cobra.NoArgs,
		func(ctx context.Context, c *call) error {
			if expiresIn <= 0 {
				return errors.New("--expires-in must be more than 0, such as 30m")
			}
			input.ExpiresAt = time.Now().Add(expiresIn)
			if metadata != "" {
				input.Metadata = json.RawMessage(metadata)
				if !json.Valid(input.Metadata) {
					return errors.New(`--metadata must be a JSON object, such as '{"order": "1042"}'`)
				}
			}
			answer, err := c.api.CreateInvoice(ctx, input)
			if err != nil {
				return err
			}
			return showInvoice(c, answer.Item)
		},
	)
	flags := cmd.Flags()
	flags.StringVar(&input.AssetGID, "asset", "", "the `asset`, such as eip155:1/slip44:60")
	flags.StringVar(&input.Amount, "amount", "", "the `amount`, in base units")
	flags.StringVar(&input.Tolerance, "tolerance", "", "the `amount` by which a payment may fall short, in base units")
	flags.StringVar(&input.XpubID, "xpub", "", "the `id` of the extended key whose next address it gets")
	flags.StringVar(&input.Address, "address", "", "a tracked `address`")
	flags.StringVar(&input.Memo, "memo", "", "the `text` that a payment must carry")
	flags.StringVar(&metadata, "metadata", "", "your own `JSON` object, which the payer never sees")
	flags.DurationVar(&expiresIn, "expires-in", time.Hour, "how long the payer has")
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("asset"), cmd.MarkFlagRequired("amount")))
	return cmd
}

func listInvoicesCommand() *cobra.Command {
	var params client.ListInvoicesParams
	list := table[client.Invoice]{
		[]string{"ID", "EXPIRES", "STATUS", "AMOUNT", "RECEIVED", "ADDRESS", "MEMO"},
		func(i client.Invoice) []string {
			return []string{
				i.ID,
				when(&i.ExpiresAt),
				invoiceStatus(i),
				inAsset(i, i.Amount),
				inAsset(i, i.ReceivedAmount),
				i.Address,
				brief(text(i.Memo)),
			}
		},
	}
	cmd := list.command("list", "List the invoices", cobra.NoArgs, func(ctx context.Context, c *call) (pager[client.Invoice], error) {
		return func(limit int, cursor string) ([]client.Invoice, client.Meta, error) {
			params.Limit = limit
			params.Cursor = cursor
			page, err := c.api.ListInvoices(ctx, params)
			if err != nil {
				return nil, client.Meta{}, err
			}
			return page.Items, page.Meta, nil
		}, nil
	})
	choice(cmd, &params.Status, "status", "only those with this `status`",
		"pending", "underpaid", "paid", "overpaid", "confirmed", "expired", "cancelled")
	cmd.Flags().StringVar(&params.Address, "address", "", "only those on this `address`")
	return cmd
}

func inAsset(i client.Invoice, base string) string {
	return ledger.Spell(base, ledger.AssetOf(nil, i.AssetGID))
}

func invoiceStatus(i client.Invoice) string {
	if i.IsReversed {
		return i.Status + ", reversed"
	}
	return i.Status
}

func showInvoice(c *call, i client.Invoice) error {
	shown := fields{
		{"ID", i.ID}, {"Status", invoiceStatus(i)}, {"Amount", inAsset(i, i.Amount)}, {"Received", inAsset(i, i.ReceivedAmount)},
		{"Late", inAsset(i, i.LateAmount)}, {"Asset", i.AssetGID}, {"Address", i.Address}, {"Memo", text(i.Memo)},
		{"Expires", when(&i.ExpiresAt)}, {"Payer's page", i.PaymentURL},
	}
	for _, d := range i.Deposits {
		line := fmt.Sprint(d.Txid, ", ", inAsset(i, d.Amount.Base), ", ", d.State)
		if d.IsLate {
			line += ", late"
		}
		shown = append(shown, [2]string{"Deposit", line})
	}
	return c.show(i, shown)
}
