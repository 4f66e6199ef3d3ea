package console

import (
	"cmp"
	"errors"
	"slices"

	"github.com/chainbell/chainbell/services/api/internal/auth"
	"github.com/chainbell/chainbell/services/api/internal/console/form"
	"github.com/chainbell/chainbell/services/api/internal/console/signin"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// identity is who is signed in, and where they are working.
type identity struct {
	// Principal is nil when nobody is.
	Principal *auth.Principal
	// Project is zero for a management key, and in a workspace that has none.
	Project model.Project
	// Projects are those that a member's menu offers. A search finds any more.
	Projects        []model.Project
	HasMoreProjects bool

	session *signin.Session
	// browserID is the value of browserCookie, once that has been read or set.
	browserID string
}

// identify looks the session's key or member up afresh, so that a change to either applies to the very next request.
func (v *visit) identify() error {
	token := v.cookies().Get(sessionCookie)
	if token == "" {
		return nil
	}
	session, err := v.sessions.Find(v.ctx, token, v.cfg.Now())
	if session == nil {
		return err
	}
	if err := v.cfg.Catalog.Sync(v.ctx); err != nil {
		return err
	}
	if session.Portal == nil && (v.framed() || v.IsSignOnOnly() && !session.SingleSignOn) {
		return nil
	}
	v.Principal, err = v.principalOf(session)
	if v.Principal == nil {
		return err
	}
	v.session = session
	if v.IsPortal() {
		v.allowFraming()
	}
	return v.chooseProject()
}

// principalOf is nil once the session's key, link or member no longer opens the console.
func (v *visit) principalOf(session *signin.Session) (*auth.Principal, error) {
	member := v.member(session.MemberID)
	switch {
	case session.Portal != nil:
		return session.Portal.Principal(v.cfg.Catalog, v.cfg.Now()), nil
	case member != nil && session.Opens(member):
		return auth.ForMember(member, ""), nil
	case session.KeyHash == "":
		return nil, nil
	}
	principal, err := v.keys().ByHash(v.ctx, session.KeyHash, v.cfg.Proxies.Source(v.req))
	_, isRefusal := errors.AsType[*problem.Problem](err)
	if isRefusal {
		return nil, nil
	}
	return principal, err
}

func (v *visit) keys() auth.Keys { return auth.Keys{Catalog: v.cfg.Catalog, Now: v.cfg.Now} }

func (v *visit) member(id string) *catalog.Member {
	member := v.cfg.Catalog.Members.Get(id)
	if member == nil || v.cfg.Catalog.Workspaces.Get(member.WorkspaceID) == nil {
		return nil
	}
	return member
}

// chooseProject takes a member's from the path, or else the last one visited, or else the oldest.
func (v *visit) chooseProject() error {
	named := v.req.PathValue("project")
	if v.Principal.Member != nil {
		projects := v.workspaceProjects()
		if len(projects) > 0 {
			wanted := cmp.Or(named, v.cookies().Get(projectCookie))
			v.Project = projects[max(0, slices.IndexFunc(projects, func(p model.Project) bool { return p.ID == wanted }))]
		}
		v.Projects, v.HasMoreProjects = fewProjects(projects, v.Project.ID)
		v.Principal.ProjectID = v.Project.ID
		if named != "" && named == v.Project.ID && named != v.cookies().Get(projectCookie) {
			v.cookies().Set(projectCookie, named, signin.SessionFor)
		}
	} else {
		project := v.cfg.Catalog.Projects.Get(v.Principal.ProjectID)
		if project != nil {
			v.Project = model.ProjectOf(project)
		}
	}
	if named != "" && named != v.Project.ID {
		return problem.NotFound("project")
	}
	return nil
}

// Base starts the paths of the project's pages.
func (v *visit) Base() string { return "/p/" + v.Project.ID }

// WorkspaceName is empty for a principal who may not read it.
func (v *visit) WorkspaceName() string {
	workspace := v.cfg.Catalog.Workspaces.Get(v.Principal.WorkspaceID)
	if workspace != nil && v.May("getWorkspace") {
		return workspace.Name
	}
	return ""
}

// OtherWorkspaces lists the member's other workspaces, by the id of the membership.
func (v *visit) OtherWorkspaces() []form.Option {
	workspaces := names{}
	for _, id := range v.session.Memberships {
		member := v.cfg.Catalog.Members.Get(id)
		if member != nil && v.session.Opens(member) {
			workspace := v.cfg.Catalog.Workspaces.Get(member.WorkspaceID)
			if workspace != nil {
				workspaces[id] = workspace.Name
			}
		}
	}
	delete(workspaces.distinct(), v.session.MemberID)
	return workspaces.Options()
}

// Who names whoever is signed in.
func (v *visit) Who() string {
	p := v.Principal
	switch {
	case p.Member != nil:
		return p.Member.Email
	case p.Key != nil:
		return "the key " + cmp.Or(p.Key.Name, p.Key.Mask)
	}
	return "a visitor of " + v.Project.Name
}
