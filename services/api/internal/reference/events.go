package reference

import (
	"strings"

	"github.com/chainbell/chainbell/services/internal/events"
)

// Events renders the catalog of outbound events.
func Events() []byte {
	var p page
	p.printf(notice+"# Outbound events\n\n"+
		"An event's body is `{\"eventType\", \"entityType\", \"entityId\", \"timestamp\", \"data\"}`, with the time in UTC to the "+
		"millisecond. `GET /v1/webhooks/events/catalog` gives these types with JSON Schemas, and `POST /v1/ingest/events` "+
		"checks `data` against them.\n\n"+
		"Every field of `data` is a JSON string: a decimal is written like `\"1.5\"`, and a time in RFC 3339. `?` marks a field "+
		"that may be null or absent. Fields that aren't listed are delivered as published.\n\n"+
		"A test sends `%s`, with `entityType` `webhook`, the project's id as `entityId`, and empty `data`. It can't be "+
		"published or subscribed to.\n", events.TestType)
	for _, t := range events.Types {
		p.printf("\n## %s\n\n%s `entityType` is `%s`, and `entityId` is `<%s>`.\n\n| Field of `data` | Type | Meaning |\n|---|---|---|\n",
			t.Name, t.Description, t.EntityType, strings.Join(t.EntityFields, ">:<"))
		for _, field := range t.Fields {
			name := field.Name
			kind := strings.TrimPrefix(string(field.Kind), "date-")
			if field.Optional {
				name += "?"
			}
			if field.Values != nil {
				kind = codeList(field.Values)
			}
			p.printf("| `%s` | %s | %s |\n", name, kind, field.Description)
		}
	}
	return []byte(p.String())
}
