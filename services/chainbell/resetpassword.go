package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/services/chainbell/internal/config"
	"github.com/chainbell/chainbell/services/chainbell/internal/installation"
	"github.com/chainbell/chainbell/services/internal/audit"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

func resetPasswordCommand() *cobra.Command {
	var publicURL string
	cmd := operatorCommand(
		"reset-password [WORKSPACE_ID] EMAIL",
		"End a member's sign-ins, and print a link for setting a new password",
		cobra.RangeArgs(1, 2),
		func(cmd *cobra.Command, args []string, store *installation.Store) error {
			email := strings.TrimSpace(args[len(args)-1])
			members := slices.DeleteFunc(store.Catalog.Members.All(), func(m *catalog.Member) bool {
				return !strings.EqualFold(m.Email, email) || len(args) == 2 && m.WorkspaceID != args[0]
			})
			if len(members) == 0 {
				return fmt.Errorf("found no member with the email %q", email)
			}
			if len(members) > 1 {
				return errors.New("members of several workspaces have this email; name one from `chainbell workspaces list`")
			}
			var path string
			_, err := store.Catalog.Members.Update(cmd.Context(), members[0].ID, func(m *catalog.Member) error {
				path = m.ResetPassword(time.Now())
				return nil
			})
			if err == nil {
				err = store.Audit(cmd.Context(), audit.Entry{
					Action: "member.reset", ObjectID: members[0].ID, WorkspaceID: members[0].WorkspaceID,
					After: audit.JSON(map[string]string{"email": members[0].Email}),
				})
			}
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.TrimRight(publicURL, "/")+path)
			}
			return err
		},
	)
	cmd.Flags().StringVar(&publicURL, "public-url", "http://"+config.Defaults().Listen, "`URL` at which people reach the console")
	return cmd
}
