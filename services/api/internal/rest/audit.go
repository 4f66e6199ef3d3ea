package rest

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/audit"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// Every route but a GET writes an audit entry before it answers, unless it is declared as Traffic. The entry's before
// and after are the object as the API shows it, and so have its secrets masked. No route has to ask for any of this.

// ExtensionAuditAction is an operation's action in the audit log, if it has one.
const ExtensionAuditAction = "x-audit-action"

// Change is what a handler knows better than the router. What it leaves zero is worked out.
type Change struct {
	ObjectID      string
	Before, After any
}

var wordStart = regexp.MustCompile(`[A-Z]`)

// auditAction is the route's own, or else turns updateChannel into channel.update.
func (e *endpoint) auditAction() string {
	if e.method == http.MethodGet || e.Traffic {
		return ""
	}
	verb, noun, _ := strings.Cut(strings.ToLower(wordStart.ReplaceAllString(e.ID, "_$0")), "_")
	if verb == "put" {
		verb = "update"
	}
	return cmp.Or(e.Action, noun+"."+verb)
}

// changedObject is the GET of the one object that the route changes: the nearest on its path. It is nil if the route
// makes an object, only queues work, or is about one that has no GET of its own.
func (e *endpoint) changedObject() *endpoint {
	if e.Status == http.StatusCreated || e.Status == http.StatusAccepted {
		return nil
	}
	for path := e.path; path != Prefix; path = path[:strings.LastIndexByte(path, '/')] {
		reader, _ := e.router.paths[path][http.MethodGet].(*endpoint)
		switch {
		case reader != nil && !reader.isList:
			return reader
		case reader != nil || strings.HasSuffix(path, "}"):
			return nil
		}
	}
	return nil
}

// runAudited is run, followed by its entry.
func (e *endpoint) runAudited(ctx context.Context, call *Call) ([]byte, error) {
	if e.action == "" {
		return e.run(ctx, call)
	}
	ctx = context.WithoutCancel(ctx)
	cfg := &e.router.cfg
	reader := e.changedObject()
	log := audit.Log{Broker: cfg.Broker, Logger: cfg.Logger}
	entry := audit.Entry{
		ID: call.Operation.ID, Actor: call.Actor(), IP: cfg.Proxies.SourceText(call.Request), Action: e.action,
		WorkspaceID: call.WorkspaceID, ProjectID: e.projectOf(call), ObjectID: e.lastParameter(call),
	}
	// A program can make changes far faster than the people who may have to stop it.
	isUrgent := e.method == http.MethodDelete || call.Member != nil
	if err := log.CheckRoom(ctx, entry.WorkspaceID, entry.ProjectID, isUrgent); err != nil {
		return nil, err
	}
	if reader != nil {
		var err error
		entry.Before, err = reader.show(ctx, call)
		if err != nil {
			return nil, err
		}
		call.readBefore = func() error {
			err := cfg.Catalog.Sync(ctx)
			if err == nil {
				entry.Before, err = reader.show(ctx, call)
			}
			return err
		}
	}

	answer, err := e.run(ctx, call)
	if err != nil {
		_, isOurs := problem.From(err)
		if isOurs {
			cfg.Logger.Warn("a change failed, and may have been made in part", entry.Attributes()...)
		}
		return nil, err
	}
	if err := e.complete(ctx, call, &entry, answer); err != nil {
		cfg.Logger.Warn("an audit entry lacks its after", "action", entry.Action, "error", err)
		entry.After = audit.JSON("unknown")
	}
	if err := log.Append(ctx, entry); err != nil {
		cfg.Logger.Error("a change is in this log but not in the audit log", append(entry.Attributes(), "error", err)...)
		detail := "The change was made, but the broker did not take its audit entry, which is only in the server's log."
		if e.method == http.MethodPost && call.Request.Header.Get("Idempotency-Key") != "" {
			detail += " Repeat the request to write it."
		}
		return nil, problem.Unavailable(detail)
	}
	return answer, nil
}

// complete fills in what is known only after the change.
func (e *endpoint) complete(ctx context.Context, call *Call, entry *audit.Entry, answer []byte) (err error) {
	entry.At = e.router.cfg.Now()
	if call.Change.Before != nil {
		entry.Before = audit.JSON(call.Change.Before)
	}
	// A secret stands beside an answer's item, or in an answer that has none.
	reader := e.changedObject()
	switch {
	case call.Change.After != nil:
		entry.After = audit.JSON(call.Change.After)
	case e.item != nil:
		entry.After = itemOf(answer)
	case reader != nil:
		entry.After, err = reader.show(ctx, call)
	case e.current == nil:
		entry.After = answer
	}
	var names struct {
		ID    string `json:"id"`
		GID   string `json:"gid"`
		Value string `json:"value"`
	}
	// Either side may be absent, and have no names.
	_ = json.Unmarshal(entry.Before, &names)
	_ = json.Unmarshal(entry.After, &names)
	entry.ObjectID = cmp.Or(call.Change.ObjectID, names.ID, names.GID, names.Value, entry.ObjectID)
	if strings.HasPrefix(e.action, "project.") {
		entry.ProjectID = entry.ObjectID
	}
	return err
}

// show returns the object that a GET would, or nil if there is none.
func (e *endpoint) show(ctx context.Context, call *Call) (jsontext.Value, error) {
	answer, err := e.run(ctx, call)
	if err != nil {
		refusal, _ := problem.From(err)
		if refusal.Status >= http.StatusInternalServerError {
			return nil, err
		}
		return nil, nil
	}
	if e.item == nil {
		return answer, nil
	}
	return itemOf(answer), nil
}

// projectOf doesn't take a member's word for it on a workspace's route, where theirs is only the last one visited.
func (e *endpoint) projectOf(call *Call) string {
	if e.keyType == catalog.KeyAPI {
		return call.ProjectID
	}
	if strings.HasPrefix(e.path, Prefix+"/projects/{id}") && e.router.cfg.Catalog.Projects.Get(call.Path("id")) != nil {
		return call.Path("id")
	}
	return ""
}

func (e *endpoint) lastParameter(call *Call) string {
	start := strings.LastIndexByte(e.path, '{')
	if start < 0 {
		return ""
	}
	name, _, _ := strings.Cut(e.path[start+1:], "}")
	return call.Path(name)
}
