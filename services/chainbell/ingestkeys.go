package main

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/services/chainbell/internal/cli"
	"github.com/chainbell/chainbell/services/chainbell/internal/config"
	"github.com/chainbell/chainbell/services/chainbell/internal/installation"
	"github.com/chainbell/chainbell/services/internal/audit"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// shownKey is a key without its hash.
type shownKey struct {
	ID           string         `json:"id"`
	Name         string         `json:"name"`
	Mask         string         `json:"mask"`
	Permissions  []string       `json:"permissions"`
	AllowedCIDRs []netip.Prefix `json:"allowed_cidrs,omitempty"`
	ExpiresAt    time.Time      `json:"expires_at,omitzero"`
	CreatedAt    time.Time      `json:"created_at"`
}

func show(k *catalog.Key) shownKey {
	return shownKey{k.ID, k.Name, k.Mask, k.Permissions, k.AllowedCIDRs, k.ExpiresAt, k.CreatedAt}
}

func issueKey(cmd *cobra.Command, store *installation.Store, action string, key *catalog.Key, text string) error {
	if err := store.Catalog.Keys.Create(cmd.Context(), key); err != nil {
		return err
	}
	entry := audit.Entry{Action: action, ObjectID: key.ID, WorkspaceID: key.WorkspaceID, After: audit.JSON(show(key))}
	if err := store.Audit(cmd.Context(), entry); err != nil {
		return err
	}
	return cli.PrintJSON(cmd.OutOrStdout(), struct {
		Item shownKey `json:"item"`
		Key  string   `json:"key"`
	}{show(key), text})
}

func revokeIngestKey(cmd *cobra.Command, store *installation.Store, key *catalog.Key) error {
	if err := store.Catalog.Keys.Delete(cmd.Context(), key.Hash); err != nil {
		return err
	}
	return store.Audit(cmd.Context(), audit.Entry{Action: "ingest_key.revoke", ObjectID: key.ID, Before: audit.JSON(show(key))})
}

func ingestKeysCommand() *cobra.Command {
	return cli.Parent(
		"ingest-keys",
		"Create, list and revoke the keys that indexers publish with",
		createIngestKeyCommand(),
		listCommand("List the ingest keys", []string{"ID", "NAME", "KEY", "PERMISSIONS", "EXPIRES"},
			func(_ *cobra.Command, store *installation.Store) (keys []shownKey, _ error) {
				for _, key := range store.Catalog.Keys.Of("") {
					keys = append(keys, show(key))
				}
				slices.SortFunc(keys, func(a, b shownKey) int { return b.CreatedAt.Compare(a.CreatedAt) })
				return keys, nil
			},
			func(k shownKey) []string {
				expires := "never"
				if !k.ExpiresAt.IsZero() {
					expires = k.ExpiresAt.Format(time.RFC3339)
				}
				return []string{k.ID, k.Name, k.Mask, strings.Join(k.Permissions, ","), expires}
			}),
		operatorCommand(
			"revoke ID",
			"Revoke an ingest key",
			cobra.ExactArgs(1),
			func(cmd *cobra.Command, args []string, store *installation.Store) error {
				for _, key := range store.Catalog.Keys.Of("") {
					if strings.EqualFold(key.ID, args[0]) {
						return revokeIngestKey(cmd, store, key)
					}
				}
				// The argument isn't quoted: it may be the key itself.
				return errors.New("no ingest key has that id; see `chainbell ingest-keys list`")
			},
		),
	)
}

func createIngestKeyCommand() *cobra.Command {
	var (
		permissions []string
		ranges      []netip.Prefix
		lifetime    time.Duration
	)
	all := catalog.KeyIngest.Permissions()
	cmd := operatorCommand(
		"create NAME",
		"Create an ingest key, and print it once",
		cobra.ExactArgs(1),
		func(cmd *cobra.Command, args []string, store *installation.Store) error {
			name, err := checkName(args[0])
			if err != nil {
				return err
			}
			if len(permissions) == 0 || slices.ContainsFunc(permissions, func(p string) bool { return !slices.Contains(all, p) }) {
				return fmt.Errorf("--permissions must be among %s", strings.Join(all, ", "))
			}
			key, text := catalog.NewKey(catalog.KeyIngest, name, "", "", time.Now())
			key.Permissions, key.AllowedCIDRs = permissions, ranges
			if lifetime > 0 {
				key.ExpiresAt = key.CreatedAt.Add(lifetime)
			}
			return issueKey(cmd, store, "ingest_key.create", key, text)
		},
	)
	cmd.Flags().StringSliceVar(&permissions, "permissions", all, "`permissions` of the key")
	cmd.Flags().Var(config.Ranges(&ranges), "allowed-cidrs", "`ranges` that the key may be used from")
	cmd.Flags().Var(config.Duration(&lifetime), "expires-in", "`time` after which the key stops working, such as 90d")
	return cmd
}
