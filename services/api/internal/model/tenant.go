package model

import (
	"time"

	"github.com/chainbell/chainbell/services/internal/catalog"
)

// NameInput is what can be set of a workspace or a project.
type NameInput struct {
	Name string `json:"name" minLength:"1" maxLength:"256" doc:"A name for people."`
}

// Workspace is a customer of the installation.
type Workspace struct {
	ID        string    `json:"id" doc:"The workspace's id."`
	Name      string    `json:"name" doc:"A name for people."`
	CreatedAt time.Time `json:"created_at" doc:"When it was created."`
}

// Project holds addresses, channels and notifications apart from all others.
type Project struct {
	ID          string    `json:"id" doc:"The project's id."`
	WorkspaceID string    `json:"workspace_id" doc:"The workspace that it belongs to."`
	Name        string    `json:"name" doc:"A name for people."`
	CreatedAt   time.Time `json:"created_at" doc:"When it was created."`
}

// ProjectOf shows a stored project.
func ProjectOf(p *catalog.Project) Project {
	return Project{ID: p.ID, WorkspaceID: p.WorkspaceID, Name: p.Name, CreatedAt: p.CreatedAt}
}

// ProjectQuery narrows a list of projects.
type ProjectQuery struct {
	Paging
	Q string `query:"q" maxLength:"256" doc:"Only those with this text in their name, in any case, or with this id."`
}

// KeyInput asks for a key.
type KeyInput struct {
	Type         string    `json:"type,omitzero" enum:"api,management,rpc" doc:"api for a project, where it may be left out; management or rpc for a workspace."`
	Name         string    `json:"name,omitzero" maxLength:"256" doc:"A name for people."`
	Permissions  []string  `json:"permissions,omitzero" maxItems:"100" doc:"What the key may do, for good. Required, except for an rpc key."`
	ExpiresAt    time.Time `json:"expires_at,omitzero" doc:"When it stops working. By default, never."`
	AllowedCIDRs []string  `json:"allowed_cidrs,omitzero" maxItems:"100" doc:"The ranges or addresses that it works from. By default, any."`
}

// Key describes an access key without showing it.
type Key struct {
	ID           string     `json:"id" doc:"The key's id, by which it is revoked."`
	Type         string     `json:"type" enum:"api,management,rpc" doc:"What the key is for."`
	Name         string     `json:"name" doc:"A name for people."`
	Mask         string     `json:"mask" doc:"The key's prefix and last four characters."`
	Permissions  []string   `json:"permissions" doc:"What it may do."`
	ExpiresAt    *time.Time `json:"expires_at" doc:"When it stops working, or null."`
	AllowedCIDRs []string   `json:"allowed_cidrs" doc:"The ranges that it works from; empty for any."`
	CreatedAt    time.Time  `json:"created_at" doc:"When it was created."`
}

// CreatedKey is a new key with its text.
type CreatedKey struct {
	Item Key    `json:"item" doc:"The key's description."`
	Key  string `json:"key" doc:"The key itself. It is not shown again."`
}

// MemberInput invites a person.
type MemberInput struct {
	Email string `json:"email" maxLength:"254" doc:"What they sign in with. It is unique in the workspace, in any case, and can't be changed."`
	Role  string `json:"role" enum:"admin,viewer" doc:"An admin may do everything in the workspace; a viewer only reads."`
}

// Member is a person who signs in to the console.
type Member struct {
	ID                  string     `json:"id" doc:"The member's id."`
	Email               string     `json:"email" doc:"What they sign in with."`
	Role                string     `json:"role" enum:"admin,viewer" doc:"An admin may do everything in the workspace; a viewer only reads."`
	Status              string     `json:"status" enum:"invited,active" doc:"invited until they use their link."`
	InvitationExpiresAt *time.Time `json:"invitation_expires_at" doc:"When the unused link stops working."`
	CreatedAt           time.Time  `json:"created_at" doc:"When they were invited."`
}

// InvitedMember is a new member with their link.
type InvitedMember struct {
	Item          Member `json:"item" doc:"The member."`
	InvitationURL string `json:"invitation_url" doc:"Where they set a password. It works once, for 7 days, and is not shown again."`
}
