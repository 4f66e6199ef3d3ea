package tenants

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// workspace returns the workspace that the path names, which must be the caller's.
func (a *API) workspace(call *rest.Call) (*catalog.Workspace, error) {
	workspace := a.Catalog.Workspaces.Get(call.Path("id"))
	if workspace == nil || workspace.ID != call.WorkspaceID {
		return nil, problem.NotFound("workspace")
	}
	return workspace, nil
}

// project returns the project that the path names, which must be in the caller's workspace.
func (a *API) project(call *rest.Call) (*catalog.Project, error) {
	project := a.Catalog.Projects.Get(call.Path("id"))
	if project == nil || project.WorkspaceID != call.WorkspaceID {
		return nil, problem.NotFound("project")
	}
	return project, nil
}

func (a *API) getWorkspace(_ context.Context, call *rest.Call, _ rest.None) (answer model.One[model.Workspace], err error) {
	workspace, err := a.workspace(call)
	if err != nil {
		return answer, err
	}
	return model.One[model.Workspace]{Item: model.Workspace(*workspace)}, nil
}

func (a *API) patchWorkspace(
	ctx context.Context,
	call *rest.Call,
	patch rest.Patch[model.NameInput],
) (answer model.One[model.Workspace], err error) {
	workspace, err := a.workspace(call)
	if err != nil {
		return answer, err
	}
	workspace, err = a.Catalog.Workspaces.Update(ctx, workspace.ID, func(w *catalog.Workspace) error { return rename(&w.Name, patch) })
	if err != nil {
		return answer, err
	}
	return model.One[model.Workspace]{Item: model.Workspace(*workspace)}, nil
}

func rename(name *string, patch rest.Patch[model.NameInput]) error {
	in, err := patch.Apply(model.NameInput{Name: *name})
	*name = in.Name
	return err
}

func (a *API) createProject(ctx context.Context, call *rest.Call, in model.NameInput) (answer model.One[model.Project], err error) {
	workspace, err := a.workspace(call)
	if err != nil {
		return answer, err
	}
	project := &catalog.Project{ID: call.Operation.ID, WorkspaceID: workspace.ID, Name: in.Name, CreatedAt: call.Operation.Time}
	// If it exists, an earlier try of this operation made it from the same input.
	if err := a.Catalog.Projects.Create(ctx, project); err != nil && !errors.Is(err, catalog.ErrExists) {
		return answer, err
	}
	return model.One[model.Project]{Item: model.ProjectOf(project)}, nil
}

func (a *API) listProjects(_ context.Context, call *rest.Call, q model.ProjectQuery) (answer model.List[model.Project], err error) {
	workspace, err := a.workspace(call)
	if err != nil {
		return answer, err
	}
	place := func(p *catalog.Project) rest.Position { return rest.Position{CreatedAt: p.CreatedAt, ID: p.ID} }
	wanted := strings.ToLower(q.Q)
	projects := slices.DeleteFunc(a.Catalog.Projects.Of(workspace.ID), func(p *catalog.Project) bool {
		return !strings.Contains(strings.ToLower(p.Name), wanted) && p.ID != wanted
	})
	return rest.Page(projects, q.Paging, place, rest.Sure(model.ProjectOf))
}

func (a *API) getProject(_ context.Context, call *rest.Call, _ rest.None) (answer model.One[model.Project], err error) {
	project, err := a.project(call)
	if err != nil {
		return answer, err
	}
	return model.One[model.Project]{Item: model.ProjectOf(project)}, nil
}

func (a *API) patchProject(
	ctx context.Context,
	call *rest.Call,
	patch rest.Patch[model.NameInput],
) (answer model.One[model.Project], err error) {
	project, err := a.project(call)
	if err != nil {
		return answer, err
	}
	project, err = a.Catalog.Projects.Update(ctx, project.ID, func(p *catalog.Project) error { return rename(&p.Name, patch) })
	if err != nil {
		return answer, err
	}
	return model.One[model.Project]{Item: model.ProjectOf(project)}, nil
}

// deleteProject removes the project last, so that after a failure it is there to be deleted again.
func (a *API) deleteProject(ctx context.Context, call *rest.Call, _ rest.None) (none rest.None, err error) {
	project, err := a.project(call)
	if err != nil {
		return none, err
	}
	for _, key := range a.Catalog.Keys.Of(project.ID) {
		if err := a.Catalog.Keys.Delete(ctx, key.Hash); err != nil {
			return none, err
		}
	}
	for _, channel := range a.Catalog.Channels.Of(project.ID) {
		if channel.Deleted {
			continue
		}
		if err := a.Catalog.DeleteChannel(ctx, channel, call.Now); err != nil {
			return none, err
		}
	}
	// One that was moved to a channel as that was deleted outlives it.
	for _, s := range a.Catalog.Subscriptions.Of(project.ID) {
		if err := a.Catalog.Subscriptions.Delete(ctx, s.ID); err != nil {
			return none, err
		}
	}
	for _, r := range a.Catalog.Rescans.Of(project.ID) {
		if err := a.Catalog.Rescans.Delete(ctx, r.ID); err != nil {
			return none, err
		}
	}
	// Extended keys go before the addresses, since they would add more.
	for _, x := range a.Catalog.Xpubs.Of(project.ID) {
		if err := a.Catalog.Xpubs.Delete(ctx, x.ID); err != nil {
			return none, err
		}
	}
	for _, h := range a.Catalog.Handouts.Of(project.ID) {
		if err := a.Catalog.Handouts.Delete(ctx, h.ID); err != nil {
			return none, err
		}
	}
	if err := a.Catalog.Addresses.DeleteProject(ctx, project.ID); err != nil {
		return none, err
	}
	return none, a.Catalog.Projects.Delete(ctx, project.ID)
}
