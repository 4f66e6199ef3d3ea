// Package auditlog gives a workspace its audit log. Package rest writes the entries.
package auditlog

import (
	"context"
	"strings"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/audit"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

const mediaCSV = "text/csv"

// API serves the route.
type API struct{ audit.Reader }

// Register adds the route.
func (a *API) Register(router *rest.Router) {
	rest.Handle(router.Group("Audit log", "Who changed what, and who signed in. Nobody can edit or delete an entry."), rest.Route{
		Pattern: "GET /workspaces/{id}/audit-log", Permission: "mgt:workspace:read", ID: "listAuditLog", Streams: mediaCSV,
		Doc: "List the workspace's entries. With Accept: text/csv, the answer is all that match, not one page. " +
			"It is 503 while the database is down.",
	}, a.list)
}

func (a *API) list(ctx context.Context, call *rest.Call, q model.AuditQuery) (none model.List[model.AuditEntry], err error) {
	if call.Path("id") != call.WorkspaceID {
		return none, problem.NotFound("workspace")
	}
	if !q.Until.IsZero() && !q.Since.Before(q.Until) {
		return none, problem.Invalid("until", "must be later than since")
	}
	if err := a.CatchUp(ctx, call.WorkspaceID); err != nil {
		return none, err
	}
	filter := audit.Filter{
		WorkspaceID: call.WorkspaceID, Action: q.Action, ActorID: q.ActorID, ObjectID: q.ObjectID, Since: q.Since, Until: q.Until,
	}
	if strings.Contains(call.Request.Header.Get("Accept"), mediaCSV) {
		out := audit.NewCSV(call.Stream("audit-log.csv"))
		if err := a.Each(ctx, filter, out.Write); err != nil {
			return none, err
		}
		return none, out.Close()
	}
	entries, next, err := a.Page(ctx, filter, sqldb.Page{Limit: q.Size(), Cursor: q.Cursor})
	items := make([]model.AuditEntry, len(entries))
	for i, e := range entries {
		items[i] = model.AuditEntry{
			ID: e.ID, At: e.At, Actor: model.AuditActor(e.Actor), IP: model.OrNull(e.IP), Action: e.Action,
			ObjectID: model.OrNull(e.ObjectID), ProjectID: model.OrNull(e.ProjectID), Before: e.Before, After: e.After,
		}
	}
	return model.NewList(items, next), err
}
