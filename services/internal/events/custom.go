package events

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/record"
)

// compiled holds the schemas of the versions of types that were used last. New fails only for a size below 1.
var compiled, _ = lru.New[*catalog.EventType, *jsonschema.Schema](1024)

// CustomTypes is where the platform's own types are.
type CustomTypes interface {
	Get(name string) *catalog.EventType
	All() []*catalog.EventType
}

// Custom lists the platform's own types, by name.
func Custom(custom CustomTypes) []*catalog.EventType {
	return slices.SortedFunc(slices.Values(custom.All()), func(a, b *catalog.EventType) int { return strings.Compare(a.Type, b.Type) })
}

// IsReserved reports whether a name is that of one of Chainbell's own types.
func IsReserved(name string) bool {
	return Find(name) != nil || IsOwn(name) || slices.Contains([]string{
		TestType, "transaction.notification", "transaction.orphaned", "transaction.dropped", "transaction.detected", "transaction.confirmed",
	}, name)
}

// Compile reads a JSON Schema. It loads nothing, so a reference to a URL or a file is an error.
func Compile(schema []byte) (*jsonschema.Schema, error) {
	const name = "urn:chainbell:schema"
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(schema))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	compiler.AssertFormat()
	if err := compiler.AddResource(name, document); err != nil {
		return nil, err
	}
	result, err := compiler.Compile(name)
	if remote, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, fmt.Errorf("refers to %.256s, and may refer only to parts of itself", remote.URL)
	}
	if err != nil {
		return nil, fmt.Errorf("is not a valid JSON Schema: %.512s", strings.Join(strings.Fields(err.Error()), " "))
	}
	return result, nil
}

func checkCustom(t *catalog.EventType, e *Event) (err error) {
	if e.EntityType != t.EntityType {
		return record.Invalid("entityType", "must be %q for %s", t.EntityType, t.Type)
	}
	schema, ok := compiled.Get(t)
	if !ok {
		schema, err = Compile(t.Schema)
		if err != nil {
			return record.Invalid("eventType", "has a schema that %v", err)
		}
		compiled.Add(t, schema)
	}
	data, err := jsonschema.UnmarshalJSON(bytes.NewReader(e.Data))
	if err == nil {
		err = schema.Validate(data)
	}
	fault, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	for len(fault.Causes) > 0 {
		fault = fault.Causes[0]
	}
	field := strings.Join(append([]string{"data"}, fault.InstanceLocation...), ".")
	return record.Invalid(fmt.Sprintf("%.256s", field), "%.256s", fault.BasicOutput().Error.String())
}
