// Package auth finds out who is calling, and what they may do.
package auth

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/audit"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// The roles of a member.
const (
	RoleAdmin  = "admin"
	RoleViewer = "viewer"
)

// Principal is an authenticated caller. It may hold permissions of several key types.
type Principal struct {
	// WorkspaceID is empty for an ingest key.
	WorkspaceID string
	// ProjectID is the project that api: permissions apply to.
	ProjectID   string
	Permissions []string
	// Key or Member is how the caller got in. A visitor who came by a portal link has neither.
	Key    *catalog.Key
	Member *catalog.Member
	// PortalLinkID is that visitor's link.
	PortalLinkID string
}

// ForKey is the holder of a key.
func ForKey(key *catalog.Key) *Principal {
	return &Principal{WorkspaceID: key.WorkspaceID, ProjectID: key.ProjectID, Permissions: key.Permissions, Key: key}
}

// ForMember is a member at work in one of the workspace's projects, or in none.
func ForMember(member *catalog.Member, projectID string) *Principal {
	return &Principal{WorkspaceID: member.WorkspaceID, ProjectID: projectID, Permissions: PermissionsOf(member.Role), Member: member}
}

// Actor is the principal as the audit log names it.
func (p *Principal) Actor() audit.Actor {
	switch {
	case p.Key != nil:
		return audit.Actor{Type: audit.ActorKey, ID: p.Key.ID, Name: cmp.Or(p.Key.Name, p.Key.Mask)}
	case p.Member != nil:
		return audit.Actor{Type: audit.ActorMember, ID: p.Member.ID, Name: p.Member.Email}
	}
	return audit.Actor{Type: audit.ActorPortal, ID: p.PortalLinkID, Name: "Visitor"}
}

// PermissionsOf lists what a role may do.
func PermissionsOf(role string) []string {
	permissions := slices.Concat(catalog.KeyAPI.Permissions(), catalog.KeyManagement.Permissions())
	if role != RoleAdmin {
		return OnlyReading(permissions)
	}
	return permissions
}

// OnlyReading leaves out the permissions that change anything.
func OnlyReading(permissions []string) []string {
	return slices.DeleteFunc(slices.Clone(permissions), func(p string) bool { return !strings.HasSuffix(p, ":read") })
}

// LacksToGive lists what the principal would need before it could give these permissions to someone. No management
// key holds a project's permissions itself, but one that issues API keys can have them all.
func (p *Principal) LacksToGive(permissions []string) (lacking []string) {
	for _, needed := range permissions {
		if KeyTypeOf(needed) != catalog.KeyManagement && !p.Can(needed) {
			needed = "mgt:key:write"
		}
		if !p.Can(needed) && !slices.Contains(lacking, needed) {
			lacking = append(lacking, needed)
		}
	}
	return lacking
}

// Can reports whether the principal holds the permission.
func (p *Principal) Can(permission string) bool { return slices.Contains(p.Permissions, permission) }

// Require is Can with a refusal that says what is missing.
func (p *Principal) Require(permission string) error {
	if p.Can(permission) {
		return nil
	}
	needed := KeyTypeOf(permission)
	if p.Key != nil && p.Key.Type != needed {
		return problem.Forbidden("This needs a %s key, and the key sent is a %s one.", needed.Prefix(), p.Key.Type.Prefix())
	}
	if p.Key != nil && strings.HasPrefix(permission, "api:invoice:") {
		return problem.Forbidden("This needs the permission %s, which keys from before invoices lack. A key's permissions never change, "+
			"so create a new key that has it: in the console under Keys, with `chainbell keys create`, or by POST /v1/projects/%s/keys.",
			permission, p.ProjectID)
	}
	return problem.Forbidden("This needs the permission %s.", permission)
}

// KeyTypeOf returns the type of key that can hold a permission, or "" if there is no such permission.
func KeyTypeOf(permission string) catalog.KeyType {
	for _, t := range []catalog.KeyType{catalog.KeyAPI, catalog.KeyManagement, catalog.KeyRPC, catalog.KeyIngest} {
		if slices.Contains(t.Permissions(), permission) {
			return t
		}
	}
	return ""
}

type contextKey struct{}

// WithPrincipal marks a request made in this process as already authenticated. Its permissions are still checked.
func WithPrincipal(ctx context.Context, p *Principal) context.Context {
	return context.WithValue(ctx, contextKey{}, p)
}

// FromContext returns what WithPrincipal stored, or nil.
func FromContext(ctx context.Context) *Principal {
	p, _ := ctx.Value(contextKey{}).(*Principal)
	return p
}
