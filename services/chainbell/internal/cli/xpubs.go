package cli

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/pkg/client"
	"github.com/chainbell/chainbell/services/internal/family"
)

var xpubs = named[client.Xpub]{"xpub", xpubPages, func(x client.Xpub) (string, string) { return x.ID, x.Label }}

func xpubsCommand() *cobra.Command {
	list := table[client.Xpub]{[]string{"ID", "TYPE", "FIRST ADDRESS", "TRACKED", "LABEL"}, func(x client.Xpub) []string {
		return []string{x.ID, x.AddressType, x.FirstAddress, strconv.Itoa(x.ReceiveTracked + x.ChangeTracked), x.Label}
	}}
	var input client.XpubInput
	var gapLimit int
	add := apiCommand(
		"add KEY",
		"Track the addresses of an account's public key or output descriptor",
		cobra.ExactArgs(1),
		func(ctx context.Context, c *call) error {
			input.Value = c.args[0]
			input.GapLimit = ifGiven(c, "gap-limit", gapLimit)
			input.ChainGID = listedChain(input.ChainGID)
			answer, err := c.api.CreateXpub(ctx, input)
			if err != nil {
				return err
			}
			defer c.note(
				"Check that the wallet shows the same first address. To find what it received before now, see `chainbell rescans create --help`.",
			)
			return showXpub(c, answer.Item)
		},
	)
	add.Flags().StringVar(&input.Label, "label", "", "a `label` for the key and its addresses")
	add.Flags().IntVar(&gapLimit, "gap-limit", 1000, "how many addresses to track past the last one used, up to 100,000")
	add.Flags().
		StringVar(&input.ChainGID, "chain", "", "the `chain` whose addresses to derive, by id or as litecoin, dogecoin or \"bitcoin signet\"")
	choice(add, &input.AddressType, "type", "the `type` of address, which an xpub needs: p2pkh, p2sh-p2wpkh, p2wpkh, p2tr, evm or tron",
		"p2pkh", "p2sh-p2wpkh", "p2wpkh", "p2tr", "evm", "tron")

	var raised client.XpubLimitPatch
	update := xpubs.command(
		"update",
		"Raise an extended key's gap limit or next index",
		func(ctx context.Context, c *call, id string) error {
			if raised.GapLimit <= 0 && raised.NextIndex <= 0 {
				return errors.New("give a higher --gap-limit or --next-index")
			}
			answer, err := c.api.UpdateXpub(ctx, id, raised)
			if err != nil {
				return err
			}
			defer c.note("To find what the added addresses received before now, see `chainbell rescans create --help`.")
			return showXpub(c, answer.Item)
		},
	)
	update.Flags().IntVar(&raised.GapLimit, "gap-limit", 0, "how many addresses to track past the last one used, up to 100,000")
	update.Flags().
		IntVar(&raised.NextIndex, "next-index", 0, "the `index` to hand out next, past the addresses that were handed out elsewhere")

	var wanted client.NextAddressInput
	next := xpubs.command(
		"next",
		"Hand out an address that was never handed out or paid",
		func(ctx context.Context, c *call, id string) error {
			answer, err := c.api.NextAddress(ctx, id, wanted)
			if err != nil {
				return err
			}
			return c.show(answer.Item, fields{{"Address", answer.Item.Value}, {"Path", answer.Item.Path}, {"Label", answer.Item.Label}})
		},
	)
	next.Flags().StringVar(&wanted.Label, "label", "", "a `label` for the address; without it, the key's")

	return Parent("xpubs", "Track the addresses of extended public keys", add, next, update,
		list.command("list", "List the extended keys", cobra.NoArgs, xpubPages),
		xpubs.command("show", "Show an extended key, by its label or id", func(ctx context.Context, c *call, id string) error {
			answer, err := c.api.GetXpub(ctx, id)
			if err != nil {
				return err
			}
			return showXpub(c, answer.Item)
		}),
		xpubs.command("remove", "Stop tracking an extended key and its addresses", func(ctx context.Context, c *call, id string) error {
			if err := c.api.DeleteXpub(ctx, id); err != nil {
				return err
			}
			return c.report(nil, "Removed the key and its addresses.")
		}),
	)
}

// listedChain returns the id of a listed chain that is given by name, and any other text as it is.
func listedChain(text string) string {
	name := strings.ReplaceAll(strings.TrimSpace(text), "-", " ")
	for _, chain := range family.Chains() {
		if strings.EqualFold(name, chain.Name) || strings.EqualFold(name, chain.ShortName) {
			return chain.GID
		}
	}
	return text
}

func xpubPages(ctx context.Context, c *call) (pager[client.Xpub], error) {
	return func(limit int, cursor string) ([]client.Xpub, client.Meta, error) {
		page, err := c.api.ListXpubs(ctx, client.ListXpubsParams{Limit: limit, Cursor: cursor})
		if err != nil {
			return nil, client.Meta{}, err
		}
		return page.Items, page.Meta, nil
	}, nil
}

func showXpub(c *call, x client.Xpub) error {
	return c.show(x, fields{
		{
			"ID",
			x.ID,
		},
		{"Label", x.Label},
		{"Key", x.Value},
		{"Type", x.AddressType},
		{"First address", x.FirstAddress},
		{"Gap limit", strconv.Itoa(x.GapLimit)},
		{"Next index", strconv.Itoa(x.NextIndex)},
		{"Receiving addresses", strconv.Itoa(x.ReceiveTracked)},
		{"Change addresses", strconv.Itoa(x.ChangeTracked)},
	})
}
