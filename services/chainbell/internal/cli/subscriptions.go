package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/pkg/client"
)

func subscriptionsCommand() *cobra.Command {
	list := table[client.Subscription]{
		[]string{"ID", "NAME", "CHANNEL", "TRIGGER", "ENABLED", "FILTER"},
		func(s client.Subscription) []string {
			return []string{s.ID, s.Name, s.ChannelID, triggerText(s.Trigger), strconv.FormatBool(s.Enabled), filterText(s.Filter)}
		},
	}
	toggle := func(verb, short string, enabled bool) *cobra.Command {
		return subscriptions.command(verb, short, func(ctx context.Context, c *call, id string) error {
			return c.showSubscription(c.api.UpdateSubscription(ctx, id, client.SubscriptionPatch{Enabled: &enabled}))
		})
	}
	return Parent("subscriptions", "Choose which transactions go to a channel, and when",
		createSubscriptionCommand(), updateSubscriptionCommand(),
		list.command("list", "List the subscriptions", cobra.NoArgs, subscriptionPages),
		subscriptions.command("show", "Show a subscription", func(ctx context.Context, c *call, id string) error {
			return c.showSubscription(c.api.GetSubscription(ctx, id))
		}),
		toggle("enable", "Enable a subscription", true),
		toggle("disable", "Disable a subscription; nothing is held for it", false),
		subscriptions.command("delete", "Delete a subscription", func(ctx context.Context, c *call, id string) error {
			if err := c.api.DeleteSubscription(ctx, id); err != nil {
				return err
			}
			return c.report(nil, "Deleted the subscription %s.", id)
		}),
	)
}

func subscriptionPages(ctx context.Context, c *call) (pager[client.Subscription], error) {
	return func(limit int, cursor string) ([]client.Subscription, client.Meta, error) {
		page, err := c.api.ListSubscriptions(ctx, client.ListSubscriptionsParams{Limit: limit, Cursor: cursor})
		if err != nil {
			return nil, client.Meta{}, err
		}
		return page.Items, page.Meta, nil
	}, nil
}

func (c *call) showSubscription(answer *client.SubscriptionItem, err error) error {
	if err != nil {
		return err
	}
	for _, warning := range answer.Warnings {
		c.note("Warning: %s", warning)
		field, rest, _ := strings.Cut(warning, ": ")
		if strings.HasPrefix(field, "filter.addresses") && strings.HasSuffix(rest, "tracks it") {
			c.note("  chainbell addresses add %s", strings.Fields(rest)[0])
		}
	}
	s := answer.Item
	return c.show(s, fields{
		{
			"ID",
			s.ID,
		},
		{"Name", s.Name},
		{"Channel", s.ChannelID},
		{"Trigger", triggerText(s.Trigger)},
		{"Enabled", strconv.FormatBool(s.Enabled)},
		{
			"Chains",
			strings.Join(s.Filter.ChainGIDs, ", "),
		},
		{"Addresses", cmp.Or(strings.Join(s.Filter.Addresses, ", "), "all that are tracked")},
		{"Assets", strings.Join(s.Filter.AssetGIDs, ", ")},
		{"Direction", s.Filter.Direction},
		{"Min amount", s.Filter.MinAmount},
		{"Min amounts", minAmountsText(s.Filter.MinAmounts)},
		{"Entry kinds", strings.Join(s.Filter.EntryKinds, ", ")},
		{"Only successful", strconv.FormatBool(s.Filter.OnlySuccessful)},
		{"Event types", strings.Join(s.Filter.EventTypes, ", ")},
		{"Internal too", strconv.FormatBool(s.Filter.Internal)},
		{"Created", when(&s.CreatedAt)},
	})
}

func minAmountsText(amounts map[string]string) string {
	var pairs []string
	for _, asset := range slices.Sorted(maps.Keys(amounts)) {
		pairs = append(pairs, asset+"="+amounts[asset])
	}
	return strings.Join(pairs, ", ")
}

