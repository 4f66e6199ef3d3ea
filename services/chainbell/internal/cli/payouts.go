package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/pkg/client"
)

func payoutsCommand() *cobra.Command {
	return Parent("payouts", "Follow the transactions that you have broadcast", createPayoutCommand(), listPayoutsCommand(),
		apiCommand("show ID", "Show where a payout stands", cobra.ExactArgs(1), func(ctx context.Context, c *call) error {
			answer, err := c.api.GetPayout(ctx, c.args[0])
			if err != nil {
				return err
			}
			return showPayout(c, answer.Item)
		}),
	)
}

func createPayoutCommand() *cobra.Command {
	var (
		input      client.PayoutInput
		nonce      int
		stuckAfter time.Duration
	)
	cmd := apiCommand("create --chain CHAIN --txid TXID", "Register a payout", cobra.NoArgs, func(ctx context.Context, c *call) error {
		input.Nonce = ifGiven(c, "nonce", nonce)
		input.StuckAfter = ifGiven(c, "stuck-after", int(stuckAfter/time.Second))
		answer, err := c.api.CreatePayout(ctx, input)
		if err != nil {
			return err
		}
		for _, warning := range answer.Warnings {
			c.note("Warning: %s", warning)
		}
		return showPayout(c, answer.Item)
	})
	flags := cmd.Flags()
	flags.StringVar(&input.ChainGID, "chain", "", "the `chain`, such as eip155:1")
	flags.StringVar(&input.Txid, "txid", "", "the transaction's `txid`")
	flags.StringVar(&input.Reference, "reference", "", "your own `name` for it")
	flags.BoolVar(&input.IsDeposit, "is-deposit", false, "it pays one of your own customers, so count it as their deposit")
	flags.DurationVar(&stuckAfter, "stuck-after", 30*time.Minute, "how long it may go without a block")
	flags.StringVar(&input.FromAddress, "from", "", "the sender's `address`, with --nonce")
	flags.IntVar(&nonce, "nonce", 0, "the sender's nonce, by which a rival is known on an EVM chain")
	flags.StringSliceVar(
		&input.Spends,
		"spend",
		nil,
		"an `output` that it spends, as txid:vout, by which a rival is known on Bitcoin; may be repeated",
	)
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("chain"), cmd.MarkFlagRequired("txid")))
	return cmd
}

func listPayoutsCommand() *cobra.Command {
	var status string
	list := table[client.Payout]{[]string{"ID", "REGISTERED", "CHAIN", "TXID", "STATUS", "REFERENCE"}, func(p client.Payout) []string {
		return []string{p.ID, when(&p.CreatedAt), p.ChainGID, p.Txid, payoutStatus(p), brief(text(p.Reference))}
	}}
	cmd := list.command("list", "List the payouts", cobra.NoArgs, func(ctx context.Context, c *call) (pager[client.Payout], error) {
		return func(limit int, cursor string) ([]client.Payout, client.Meta, error) {
			page, err := c.api.ListPayouts(ctx, client.ListPayoutsParams{Limit: limit, Cursor: cursor, Status: status})
			if err != nil {
				return nil, client.Meta{}, err
			}
			return page.Items, page.Meta, nil
		}, nil
	})
	choice(cmd, &status, "status", "only those with this `status`", "unseen", "mempool", "included", "confirmed", "failed", "replaced")
	return cmd
}

func payoutStatus(p client.Payout) string {
	if p.IsStuck {
		return p.Status + ", stuck"
	}
	return p.Status
}

func showPayout(c *call, p client.Payout) error {
	return c.show(p, fields{
		{"ID", p.ID}, {"Status", payoutStatus(p)}, {"Replaced by", text(p.ReplacedBy)}, {"Chain", p.ChainGID}, {"Txid", p.Txid},
		{"Block", text(p.BlockHeight)}, {"Reference", text(p.Reference)}, {"From", text(p.FromAddress)}, {"Nonce", text(p.Nonce)},
		{"Spends", strings.Join(p.Spends, ", ")}, {"Registered", when(&p.CreatedAt)},
	})
}
