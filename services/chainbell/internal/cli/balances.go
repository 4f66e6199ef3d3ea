package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/pkg/client"
)

func balancesCommand() *cobra.Command {
	return Parent("balances", "See what the tracked addresses hold, and check that against the chain",
		listBalancesCommand(), exportBalancesCommand(), totalsCommand(), checkBalancesCommand(), checksCommand(), acceptBalancesCommand())
}

// assetName has the id of an asset that is not listed, since anyone can give a token any symbol.
func assetName(a client.Asset) string {
	if a.IsListed && a.Symbol != nil {
		return *a.Symbol
	}
	return a.GID
}

func wholeUnits(q *client.Quantity) string {
	if q == nil {
		return ""
	}
	return cmp.Or(q.Formatted, q.Base+" base units")
}

func balanceFlags(cmd *cobra.Command, filter *client.ListBalancesParams) *cobra.Command {
	cmd.Flags().StringVar(&filter.ChainGID, "chain", "", "only this `chain`'s, such as eip155:1")
	cmd.Flags().StringVar(&filter.Address, "address", "", "only this `address`'s")
	cmd.Flags().StringVar(&filter.AssetGID, "asset", "", "only those in this `asset`, such as eip155:1/slip44:60")
	choice(cmd, &filter.Status, "status", "only this `status`: unchecked, agrees, differs or unsupported",
		"unchecked", "agrees", "differs", "unsupported")
	cmd.Flags().
		StringVar(&filter.AtHeight, "at-height", "", "the amounts after the block of this `height`; by default the last confirmed one")
	return cmd
}

func listBalancesCommand() *cobra.Command {
	var filter client.ListBalancesParams
	header := []string{"ADDRESS", "LABEL", "CHAIN", "ASSET", "AMOUNT", "STATUS", "DIFFERENCE", "CHECKED AT BLOCK"}
	list := table[client.Balance]{header, func(b client.Balance) []string {
		return []string{
			b.Address, brief(b.Label), b.ChainGID, assetName(b.Asset), wholeUnits(&b.Amount),
			b.Status, wholeUnits((*client.Quantity)(b.Difference)), text(b.CheckedHeight),
		}
	}}
	pages := func(ctx context.Context, c *call) (pager[client.Balance], error) {
		return func(limit int, cursor string) ([]client.Balance, client.Meta, error) {
			filter.Limit = limit
			filter.Cursor = cursor
			page, err := c.api.ListBalances(ctx, filter)
			if err != nil {
				return nil, client.Meta{}, err
			}
			return page.Items, page.Meta, nil
		}, nil
	}
	return balanceFlags(list.command("list", "List the balances, and whether the chain agrees", cobra.NoArgs, pages), &filter)
}

func exportBalancesCommand() *cobra.Command {
	var filter client.ListBalancesParams
	var output string
	cmd := apiCommand("export", "Write the balances as CSV", cobra.NoArgs, func(ctx context.Context, c *call) error {
		return c.writeOutput(output, func(into io.Writer) error { return c.api.ListBalancesCSV(ctx, filter, into) })
	})
	cmd.Flags().
		StringVarP(&output, "output", "o", "", "the `file` to write, which appears only once it is whole; standard output by default")
	return balanceFlags(cmd, &filter)
}

func totalsCommand() *cobra.Command {
	var chain string
	header := []string{"CHAIN", "ASSET", "AMOUNT", "AT BLOCK", "BALANCES", "AGREE", "DIFFER", "UNCHECKED", "UNSUPPORTED"}
	list := table[client.BalanceTotal]{header, func(t client.BalanceTotal) []string {
		return []string{
			t.ChainGID, assetName(t.Asset), wholeUnits(&t.Amount), text(t.BlockHeight),
			text(&t.Balances), text(&t.Agreeing), text(&t.Differing), text(&t.Unchecked), text(&t.Unsupported),
		}
	}}
	pages := func(ctx context.Context, c *call) (pager[client.BalanceTotal], error) {
		return func(limit int, cursor string) ([]client.BalanceTotal, client.Meta, error) {
			page, err := c.api.ListBalanceTotals(ctx, client.ListBalanceTotalsParams{Limit: limit, Cursor: cursor, ChainGID: chain})
			if err != nil {
				return nil, client.Meta{}, err
			}
			return page.Items, page.Meta, nil
		}, nil
	}
	cmd := list.command("totals", "List the sum for each asset, and how many balances differ", cobra.NoArgs, pages)
	cmd.Flags().StringVar(&chain, "chain", "", "only this `chain`'s, such as eip155:1")
	return cmd
}

