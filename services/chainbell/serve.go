package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/services/chainbell/internal/cli"
	"github.com/chainbell/chainbell/services/chainbell/internal/config"
	"github.com/chainbell/chainbell/services/chainbell/internal/datadir"
	"github.com/chainbell/chainbell/services/chainbell/internal/node"
)

func serveCommand() *cobra.Command {
	var indexers besideIndexers
	cmd := nodeCommand(
		config.Serve,
		"Run every service in one process, with an embedded broker and SQLite by default",
		func(cmd *cobra.Command, n *node.Node) error {
			// Left unread, it would start no indexer, and deposits would stop in silence.
			if os.Getenv("CHAINBELL_EVM_RPC_URL") != "" {
				return errors.New("CHAINBELL_EVM_RPC_URL is gone: set CHAINBELL_NODE=evm=URL in its place")
			}
			n.Announce = func(started node.Started) {
				if started.Credentials == nil {
					return
				}
				fmt.Fprintf(cmd.ErrOrStderr(), "These credentials are shown once, and saved in %s. The API and the console are at %s.\n",
					datadir.Dir(n.DataDir).CredentialsPath(), started.APIURL)
				if err := cli.PrintJSON(cmd.OutOrStdout(), started.Credentials); err != nil {
					n.Logger.Warn("could not print the credentials", "error", err)
				}
			}
			return indexers.prepare(n)
		},
	)
	indexers.flags(cmd.Flags())
	return cmd
}

func serviceCommands() []*cobra.Command {
	return []*cobra.Command{
		nodeCommand(config.API, "Serve the API, ingest and the console", nil),
		nodeCommand(config.Producer, "Match what is published to subscriptions", nil),
		nodeCommand(config.Dispatcher, "Sign and send notifications", nil),
		nodeCommand(config.RetryScheduler, "Schedule retries, and disable channels that have used theirs", nil),
		nodeCommand(config.Recorder, "Write the history", nil),
	}
}

func nodeCommand(role config.Role, short string, prepare func(*cobra.Command, *node.Node) error) *cobra.Command {
	settings := &config.Settings{}
	cmd := &cobra.Command{
		Use: string(role), Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			log, flush := settings.Logger()
			defer flush()
			n := &node.Node{Settings: settings, Role: role, Logger: log}
			if prepare != nil {
				if err := prepare(cmd, n); err != nil {
					return err
				}
			}
			return n.Run(cmd.Context())
		},
	}
	settings.Flags(cmd.Flags())
	return cmd
}
