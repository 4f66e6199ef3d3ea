package console

import (
	"cmp"
	"net/url"
	"slices"

	"github.com/chainbell/chainbell/services/api/internal/model"
)

const projectsPath = "/workspace/projects"

func workspacePage(v *visit) error {
	workspace, err := one[model.Workspace](v, "getWorkspace", v.Principal.WorkspaceID)
	if err != nil {
		return err
	}
	v.Fill(url.Values{"name": {workspace.Name}})
	return v.render("workspace", "Workspace settings", workspace)
}

func renameWorkspace(v *visit) error {
	if err := v.do("updateWorkspace", model.NameInput{Name: v.Text("name")}, v.Principal.WorkspaceID); err != nil {
		return err
	}
	return v.redirect("/workspace", "The workspace was renamed.")
}

func projectsPage(v *visit) error {
	projects, err := list[model.Project](v, "listProjects", url.Values{"q": {v.Query("q")}}, v.Principal.WorkspaceID)
	if err != nil {
		return err
	}
	distinguishProjects(projects.Items)
	return v.render("projects", "Projects", projects)
}

// workspaceProjects lists them oldest first. Every page needs them, so they come from the catalog, and not page by page.
func (v *visit) workspaceProjects() []model.Project {
	var projects []model.Project
	for _, project := range v.cfg.Catalog.Projects.Of(v.Principal.WorkspaceID) {
		projects = append(projects, model.ProjectOf(project))
	}
	slices.SortFunc(projects, func(a, b model.Project) int { return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID)) })
	distinguishProjects(projects)
	return projects
}

// fewProjects chooses those that a menu shows: the oldest, and the current one. It reports whether it left any out.
func fewProjects(all []model.Project, currentID string) (few []model.Project, hasMore bool) {
	const most = 6
	for i, project := range all {
		if i < most || project.ID == currentID {
			few = append(few, project)
		}
	}
	return few, len(few) < len(all)
}

func createProject(v *visit) error {
	if err := v.do("createProject", model.NameInput{Name: v.Text("name")}, v.Principal.WorkspaceID); err != nil {
		return err
	}
	return v.redirect(projectsPath, "The project was created.")
}

func projectFormPage(v *visit) error {
	project, err := one[model.Project](v, "getProject", v.id())
	if err != nil {
		return err
	}
	v.Fill(url.Values{"name": {project.Name}})
	return v.render("project-form", "Rename project", project)
}

func renameProject(v *visit) error {
	if err := v.do("updateProject", model.NameInput{Name: v.Text("name")}, v.id()); err != nil {
		return err
	}
	return v.redirect(projectsPath, "The project was renamed.")
}

func deleteProject(v *visit) error {
	if err := v.do("deleteProject", nil, v.id()); err != nil {
		return err
	}
	return v.redirect(projectsPath, "The project was deleted.")
}
