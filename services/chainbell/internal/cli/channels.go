package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/pkg/client"
)

func channelsCommand() *cobra.Command {
	list := table[client.Channel]{[]string{"ID", "NAME", "STATUS", "VERSION", "URL"}, func(ch client.Channel) []string {
		return []string{ch.ID, ch.Name, channelStatus(ch), ch.Config.PayloadVersion, ch.Destination}
	}}
	logs := attemptTable.command("logs CHANNEL", "List a channel's attempts", cobra.ExactArgs(1), attemptPages)
	logs.ValidArgsFunction = channels.complete
	return Parent(
		"channels",
		"Set up the endpoints that notifications go to",
		createChannelCommand(),
		updateChannelCommand(),
		testChannelCommand(),
		rotateCommand(),
		logs,
		list.command("list", "List the channels", cobra.NoArgs, channelPages),
		showChannelCommand("show", "Show a channel", (*client.Client).GetChannel),
		enableChannelCommand(),
		showChannelCommand("disable", "Disable a channel; its notifications are held", (*client.Client).DisableChannel),
		channels.command(
			"delete",
			"Delete a channel, and cancel its unfinished notifications",
			func(ctx context.Context, c *call, id string) error {
				if err := c.api.DeleteChannel(ctx, id); err != nil {
					return err
				}
				return c.report(nil, "Deleted the channel %s.", id)
			},
		),
	)
}

func channelPages(ctx context.Context, c *call) (pager[client.Channel], error) {
	return func(limit int, cursor string) ([]client.Channel, client.Meta, error) {
		page, err := c.api.ListChannels(ctx, client.ListChannelsParams{Limit: limit, Cursor: cursor})
		if err != nil {
			return nil, client.Meta{}, err
		}
		return page.Items, page.Meta, nil
	}, nil
}

func showChannelCommand(
	verb, short string,
	do func(*client.Client, context.Context, string, ...client.CallOption) (*client.ChannelItem, error),
) *cobra.Command {
	return channels.command(verb, short, func(ctx context.Context, c *call, id string) error {
		answer, err := do(c.api, ctx, id)
		if err != nil {
			return err
		}
		return c.show(answer.Item, channelFields(answer.Item))
	})
}

func enableChannelCommand() *cobra.Command {
	var replay bool
	cmd := channels.command("enable", "Enable a channel, and send what it held", func(ctx context.Context, c *call, id string) error {
		answer, err := c.api.EnableChannel(ctx, id)
		if err != nil {
			return err
		}
		if replay {
			replayed, err := c.api.ReplayChannel(ctx, id, client.ReplayInput{})
			if err != nil {
				return fmt.Errorf("the channel is enabled, but the replay failed: %w", err)
			}
			defer c.note("Replaying %s.", count(replayed.Accepted, "dead notification", "dead notifications"))
		} else {
			dead, err := c.api.ListNotifications(ctx, client.ListNotificationsParams{ChannelID: id, Status: "dead"})
			if err == nil &&
				slices.ContainsFunc(dead.Items, func(n client.Notification) bool { return !n.IsTest }) {
				defer c.note("It has dead notifications, which are sent only by a replay: chainbell channels enable %s --replay", id)
			}
		}
		return c.show(answer.Item, channelFields(answer.Item))
	})
	cmd.Flags().BoolVar(&replay, "replay", false, "also send its dead notifications again")
	return cmd
}

func channelStatus(ch client.Channel) string {
	if ch.DisabledReason != nil {
		return ch.Status + " (" + *ch.DisabledReason + ")"
	}
	return ch.Status
}

func channelFields(ch client.Channel) fields {
	return slices.Concat(fields{{"ID", ch.ID}, {"Name", ch.Name}, {"Status", channelStatus(ch)}}, destinationFields(ch), fields{
		{"Payload version", ch.Config.PayloadVersion},
		{"Max attempts", strconv.Itoa(ch.Config.MaxAttempts)},
		{"Max in flight", strconv.Itoa(ch.Config.MaxInFlight)},
		{"Rate limit", text(ch.Config.RateLimit)},
		{"Headers", strings.Join(slices.Sorted(maps.Keys(ch.Config.Headers)), ", ")},
		{
			"Extra signatures",
			strings.Join(ch.Config.ExtraSignatures, ", "),
		},
		{"TLS", tlsText(ch.Config.TLS)},
		{"OAuth token URL", ch.Config.OAuth2.TokenURL},
		{"Created", when(&ch.CreatedAt)},
	})
}

func secretFields(secret, standard string) fields {
	return fields{{"Secret (shown once)", secret}, {"Standard Webhooks form", standard}}
}

func rotateCommand() *cobra.Command {
	var finish bool
	cmd := channels.command(
		"rotate",
		"Make a new signing secret; the old one signs too for 24 hours",
		func(ctx context.Context, c *call, id string) error {
			if finish {
				if err := c.api.DeletePreviousWebhookSecret(ctx, id); err != nil {
					return err
				}
				return c.report(nil, "Only the current secret signs now.")
			}
			rotated, err := c.api.RotateWebhookSecret(ctx, id)
			if err != nil {
				return err
			}
			shown := secretFields(rotated.WebhookSecret, rotated.StandardWebhookSecret)
			previous := rotated.Item.Previous
			if previous != nil {
				shown = append(shown, [2]string{"The old one signs until", when(&previous.ExpiresAt)})
			}
			return c.show(rotated, shown)
		},
	)
	cmd.Flags().BoolVar(&finish, "finish", false, "make no new secret, but stop signing with the old one now")
	return cmd
}
