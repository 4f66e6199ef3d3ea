package channels

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/events"
)

func listEventTypes(context.Context, *rest.Call, rest.None) (model.List[model.EventType], error) {
	items := make([]model.EventType, len(events.Types))
	for i, t := range events.Types {
		schema, err := dataSchema(t).MarshalJSON()
		if err != nil {
			return model.List[model.EventType]{}, err
		}
		items[i] = model.EventType{EventType: t.Name, EntityType: t.EntityType, Description: t.Description, Schema: schema}
	}
	return model.NewList(items, ""), nil
}

func dataSchema(t events.Type) *huma.Schema {
	schema := &huma.Schema{Type: huma.TypeObject, Required: t.Required(), Properties: map[string]*huma.Schema{}}
	for _, field := range t.Fields {
		property := &huma.Schema{Type: huma.TypeString, Nullable: field.Optional, Description: field.Description}
		switch field.Kind {
		case events.Decimal:
			property.Pattern = `^-?[0-9]+(\.[0-9]+)?$`
		case events.Time:
			property.Format = "date-time"
		}
		for _, value := range field.Values {
			property.Enum = append(property.Enum, value)
		}
		schema.Properties[field.Name] = property
	}
	return schema
}
