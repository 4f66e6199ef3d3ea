package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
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
	return Parent("blockchains", "See the chains and what has been read of them, and mend one",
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
		apiCommand("coverage CHAIN", "Show which of a chain's blocks have been read", cobra.ExactArgs(1), showCoverage),
		rewindCommand(),
		skipCommand(),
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
		{"Linked from", fmt.Sprint(tip.LinkedFrom)}, {"Final", height(tip.FinalizedHeight)},
		{"Confirmed", height(tip.ConfirmedHeight)}, {"Lowest unread", height(tip.LowestMissingHeight)},
	})
}

func showCoverage(ctx context.Context, c *call) error {
	answer, err := c.api.GetCoverage(ctx, c.args[0])
	if err != nil {
		return err
	}
	return printCoverage(c, answer.Item)
}

func printCoverage(c *call, coverage *client.Coverage) error {
	if coverage == nil {
		return c.report(coverage, "No block of %s has been read yet.", c.args[0])
	}
	shown := fields{{"From", strconv.Itoa(coverage.FromHeight)}, {"To", strconv.Itoa(coverage.ToHeight)}}
	for _, g := range coverage.Gaps {
		shown = append(shown, fields{{"Gap", fmt.Sprintf("%d to %d, %s", g.FromHeight, g.ToHeight, g.Reason)}}...)
	}
	if len(coverage.Gaps) == 0 {
		shown = append(shown, fields{{"Gaps", "none"}}...)
	}
	return c.show(coverage, shown)
}

func skipCommand() *cobra.Command {
	var from, to string
	skip := func(ctx context.Context, c *call) error {
		first, fromErr := strconv.Atoi(from)
		last, toErr := strconv.Atoi(to)
		if fromErr != nil || toErr != nil {
			return errors.New("give --from and --to, the first and the last height to give up on, in decimal digits")
		}
		answer, err := c.api.SkipBlocks(ctx, c.args[0], client.Heights{FromHeight: first, ToHeight: last})
		if err != nil {
			return err
		}
		// A gap that is still unread will be skipped once the producer has caught up.
		isInRange := func(g client.Gap) bool { return g.Reason != "no_traces" && g.FromHeight <= last && first <= g.ToHeight }
		if answer.Item == nil || !slices.ContainsFunc(answer.Item.Gaps, isInRange) {
			return fmt.Errorf(
				"no block from %d to %d is unread, so nothing was skipped; see `chainbell blockchains coverage %s`",
				first,
				last,
				c.args[0],
			)
		}
		defer c.note("Deposits in skipped blocks are not notified. Tenants see the gap in the chain's coverage.")
		return printCoverage(c, answer.Item)
	}
	cmd := commandWithKey(catalog.KeyIngest, "skip CHAIN --from HEIGHT --to HEIGHT", "Give up on unread blocks", cobra.ExactArgs(1), skip)
	cmd.Flags().StringVar(&from, "from", "", "the first `height` to give up on")
	cmd.Flags().StringVar(&to, "to", "", "the last `height` to give up on")
	return cmd
}

func rewindCommand() *cobra.Command {
	var from string
	cmd := commandWithKey(
		catalog.KeyIngest,
		"rewind CHAIN --from-height HEIGHT",
		"Forget a chain's heads from a height up, so that they can be published again",
		cobra.RangeArgs(1, 2),
		func(ctx context.Context, c *call) error {
			if len(c.args) == 2 && from == "" {
				from = c.args[1]
			}
			if from == "" {
				return errors.New("give --from-height, the lowest height to forget")
			}
			if err := c.api.RewindChain(ctx, c.args[0], client.RewindChainParams{FromHeight: from}); err != nil {
				return err
			}
			return c.report(nil, "Forgot the heads of %s from %s up. Its indexer publishes them again.", c.args[0], from)
		},
	)
	cmd.Flags().StringVar(&from, "from-height", "", "the lowest `height` to forget")
	return cmd
}
