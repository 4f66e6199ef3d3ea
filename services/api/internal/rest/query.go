package rest

import (
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/chainbell/chainbell/services/api/internal/problem"
)

// query fills the fields of a struct that have a query tag. They are strings, ints or times.
type query []parameter

type parameter struct {
	name   string
	index  []int
	schema *huma.Schema
}

func (s *schemas) queryOf(t reflect.Type) query {
	var q query
	for _, field := range reflect.VisibleFields(t) {
		name := field.Tag.Get("query")
		if name != "" {
			q = append(q, parameter{name, field.Index, huma.SchemaFromField(s.registry, field, "")})
		}
	}
	return q
}

func (q query) parameters() []*huma.Param {
	described := make([]*huma.Param, len(q))
	for i, p := range q {
		described[i] = &huma.Param{Name: p.name, In: "query", Description: p.schema.Description, Schema: p.schema}
	}
	return described
}

// bind takes an empty parameter as absent, which is how a form sends a filter left blank.
func (q query) bind(call *Call, into any) error {
	values, err := url.ParseQuery(call.Request.URL.RawQuery)
	if err != nil {
		return problem.Invalid("query", "is not percent-encoded correctly")
	}
	var faults problem.Fields
	for _, p := range q {
		text := strings.TrimSpace(values.Get(p.name))
		if text == "" {
			continue
		}
		var value any = text
		switch field := reflect.ValueOf(into).Elem().FieldByIndex(p.index).Addr().Interface().(type) {
		case *string:
			*field = text
		case *int:
			*field, err = strconv.Atoi(text)
			if err == nil {
				value = *field
			}
		case *time.Time:
			// The plus of a zone arrives as a space unless it was escaped.
			text = strings.ReplaceAll(text, " ", "+")
			*field, _ = time.Parse(time.RFC3339, text) // The schema refuses what this can't read.
			value = text
		}
		call.schemas.validate(p.schema, p.name, value, &faults)
	}
	return faults.Err()
}

// checkQuery refuses the parameters that the route doesn't know. A misspelt filter would otherwise look like no filter.
func (e *endpoint) checkQuery(req *http.Request) error {
	const maxNamed, maxNameBytes = 10, 64
	if req.URL.RawQuery == "" {
		return nil
	}
	given, err := url.ParseQuery(req.URL.RawQuery)
	if err != nil {
		return problem.Invalid("query", "is not percent-encoded correctly")
	}
	known := []string{}
	for _, p := range e.query {
		known = append(known, p.name)
		delete(given, p.name)
	}
	reason := "is not a query parameter of this route"
	if len(known) > 0 {
		reason += ", which takes " + strings.Join(known, ", ")
	}
	var faults problem.Fields
	for _, name := range slices.Sorted(maps.Keys(given))[:min(len(given), maxNamed)] {
		shown := name[:min(len(name), maxNameBytes)]
		faults.Add(strings.ToValidUTF8(shown, ""), "%s", reason)
	}
	return faults.Err()
}

const warningHeader = "Chainbell-Warning"

// Warn names a doubt about a request whose answer has no place for warnings.
func (c *Call) Warn(text string) { c.response.Header().Add(warningHeader, strconv.QuoteToASCII(text)) }
