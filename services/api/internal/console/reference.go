package console

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/chainbell/chainbell/services/api/internal/console/format"
	"github.com/chainbell/chainbell/services/api/internal/reference"
)

// manual is the OpenAPI document, arranged for reading.
type manual struct {
	Sections []manualSection
	Objects  []manualObject
}

type manualSection struct {
	Name, Description string
	Operations        []manualOperation
}

type manualOperation struct {
	*huma.Operation
	Permission, Status string
	Curl               string
	Parameters         []manualField
	Body, Answer       *manualType
}

type manualObject struct {
	Name   string
	Fields []manualField
}

type manualField struct {
	Name, Description string
	Type              *manualType
	Required          bool
}

// manualType is Text, followed by a link to an Object if it has one.
type manualType struct{ Text, Object string }

func referencePage(v *visit) error {
	document := v.cfg.API.Document()
	var m manual
	for _, tag := range document.Tags {
		section := manualSection{Name: tag.Name, Description: tag.Description}
		for _, op := range reference.Operations(document) {
			if slices.Contains(op.Tags, tag.Name) {
				section.Operations = append(section.Operations, describeOperation(op, v.permission(op.OperationID)))
			}
		}
		m.Sections = append(m.Sections, section)
	}
	schemas := document.Components.Schemas.Map()
	for _, name := range slices.Sorted(maps.Keys(schemas)) {
		m.Objects = append(m.Objects, manualObject{name, describeFields(schemas[name])})
	}
	return v.render("reference", "API reference", m)
}

func describeOperation(op *huma.Operation, permission string) manualOperation {
	// Digits sort before "default", which is the errors.
	described := manualOperation{
		Operation:  op,
		Permission: permission,
		Curl:       reference.Example(op),
		Status:     slices.Min(slices.Collect(maps.Keys(op.Responses))),
	}
	for _, p := range op.Parameters {
		described.Parameters = append(
			described.Parameters,
			manualField{p.Name, format.Capital(p.In) + ". " + p.Description, describeType(p.Schema), p.Required},
		)
	}
	if op.RequestBody != nil {
		described.Body = describeContent(op.RequestBody.Content)
	}
	described.Answer = describeContent(op.Responses[described.Status].Content)
	return described
}

func describeContent(content map[string]*huma.MediaType) *manualType {
	media := content["application/json"]
	if media != nil {
		return describeType(media.Schema)
	}
	return nil
}

// describeFields lists the required fields first.
func describeFields(schema *huma.Schema) (fields []manualField) {
	optional := slices.DeleteFunc(
		slices.Sorted(maps.Keys(schema.Properties)),
		func(name string) bool { return slices.Contains(schema.Required, name) },
	)
	for i, name := range slices.Concat(schema.Required, optional) {
		property := schema.Properties[name]
		field := manualField{name, property.Description, describeType(property), i < len(schema.Required)}
		if property.Default != nil {
			field.Description += fmt.Sprintf(" Default: %v.", reflect.Indirect(reflect.ValueOf(property.Default)))
		}
		fields = append(fields, field)
	}
	return fields
}

func describeType(schema *huma.Schema) *manualType {
	text := cmp.Or(schema.Type, "JSON")
	switch {
	case schema.Ref != "":
		return &manualType{Object: path.Base(schema.Ref)}
	case schema.Items != nil:
		item := describeType(schema.Items)
		return &manualType{"array of " + item.Text, item.Object}
	case schema.Enum != nil:
		var values []string
		for _, value := range schema.Enum {
			if value != nil {
				values = append(values, fmt.Sprint(value))
			}
		}
		text = strings.Join(values, " | ")
	case schema.Format == "date-time":
		text = "time"
	case schema.Minimum != nil && schema.Maximum != nil:
		text = fmt.Sprintf("%.0f to %.0f", *schema.Minimum, *schema.Maximum)
	}
	if schema.Nullable {
		text += " or null"
	}
	return &manualType{Text: text}
}
