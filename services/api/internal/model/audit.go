package model

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// AuditQuery narrows the audit log.
type AuditQuery struct {
	Paging
	Since    time.Time `query:"since" doc:"Only those at or after this time."`
	Until    time.Time `query:"until" doc:"Only those before this time."`
	Action   string    `query:"action" maxLength:"256" doc:"Only this action, such as channel.update."`
	ActorID  string    `query:"actor_id" maxLength:"256" doc:"Only what this key, member or portal link did."`
	ObjectID string    `query:"object_id" maxLength:"256" doc:"Only what was done to this object. An address matches in any spelling."`
}

// AuditActor is who did something.
type AuditActor struct {
	Type string `json:"type" enum:"key,member,portal,operator" doc:"How they got in."`
	ID   string `json:"id" doc:"The id of the key, the member or the portal link; empty for the operator."`
	Name string `json:"name" doc:"The key's name or the member's email at the time, or the operator's account."`
}

// AuditEntry is one change or sign-in.
type AuditEntry struct {
	ID        string         `json:"id" doc:"The entry's id."`
	At        time.Time      `json:"at" doc:"When it was done."`
	Actor     AuditActor     `json:"actor" doc:"Who did it."`
	IP        *string        `json:"ip" doc:"Where the request came from; null for the operator's commands."`
	Action    string         `json:"action" doc:"What was done, such as channel.update."`
	ObjectID  *string        `json:"object_id" doc:"What it was done to; null for an import and the outbound endpoint."`
	ProjectID *string        `json:"project_id" doc:"The object's project; null for the workspace's own."`
	Before    jsontext.Value `json:"before" doc:"The object as it was, with its secrets masked; null if it is new."`
	After     jsontext.Value `json:"after" doc:"The object as it became, or what an action did; null if it is gone."`
}
