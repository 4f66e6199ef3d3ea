package catalog

import "github.com/go-json-experiment/json/jsontext"

// EventType is a type of event that the platform has added to the built-in ones.
type EventType struct {
	Type        string `json:"type"`
	EntityType  string `json:"entity_type"`
	Description string `json:"description"`
	// Schema is the JSON Schema of its data.
	Schema jsontext.Value `json:"schema"`
}
