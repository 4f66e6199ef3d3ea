package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/services/chainbell/internal/cli"
	"github.com/chainbell/chainbell/services/chainbell/internal/installation"
	"github.com/chainbell/chainbell/services/internal/aside"
	"github.com/chainbell/chainbell/services/internal/audit"
	"github.com/chainbell/chainbell/services/internal/migrate"
)

func asideCommand() *cobra.Command {
	return cli.Parent("aside", "List, requeue and discard the messages that could not be handled",
		listCommand("List the messages set aside; --json adds their bytes", []string{"SEQUENCE", "TIME", "SUBJECT", "REASON"},
			func(cmd *cobra.Command, store *installation.Store) (all []aside.Message, err error) {
				withData, err := cmd.Flags().GetBool("json")
				if err != nil {
					return nil, err
				}
				err = aside.List(cmd.Context(), store.Broker, func(a aside.Message) error {
					if !withData {
						a.Data = nil
					}
					all = append(all, a)
					return nil
				})
				return all, err
			},
			func(a aside.Message) []string {
				return []string{strconv.FormatUint(a.Sequence, 10), a.Time.Format(time.RFC3339), a.Subject, a.Reason}
			}),
		eachAsideCommand("requeue", "Publish messages on their own subjects again", "Requeued",
			func(ctx context.Context, store *installation.Store, sequence uint64) error {
				return migrate.Requeue(ctx, store.Broker, store.Catalog, sequence)
			}),
		eachAsideCommand("discard", "Delete messages for good", "Discarded",
			func(ctx context.Context, store *installation.Store, sequence uint64) error {
				return aside.Discard(ctx, store.Broker, sequence)
			}),
	)
}

func eachAsideCommand(name, short, done string, act func(context.Context, *installation.Store, uint64) error) *cobra.Command {
	var all bool
	cmd := operatorCommand(
		name+" [SEQUENCE...]",
		short,
		cobra.ArbitraryArgs,
		func(cmd *cobra.Command, args []string, store *installation.Store) error {
			if all == (len(args) > 0) {
				return errors.New("give sequences from `chainbell aside list`, or --all")
			}
			var sequences []uint64
			for _, arg := range args {
				sequence, err := strconv.ParseUint(arg, 10, 64)
				if err != nil {
					return fmt.Errorf("%q is not a sequence from `chainbell aside list`", arg)
				}
				sequences = append(sequences, sequence)
			}
			if all {
				// Listing first keeps a message that fails again from going round for ever.
				err := aside.List(cmd.Context(), store.Broker, func(a aside.Message) error {
					sequences = append(sequences, a.Sequence)
					return nil
				})
				if err != nil {
					return err
				}
			}
			var err error
			var handled []uint64
			for _, sequence := range sequences {
				err = act(cmd.Context(), store, sequence)
				if err != nil {
					break
				}
				handled = append(handled, sequence)
			}
			if handled != nil {
				entry := audit.Entry{Action: "aside." + name, After: audit.JSON(map[string][]uint64{"sequences": handled})}
				err = errors.Join(err, store.Audit(cmd.Context(), entry))
			}
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s %d.\n", done, len(sequences))
			return nil
		},
	)
	cmd.Flags().BoolVar(&all, "all", false, "every message set aside")
	return cmd
}
