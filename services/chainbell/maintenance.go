package main

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/services/chainbell/internal/backup"
	"github.com/chainbell/chainbell/services/chainbell/internal/cli"
	"github.com/chainbell/chainbell/services/chainbell/internal/config"
	"github.com/chainbell/chainbell/services/chainbell/internal/doctor"
	"github.com/chainbell/chainbell/services/chainbell/internal/installation"
	"github.com/chainbell/chainbell/services/chainbell/internal/node"
	"github.com/chainbell/chainbell/services/internal/audit"
)

func resealCommand() *cobra.Command {
	cmd := operatorCommand("reseal", "Move every stored secret to the first key of --encryption-key", cobra.NoArgs,
		func(cmd *cobra.Command, _ []string, store *installation.Store) error {
			moved, err := store.Catalog.Reseal(cmd.Context())
			if err != nil {
				return fmt.Errorf("%w\nKeep every key listed, and run this again", err)
			}
			entry := audit.Entry{Action: "installation.reseal", After: audit.JSON(map[string]int64{"resealed": moved})}
			if err := store.Audit(cmd.Context(), entry); err != nil {
				return err
			}
			_, err = fmt.Fprintf(
				cmd.OutOrStdout(),
				"Resealed %d values. Everything is on the first key, so the others can leave --encryption-key.\n",
				moved,
			)
			return err
		})
	acceptServiceFlags(cmd, &config.Settings{})
	return cmd
}

func backupCommand() *cobra.Command {
	var settings config.Settings
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the broker and the history, running or not, to a new file, or - for standard output",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			log, flush := config.Logging{LogFormat: "text"}.Logger()
			defer flush()
			if _, err := os.Lstat(args[0]); err == nil {
				return fmt.Errorf("%s exists, and a backup replaces no other", args[0])
			}
			if args[0] == "-" {
				return backup.Write(cmd.Context(), &settings, node.Version(), cmd.OutOrStdout(), log)
			}
			// The file gets its name only when it is whole and on the disk.
			file, err := os.CreateTemp(filepath.Dir(args[0]), filepath.Base(args[0])+".unfinished-*")
			if err != nil {
				return err
			}
			defer os.Remove(file.Name())
			err = backup.Write(cmd.Context(), &settings, node.Version(), file, log)
			if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
				return err
			}
			return os.Rename(file.Name(), args[0])
		},
	}
	settings.Connection.Flags(cmd.Flags())
	acceptServiceFlags(cmd, &settings, "database-url")
	return cmd
}

func restoreCommand() *cobra.Command {
	var settings config.Settings
	var overwrite bool
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill a data directory, or a broker and a database, from a backup, or - for standard input",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			log, flush := config.Logging{LogFormat: "text"}.Logger()
			defer flush()
			path := args[0]
			if path == "-" {
				// An archive is read from its end.
				spool, err := os.CreateTemp("", "chainbell-backup-")
				if err != nil {
					return err
				}
				path = spool.Name()
				defer os.Remove(path)
				_, err = io.Copy(spool, cmd.InOrStdin())
				err = errors.Join(err, spool.Close())
				if err != nil {
					return fmt.Errorf("keep the backup in %s: %w", path, err)
				}
			}
			archive, err := zip.OpenReader(path)
			if errors.Is(err, zip.ErrFormat) {
				return fmt.Errorf("%s is not a whole file that `chainbell backup` wrote", args[0])
			} else if err != nil {
				return err
			}
			defer archive.Close()
			madeAt, err := backup.Restore(cmd.Context(), &settings, &archive.Reader, overwrite, log)
			if err == nil {
				_, err = fmt.Fprintf(
					cmd.OutOrStdout(),
					"Restored the installation as it was at %s. Keys revoked and secrets rotated since then are valid again.\n"+
						"Raise each extended key's next_index past the addresses handed out since, or they are handed out again.\n",
					madeAt.Format(time.RFC3339),
				)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&overwrite, "overwrite", false, "delete the installation that is there")
	settings.Connection.Flags(cmd.Flags())
	acceptServiceFlags(cmd, &settings, "database-url", "max-storage")
	return cmd
}

func doctorCommand() *cobra.Command {
	var settings config.Settings
	var asJSON bool
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check what a service with these flags would meet, and change nothing", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			findings := doctor.Examine(cmd.Context(), &settings)
			if asJSON {
				err = cli.PrintJSON(cmd.OutOrStdout(), findings)
			} else {
				for _, f := range findings {
					fmt.Fprintf(cmd.OutOrStdout(), "%-8s %-9s %s\n", f.Verdict, f.Check, f.Detail)
				}
			}
			if slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Verdict == doctor.Failure }) {
				return errors.New("a check has failed")
			}
			return err
		},
	}
	settings.Flags(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
