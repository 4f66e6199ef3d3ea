package api

import (
	"bytes"
	"flag"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/chainbell/chainbell/services/api/internal/reference"
)

var update = flag.Bool("update", false, "write the generated pages in docs/")

func TestGeneratedDocs(t *testing.T) {
	for name, want := range map[string][]byte{
		"openapi.json":                       must(OpenAPI("v1")),
		"reference/api.md":                   reference.API(must(build(Config{})).router.Document()),
		"reference/examples.md":              reference.Examples(must(build(Config{})).router.Document()),
		"../sdk/python/src/chainbell/api.py": reference.Python(must(build(Config{})).router.Document()),
		"reference/events.md":                reference.Events(),
	} {
		path := filepath.Join("..", "..", "docs", name)
		if *update {
			check(os.WriteFile(path, want, 0o644))
		}
		if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
			t.Errorf("docs/%s is out of date: run go generate ./services/api", name)
		}
	}
}

func TestEverythingIsDescribed(t *testing.T) {
	document := must(build(Config{})).router.Document()
	for _, op := range reference.Operations(document) {
		if op.OperationID == "" || op.Summary == "" {
			t.Errorf("%s %s has no id or no description", op.Method, op.Path)
		}
		if reference.Example(op) == "" {
			t.Errorf("%s has no example in internal/reference/examples.go", op.OperationID)
		}
		if op.RequestBody != nil && op.RequestBody.Content["application/json"].Example == nil {
			t.Errorf("%s has no example of its body", op.OperationID)
		}
		for _, param := range op.Parameters {
			if param.Description == "" {
				t.Errorf("%s of %s has no description", param.Name, op.OperationID)
			}
		}
	}
	for name, schema := range document.Components.Schemas.Map() {
		for field, property := range schema.Properties {
			if property.Description == "" {
				t.Errorf("%s.%s has no description", name, field)
			}
		}
	}
}

func TestDocumentIsServedWithoutAKey(t *testing.T) {
	r := setup(t, func(cfg *Config) { cfg.Version = "1.2.3" })
	served := r.roundTrip(must(http.NewRequest(http.MethodGet, r.url+"/openapi.json", nil))).want(200, `"openapi": "3.1.0"`).without("$schema")
	equal(t, "the served document is OpenAPI's", served.body == string(must(OpenAPI("1.2.3"))), true)
}
