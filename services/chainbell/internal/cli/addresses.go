package cli

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/pkg/client"
	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/addresslist"
)

// importPiece addresses stay under the limit of a request's bytes even if every byte of their labels needs escaping.
const importPiece = 5000

func addressesCommand() *cobra.Command {
	list := table[client.Address]{[]string{"ADDRESS", "ADDED", "LABEL"}, func(a client.Address) []string {
		return []string{a.Value, when(&a.CreatedAt), a.Label}
	}}
	var label string
	add := apiCommand(
		"add ADDRESS...",
		"Track addresses, or give them another label",
		cobra.MinimumNArgs(1),
		func(ctx context.Context, c *call) error {
			return c.reportImport(c.track(ctx, entries(c.args, ifGiven(c, "label", label))))
		},
	)
	add.Flags().StringVar(&label, "label", "", "a `label`, which notifications carry")
	importFile := apiCommand(
		"import FILE",
		"Track the addresses of a CSV file or a plain list, of any size; - is standard input",
		cobra.ExactArgs(1),
		importAddresses,
	)
	importFile.ValidArgsFunction = nil

	return Parent("addresses", "Track the addresses that notifications are about", add, importFile,
		list.command("list", "List the tracked addresses", cobra.NoArgs, addressPages),
		apiCommand("remove ADDRESS...", "Stop tracking addresses", cobra.MinimumNArgs(1), func(ctx context.Context, c *call) error {
			for i, value := range c.args {
				if err := c.api.DeleteAddress(ctx, value); err != nil {
					return fmt.Errorf("removed %d of %d, and stopped at %s: %w", i, len(c.args), value, err)
				}
			}
			return c.report(nil, "Removed %s.", count(len(c.args), "address", "addresses"))
		}),
	)
}

func addressPages(ctx context.Context, c *call) (pager[client.Address], error) {
	return func(limit int, cursor string) ([]client.Address, client.Meta, error) {
		page, err := c.api.ListAddresses(ctx, client.ListAddressesParams{Limit: limit, Cursor: cursor})
		if err != nil {
			return nil, client.Meta{}, err
		}
		return page.Items, page.Meta, nil
	}, nil
}

func entries(addresses []string, label *string) (all []addresslist.Entry) {
	for _, value := range addresses {
		all = append(all, addresslist.Entry{Value: value, Label: label})
	}
	return all
}

func importAddresses(ctx context.Context, c *call) error {
	file, err := c.open(ctx, c.args[0])
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	table, err := addresslist.ReadCSV(data, math.MaxInt, c.addressCheck(ctx))
	if err != nil {
		return fmt.Errorf("nothing was imported from %s:\n%w", file.name, err)
	}
	warning := table.Warning()
	if warning != "" {
		c.note("%s", warning)
	}
	return c.reportImport(c.track(ctx, table.Entries))
}

// addressCheck judges a file's rows as the API will, so that a bad one is named by its line before any is imported.
func (c *call) addressCheck(ctx context.Context) func(string) error {
	byChains := sync.OnceValue(func() func(string) error {
		page, err := c.api.ListBlockchains(ctx, client.ListBlockchainsParams{Limit: 100})
		if err != nil || page.Meta.NextCursor != nil {
			// The key may not list chains. The import itself is judged all the same.
			return address.Check
		}
		var admission address.Admission
		for _, chain := range page.Items {
			admission.AddChain(chain.GID, chain.Family)
		}
		return admission.Check
	})
	return func(text string) error {
		if address.Family(text) != "" {
			return nil
		}
		return byChains()(text)
	}
}

// track sends addresses in pieces that the API takes.
func (c *call) track(ctx context.Context, all []addresslist.Entry) (total client.ImportCounts, _ error) {
	all = addresslist.Distinct(all)
	done := 0
	progress := c.progress()
	for piece := range slices.Chunk(all, importPiece) {
		var input client.ImportInput
		for _, entry := range piece {
			input.Items = append(input.Items, client.AddressInput{Value: entry.Value, Label: entry.Label})
		}
		counts, err := importWithRetry(ctx, c.api, input)
		if err != nil && done > 0 {
			return total, fmt.Errorf("imported %d of %d addresses; it is safe to run this again: %w", done, len(all), err)
		} else if err != nil {
			return total, err
		}
		total.Created, total.Updated, total.Unchanged = total.Created+counts.Created, total.Updated+counts.Updated, total.Unchanged+counts.Unchanged
		total.Unrecognised += counts.Unrecognised
		done += len(piece)
		if done < len(all) {
			progress("%d of %d addresses (%d%%)", done, len(all), done*100/len(all))
		}
	}
	return total, nil
}

// importWithRetry waits out a rate limit or a broker's restart, which a long import may well meet.
func importWithRetry(ctx context.Context, api *client.Client, input client.ImportInput) (*client.ImportCounts, error) {
	once := client.IdempotencyKey(uuid.NewString())
	for attempt := 1; ; attempt++ {
		counts, err := api.ImportAddresses(ctx, input, once)
		if attempt == 8 || status(err) != http.StatusTooManyRequests && status(err) != http.StatusServiceUnavailable {
			return counts, err
		}
		if err := pause(ctx, time.Duration(attempt)*time.Second); err != nil {
			return nil, err
		}
	}
}

func (c *call) reportImport(counts client.ImportCounts, err error) error {
	if err != nil {
		return err
	}
	if counts.Unrecognised > 0 {
		c.note("Tracked as given, though of no family that Chainbell knows: %s.", count(counts.Unrecognised, "address", "addresses"))
	}
	return c.report(counts, "%d added, %d given another label, %d unchanged.", counts.Created, counts.Updated, counts.Unchanged)
}
