package cli

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/pkg/client"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

func eventTypesCommand() *cobra.Command {
	list := table[client.EventType]{[]string{"TYPE", "ENTITY", "DESCRIPTION"}, func(t client.EventType) []string {
		return []string{t.EventType, t.EntityType, t.Description}
	}}
	return Parent(
		"event-types",
		"See the event catalog, and add the platform's own types",
		putEventTypeCommand(),
		list.command("list", "List the types", cobra.NoArgs, func(ctx context.Context, c *call) (pager[client.EventType], error) {
			return func(int, string) ([]client.EventType, client.Meta, error) {
				page, err := c.api.ListEventTypes(ctx)
				if err != nil {
					return nil, client.Meta{}, err
				}
				return page.Items, page.Meta, nil
			}, nil
		}),
		commandWithKey(
			catalog.KeyIngest,
			"delete TYPE",
			"Delete one of the platform's own types",
			cobra.ExactArgs(1),
			func(ctx context.Context, c *call) error {
				if err := c.api.DeleteEventType(ctx, c.args[0]); err != nil {
					return err
				}
				return c.report(nil, "Deleted the type %s.", c.args[0])
			},
		),
	)
}

func putEventTypeCommand() *cobra.Command {
	var in client.EventTypeInput
	var schemaFile string
	cmd := commandWithKey(
		catalog.KeyIngest,
		"put TYPE --entity-type NAME --schema FILE",
		"Add or replace a type",
		cobra.ExactArgs(1),
		func(ctx context.Context, c *call) error {
			schema, err := readSetting("schema", schemaFile)
			if err != nil {
				return err
			}
			in.Schema = json.RawMessage(schema)
			if !json.Valid(in.Schema) {
				return errors.New("--schema must name a file of JSON")
			}
			answer, err := c.api.PutEventType(ctx, c.args[0], in)
			if err != nil {
				return err
			}
			return c.report(answer.Item, "The catalog has %s.", answer.Item.EventType)
		},
	)
	cmd.Flags().StringVar(&in.EntityType, "entity-type", "", "the `name` of what its events are about")
	cmd.Flags().StringVar(&in.Description, "description", "", "`text` that says when it is sent")
	cmd.Flags().StringVar(&schemaFile, "schema", "", "a `file` with the JSON Schema of its data")
	return cmd
}
