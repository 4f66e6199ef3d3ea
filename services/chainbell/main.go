// Chainbell delivers signed blockchain webhooks. This one binary is every service, the reference indexer and the client.
package main

//go:generate go test -run ^TestTheCommandsReference$ -update .

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chainbell/chainbell/services/chainbell/internal/bench"
	"github.com/chainbell/chainbell/services/chainbell/internal/cli"
	"github.com/chainbell/chainbell/services/chainbell/internal/demo"
	"github.com/chainbell/chainbell/services/chainbell/internal/node"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal drains; a second ends the process at once.
	context.AfterFunc(ctx, stop)
	if err := rootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "chainbell:", err)
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:     "chainbell",
		Short:   "Self-hosted delivery of signed blockchain webhooks",
		Long:    "Self-hosted delivery of signed blockchain webhooks.\n\nEvery flag has a variable: --data-dir is CHAINBELL_DATA_DIR.",
		Version: node.Version(),

		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return readEnvironment(cmd.Flags()) },
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee `%s --help`", err, cmd.CommandPath())
	})
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Run", serveCommand(), demo.Command(), indexCommand())
	group("Use", cli.Commands()...)
	group("Run one service", serviceCommands()...)
	group("Operate", initCommand(), workspacesCommand(), ingestKeysCommand(), auditLogCommand(), asideCommand(),
		doctorCommand(), backupCommand(), restoreCommand(), resealCommand(), bench.Command())
	return root
}

// readEnvironment fills the flags that the command line left out. An empty variable counts as unset.
func readEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "CHAINBELL_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := strings.TrimSpace(os.Getenv(name))
		if value != "" && !flag.Changed && err == nil {
			err = flag.Value.Set(value)
			if err != nil {
				err = fmt.Errorf("%s (--%s): %w", name, flag.Name, err)
			}
			flag.Changed = true
		}
	})
	return err
}
