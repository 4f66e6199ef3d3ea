package catalog

import (
	"cmp"
	"context"
	"net/netip"
	"time"

	"github.com/google/uuid"

	"github.com/chainbell/chainbell/services/internal/secret"
)

// Workspace is a customer of the installation.
type Workspace struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	CreatedAt time.Time `json:"created_at"`
}

// Project is the unit of isolation: addresses, channels and notifications belong to one.
type Project struct {
	ID          string    `json:"id"`
	WorkspaceID string    `json:"workspace_id"`
	Name        string    `json:"name"`
	CreatedAt   time.Time `json:"created_at"`
	// HasInvoices is set before its first invoice. Until then, removing an address needs no database.
	HasInvoices bool `json:"has_invoices,omitzero"`
}

// NoteInvoices sets a project's HasInvoices.
func (c *Catalog) NoteInvoices(ctx context.Context, projectID string) error {
	known := c.Projects.Get(projectID)
	if known != nil && known.HasInvoices {
		return nil
	}
	_, err := c.Projects.Update(ctx, projectID, func(p *Project) error {
		p.HasInvoices = true
		return nil
	})
	return err
}

// HasInvoices reports whether a project has made an invoice, on any replica.
func (c *Catalog) HasInvoices(ctx context.Context, projectID string) (bool, error) {
	if err := c.Sync(ctx); err != nil {
		return false, err
	}
	project := c.Projects.Get(projectID)
	return project != nil && project.HasInvoices, nil
}

// Member is a person who signs in to a workspace's console.
type Member struct {
	ID          string    `json:"id"`
	WorkspaceID string    `json:"workspace_id"`
	Email       string    `json:"email"`
	Role        string    `json:"role"`
	CreatedAt   time.Time `json:"created_at"`
	// InvitationHash is cleared when the invitation is used.
	InvitationHash      string    `json:"invitation_hash,omitempty"`
	InvitationExpiresAt time.Time `json:"invitation_expires_at,omitzero"`
	PasswordHash        string    `json:"password_hash,omitempty"`
	// PasswordVersion rises with each reset or change of the password, which ends the sign-ins made before it.
	PasswordVersion int `json:"password_version,omitzero"`
	// HasSignedOn is set by a single sign-on, and cleared by a reset.
	HasSignedOn bool `json:"has_signed_on,omitzero"`
}

// KeyType says what a key is for.
type KeyType string

// The key types.
const (
	KeyAPI        KeyType = "api"
	KeyManagement KeyType = "management"
	KeyRPC        KeyType = "rpc"
	KeyIngest     KeyType = "ingest"
)

// Prefix starts every key of the type.
func (t KeyType) Prefix() string {
	return map[KeyType]string{KeyAPI: "vilna_api_", KeyManagement: "vilna_mgt_", KeyRPC: "vilna_rpc_", KeyIngest: "vilna_ing_"}[t]
}

// Permissions lists all that a key of the type can have.
func (t KeyType) Permissions() []string {
	switch t {
	case KeyAPI:
		return []string{
			"api:channel:read", "api:channel:write", "api:channel:delete",
			"api:subscription:read", "api:subscription:write", "api:subscription:delete",
			"api:address:read", "api:address:write", "api:address:delete",
			"api:notification:read", "api:notification:write", "api:webhook:read", "api:webhook:write",
			"api:invoice:read", "api:invoice:write",
			"api:transaction:read", "api:blockchain:read",
		}
	case KeyManagement:
		return []string{
			"mgt:workspace:read", "mgt:workspace:write", "mgt:project:read", "mgt:project:write",
			"mgt:key:read", "mgt:key:write", "mgt:member:read", "mgt:member:write",
		}
	case KeyRPC:
		return []string{"rpc:call"}
	case KeyIngest:
		return []string{"ingest:transaction:write", "ingest:event:write"}
	}
	return nil
}

// Key is an access key. Revoking one deletes it.
type Key struct {
	ID   string  `json:"id"`
	Type KeyType `json:"type"`
	Name string  `json:"name"`
	Hash string  `json:"hash"`
	Mask string  `json:"mask"`
	// WorkspaceID is empty for an ingest key; ProjectID is set only for an API key.
	WorkspaceID  string         `json:"workspace_id,omitempty"`
	ProjectID    string         `json:"project_id,omitempty"`
	Permissions  []string       `json:"permissions"`
	AllowedCIDRs []netip.Prefix `json:"allowed_cidrs,omitempty"`
	ExpiresAt    time.Time      `json:"expires_at,omitzero"`
	CreatedAt    time.Time      `json:"created_at"`
}

// NewKey returns a key with every permission of its type, and its text, which is stored nowhere.
func NewKey(t KeyType, name, workspaceID, projectID string, now time.Time) (*Key, string) {
	text := secret.NewKey(t.Prefix())
	return &Key{
		ID: uuid.NewString(), Type: t, Name: name, Hash: secret.Hash(text), Mask: secret.Mask(text),
		WorkspaceID: workspaceID, ProjectID: projectID, Permissions: t.Permissions(), CreatedAt: now.UTC(),
	}, text
}

// Owner is the id that the key is listed under.
func (k *Key) Owner() string { return cmp.Or(k.ProjectID, k.WorkspaceID) }
