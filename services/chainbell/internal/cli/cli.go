// Package cli holds the commands that use the API as a tenant or an indexer would, and the output that every command shares.
package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/pkg/client"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// Commands returns the commands.
func Commands() []*cobra.Command {
	return []*cobra.Command{
		listenCommand(),
		publishCommand(),
		channelsCommand(),
		addressesCommand(),
		subscriptionsCommand(),
		notificationsCommand(),
		keysCommand(),
		blockchainsCommand(),
		transactionsCommand(),
		balancesCommand(),
		rescansCommand(),
		xpubsCommand(),
		outboundCommand(),
		eventTypesCommand(),
		invoicesCommand(),
		payoutsCommand(),
	}
}

// Parent is a command that only groups others.
func Parent(use, short string, children ...*cobra.Command) *cobra.Command {
	// With Args and RunE, a mistyped subcommand is an error and not a page of help with status 0.
	cmd := &cobra.Command{
		Use:   use,
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(children...)
	return cmd
}

// call is one use of a command.
type call struct {
	*connection
	cmd    *cobra.Command
	args   []string
	asJSON bool
	api    *client.Client
}

type action func(context.Context, *call) error

// command is one that finds its own way to the API, with keys of the types given.
func command(use, short string, args cobra.PositionalArgs, run action, keys ...catalog.KeyType) *cobra.Command {
	c := &call{connection: &connection{}}
	c.cmd = &cobra.Command{
		Use: use, Short: short, ValidArgsFunction: cobra.NoFileCompletions,
		Args: func(cmd *cobra.Command, given []string) error {
			if args(cmd, given) != nil {
				return fmt.Errorf("usage: %s\nSee `%s --help`", cmd.UseLine(), cmd.CommandPath())
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			c.args = args
			err := run(cmd.Context(), c)
			return c.explain(err, cmd.Context().Err() != nil)
		},
	}
	c.flags(c.cmd.Flags(), keys)
	c.cmd.Flags().BoolVar(&c.asJSON, "json", false, "print JSON")
	return c.cmd
}

func commandWithKey(key catalog.KeyType, use, short string, args cobra.PositionalArgs, run action) *cobra.Command {
	return command(use, short, args, func(ctx context.Context, c *call) (err error) {
		c.api, err = c.client(key)
		if err != nil {
			return err
		}
		return run(ctx, c)
	}, key)
}

// apiCommand is one that uses a project's API key.
func apiCommand(use, short string, args cobra.PositionalArgs, run action) *cobra.Command {
	return commandWithKey(catalog.KeyAPI, use, short, args, run)
}

func (c *call) given(flag string) bool { return c.cmd.Flags().Changed(flag) }

// ifGiven is a member of a patch: nil unless its flag was given.
func ifGiven[T any](c *call, flag string, value T) *T {
	if !c.given(flag) {
		return nil
	}
	return &value
}

// choice declares a flag whose values the shell completes. The API checks them.
func choice(cmd *cobra.Command, into *string, name, usage string, values ...string) {
	cmd.Flags().StringVar(into, name, "", usage)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}
