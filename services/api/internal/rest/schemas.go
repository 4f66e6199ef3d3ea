package rest

import (
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json/jsontext"
)

const schemaPrefix = "#/components/schemas/"

func init() {
	// A nil slice is encoded as [], so null would only burden generated clients.
	huma.DefaultArrayNullable = false
}

// schemas is written while routes are added, and only read after that.
type schemas struct {
	registry huma.Registry
	nothing  *huma.Schema
}

func newSchemas() *schemas {
	s := &schemas{registry: huma.NewMapRegistry(schemaPrefix, schemaName)}
	s.registry.RegisterTypeAlias(reflect.TypeFor[jsontext.Value](), reflect.TypeFor[any]())
	s.nothing = huma.SchemaFromType(s.registry, reflect.TypeFor[None]())
	return s
}

// schemaName calls One[Channel] a ChannelItem, and List[Channel] a ChannelList.
func schemaName(t reflect.Type, hint string) string {
	name := huma.DefaultSchemaNamer(t, hint)
	switch {
	case strings.HasPrefix(t.Name(), "One["):
		return strings.TrimPrefix(name, "One") + "Item"
	case strings.HasPrefix(t.Name(), "List["):
		return strings.TrimPrefix(name, "List") + "List"
	}
	return name
}

// of adds a type to the document.
func (s *schemas) of(t reflect.Type) *huma.Schema { return s.registry.Schema(t, true, "") }

// declared finds a type that was added before, without writing to the registry.
func (s *schemas) declared(t reflect.Type) *huma.Schema {
	if t == reflect.TypeFor[None]() {
		return s.nothing
	}
	return s.registry.Map()[schemaName(t, "")]
}

func (s *schemas) resolve(schema *huma.Schema) *huma.Schema {
	if schema.Ref != "" {
		return s.registry.SchemaFromRef(schema.Ref)
	}
	return schema
}

// onlyIn lists the members of whole that part lacks.
func (s *schemas) onlyIn(whole, part reflect.Type) []string {
	var names []string
	shared := s.resolve(s.of(part)).Properties
	for name := range s.resolve(s.of(whole)).Properties {
		if shared[name] == nil {
			names = append(names, name)
		}
	}
	return names
}

// patchOf describes the merge patches of a schema: nothing is required or defaulted, and null removes what is optional.
func (s *schemas) patchOf(schema *huma.Schema) *huma.Schema {
	patch := *s.resolve(schema)
	patch.Required, patch.Default = nil, nil
	if values, ok := patch.AdditionalProperties.(*huma.Schema); ok {
		patch.AdditionalProperties = &huma.Schema{Type: values.Type, Nullable: true}
	}
	if schema.Ref == "" {
		return &patch
	}
	whole := s.resolve(schema)
	patch.Properties = map[string]*huma.Schema{}
	for name, member := range whole.Properties {
		member = s.patchOf(member)
		member.Nullable = member.Ref == "" && member.Enum == nil && member.OneOf == nil && !slices.Contains(whole.Required, name)
		patch.Properties[name] = member
	}
	name := strings.TrimSuffix(strings.TrimPrefix(schema.Ref, schemaPrefix), "Input") + "Patch"
	s.registry.Map()[name] = &patch
	return &huma.Schema{Ref: schemaPrefix + name, Description: schema.Description}
}
