package console

import (
	"net/url"

	"github.com/chainbell/chainbell/services/api/internal/model"
)

const projectsPath = "/workspace/projects"

func workspacePage(v *visit) error {
	workspace, err := one[model.Workspace](v, "getWorkspace", v.Principal.WorkspaceID)
	if err != nil {
		return err
	}
	v.fill(url.Values{"name": {workspace.Name}})
	return v.render("workspace", "Workspace settings", workspace)
}

func renameWorkspace(v *visit) error {
	if err := v.do("updateWorkspace", model.NameInput{Name: v.text("name")}, v.Principal.WorkspaceID); err != nil {
		return err
	}
	return v.redirect("/workspace", "The workspace was renamed.")
}

func projectsPage(v *visit) error {
	projects, err := list[model.Project](v, "listProjects", nil, v.Principal.WorkspaceID)
	if err != nil {
		return err
	}
	distinguishProjects(projects.Items)
	return v.render("projects", "Projects", projects)
}

func createProject(v *visit) error {
	if err := v.do("createProject", model.NameInput{Name: v.text("name")}, v.Principal.WorkspaceID); err != nil {
		return err
	}
	return v.redirect(projectsPath, "The project was created.")
}

func projectFormPage(v *visit) error {
	project, err := one[model.Project](v, "getProject", v.id())
	if err != nil {
		return err
	}
	v.fill(url.Values{"name": {project.Name}})
	return v.render("project-form", "Rename project", project)
}

func renameProject(v *visit) error {
	if err := v.do("updateProject", model.NameInput{Name: v.text("name")}, v.id()); err != nil {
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
