package console

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/chainbell/chainbell/services/api/internal/console/form"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

const auditLogPath = "/workspace/audit-log"

type auditLogView struct {
	Entries  []auditEntryView
	Meta     model.Meta
	Actions  []form.Option
	Projects names
	Filtered bool
}

type auditEntryView struct {
	model.AuditEntry
	// Object is what people call it, if it has a name.
	Object string
	// Changes are the fields that differ. Of an object that was made or removed, they are all that it has.
	Changes []fieldChange
	// IsEdit is set if the object was there both before and after.
	IsEdit bool
}

type fieldChange struct{ Name, Before, After string }

func auditFilters(v *visit) url.Values {
	v.Fill(v.req.URL.Query())
	filters := url.Values{}
	for _, name := range []string{"action", "actor_id", "object_id"} {
		if v.Text(name) != "" {
			filters.Set(name, v.Text(name))
		}
	}
	v.AddPeriod(filters)
	return filters
}

func auditLogPage(v *visit) error {
	filters := auditFilters(v)
	view := auditLogView{Actions: v.auditActions(), Projects: names{}, Filtered: len(filters) > 0}
	var page model.List[model.AuditEntry]
	err := v.Faults.Err()
	if err == nil {
		page, err = list[model.AuditEntry](v, "listAuditLog", filters, v.Principal.WorkspaceID)
	}
	if hasStatus(err, http.StatusBadRequest) {
		v.Refuse(v.explain(err))
	} else if err != nil {
		return err
	}
	view.Meta = page.Meta
	for _, entry := range page.Items {
		view.Entries = append(view.Entries, viewAuditEntry(entry))
	}
	if v.May("listProjects") {
		for _, project := range v.workspaceProjects() {
			view.Projects[project.ID] = project.Name
		}
	}
	return v.render("audit-log", "Audit log", view)
}

func exportAuditLog(v *visit) error {
	return v.download("listAuditLog", auditFilters(v), v.Principal.WorkspaceID)
}

// auditActions lists those that a workspace's log can have.
func (v *visit) auditActions() []form.Option {
	actions := names{}
	for _, action := range actionsWithNoRoute {
		actions[action] = action
	}
	for _, op := range v.operations {
		action, _ := op.Extensions[rest.ExtensionAuditAction].(string)
		if action != "" && op.Extensions[rest.ExtensionKeyType] != string(catalog.KeyIngest) {
			actions[action] = action
		}
	}
	return actions.Options()
}

func viewAuditEntry(entry model.AuditEntry) auditEntryView {
	before, after := map[string]string{}, map[string]string{}
	flatten("", entry.Before, before)
	flatten("", entry.After, after)
	view := auditEntryView{AuditEntry: entry, IsEdit: len(before) > 0 && len(after) > 0}
	all := maps.Clone(before)
	maps.Copy(all, after)
	view.Object = all["name"] + all["email"] + all["label"]
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if before[name] != after[name] && !slices.Contains([]string{"id", "created_at", "updated_at"}, name) {
			view.Changes = append(view.Changes, fieldChange{name, before[name], after[name]})
		}
	}
	return view
}

// flatten gives each value that isn't empty under its path, such as config.url.
func flatten(path string, value jsontext.Value, into map[string]string) {
	var members map[string]jsontext.Value
	var text string
	switch {
	case len(value) == 0 || string(value) == "[]":
	case json.Unmarshal(value, &members) == nil:
		for name, member := range members {
			flatten(strings.TrimPrefix(path+"."+name, "."), member, into)
		}
	case json.Unmarshal(value, &text) != nil:
		into[path] = string(value)
	case text != "":
		into[path] = text
	}
}