func acceptBalancesCommand() *cobra.Command {
	var input client.AcceptBalancesInput
	var address, asset string
	const short = "Take the chain's figure as the new start of the balances that differ"
	cmd := apiCommand("accept --chain CHAIN --note NOTE", short, cobra.NoArgs, func(ctx context.Context, c *call) error {
		input.Address = ifGiven(c, "address", address)
		input.AssetGID = ifGiven(c, "asset", asset)
		answer, err := c.api.AcceptBalances(ctx, input)
		if err != nil {
			return err
		}
		if answer.Accepted == 0 {
			return c.report(answer, "None of those balances differs. One that is unchecked needs `chainbell balances check` first.")
		}
		return c.report(answer, "Accepted the chain's figure for %s.", count(answer.Accepted, "balance", "balances"))
	})
	cmd.Flags().StringVar(&input.ChainGID, "chain", "", "the `chain`, such as eip155:1")
	cmd.Flags().StringVar(&address, "address", "", "only this `address`'s")
	cmd.Flags().StringVar(&asset, "asset", "", "only those in this `asset`, such as eip155:1/slip44:60")
	cmd.Flags().StringVar(&input.Note, "note", "", "the `reason`, which is kept with each balance and in the audit log")
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("chain"), cmd.MarkFlagRequired("note")))
	return cmd
}

func checkBalancesCommand() *cobra.Command {
	var input client.BalanceCheckInput
	var wait bool
	const short = "Have the chain's indexer look up every tracked address now"
	cmd := apiCommand("check --chain CHAIN", short, cobra.NoArgs, func(ctx context.Context, c *call) error {
		answer, err := c.api.CreateBalanceCheck(ctx, input)
		if err != nil {
			return err
		}
		check := answer.Item
		if !wait {
			return showCheck(c, check)
		}
		check, err = awaitCheck(ctx, c, check)
		if err != nil {
			return err
		}
		if err := showCheck(c, check); err != nil {
			return err
		}
		return faultsOf(check)
	})
	cmd.Flags().StringVar(&input.ChainGID, "chain", "", "the `chain`, such as eip155:1")
	cmd.Flags().StringSliceVar(&input.AssetGIDs, "asset", nil,
		"this `asset`, in the place of the coin, the listed tokens and those that filters name; may be repeated")
	cmd.Flags().BoolVar(&wait, "wait", false, "wait for the end, and exit 1 on any difference, failed look-up or unread gap")
	cobra.CheckErr(cmd.MarkFlagRequired("chain"))
	return cmd
}

func awaitCheck(ctx context.Context, c *call, check client.BalanceCheck) (client.BalanceCheck, error) {
	progress := c.progress()
	for check.FinishedAt == nil {
		if err := pause(ctx, 500*time.Millisecond); err != nil {
			return check, fmt.Errorf("the check %s goes on: %w", check.ID, err)
		}
		answer, err := c.api.GetBalanceCheck(ctx, check.ID)
		if err != nil {
			return check, fmt.Errorf("the check %s goes on: %w", check.ID, err)
		}
		check = answer.Item
		progress("%s addresses, %d checked, %d differ. %s", addressesRead(check), check.Checked, check.Differences, text(check.Waiting))
	}
	return check, nil
}

