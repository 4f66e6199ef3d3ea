package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/pkg/client"
)

func rescansCommand() *cobra.Command {
	list := table[client.Rescan]{
		[]string{"ID", "CREATED", "CHAIN", "OF", "STATUS", "READ", "FOUND", "NOTE"},
		func(r client.Rescan) []string {
			return []string{
				r.ID,
				when(&r.CreatedAt),
				r.ChainGID,
				rescanTarget(r),
				r.Status,
				blocksRead(r),
				strconv.Itoa(r.Found),
				brief(text(cmp.Or(r.Error, r.Waiting))),
			}
		},
	}
	return Parent("rescans", "Find deposits that were made before their address was tracked", createRescanCommand(),
		list.command("list", "List the rescans", cobra.NoArgs, func(ctx context.Context, c *call) (pager[client.Rescan], error) {
			return func(limit int, cursor string) ([]client.Rescan, client.Meta, error) {
				page, err := c.api.ListRescans(ctx, client.ListRescansParams{Limit: limit, Cursor: cursor})
				if err != nil {
					return nil, client.Meta{}, err
				}
				return page.Items, page.Meta, nil
			}, nil
		}),
		apiCommand("show ID", "Show a rescan's progress", cobra.ExactArgs(1), func(ctx context.Context, c *call) error {
			answer, err := c.api.GetRescan(ctx, c.args[0])
			if err != nil {
				return err
			}
			return showRescan(c, answer.Item)
		}),
		apiCommand("cancel ID", "Stop a rescan; what it has found stays", cobra.ExactArgs(1), func(ctx context.Context, c *call) error {
			if err := c.api.CancelRescan(ctx, c.args[0]); err != nil {
				return err
			}
			return c.report(nil, "The rescan is over.")
		}),
	)
}

func createRescanCommand() *cobra.Command {
	var (
		input    client.RescanInput
		from, to int
		wait     bool
	)
	cmd := apiCommand(
		"create --chain CHAIN {--txid TXID | --from HEIGHT --to HEIGHT}",
		"Have the chain's indexer read a transaction or some blocks again",
		cobra.NoArgs,
		func(ctx context.Context, c *call) error {
			input.FromHeight = ifGiven(c, "from", from)
			input.ToHeight = ifGiven(c, "to", to)
			answer, err := c.api.CreateRescan(ctx, input)
			if err != nil {
				return err
			}
			for _, warning := range answer.Warnings {
				c.note("Warning: %s", warning)
			}
			r := answer.Item
			progress := c.progress()
			for wait && r.FinishedAt == nil {
				err = pause(ctx, 500*time.Millisecond)
				if err == nil {
					answer, err = c.api.GetRescan(ctx, r.ID)
				}
				if err != nil {
					return fmt.Errorf("the rescan %s goes on: %w", r.ID, err)
				}
				r = answer.Item
				progress("%s blocks, %d found. %s", blocksRead(r), r.Found, text(r.Waiting))
			}
			if err := showRescan(c, r); err != nil || !wait || r.Status == "done" {
				return err
			}
			return fmt.Errorf("the rescan ended as %s", r.Status)
		},
	)
	cmd.Flags().StringVar(&input.ChainGID, "chain", "", "the `chain`, such as eip155:1")
	cmd.Flags().StringVar(&input.Txid, "txid", "", "one mined transaction, by its `txid`")
	cmd.Flags().IntVar(&from, "from", 0, "the first block's `height`")
	cmd.Flags().IntVar(&to, "to", 0, "the last block's `height`, for up to 100,000 in all")
	cmd.Flags().StringSliceVar(&input.Addresses, "address", nil, "only transactions on this tracked `address`; may be repeated")
	cmd.Flags().BoolVar(&wait, "wait", false, "wait for the end, and exit 1 unless it is done")
	cobra.CheckErr(cmd.MarkFlagRequired("chain"))
	return cmd
}

func rescanTarget(r client.Rescan) string {
	return cmp.Or(text(r.Txid), "blocks "+text(r.FromHeight)+" to "+text(r.ToHeight))
}

func blocksRead(r client.Rescan) string { return fmt.Sprintf("%d of %d", r.BlocksRead, r.BlocksTotal) }

func showRescan(c *call, r client.Rescan) error {
	return c.show(r, fields{
		{"ID", r.ID}, {"Chain", r.ChainGID}, {"Of", rescanTarget(r)}, {"Addresses", strings.Join(r.Addresses, ", ")}, {"Status", r.Status},
		{"Blocks read", blocksRead(r)}, {"Found", strconv.Itoa(r.Found)}, {"Waiting", text(r.Waiting)}, {"Error", text(r.Error)},
		{"Created", when(&r.CreatedAt)}, {"Finished", when(r.FinishedAt)},
	})
}
