// Package audit keeps the record of who changed what.
//
// An entry goes to the broker before its change is answered, so changes work while the database is down. A recorder
// then moves it to the history, where it stays for good.
package audit

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The types of actor.
const (
	ActorKey      = "key"
	ActorMember   = "member"
	ActorPortal   = "portal"
	ActorOperator = "operator"
)

// Actor is who did something, as they were called then.
type Actor struct {
	Type string `json:"type"`
	ID   string `json:"id"`
	Name string `json:"name"`
}

// Entry is one change or sign-in. Its JSON is part of the stored format.
type Entry struct {
	// ID makes a repeat harmless.
	ID    string    `json:"id"`
	At    time.Time `json:"at"`
	Actor Actor     `json:"actor"`
	// IP is empty for the operator.
	IP       string `json:"ip"`
	Action   string `json:"action"`
	ObjectID string `json:"object_id"`
	// WorkspaceID is empty for what belongs to the whole installation.
	WorkspaceID string `json:"workspace_id"`
	ProjectID   string `json:"project_id"`
	// Before and After must hold no secret.
	Before jsontext.Value `json:"before"`
	After  jsontext.Value `json:"after"`
}

// JSON encodes a value of one of our own types, for Before or After.
func JSON(value any) jsontext.Value {
	// With invalid UTF-8 allowed, only a type that has no JSON could fail.
	data, _ := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return data
}
