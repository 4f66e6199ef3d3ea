package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/pkg/client"
	"github.com/chainbell/chainbell/services/chainbell/internal/config"
)

var statuses = []string{"pending", "delivered", "failed", "dead", "held", "cancelled"}

func notificationsCommand() *cobra.Command {
	return Parent("notifications", "See what was sent, and send it again",
		listNotificationsCommand(), replayCommand(),
		apiCommand("show ID", "Show a notification, its attempts and its payload", cobra.ExactArgs(1), showNotification),
		apiCommand("resend ID", "Make one more attempt", cobra.ExactArgs(1), func(ctx context.Context, c *call) error {
			queued, err := c.api.ResendNotification(ctx, c.args[0])
			if err != nil {
				return err
			}
			return c.report(queued, "Queued. For the outcome: chainbell notifications show %s", queued.NotificationID)
		}),
	)
}

func listNotificationsCommand() *cobra.Command {
	var (
		params                client.ListNotificationsParams
		channel, subscription string
	)
	list := table[client.Notification]{
		[]string{"ID", "CREATED", "STATUS", "ATTEMPTS", "ABOUT", "LAST ERROR"},
		func(n client.Notification) []string {
			about := cmp.Or(n.EventType, text(n.Txid))
			if n.IsTest {
				about = "a test"
			}
			return []string{n.ID, when(&n.CreatedAt), n.Status, strconv.Itoa(n.AttemptCount), about, brief(text(n.LastError))}
		},
	}
	cmd := list.command(
		"list",
		"List notifications, newest first",
		cobra.NoArgs,
		func(ctx context.Context, c *call) (_ pager[client.Notification], err error) {
			params.ChannelID, err = channels.findIfGiven(ctx, c, channel)
			if err == nil {
				params.SubscriptionID, err = subscriptions.findIfGiven(ctx, c, subscription)
			}
			return func(limit int, cursor string) ([]client.Notification, client.Meta, error) {
				params.Limit, params.Cursor = limit, cursor
				page, err := c.api.ListNotifications(ctx, params)
				if err != nil {
					return nil, client.Meta{}, err
				}
				return page.Items, page.Meta, nil
			}, err
		},
	)
	channels.flag(cmd, &channel, "only this `channel`'s, by name or id")
	subscriptions.flag(cmd, &subscription, "only this `subscription`'s, by name or id")
	choice(cmd, &params.Status, "status", "only this `status`: pending, delivered, failed, dead, held or cancelled", statuses...)
	choice(
		cmd,
		&params.Kind,
		"kind",
		"`kind` to list: transaction (the default), event for the outbound endpoint's, or any",
		"transaction",
		"event",
		"any",
	)
	cmd.Flags().StringVar(&params.Txid, "txid", "", "only this transaction's, by its `txid`")
	periodFlags(cmd, &params.Since, &params.Until)
	return cmd
}

func showNotification(ctx context.Context, c *call) error {
	answer, err := c.api.GetNotification(ctx, c.args[0])
	if err != nil {
		return err
	}
	n := answer.Item
	out := c.cmd.OutOrStdout()
	err = c.show(n, fields{
		{"ID", n.ID}, {"Status", n.Status}, {"Channel", n.ChannelID}, {"Subscription", text(n.SubscriptionID)},
		{"Chain", text(n.ChainGID)}, {"Txid", text(n.Txid)}, {"Event", n.EventType}, {"Entity", n.EntityID}, {"Created", when(&n.CreatedAt)},
		{"Delivered", when(n.DeliveredAt)}, {"Next attempt", when(n.NextAttemptAt)}, {"Trace", n.TraceID},
	})
	if err != nil || c.asJSON {
		return err
	}
	if len(n.Attempts) > 0 {
		fmt.Fprintln(out)
		if err := attemptTable.print(c, n.Attempts); err != nil {
			return err
		}
	}
	fmt.Fprintln(out)
	return PrintJSON(out, n.Payload)
}

func replayCommand() *cobra.Command {
	var input client.ReplayInput
	cmd := channels.command(
		"replay",
		"Resend a channel's dead notifications, or those with another status",
		func(ctx context.Context, c *call, id string) error {
			answer, err := c.api.ReplayChannel(ctx, id, input)
			if err != nil {
				return err
			}
			return c.report(answer, "Queued %s.", count(answer.Accepted, "notification", "notifications"))
		},
	)
	choice(cmd, &input.Status, "status", "`status` of those to resend; dead by default", statuses...)
	periodFlags(cmd, &input.Since, &input.Until)
	return cmd
}

func periodFlags(cmd *cobra.Command, since, until *time.Time) {
	declare := func(name, usage string, into *time.Time) {
		cmd.Flags().Func(name, usage, func(text string) (err error) {
			*into, err = parseMoment(text, time.Now())
			return err
		})
	}
	declare("since", "only those created from this `time`: 2026-01-31 (UTC), 2026-01-31T09:00:00Z, or an age such as 2h or 7d", since)
	declare("until", "only those created before this `time`", until)
}

func parseMoment(text string, now time.Time) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		at, err := time.Parse(layout, text)
		if err == nil {
			return at, nil
		}
	}
	var age time.Duration
	if config.Duration(&age).Set(text) != nil {
		return time.Time{}, errors.New("must be like 2026-01-31, 2026-01-31T09:00:00Z, 2h or 7d")
	}
	return now.Add(-age), nil
}
