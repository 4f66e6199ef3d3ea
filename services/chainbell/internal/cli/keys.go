package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/pkg/client"
	"github.com/chainbell/chainbell/services/chainbell/internal/config"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// owners are whose keys a command is about. At least one is set.
type owners struct{ project, workspace string }

func keysCommand() *cobra.Command {
	return Parent("keys", "Create, list and revoke API, management and RPC keys",
		createKeyCommand(),
		keyCommand("list", "List a project's and a workspace's keys", cobra.NoArgs, listKeys),
		keyCommand("revoke ID", "Revoke a key, by its id", cobra.ExactArgs(1), revokeKey),
	)
}

func keyCommand(use, short string, args cobra.PositionalArgs, run func(context.Context, *call, owners) error) *cobra.Command {
	var of owners
	cmd := commandWithKey(catalog.KeyManagement, use, short, args, func(ctx context.Context, c *call) error {
		if of == (owners{}) {
			local, err := c.local()
			if err != nil {
				return errors.New("give --project for API keys, or --workspace for management and RPC keys")
			}
			of = owners{local.ProjectID, local.WorkspaceID}
		}
		return run(ctx, c, of)
	})
	cmd.Flags().StringVar(&of.project, "project", "", "`id` of the project, for API keys; by default a local serve's first")
	cmd.Flags().
		StringVar(&of.workspace, "workspace", "", "`id` of the workspace, for management and RPC keys; by default a local serve's first")
	return cmd
}

func createKeyCommand() *cobra.Command {
	var (
		input    client.KeyInput
		lifetime time.Duration
	)
	cmd := keyCommand(
		"create NAME",
		"Create a key, and print it once",
		cobra.ExactArgs(1),
		func(ctx context.Context, c *call, of owners) error {
			kind := cmp.Or(catalog.KeyType(input.Type), catalog.KeyAPI)
			create, owner, flag := c.api.CreateWorkspaceKey, of.workspace, "--workspace"
			switch kind {
			case catalog.KeyAPI:
				create, owner, flag = c.api.CreateProjectKey, of.project, "--project"
			case catalog.KeyManagement, catalog.KeyRPC:
			default:
				return errors.New("--type must be api, management or rpc; for an ingest key see `chainbell ingest-keys`")
			}
			if owner == "" {
				return fmt.Errorf("a key of type %s needs %s", kind, flag)
			}
			input.Name, input.Type = c.args[0], string(kind)
			if !c.given("permissions") {
				input.Permissions = kind.Permissions()
			}
			if lifetime > 0 {
				input.ExpiresAt = time.Now().Add(lifetime)
			}
			created, err := create(ctx, owner, input)
			if err != nil {
				return err
			}
			k := created.Item
			return c.show(created, fields{
				{"ID", k.ID}, {"Name", k.Name}, {"Permissions", strings.Join(k.Permissions, ", ")},
				{"Allowed from", strings.Join(k.AllowedCIDRs, ", ")}, {"Expires", when(k.ExpiresAt)}, {"Key (shown once)", created.Key},
			})
		},
	)
	choice(cmd, &input.Type, "type", "`type` of key: api (the default), management or rpc", "api", "management", "rpc")
	cmd.Flags().
		StringSliceVar(&input.Permissions, "permissions", nil, "`permissions` of the key, such as api:channel:read; by default all of its type")
	cmd.Flags().StringSliceVar(&input.AllowedCIDRs, "allowed-cidrs", nil, "`ranges` that the key may be used from")
	cmd.Flags().Var(config.Duration(&lifetime), "expires-in", "`time` after which the key stops working, such as 90d")
	return cmd
}

func listKeys(ctx context.Context, c *call, of owners) error {
	keys := []client.Key{}
	add := func(list func(limit int, cursor string) (*client.KeyList, error)) error {
		found, err := pager[client.Key](func(limit int, cursor string) ([]client.Key, client.Meta, error) {
			page, err := list(limit, cursor)
			if err != nil {
				return nil, client.Meta{}, err
			}
			return page.Items, page.Meta, nil
		}).all()
		keys = append(keys, found...)
		return err
	}
	var err error
	if of.project != "" {
		err = add(func(limit int, cursor string) (*client.KeyList, error) {
			return c.api.ListProjectKeys(ctx, of.project, client.ListProjectKeysParams{Limit: limit, Cursor: cursor})
		})
	}
	if of.workspace != "" && err == nil {
		err = add(func(limit int, cursor string) (*client.KeyList, error) {
			return c.api.ListWorkspaceKeys(ctx, of.workspace, client.ListWorkspaceKeysParams{Limit: limit, Cursor: cursor})
		})
	}
	if err != nil {
		return err
	}
	return table[client.Key]{[]string{"ID", "TYPE", "NAME", "KEY", "EXPIRES", "PERMISSIONS"}, func(k client.Key) []string {
		permissions := strings.Join(k.Permissions, ",")
		if len(k.Permissions) == len(catalog.KeyType(k.Type).Permissions()) {
			permissions = "all"
		}
		return []string{k.ID, k.Type, k.Name, k.Mask, cmp.Or(when(k.ExpiresAt), "never"), permissions}
	}}.print(c, keys)
}

func revokeKey(ctx context.Context, c *call, of owners) (err error) {
	id := c.args[0]
	if strings.HasPrefix(id, "vilna_") {
		// In a URL it would reach the logs of every proxy on the way.
		return errors.New("give the key's id, not the key; see `chainbell keys list`")
	}
	if of.project != "" {
		err = c.api.RevokeProjectKey(ctx, of.project, id)
	}
	if of.workspace != "" && (of.project == "" || notFound(err)) {
		err = c.api.RevokeWorkspaceKey(ctx, of.workspace, id)
	}
	if err != nil {
		return err
	}
	return c.report(nil, "Revoked the key %s.", id)
}