// faultsOf names all that keeps a check from proving the balances.
func faultsOf(check client.BalanceCheck) error {
	var faults []error
	if check.Status == "cancelled" {
		faults = append(faults, errors.New("the check was cancelled"))
	}
	if check.Differences > 0 {
		faults = append(
			faults,
			fmt.Errorf("%s from the chain; `chainbell balances list --status differs` has those that no rescan has mended",
				count(check.Differences, "balance differed", "balances differed")),
		)
	}
	if check.Failed > 0 {
		faults = append(faults, fmt.Errorf("%s failed: %s", count(check.Failed, "look-up", "look-ups"), text(check.Error)))
	}
	if check.Checked == 0 && check.Unsupported > 0 {
		faults = append(faults, errors.New("nothing was compared, since the node can give none of these balances"))
	}
	for _, gap := range check.Gaps {
		if gap.Reason == "unread" {
			faults = append(faults, fmt.Errorf("blocks %d to %d are unread", gap.FromHeight, gap.ToHeight))
		}
	}
	return errors.Join(faults...)
}

func addressesRead(check client.BalanceCheck) string {
	return fmt.Sprintf("%d of %d", check.AddressesRead, check.AddressesTotal)
}

func showCheck(c *call, check client.BalanceCheck) error {
	var gaps []string
	for _, gap := range check.Gaps {
		gaps = append(gaps, fmt.Sprintf("%d to %d (%s)", gap.FromHeight, gap.ToHeight, gap.Reason))
	}
	return c.show(check, fields{
		{"ID", check.ID}, {"Chain", check.ChainGID}, {"Assets", strings.Join(check.AssetGIDs, ", ")}, {"Status", check.Status},
		{"Addresses", addressesRead(check)}, {"Checked", strconv.Itoa(check.Checked)}, {"Differences", strconv.Itoa(check.Differences)},
		{"Failed", strconv.Itoa(check.Failed)}, {"Unsupported", strconv.Itoa(check.Unsupported)},
		{"Gaps", cmp.Or(strings.Join(gaps, ", "), "none")}, {"Waiting", text(check.Waiting)}, {"Error", text(check.Error)},
		{"Created", when(&check.CreatedAt)}, {"Finished", when(check.FinishedAt)},
	})
}

func checksCommand() *cobra.Command {
	header := []string{"ID", "CREATED", "CHAIN", "STATUS", "ADDRESSES", "CHECKED", "DIFFERENCES", "NOTE"}
	list := table[client.BalanceCheck]{header, func(check client.BalanceCheck) []string {
		return []string{
			check.ID, when(&check.CreatedAt), check.ChainGID, check.Status, addressesRead(check),
			text(&check.Checked), text(&check.Differences), brief(text(cmp.Or(check.Error, check.Waiting))),
		}
	}}
	return Parent("checks", "See and stop the checks that were asked for",
		list.command("list", "List the checks", cobra.NoArgs, func(ctx context.Context, c *call) (pager[client.BalanceCheck], error) {
			return func(limit int, cursor string) ([]client.BalanceCheck, client.Meta, error) {
				page, err := c.api.ListBalanceChecks(ctx, client.ListBalanceChecksParams{Limit: limit, Cursor: cursor})
				if err != nil {
					return nil, client.Meta{}, err
				}
				return page.Items, page.Meta, nil
			}, nil
		}),
		apiCommand("show ID", "Show a check's progress", cobra.ExactArgs(1), func(ctx context.Context, c *call) error {
			answer, err := c.api.GetBalanceCheck(ctx, c.args[0])
			if err != nil {
				return err
			}
			return showCheck(c, answer.Item)
		}),
		apiCommand("cancel ID", "Stop a check; what it has compared stays", cobra.ExactArgs(1), func(ctx context.Context, c *call) error {
			if err := c.api.CancelBalanceCheck(ctx, c.args[0]); err != nil {
				return err
			}
			return c.report(nil, "The check is over.")
		}),
	)
}
