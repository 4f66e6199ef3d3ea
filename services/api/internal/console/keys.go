package console

import (
	"cmp"
	"net/url"
	"slices"

	"github.com/chainbell/chainbell/services/api/internal/auth"
	"github.com/chainbell/chainbell/services/api/internal/console/form"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// keyring is the keys of the project that the path names, or else those of the workspace.
type keyring struct {
	// Path is the page of the list, and ProjectID is empty for the workspace.
	Path, ProjectID string
	// List, Create and Revoke name the operations.
	List, Create, Revoke string
	owner                string
}

func keyringOf(v *visit) keyring {
	id := v.id()
	if id != "" {
		return keyring{"/workspace/keys/of/" + url.PathEscape(id), id, "listProjectKeys", "createProjectKey", "revokeProjectKey", id}
	}
	return keyring{"/workspace/keys", "", "listWorkspaceKeys", "createWorkspaceKey", "revokeWorkspaceKey", v.Principal.WorkspaceID}
}

func keysPage(v *visit) error {
	ring := keyringOf(v)
	keys, err := list[model.Key](v, ring.List, nil, ring.owner)
	if err != nil {
		return err
	}
	view := keyList{List: keys, Ring: ring}
	if v.May("listProjects") {
		view.Projects, view.HasMoreProjects = fewProjects(v.workspaceProjects(), cmp.Or(ring.ProjectID, v.Project.ID))
	}
	return v.render("keys", "Keys", view)
}

type keyList struct {
	model.List[model.Key]
	Ring            keyring
	Projects        []model.Project
	HasMoreProjects bool
}

// LastWayIn warns of revoking the key, if nobody could then make another or sign in to manage the workspace.
func (v *visit) LastWayIn(keyID string) string {
	isWayIn := func(key *catalog.Key) bool {
		return slices.Contains(key.Permissions, "mgt:key:write") && (key.ExpiresAt.IsZero() || v.cfg.Now().Before(key.ExpiresAt))
	}
	keys := slices.DeleteFunc(v.cfg.Catalog.Keys.Of(v.Principal.WorkspaceID), func(key *catalog.Key) bool { return !isWayIn(key) })
	isAdmin := func(m *catalog.Member) bool { return m.Role == auth.RoleAdmin && m.HasJoined() }
	if len(keys) != 1 || keys[0].ID != keyID || slices.ContainsFunc(v.cfg.Catalog.Members.Of(v.Principal.WorkspaceID), isAdmin) {
		return ""
	}
	return "This is the last way into the workspace: no other key can make keys, and no admin has joined. " +
		"Afterwards only the operator can let anyone back in, with “chainbell workspaces new-key”."
}

func keyFormPage(v *visit) error {
	ring := keyringOf(v)
	title := "New workspace key"
	// A management key can be given only what its maker has.
	permissions := slices.DeleteFunc(catalog.KeyManagement.Permissions(), func(p string) bool { return !v.Principal.Can(p) })
	if ring.ProjectID != "" {
		title = "New API key"
		permissions = catalog.KeyAPI.Permissions()
	}
	if ring.ProjectID != "" && v.May("getProject") {
		project, err := one[model.Project](v, "getProject", ring.ProjectID)
		if err != nil {
			return err
		}
		title += " for " + project.Name
	}
	var options []form.Option
	for _, permission := range permissions {
		options = append(options, form.Option{Value: permission, Label: permission})
	}
	v.Fill(url.Values{"type": {string(catalog.KeyManagement)}})
	return v.render("key-form", title, struct {
		Ring        keyring
		Permissions []form.Option
	}{ring, options})
}

func createKey(v *visit) error {
	ring := keyringOf(v)
	in := model.KeyInput{
		Type:         v.Text("type"),
		Name:         v.Text("name"),
		ExpiresAt:    v.Moment("expires_at"),
		AllowedCIDRs: v.Words("allowed_cidrs"),
	}
	// The page hides the permissions for an RPC key, but the browser still sends them.
	if in.Type != string(catalog.KeyRPC) {
		in.Permissions = v.Words("permissions")
	}
	if err := v.Faults.Err(); err != nil {
		return err
	}
	created, err := call[model.CreatedKey](v, ring.Create, in, ring.owner)
	if err != nil {
		return err
	}
	return v.render("secret", "Key created", revealed{
		Advice:  "Send it in the X-Api-Key header. Only its hash is stored.",
		Secrets: []form.Option{{Label: cmp.Or(created.Item.Name, "Key"), Value: created.Key}}, Next: ring.Path,
	})
}

func revokeKey(v *visit) error {
	ring := keyringOf(v)
	id := v.req.PathValue("key")
	warning := v.LastWayIn(id)
	if warning != "" && v.Query("last") == "" {
		path := ring.Path + "/" + url.PathEscape(id) + "/revoke?last=true"
		return v.ask("Lock everyone out?", question{Warning: warning, Button: "Revoke", Path: path, Back: ring.Path})
	}
	if err := v.do(ring.Revoke, nil, ring.owner, id); err != nil {
		return err
	}
	return v.redirect(ring.Path, "The key was revoked, and its sessions have ended.")
}
