package reference

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/chainbell/chainbell/services/api/internal/rest"
)

var pathParameter = regexp.MustCompile(`\{\w+\}`)

// Example is a shell command that uses an operation, or "" if it has none.
func Example(op *huma.Operation) string {
	all := examples()
	i := slices.IndexFunc(all, func(e example) bool { return e.operation == op.OperationID })
	if i < 0 {
		return ""
	}
	e, path := all[i], op.Path
	for _, argument := range e.arguments {
		path = strings.Replace(path, pathParameter.FindString(path), argument, 1)
	}
	var command strings.Builder
	if e.note != "" {
		fmt.Fprintf(&command, "# %s\n", e.note)
	}
	if e.keep != "" {
		fmt.Fprintf(&command, "# Set %s to the answer's %s.\n", e.variable, e.keep)
	}
	command.WriteString("curl -sS --fail-with-body ")
	if op.Method != http.MethodGet {
		fmt.Fprintf(&command, "-X %s ", op.Method)
	}
	key := strings.ToUpper(fmt.Sprint(op.Extensions[rest.ExtensionKeyType]))
	fmt.Fprintf(&command, "\"$API_URL%s\" \\\n  -H \"X-Api-Key: $%s_KEY\"", strings.TrimSuffix(path+"?"+e.query, "?"), key)
	if e.body != "" {
		fmt.Fprintf(&command, " -H \"Content-Type: application/json\" -d @- <<EOF\n%s\nEOF", e.body)
	}
	return command.String()
}

// Examples renders an example of each operation, in an order in which they all work.
func Examples(document *huma.OpenAPI) []byte {
	var p page
	p.printf(notice + "# API examples\n\n" +
		"One for each operation in the [reference](api.md). They work in this order, and a test runs them so. They change the " +
		"workspace's name and the outbound endpoint, so use a trial installation.\n\n" +
		"| Set first | To |\n|---|---|\n" +
		"| `API_URL` | The API's address, such as `http://127.0.0.1:8080` |\n" +
		"| `API_KEY`, `MANAGEMENT_KEY`, `INGEST_KEY`, `WORKSPACE_ID`, `PROJECT_ID` | The values of those names in `credentials.json`, in the data directory |\n" +
		"| `RPC_KEY` | The `key` in the answer when you create a workspace's key |\n" +
		"| `ENDPOINT_URL` | A URL of yours that takes webhooks |\n")
	operations := Operations(document)
	for _, e := range examples() {
		op := operations[slices.IndexFunc(operations, func(op *huma.Operation) bool { return op.OperationID == e.operation })]
		p.printf("\n## %s\n\n%s.\n\n```sh\n%s\n```\n", op.OperationID, op.Summary, Example(op))
	}
	return []byte(p.String())
}
