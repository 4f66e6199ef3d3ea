package rest

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/record"
)

// Decode checks JSON against the schema of a type that some route declares, and stores it there.
func (c *Call) Decode(raw []byte, into any) error {
	if len(raw) > record.MaxRecordBytes {
		return tooLarge(record.MaxRecordBytes)
	}
	var tree any
	if err := Unmarshal(raw, &tree); err != nil {
		return err
	}
	var faults problem.Fields
	c.schemas.validate(c.schemas.declared(reflect.TypeOf(into).Elem()), "", tree, &faults)
	if err := faults.Err(); err != nil {
		return err
	}
	// This finds what the schema lets by: a name in the wrong case, or 1.0 for an integer.
	return Unmarshal(raw, into)
}

// Unmarshal decodes strictly. Its errors name the place of a fault and never quote a value, which may be a secret.
func Unmarshal(raw []byte, into any) error {
	if err := record.CheckNesting(raw); err != nil {
		return err
	}
	err := json.Unmarshal(raw, into, json.RejectUnknownMembers(true))
	var syntax *jsontext.SyntacticError
	var meaning *json.SemanticError
	switch {
	case err == nil:
		return nil
	case errors.As(err, &syntax) && errors.Is(err, jsontext.ErrDuplicateName):
		return problem.Invalid(pathOf(syntax.JSONPointer), "is given twice")
	case syntax != nil:
		line := 1 + bytes.Count(raw[:min(int(syntax.ByteOffset), len(raw))], []byte("\n"))
		return problem.Invalid("", "is not valid JSON in UTF-8, at line %d (byte %d)", line, syntax.ByteOffset)
	case !errors.As(err, &meaning):
		return problem.Invalid("", "is not valid JSON")
	case errors.Is(err, json.ErrUnknownName):
		return problem.Invalid(pathOf(meaning.JSONPointer), unknownField)
	}
	return problem.Invalid(pathOf(meaning.JSONPointer), "has the wrong type or form")
}

func pathOf(pointer jsontext.Pointer) string {
	var path strings.Builder
	for token := range pointer.Tokens() {
		if _, err := strconv.Atoi(token); err == nil {
			fmt.Fprintf(&path, "[%s]", token)
		} else {
			fmt.Fprintf(&path, ".%.128s", token)
		}
	}
	return strings.TrimPrefix(path.String(), ".")
}

// object returns a body without its read-only members. No body at all is an empty object.
func object(body []byte, readOnly []string) ([]byte, error) {
	body = bytes.TrimSpace(body)
	if len(body) == 0 {
		return []byte("{}"), nil
	}
	if body[0] != '{' {
		if err := record.CheckNesting(body); err != nil {
			return nil, err
		}
		return nil, problem.Invalid("", "must be a JSON object")
	}
	if len(readOnly) == 0 {
		return body, nil
	}
	var members map[string]jsontext.Value
	if err := Unmarshal(body, &members); err != nil {
		return nil, err
	}
	for _, name := range readOnly {
		delete(members, name)
	}
	return json.Marshal(members)
}

func (s *schemas) validate(schema *huma.Schema, name string, value any, faults *problem.Fields) {
	var result huma.ValidateResult
	huma.Validate(s.registry, schema, huma.NewPathBuffer([]byte(name), len(name)), huma.ModeWriteToServer, value, &result)
	var found []problem.Field
	for _, err := range result.Errors {
		var detail *huma.ErrorDetail
		if !errors.As(err, &detail) {
			continue
		}
		field := problem.Field{Name: fmt.Sprintf("%.200s", detail.Location), Reason: detail.Message}
		member, isMissing := strings.CutPrefix(detail.Message, missingMember)
		if isMissing {
			field = problem.Field{Name: strings.TrimPrefix(detail.Location+"."+member, "."), Reason: "is required"}
		}
		found = append(found, field)
	}
	slices.SortStableFunc(found, func(a, b problem.Field) int { return strings.Compare(a.Name, b.Name) })
	for _, field := range found {
		faults.Add(field.Name, "%s", field.Reason)
	}
}
