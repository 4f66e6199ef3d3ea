// Package tenants manages a workspace: its projects, keys and members.
package tenants

import (
	"net/http"

	"github.com/chainbell/chainbell/services/api/internal/auth"
	"github.com/chainbell/chainbell/services/api/internal/portal"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// API serves the routes.
type API struct {
	Broker  *broker.Broker
	Catalog *catalog.Catalog
	// PublicURL starts links to the console. Without it they start with the request's own origin.
	PublicURL string
	Proxies   auth.Proxies
}

// Register adds the routes.
func (a *API) Register(router *rest.Router) {
	const projectRead, projectWrite = "mgt:project:read", "mgt:project:write"
	g := router.Group("Workspaces and projects", "A management key works on its own workspace. Only the operator makes workspaces.")
	rest.Handle(
		g,
		rest.Route{Pattern: "GET /workspaces/{id}", Permission: "mgt:workspace:read", ID: "getWorkspace", Doc: "Get the workspace."},
		a.getWorkspace,
	)
	rest.HandlePatch(
		g,
		rest.Route{
			Pattern:    "PATCH /workspaces/{id}",
			Permission: "mgt:workspace:write",
			ID:         "updateWorkspace",
			Doc:        "Rename the workspace.",
		},
		a.patchWorkspace,
	)
	rest.Handle(g, rest.Route{
		Pattern:    "POST /workspaces/{id}/projects",
		Permission: projectWrite,
		ID:         "createProject",
		Status:     http.StatusCreated,
		Doc:        "Create a project.",
	}, a.createProject)
	rest.Handle(
		g,
		rest.Route{Pattern: "GET /workspaces/{id}/projects", Permission: projectRead, ID: "listProjects", Doc: "List the projects."},
		a.listProjects,
	)
	rest.Handle(
		g,
		rest.Route{Pattern: "GET /projects/{id}", Permission: projectRead, ID: "getProject", Doc: "Get a project."},
		a.getProject,
	)
	rest.HandlePatch(
		g,
		rest.Route{Pattern: "PATCH /projects/{id}", Permission: projectWrite, ID: "updateProject", Doc: "Rename a project."},
		a.patchProject,
	)
	rest.Handle(g, rest.Route{
		Pattern: "DELETE /projects/{id}", Permission: projectWrite, ID: "deleteProject",
		Doc: "Delete a project. Its keys, channels, subscriptions and addresses go with it.",
	}, a.deleteProject)

	const keyRead, keyWrite = "mgt:key:read", "mgt:key:write"
	g = router.Group("Keys", "Only a hash of a key is stored. A revoked key stops working on every replica within a second.")
	ofProject, ofWorkspace := keyring{a.Catalog, a.projectKeyOwner}, keyring{a.Catalog, a.workspaceKeyOwner}
	rest.HandleSecret(g, rest.Route{
		Pattern: "POST /projects/{id}/keys", Permission: keyWrite, ID: "createProjectKey",
		Action: "key.create", Status: http.StatusCreated, Doc: "Create an API key.",
	}, ofProject.create, ofProject.isCurrent)
	rest.Handle(
		g,
		rest.Route{Pattern: "GET /projects/{id}/keys", Permission: keyRead, ID: "listProjectKeys", Doc: "List a project's API keys."},
		ofProject.list,
	)
	rest.Handle(g, rest.Route{
		Pattern: "DELETE /projects/{id}/keys/{key_id}", Permission: keyWrite, ID: "revokeProjectKey",
		Action: "key.revoke", Doc: "Revoke an API key.",
	}, ofProject.revoke)
	rest.HandleSecret(g, rest.Route{
		Pattern: "POST /workspaces/{id}/keys", Permission: keyWrite, ID: "createWorkspaceKey",
		Action: "key.create", Status: http.StatusCreated,
		Doc: "Create a management or RPC key. A management key gets no permission, time or source address that the caller's lacks.",
	}, ofWorkspace.create, ofWorkspace.isCurrent)
	rest.Handle(
		g,
		rest.Route{
			Pattern:    "GET /workspaces/{id}/keys",
			Permission: keyRead,
			ID:         "listWorkspaceKeys",
			Doc:        "List the management and RPC keys.",
		},
		ofWorkspace.list,
	)
	rest.Handle(g, rest.Route{
		Pattern: "DELETE /workspaces/{id}/keys/{key_id}", Permission: keyWrite, ID: "revokeWorkspaceKey",
		Action: "key.revoke", Doc: "Revoke a management or RPC key.",
	}, ofWorkspace.revoke)
	rest.HandleSecret(g, rest.Route{
		Pattern: "POST /projects/{id}/portal-links", Permission: portal.Permission, ID: "createPortalLink", Status: http.StatusCreated,
		Doc: "Create a portal link. It works once, and signs a customer's browser in to this project of the console and nothing else.",
	}, a.createPortalLink, a.portalLinkIsCurrent)

	const memberWrite = "mgt:member:write"
	g = router.Group(
		"Members",
		"People who sign in to the console. Inviting, promoting or resetting one is 403 for a caller who can do less than that role.",
	)
	rest.HandleSecret(g, rest.Route{
		Pattern: "POST /workspaces/{id}/members", Permission: memberWrite, ID: "inviteMember", Status: http.StatusCreated,
		Doc: "Invite a member. Chainbell sends no email: pass the link on. An email that is there already is 409.",
	}, a.invite, a.invitationIsCurrent)
	rest.Handle(
		g,
		rest.Route{Pattern: "GET /workspaces/{id}/members", Permission: "mgt:member:read", ID: "listMembers", Doc: "List the members."},
		a.listMembers,
	)
	rest.Handle(g, rest.Route{
		Pattern: "GET /workspaces/{id}/members/{member_id}", Permission: "mgt:member:read", ID: "getMember", Doc: "Get a member.",
	}, a.getMember)
	rest.HandlePatch(g, rest.Route{
		Pattern: "PATCH /workspaces/{id}/members/{member_id}", Permission: memberWrite, ID: "updateMember",
		Doc: "Change a member's role. Demoting the last admin who can sign in is 409.",
	}, a.patchMember)
	rest.Handle(g, rest.Route{
		Pattern: "DELETE /workspaces/{id}/members/{member_id}", Permission: memberWrite, ID: "removeMember",
		Doc: "Remove a member. Removing the last admin who can sign in is 409.",
	}, a.removeMember)
	rest.HandleSecret(g, rest.Route{
		Pattern: "POST /workspaces/{id}/members/{member_id}/actions/reset", Permission: memberWrite, ID: "resetMember",
		Doc: "Reset a member's password. It stops working, their sign-ins end, and the answer holds a link for setting another.",
	}, a.resetPassword, a.resetIsCurrent)
}
