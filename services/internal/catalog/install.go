package catalog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/chainbell/chainbell/services/internal/broker"
)

const installationKey = "installation.first"

// Credentials open a new workspace. They are shown once.
type Credentials struct {
	WorkspaceID   string `json:"workspace_id"`
	ProjectID     string `json:"project_id"`
	ManagementKey string `json:"management_key"`
	APIKey        string `json:"api_key"`
	IngestKey     string `json:"ingest_key,omitempty"`
}

// founding is a workspace with its first project and keys.
type founding struct {
	Workspace *Workspace `json:"workspace"`
	Project   *Project   `json:"project"`
	Keys      []*Key     `json:"keys"`
}

func newFounding(name string, now time.Time) (founding, Credentials) {
	workspace := &Workspace{ID: uuid.NewString(), Name: name, CreatedAt: now.UTC()}
	project := &Project{ID: uuid.NewString(), WorkspaceID: workspace.ID, Name: "Default", CreatedAt: now.UTC()}
	management, managementText := NewKey(KeyManagement, "First management key", workspace.ID, "", now)
	api, apiText := NewKey(KeyAPI, "First API key", workspace.ID, project.ID, now)
	return founding{workspace, project, []*Key{management, api}},
		Credentials{WorkspaceID: workspace.ID, ProjectID: project.ID, ManagementKey: managementText, APIKey: apiText}
}

// CreateWorkspace makes a workspace with a project, a management key and an API key.
func (c *Catalog) CreateWorkspace(ctx context.Context, name string) (Credentials, error) {
	f, credentials := newFounding(name, time.Now())
	return credentials, c.found(ctx, f)
}

// Install makes the first workspace and the first ingest key, or gives ErrExists. It calls save before it stores
// anything, so that a crash can't leave an installation that nobody has keys to. Of several callers at once, one
// succeeds; the others get ErrExists, possibly after save.
func (c *Catalog) Install(ctx context.Context, save func(Credentials) error) (Credentials, error) {
	entry, err := c.bucket().Get(ctx, installationKey)
	if err == nil {
		return Credentials{}, c.finishInstall(ctx, entry.Value())
	}
	if !isAbsent(err) {
		return Credentials{}, fmt.Errorf("read the catalog: %w", err)
	}

	f, credentials := newFounding("Default", time.Now())
	ingest, text := NewKey(KeyIngest, "First ingest key", "", "", time.Now())
	f.Keys = append(f.Keys, ingest)
	credentials.IngestKey = text
	plan, err := json.Marshal(f)
	if err != nil {
		return Credentials{}, err
	}
	if err := save(credentials); err != nil {
		return Credentials{}, err
	}
	if _, err := c.bucket().Create(ctx, installationKey, plan); broker.IsConflict(err) {
		return Credentials{}, ErrExists
	} else if err != nil {
		return Credentials{}, fmt.Errorf("store the first workspace: %w", err)
	}
	return credentials, c.broker.Retry(ctx, "store the first workspace", func() error { return c.found(ctx, f) })
}

// finishInstall completes what a crash interrupted. It can't bring back what was deleted since: ids are used once.
func (c *Catalog) finishInstall(ctx context.Context, plan []byte) error {
	var f founding
	if err := json.Unmarshal(plan, &f); err != nil {
		return fmt.Errorf("read the first workspace: %w", err)
	}
	// The workspace is stored last.
	if c.Workspaces.Get(f.Workspace.ID) == nil {
		if err := c.found(ctx, f); err != nil {
			return err
		}
	}
	return ErrExists
}

func (c *Catalog) found(ctx context.Context, f founding) error {
	steps := []func() error{func() error { return c.Projects.Create(ctx, f.Project) }}
	for _, key := range f.Keys {
		steps = append(steps, func() error { return c.Keys.Create(ctx, key) })
	}
	for _, step := range append(steps, func() error { return c.Workspaces.Create(ctx, f.Workspace) }) {
		if err := step(); err != nil && !errors.Is(err, ErrExists) {
			return err
		}
	}
	return nil
}
