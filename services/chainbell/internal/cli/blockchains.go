package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/pkg/client"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

func blockchainsCommand() *cobra.Command {
	list := table[client.Blockchain]{[]string{"ID", "NAME", "FAMILY", "CONFIRMED"}, func(b client.Blockchain) []string {
		confirmed := "when final"
		if b.Confirmation.AfterBlocks != nil {
			confirmed = "under " + count(*b.Confirmation.AfterBlocks, "block", "blocks")
		}
		return []string{b.GID, b.Name, b.Family, confirmed}
	}}
	return Parent("blockchains", "See the chains, and mend one after a mistaken head",
		list.command("list", "List the chains", cobra.NoArgs, func(ctx context.Context, c *call) (pager[client.Blockchain], error) {
			return func(limit int, cursor string) ([]client.Blockchain, client.Meta, error) {
				page, err := c.api.ListBlockchains(ctx, client.ListBlockchainsParams{Limit: limit, Cursor: cursor})
				if err != nil {
					return nil, client.Meta{}, err
				}
				return page.Items, page.Meta, nil
			}, nil
		}),
		commandWithKey(catalog.KeyIngest, "tip CHAIN", "Show where a chain stands", cobra.ExactArgs(1), showTip),
		rewindCommand(),
	)
}

func showTip(ctx context.Context, c *call) error {
	answer, err := c.api.GetTip(ctx, c.args[0])
	if err != nil {
		return err
	}
	tip := answer.Item
	height := func(h *int) string {
		if h == nil {
			return ""
		}
		return strconv.Itoa(*h)
	}
	return c.show(tip, fields{
		{"Height", fmt.Sprint(tip.BlockHeight)}, {"Hash", tip.BlockHash}, {"Published", when(&tip.ReceivedAt)},
		{"Linked from", fmt.Sprint(tip.LinkedFrom)}, {"Final", height(tip.FinalizedHeight)}, {"Lowest missing", height(tip.LowestMissingHeight)},
	})
}

func rewindCommand() *cobra.Command {
	var from string
	cmd := commandWithKey(catalog.KeyIngest, "rewind CHAIN --from-height HEIGHT", "Forget a chain's heads from a height up, so that they can be published again",
		cobra.RangeArgs(1, 2), func(ctx context.Context, c *call) error {
			if len(c.args) == 2 && from == "" {
				from = c.args[1]
			}
			if from == "" {
				return errors.New("give --from-height, the lowest height to forget")
			}
			if err := c.api.RewindChain(ctx, c.args[0], client.RewindChainParams{FromHeight: from}); err != nil {
				return err
			}
			return c.report(nil, "Forgot the heads of %s from %s up. Restart its indexer, which goes on from the new tip.", c.args[0], from)
		})
	cmd.Flags().StringVar(&from, "from-height", "", "the lowest `height` to forget")
	return cmd
}
