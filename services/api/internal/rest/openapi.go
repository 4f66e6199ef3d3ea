package rest

import (
	"encoding/json"
	"net/http"
	"reflect"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/chainbell/chainbell/services/api/internal/auth"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// The extensions of an operation that say who may call it.
const (
	ExtensionKeyType    = "x-key-type"
	ExtensionPermission = "x-permission"
)

var pathParameters = map[string]string{
	"id":        "The id of the object that the path names.",
	"key_id":    "The key's id.",
	"member_id": "The member's id.",
	"value":     "The address, in any of its spellings.",
	"chain_gid": "A CAIP-2 chain id, such as eip155:1.",
	"type":      "The event type's name, such as invoice.paid.",
	"gid":       "A CAIP-2 chain id, such as eip155:1.",
	"txid":      "The transaction's id. Hex matches in either case.",
}

func newDocument(version string, s *schemas) *huma.OpenAPI {
	schemes := map[string]*huma.SecurityScheme{}
	for _, t := range []catalog.KeyType{catalog.KeyAPI, catalog.KeyManagement, catalog.KeyRPC, catalog.KeyIngest} {
		schemes[schemeName(t)] = &huma.SecurityScheme{
			Type:        "apiKey",
			In:          "header",
			Name:        auth.Header,
			Description: "A key that starts with " + t.Prefix() + ".",
		}
	}
	return &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info: &huma.Info{
			Title:       "Chainbell",
			Version:     version,
			Description: "Signed webhooks for blockchain transactions and custody events.",
		},
		Components: &huma.Components{Schemas: s.registry, SecuritySchemes: schemes},
	}
}

func schemeName(t catalog.KeyType) string { return string(t) + "Key" }

// Document describes the routes added so far.
func (r *Router) Document() *huma.OpenAPI { return r.document }

// OpenAPI is Document as JSON.
func (r *Router) OpenAPI() ([]byte, error) {
	document, err := json.MarshalIndent(r.document, "", "  ")
	return append(document, '\n'), err
}

// describe adds the endpoint to the document. answer is nil if it has none.
func (e *endpoint) describe(tag string, answer reflect.Type) {
	s := e.router.schemas
	success := &huma.Response{Description: http.StatusText(e.Status), Content: map[string]*huma.MediaType{}}
	if answer != nil {
		success.Content[mediaJSON] = &huma.MediaType{Schema: s.of(answer)}
	}
	if e.Streams != "" {
		success.Content[e.Streams] = &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString}}
	}
	summary, _, _ := strings.Cut(e.Doc, ". ")
	e.operation = &huma.Operation{
		Method: e.method, Path: e.path, OperationID: e.ID, Tags: []string{tag},
		Summary: strings.TrimSuffix(summary, "."), Description: e.Doc,
		Security:   []map[string][]string{{schemeName(e.keyType): {e.Permission}}},
		Extensions: map[string]any{ExtensionKeyType: string(e.keyType), ExtensionPermission: e.Permission},
		Responses: map[string]*huma.Response{
			strconv.Itoa(e.Status): success,
			"default": {
				Description: "An error.",
				Content:     map[string]*huma.MediaType{problem.MediaType: {Schema: s.of(reflect.TypeFor[problem.Problem]())}},
			},
		},
	}
	if e.AdmitAnyone != nil {
		e.operation.Security = []map[string][]string{}
		clear(e.operation.Extensions)
	}
	if e.action != "" {
		e.operation.Extensions[ExtensionAuditAction] = e.action
	}
	text := &huma.Schema{Type: huma.TypeString}
	for segment := range strings.SplitSeq(e.path, "/") {
		name := strings.Trim(segment, "{}")
		if name != segment {
			e.operation.Parameters = append(e.operation.Parameters,
				&huma.Param{Name: name, In: "path", Required: true, Description: pathParameters[name], Schema: text})
		}
	}
	if e.takesIdempotencyKey() {
		e.operation.Parameters = append(e.operation.Parameters,
			&huma.Param{Name: idempotencyHeader, In: "header", Description: "Makes the request safe to repeat. Up to 255 bytes.", Schema: text})
	}
	e.router.document.AddOperation(e.operation)
}

func (e *endpoint) accept(schema *huma.Schema, required bool, mediaTypes ...string) {
	body := &huma.RequestBody{Required: required, Content: map[string]*huma.MediaType{}}
	for _, mediaType := range mediaTypes {
		body.Content[mediaType] = &huma.MediaType{Schema: schema}
	}
	if e.AlsoAccepts != "" {
		body.Content[e.AlsoAccepts] = &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString}}
	}
	e.operation.RequestBody = body
}
