package installation

import (
	"context"
	"fmt"
	"os/user"
	"time"

	"github.com/chainbell/chainbell/services/chainbell/internal/config"
	"github.com/chainbell/chainbell/services/chainbell/internal/datadir"
	"github.com/chainbell/chainbell/services/internal/audit"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/secret"
)

// Audit writes the entry of a change that the operator has made.
func (s *Store) Audit(ctx context.Context, entry audit.Entry) error {
	entry.At = time.Now()
	entry.Actor = audit.Actor{Type: audit.ActorOperator, Name: "operator"}
	// A container's account often has no name.
	account, err := user.Current()
	if err == nil {
		entry.Actor.Name = account.Username
	}
	if err := (audit.Log{Broker: s.Broker}).Append(ctx, entry); err != nil {
		return fmt.Errorf("%s was done, but is not in the audit log: %w", entry.Action, err)
	}
	return nil
}

// AuditWorkspace writes the entry of a new workspace, with the keys that came with it.
func (s *Store) AuditWorkspace(ctx context.Context, made catalog.Credentials) error {
	after := struct {
		*catalog.Workspace
		ProjectID string   `json:"project_id"`
		KeyIDs    []string `json:"key_ids"`
	}{Workspace: s.Catalog.Workspaces.Get(made.WorkspaceID), ProjectID: made.ProjectID}
	for _, owner := range []string{made.WorkspaceID, made.ProjectID} {
		for _, key := range s.Catalog.Keys.Of(owner) {
			after.KeyIDs = append(after.KeyIDs, key.ID)
		}
	}
	err := s.Audit(ctx, audit.Entry{
		Action: "workspace.create", ObjectID: made.WorkspaceID, WorkspaceID: made.WorkspaceID, After: audit.JSON(after),
	})
	// Only the first workspace comes with an ingest key, which is the installation's.
	ingest := s.Catalog.Keys.Get(secret.Hash(made.IngestKey))
	if err != nil || ingest == nil {
		return err
	}
	shown := map[string]string{"name": ingest.Name, "mask": ingest.Mask}
	return s.Audit(ctx, audit.Entry{Action: "ingest_key.create", ObjectID: ingest.ID, After: audit.JSON(shown)})
}

// EachAuditEntry goes through the installation's audit log, newest first.
func (s *Store) EachAuditEntry(
	ctx context.Context,
	settings *config.Settings,
	filter audit.Filter,
	each func(audit.Entry) error,
) error {
	if settings.DatabaseURL == "" && !datadir.Dir(settings.DataDir).HasHistory() {
		return fmt.Errorf("--database-url is required: %s holds no history", settings.DataDir)
	}
	past, err := history.Open(ctx, settings.HistoryURL())
	if err != nil {
		return fmt.Errorf("--database-url: %w", err)
	}
	defer past.Close()
	return audit.Reader{Broker: s.Broker, History: past}.EachWithWaiting(ctx, filter, each)
}