func triggerText(t client.Trigger) string {
	if t.AfterBlocks != nil && *t.AfterBlocks > 0 {
		return fmt.Sprint(t.Kind, "+", *t.AfterBlocks)
	}
	return t.Kind
}

func filterText(f client.Filter) string {
	var parts []string
	add := func(set bool, part string) {
		if set {
			parts = append(parts, part)
		}
	}
	add(len(f.ChainGIDs) > 0, count(len(f.ChainGIDs), "chain", "chains"))
	add(len(f.Addresses) > 0, count(len(f.Addresses), "address", "addresses"))
	add(len(f.AssetGIDs) > 0, count(len(f.AssetGIDs), "asset", "assets"))
	add(f.Direction != "", f.Direction)
	add(f.MinAmount != "", "at least "+f.MinAmount)
	add(len(f.MinAmounts) > 0, count(len(f.MinAmounts), "minimum", "minimums"))
	add(len(f.EntryKinds) > 0, count(len(f.EntryKinds), "entry kind", "entry kinds"))
	add(f.OnlySuccessful, "successful")
	add(f.Internal, "internal too")
	add(len(f.EventTypes) > 0, count(len(f.EventTypes), "event type", "event types"))
	return cmp.Or(strings.Join(parts, ", "), "none")
}

// selection is a trigger and a filter, as flags.
type selection struct {
	kind        string
	afterBlocks int
	filter      client.Filter
}

func (s *selection) declare(cmd *cobra.Command) {
	flags := cmd.Flags()
	choice(
		cmd,
		&s.kind,
		"trigger",
		"`when` to notify: deposit (each confirmed or reversed one), mempool, block, network (when confirmed), orphaned, dropped or event",
		"deposit",
		"mempool",
		"block",
		"network",
		"orphaned",
		"dropped",
		"event",
	)
	flags.IntVar(&s.afterBlocks, "after-blocks", 0, "with the block trigger, blocks on top of the transaction's own")
	flags.StringSliceVar(&s.filter.Addresses, "address", nil, "only these `addresses`, not all that are tracked")
	flags.StringSliceVar(&s.filter.ChainGIDs, "chain", nil, "only these `chains`, such as eip155:1")
	flags.StringSliceVar(&s.filter.AssetGIDs, "asset", nil, "only these `assets`, such as eip155:1/slip44:60")
	choice(cmd, &s.filter.Direction, "direction", "only this `direction`: in or out", "in", "out")
	flags.StringVar(&s.filter.MinAmount, "min-amount", "", "the least `amount`, in base units of the one --asset")
	flags.StringToStringVar(
		&s.filter.MinAmounts,
		"min-amounts",
		nil,
		"only these assets, each from its least amount in base units, as `ASSET=AMOUNT`",
	)
	flags.StringSliceVar(&s.filter.EntryKinds, "entry-kind", nil, "only these `kinds` of entry, such as token_transfer")
	flags.BoolVar(&s.filter.OnlySuccessful, "only-successful", false, "leave out failed transactions")
	flags.BoolVar(&s.filter.Internal, "internal", false, "with the deposit trigger, also those from the project's own addresses")
	flags.StringSliceVar(&s.filter.EventTypes, "event-type", nil, "with the event trigger, only these `types`")
}

func (s *selection) subscription(c *call, name, channelID string) client.SubscriptionInput {
	trigger := client.Trigger{Kind: cmp.Or(s.kind, "block"), AfterBlocks: ifGiven(c, "after-blocks", s.afterBlocks)}
	return client.SubscriptionInput{Name: name, ChannelID: channelID, Trigger: trigger, Filter: s.filter}
}

type subscriptionFlags struct {
	selection
	name, channel string
}

func (f *subscriptionFlags) declare(cmd *cobra.Command) {
	f.selection.declare(cmd)
	cmd.Flags().StringVar(&f.name, "name", "", "a `name`, by which other commands can find it")
	channels.flag(cmd, &f.channel, "name or id of the `channel` to notify")
}

