package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/google/uuid"

	"github.com/chainbell/chainbell/services/internal/broker"
)

const (
	// workspaceShare is how many bytes of a workspace's entries may wait in the broker. A project may have half.
	workspaceShare = 64 << 20
	// appendFor outlasts a cluster's election.
	appendFor = 10 * time.Second
)

// ErrNoRoom refuses a change whose tenant has too many entries waiting for the history.
var ErrNoRoom = errors.New("too many audit entries are waiting for the history")

// Log takes entries.
type Log struct {
	Broker *broker.Broker
	Logger *slog.Logger
}

// CheckRoom is called before a change. It keeps one tenant from filling the broker while the database is down.
// What is urgent has twice the room, so that after a key has filled the share someone can still sign in and revoke it.
func (l Log) CheckRoom(ctx context.Context, workspaceID, projectID string, isUrgent bool) error {
	backlog, err := measureBacklog(ctx, l.Broker, workspaceID, projectID)
	if err != nil {
		return fmt.Errorf("measure the audit log's backlog: %w", err)
	}
	share := int64(workspaceShare)
	if backlog.Room > 0 {
		share = min(share, backlog.Room/4)
	}
	if isUrgent {
		share *= 2
	}
	if backlog.Workspace >= share || projectID != "" && backlog.Project >= share/2 {
		return ErrNoRoom
	}
	return nil
}

// Append returns once the broker has the entry, which it gives an id if it has none.
func (l Log) Append(ctx context.Context, e Entry) error {
	e.ID = cmp.Or(e.ID, uuid.NewString())
	e.At = e.At.UTC()
	before := e.Before
	e.Before = shorten(before, e.After)
	e.After = shorten(e.After, before)
	// The line comes first, so that the process's log has it even if the broker never does. An operator's command has no
	// log to speak of, so the recorder writes its lines.
	if e.Actor.Type != ActorOperator {
		l.Logger.Info("audit", e.Attributes()...)
	}
	// The change has been made, so its entry is written even if the caller has gone.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), appendFor)
	defer cancel()
	data := JSON(e)
	message := broker.Message{Subject: Subject(e.WorkspaceID, e.ProjectID, len(data)), Data: data}
	return l.Broker.Retry(ctx, "store an audit entry", func() error {
		_, err := l.Broker.Append(ctx, message)
		return err
	})
}

// Attributes are those of the entry's log line. Before and after stay out, since they hold tenants' URLs and labels.
func (e Entry) Attributes() []any {
	return []any{
		"action", e.Action, "actor_type", e.Actor.Type, "actor_id", e.Actor.ID, "actor_name", e.Actor.Name, "ip", e.IP,
		"object_id", e.ObjectID, "workspace_id", e.WorkspaceID, "project_id", e.ProjectID, "entry_id", e.ID,
	}
}
