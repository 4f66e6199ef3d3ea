package catalog

// EventType is a type of event that the platform has added to the built-in ones.
type EventType struct {
	Type string `json:"type"`
}