// defaultTrigger is one that is safe to credit on, unless the flags ask for what that can't give.
func (f *subscriptionFlags) defaultTrigger(ctx context.Context, c *call, channelID string) (string, error) {
	if c.given("after-blocks") || f.filter.Direction == "out" {
		return "block", nil
	}
	channel, err := c.api.GetChannel(ctx, channelID)
	switch {
	case status(err) == http.StatusForbidden:
		// If it is a v1 channel after all, the refusal says so.
		return "deposit", nil
	case err != nil:
		return "", fmt.Errorf("--channel: %w", err)
	case channel.Item.Config.PayloadVersion == "v1":
		return "network", nil
	}
	return "deposit", nil
}

func createSubscriptionCommand() *cobra.Command {
	var f subscriptionFlags
	cmd := apiCommand("create --channel CHANNEL", "Create a subscription", cobra.NoArgs, func(ctx context.Context, c *call) error {
		channelID, err := channels.find(ctx, c, f.channel)
		if err != nil {
			return fmt.Errorf("--channel: %w", err)
		}
		if f.kind == "" {
			f.kind, err = f.defaultTrigger(ctx, c, channelID)
			if err != nil {
				return err
			}
		}
		return c.showSubscription(c.api.CreateSubscription(ctx, f.subscription(c, f.name, channelID)))
	})
	cmd.Long = "Create a subscription. The default trigger is deposit, or network on a v1 channel.\n" +
		"With --after-blocks or --direction out it is block."
	f.declare(cmd)
	return cmd
}

func updateSubscriptionCommand() *cobra.Command {
	var f subscriptionFlags
	cmd := subscriptions.command(
		"update",
		"Change the settings given; an empty value removes a filter",
		func(ctx context.Context, c *call, id string) error {
			channelID, err := channels.findIfGiven(ctx, c, f.channel)
			if err != nil {
				return fmt.Errorf("--channel: %w", err)
			}
			// An asset that is given no amount leaves the list.
			minAmounts := map[string]*string{}
			for asset, least := range f.filter.MinAmounts {
				minAmounts[asset] = nil
				if least != "" {
					minAmounts[asset] = &least
				}
			}
			patch := client.SubscriptionPatch{
				Name: ifGiven(c, "name", f.name), ChannelID: channelID,
				Trigger: client.TriggerPatch{Kind: f.kind, AfterBlocks: ifGiven(c, "after-blocks", f.afterBlocks)},
				Filter: client.FilterPatch{
					Addresses: ifGiven(c, "address", f.filter.Addresses),
					ChainGIDs: ifGiven(c, "chain", f.filter.ChainGIDs),
					AssetGIDs: ifGiven(
						c,
						"asset",
						f.filter.AssetGIDs,
					),
					Direction:      f.filter.Direction,
					MinAmount:      ifGiven(c, "min-amount", f.filter.MinAmount),
					MinAmounts:     ifGiven(c, "min-amounts", minAmounts),
					EntryKinds:     ifGiven(c, "entry-kind", f.filter.EntryKinds),
					OnlySuccessful: ifGiven(c, "only-successful", f.filter.OnlySuccessful),
					EventTypes:     ifGiven(c, "event-type", f.filter.EventTypes),
					Internal:       ifGiven(c, "internal", f.filter.Internal),
				},
			}
			var unset []client.CallOption
			if f.kind != "" && !c.given("after-blocks") {
				unset = append(unset, client.Unset("trigger", "after_blocks"))
			}
			if c.given("direction") && f.filter.Direction == "" {
				unset = append(unset, client.Unset("filter", "direction"))
			}
			if c.given("min-amount") && f.filter.MinAmount == "" {
				unset = append(unset, client.Unset("filter", "min_amount"))
			}
			if patch == (client.SubscriptionPatch{}) && unset == nil {
				return errors.New("give something to change, such as --trigger; see `chainbell subscriptions update --help`")
			}
			return c.showSubscription(c.api.UpdateSubscription(ctx, id, patch, unset...))
		},
	)
	f.declare(cmd)
	return cmd
}
