package channels

import (
	"cmp"
	"context"
	"regexp"

	"github.com/danielgtaylor/huma/v2"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/events"
)

const maxSchemaBytes, maxEventTypes = 64 << 10, 1000

// typeName keeps a name fit for a header and a key. An equals sign would stand for a colon in the key.
var typeName = regexp.MustCompile(`^[A-Za-z0-9_-]+([.:/][A-Za-z0-9_-]+)*$`)

type eventTypeItem = model.One[model.EventType]

func (a *API) listEventTypes(context.Context, *rest.Call, rest.None) (model.List[model.EventType], error) {
	var items []model.EventType
	for _, t := range events.Types {
		item, err := showBuiltIn(t)
		if err != nil {
			return model.List[model.EventType]{}, err
		}
		items = append(items, item)
	}
	for _, t := range events.Custom(a.Catalog.EventTypes) {
		items = append(items, showCustom(t))
	}
	return model.NewList(items, ""), nil
}

func (a *API) putEventType(ctx context.Context, call *rest.Call, in model.EventTypeInput) (eventTypeItem, error) {
	t := &catalog.EventType{Type: call.Path("type"), EntityType: in.EntityType, Description: in.Description, Schema: in.Schema}
	if err := cmp.Or(checkChangeable(t.Type), a.Catalog.Sync(ctx)); err != nil {
		return eventTypeItem{}, err
	}
	var faults problem.Fields
	if len(t.Type) > 128 || !typeName.MatchString(t.Type) {
		faults.Add("type", "must be up to 128 letters, digits, - and _, with dots between its words, such as invoice.paid")
	}
	if len(t.Schema) > maxSchemaBytes {
		faults.Add("schema", "is past the limit of 64 KiB")
	} else if _, err := events.Compile(t.Schema); err != nil {
		faults.Check("schema", err)
	}
	if err := faults.Err(); err != nil {
		return eventTypeItem{}, err
	}
	if a.Catalog.EventTypes.Count("") >= maxEventTypes && a.Catalog.EventTypes.Get(t.Type) == nil {
		return eventTypeItem{}, problem.Conflict("The platform has reached its limit of %d event types.", maxEventTypes)
	}
	return eventTypeItem{Item: showCustom(t)}, a.Catalog.EventTypes.Put(ctx, t)
}

func (a *API) getEventType(ctx context.Context, call *rest.Call, _ rest.None) (answer eventTypeItem, err error) {
	builtIn := events.Find(call.Path("type"))
	if builtIn != nil {
		answer.Item, err = showBuiltIn(*builtIn)
		return answer, err
	}
	t, err := a.findEventType(ctx, call)
	if err != nil {
		return answer, err
	}
	return eventTypeItem{Item: showCustom(t)}, nil
}

func (a *API) deleteEventType(ctx context.Context, call *rest.Call, _ rest.None) (rest.None, error) {
	t, err := a.findEventType(ctx, call)
	err = cmp.Or(checkChangeable(call.Path("type")), err)
	if err != nil {
		return rest.None{}, err
	}
	return rest.None{}, a.Catalog.EventTypes.Delete(ctx, t.Type)
}

// findEventType catches up with the catalog itself, which the router doesn't do for an ingest key.
func (a *API) findEventType(ctx context.Context, call *rest.Call) (*catalog.EventType, error) {
	if err := a.Catalog.Sync(ctx); err != nil {
		return nil, err
	}
	t := a.Catalog.EventTypes.Get(call.Path("type"))
	if t != nil {
		return t, nil
	}
	return nil, problem.NotFound("event type")
}

func checkChangeable(name string) error {
	if events.IsReserved(name) {
		return problem.Conflict("%s is a built-in type, which can't be changed.", name)
	}
	return nil
}

func showCustom(t *catalog.EventType) model.EventType {
	return model.EventType{EventType: t.Type, EntityType: t.EntityType, Description: t.Description, Schema: t.Schema}
}

func showBuiltIn(t events.Type) (model.EventType, error) {
	schema, err := dataSchema(t).MarshalJSON()
	return model.EventType{EventType: t.Name, EntityType: t.EntityType, Description: t.Description, Schema: schema}, err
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
