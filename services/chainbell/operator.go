package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chainbell/chainbell/services/chainbell/internal/cli"
	"github.com/chainbell/chainbell/services/chainbell/internal/config"
	"github.com/chainbell/chainbell/services/chainbell/internal/installation"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// operation is the work of an operator's command. These talk to the broker, not to the API: what they do affects every
// tenant, so no key can.
type operation func(cmd *cobra.Command, args []string, store *installation.Store) error

func operatorCommand(use, short string, args cobra.PositionalArgs, run operation) *cobra.Command {
	var connection config.Connection
	cmd := &cobra.Command{
		Use: use, Short: short, Args: args,
		RunE: func(cmd *cobra.Command, args []string) error {
			log, flush := config.Logging{LogFormat: "text"}.Logger()
			defer flush()
			opening, cancel := context.WithTimeout(cmd.Context(), installation.ConnectTimeout)
			defer cancel()
			store, err := installation.Open(opening, connection, log)
			if err != nil {
				return err
			}
			defer store.Close()
			return run(cmd, args, store)
		},
	}
	connection.Flags(cmd.Flags())
	return cmd
}

// acceptServiceFlags lets one set of arguments go to a command and to every service. The help shows only those named.
func acceptServiceFlags(cmd *cobra.Command, settings *config.Settings, shown ...string) {
	others := pflag.NewFlagSet("", pflag.ContinueOnError)
	settings.Flags(others)
	others.VisitAll(func(flag *pflag.Flag) { flag.Hidden = !slices.Contains(shown, flag.Name) })
	cmd.Flags().AddFlagSet(others)
}

// listCommand prints rows as a table, or with --json as they are.
func listCommand[T any](
	short string,
	header []string,
	list func(*cobra.Command, *installation.Store) ([]T, error),
	cells func(T) []string,
) *cobra.Command {
	var asJSON bool
	cmd := operatorCommand("list", short, cobra.NoArgs, func(cmd *cobra.Command, _ []string, store *installation.Store) error {
		rows, err := list(cmd, store)
		if err != nil {
			return err
		}
		if asJSON {
			return cli.PrintJSON(cmd.OutOrStdout(), append([]T{}, rows...))
		}
		return cli.PrintTable(cmd.OutOrStdout(), header, rows, cells)
	})
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func initCommand() *cobra.Command {
	cmd := operatorCommand("init", "Create the first workspace, project and keys on an external broker", cobra.NoArgs,
		func(cmd *cobra.Command, _ []string, store *installation.Store) error {
			credentials, err := store.Catalog.Install(cmd.Context(), func(catalog.Credentials) error { return nil })
			if errors.Is(err, catalog.ErrExists) {
				fmt.Fprintln(
					cmd.ErrOrStderr(),
					"Already initialised; nothing changed. For new keys see `chainbell workspaces` and `chainbell ingest-keys`.",
				)
				return nil
			}
			if err != nil {
				return err
			}
			// They can't be made again, so they are printed whatever becomes of the entry.
			return errors.Join(store.AuditWorkspace(cmd.Context(), credentials), cli.PrintJSON(cmd.OutOrStdout(), credentials))
		})
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flag("nats-url").Value.String() == "" {
			return errors.New("--nats-url is required; `chainbell serve` initialises its own data directory")
		}
		return nil
	}
	acceptServiceFlags(cmd, &config.Settings{})
	return cmd
}

func workspacesCommand() *cobra.Command {
	return cli.Parent("workspaces", "Create and list workspaces, and let their people back in",
		operatorCommand("create NAME", "Create a workspace with a project, and print its keys once", cobra.ExactArgs(1),
			func(cmd *cobra.Command, args []string, store *installation.Store) error {
				name, err := checkName(args[0])
				if err != nil {
					return err
				}
				credentials, err := store.Catalog.CreateWorkspace(cmd.Context(), name)
				if err != nil {
					return err
				}
				if err := store.AuditWorkspace(cmd.Context(), credentials); err != nil {
					return err
				}
				return cli.PrintJSON(cmd.OutOrStdout(), credentials)
			}),
		listCommand("List the workspaces", []string{"ID", "NAME", "CREATED"},
			func(_ *cobra.Command, store *installation.Store) ([]*catalog.Workspace, error) {
				workspaces := store.Catalog.Workspaces.All()
				slices.SortFunc(workspaces, func(a, b *catalog.Workspace) int { return b.CreatedAt.Compare(a.CreatedAt) })
				return workspaces, nil
			},
			func(w *catalog.Workspace) []string { return []string{w.ID, w.Name, w.CreatedAt.Format(time.RFC3339)} }),
		operatorCommand("new-key WORKSPACE_ID", "Make a management key for a workspace that has lost its own", cobra.ExactArgs(1),
			func(cmd *cobra.Command, args []string, store *installation.Store) error {
				if store.Catalog.Workspaces.Get(args[0]) == nil {
					return fmt.Errorf("no workspace has the id %q; see `chainbell workspaces list`", args[0])
				}
				key, text := catalog.NewKey(catalog.KeyManagement, "Made by the operator", args[0], "", time.Now())
				return issueKey(cmd, store, "key.create", key, text)
			}),
		resetPasswordCommand(),
	)
}

func checkName(name string) (string, error) {
	name = strings.TrimSpace(name)
	if name == "" || len(name) > 256 || !utf8.ValidString(name) {
		return "", errors.New("a name must be 1 to 256 bytes of UTF-8")
	}
	return name, nil
}
