package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/services/chainbell/internal/cli"
	"github.com/chainbell/chainbell/services/chainbell/internal/config"
	"github.com/chainbell/chainbell/services/chainbell/internal/installation"
	"github.com/chainbell/chainbell/services/internal/audit"
)

// errEnough ends a walk through the audit log early.
var errEnough = errors.New("enough")

func auditLogCommand() *cobra.Command {
	var (
		settings      config.Settings
		filter        audit.Filter
		limit         int
		asJSON, asCSV bool
	)
	cmd := &cobra.Command{
		Use: "audit-log", Short: "List who changed what in the whole installation, newest first", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			log, flush := config.Logging{LogFormat: "text"}.Logger()
			defer flush()
			opening, cancel := context.WithTimeout(cmd.Context(), installation.ConnectTimeout)
			defer cancel()
			store, err := installation.Open(opening, settings.Connection, log)
			if err != nil {
				return err
			}
			defer store.Close()
			out := cmd.OutOrStdout()
			entries := []audit.Entry{}
			count := 0
			rows := audit.NewCSV(out)
			err = store.EachAuditEntry(cmd.Context(), &settings, filter, func(e audit.Entry) error {
				count++
				switch {
				case limit > 0 && count > limit:
					return errEnough
				case asCSV:
					return rows.Write(e)
				}
				entries = append(entries, e)
				return nil
			})
			switch {
			case err != nil && !errors.Is(err, errEnough):
				return err
			case asCSV:
				return rows.Close()
			case asJSON:
				return cli.PrintJSON(out, entries)
			}
			header := []string{"TIME", "ACTOR", "IP", "ACTION", "OBJECT", "WORKSPACE"}
			return cli.PrintTable(out, header, entries, func(e audit.Entry) []string {
				actor := e.Actor.Type + " " + cmp.Or(e.Actor.Name, e.Actor.ID)
				return []string{e.At.Format(time.RFC3339), actor, e.IP, e.Action, e.ObjectID, e.WorkspaceID}
			})
		},
	}
	f := cmd.Flags()
	settings.Connection.Flags(f)
	times := []string{time.RFC3339, time.DateOnly}
	f.TimeVar(&filter.Since, "since", time.Time{}, times, "only those from this `time` on, such as 2026-01-31 or 2026-01-31T12:00:00Z")
	f.TimeVar(&filter.Until, "until", time.Time{}, times, "only those before this `time`")
	f.StringVar(&filter.WorkspaceID, "workspace", "", "only those of the workspace with this `id`")
	f.StringVar(&filter.Action, "action", "", "only this `action`, such as blockchain.update")
	f.StringVar(&filter.ActorID, "actor-id", "", "only what the key, member or portal link with this `id` did")
	f.StringVar(&filter.ObjectID, "object-id", "", "only what was done to the object with this `id`")
	f.IntVar(&limit, "limit", 0, "the most entries to print; all if not given")
	f.BoolVar(&asJSON, "json", false, "print JSON, with each entry's before and after")
	f.BoolVar(&asCSV, "csv", false, "print CSV, likewise")
	cmd.MarkFlagsMutuallyExclusive("json", "csv")
	acceptServiceFlags(cmd, &settings, "database-url")
	return cmd
}
