package cli

import (
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/pkg/client"
)

func outboundCommand() *cobra.Command {
	var types []string
	set := apiCommand(
		"set URL",
		"Set the endpoint's URL and types, in place of any earlier ones; a new URL gets a new secret",
		cobra.ExactArgs(1),
		func(ctx context.Context, c *call) error {
			return c.showOutbound(c.api.PutOutbound(ctx, client.OutboundInput{URL: c.args[0], SubscribedEventTypes: types}))
		},
	)
	set.Flags().StringSliceVar(&types, "event-type", nil, "only these `types`, not all")
	return Parent(
		"outbound",
		"Set up the project's outbound endpoint, and see its deliveries",
		set,
		deliveriesCommand(),
		replayDeliveriesCommand(),
		apiCommand(
			"show",
			"Show the endpoint",
			cobra.NoArgs,
			func(ctx context.Context, c *call) error { return c.showOutbound(c.api.GetOutbound(ctx)) },
		),
		apiCommand(
			"delete",
			"End the endpoint, and cancel its unfinished deliveries",
			cobra.NoArgs,
			func(ctx context.Context, c *call) error {
				if err := c.api.DeleteOutbound(ctx); err != nil {
					return err
				}
				return c.report(nil, "The project has no outbound endpoint now.")
			},
		),
	)
}

func (c *call) showOutbound(o *client.Outbound, err error) error {
	if err != nil {
		return err
	}
	types := "all"
	if o.SubscribedEventTypes != nil {
		types = strings.Join(*o.SubscribedEventTypes, ", ")
	}
	return c.show(
		o,
		fields{
			{"Set up", strconv.FormatBool(o.IsConfigured)},
			{"URL", text(o.URL)},
			{"Event types", types},
			{"Secret (shown once)", text(o.SigningSecret)},
		},
	)
}

func deliveriesCommand() *cobra.Command {
	var q client.ListDeliveriesParams
	list := table[client.Delivery]{
		[]string{"ID", "CREATED", "STATUS", "ATTEMPTS", "TYPE", "ENTITY", "EVENT ID"},
		func(d client.Delivery) []string {
			return []string{d.ID, when(&d.CreatedAt), d.Status, strconv.Itoa(d.AttemptCount), d.EventType, d.EntityID, text(d.EventID)}
		},
	}
	cmd := list.command(
		"deliveries",
		"List the deliveries",
		cobra.NoArgs,
		func(ctx context.Context, c *call) (pager[client.Delivery], error) {
			return func(limit int, cursor string) ([]client.Delivery, client.Meta, error) {
				q.Limit, q.Cursor = limit, cursor
				page, err := c.api.ListDeliveries(ctx, q)
				if err != nil {
					return nil, client.Meta{}, err
				}
				return page.Items, page.Meta, nil
			}, nil
		},
	)
	choice(cmd, &q.Status, "status", "only this `status`", "pending", "delivered", "failed", "dead", "cancelled")
	cmd.Flags().StringVar(&q.EventID, "event-id", "", "only the one published with this `id`")
	cmd.Flags().StringVar(&q.EntityID, "entity-id", "", "only those about this `entity`")
	cmd.Flags().StringVar(&q.EventType, "event-type", "", "only this `type`")
	return cmd
}

func replayDeliveriesCommand() *cobra.Command {
	var in client.DeliveryReplayInput
	cmd := apiCommand("replay", "Make one more attempt at each dead delivery", cobra.NoArgs, func(ctx context.Context, c *call) error {
		answer, err := c.api.ReplayDeliveries(ctx, in)
		if err != nil {
			return err
		}
		return c.report(answer, "Replaying %s.", count(answer.Accepted, "delivery", "deliveries"))
	})
	periodFlags(cmd, &in.Since, &in.Until)
	return cmd
}
