package reference

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/chainbell/chainbell/services/api/internal/rest"
)

// extensionSamples is where the tools that show an OpenAPI document look for an operation's examples.
const extensionSamples = "x-codeSamples"

type sample struct {
	Lang   string `json:"lang"`
	Source string `json:"source"`
}

var (
	pathParameter = regexp.MustCompile(`\{\w+\}`)
	variable      = regexp.MustCompile(`\$([A-Z][A-Z_]*)`)
)

// AddExamples gives each of the document's operations its example: a shell command, and the body as JSON.
func AddExamples(document *huma.OpenAPI) {
	all := examples()
	operations := byID(document)
	for _, e := range all {
		op := operations[e.operation]
		if op == nil {
			continue
		}
		op.Extensions[extensionSamples] = []sample{{"Shell", e.comments(op, all) + e.command(op)}}
		if e.body == "" {
			continue
		}
		for mediaType, media := range op.RequestBody.Content {
			if mediaType == "application/json" || strings.HasSuffix(mediaType, "+json") {
				media.Example = json.RawMessage(variable.ReplaceAllStringFunc(e.body, sampleValue))
			}
		}
	}
}

func byID(document *huma.OpenAPI) map[string]*huma.Operation {
	operations := map[string]*huma.Operation{}
	for _, op := range Operations(document) {
		operations[op.OperationID] = op
	}
	return operations
}

func sampleValue(variable string) string {
	if strings.HasSuffix(variable, "_URL") {
		return "https://example.com/webhooks"
	}
	return "00000000-0000-4000-8000-000000000000"
}

// Example is the shell command that the document has for an operation, or "" if it has none.
func Example(op *huma.Operation) string {
	samples, _ := op.Extensions[extensionSamples].([]sample)
	if len(samples) == 0 {
		return ""
	}
	return samples[0].Source
}

// command has the shell refuse a variable that is unset or empty, which would make it a request for something else.
func (e example) command(op *huma.Operation) string {
	path := op.Path
	for _, argument := range e.arguments {
		path = strings.Replace(path, pathParameter.FindString(path), argument, 1)
	}
	var command strings.Builder
	command.WriteString("curl -sS --fail-with-body ")
	if op.Method != http.MethodGet {
		fmt.Fprintf(&command, "-X %s ", op.Method)
	}
	fmt.Fprintf(&command, "\"$API_URL%s\"", strings.TrimSuffix(path+"?"+e.query, "?"))
	if keyType, needsKey := op.Extensions[rest.ExtensionKeyType].(string); needsKey {
		fmt.Fprintf(&command, " \\\n  -H \"X-Api-Key: $%s_KEY\"", strings.ToUpper(keyType))
	}
	if e.body != "" {
		fmt.Fprintf(&command, " -H \"Content-Type: application/json\" -d @- <<EOF\n%s\nEOF", e.body)
	}
	return variable.ReplaceAllString(command.String(), "$${$1:?}")
}

func (e example) comments(op *huma.Operation, all []example) string {
	var lines []string
	if e.warning != "" {
		lines = append(lines, "Warning: "+e.warning)
	}
	var first []string
	for _, other := range all {
		if other.operation != e.operation && e.dependsOn(op, other) {
			first = append(first, other.operation)
		}
	}
	if first != nil {
		lines = append(lines, "First run "+strings.Join(first, " and ")+".")
	}
	if e.note != "" {
		lines = append(lines, e.note)
	}
	if e.keep != "" {
		lines = append(lines, fmt.Sprintf("Set %s to the %s of the answer.", e.variable, e.keep))
	}
	var text strings.Builder
	for _, line := range lines {
		// zsh takes # for a command unless told otherwise, and a lone quote would then swallow the lines below.
		text.WriteString("# " + strings.ReplaceAll(line, "'", "’") + "\n")
	}
	return text.String()
}

// makers are the examples that make the made-up objects which others name.
var makers = map[string]string{"putBlockchain": exampleChain, "createAddress": exampleAddress, "putEventType": exampleEventType}

func (e example) dependsOn(op *huma.Operation, other example) bool {
	command := e.command(op)
	made := makers[other.operation]
	return slices.Contains(e.needs, other.operation) ||
		other.variable != "" && strings.Contains(command, "${"+other.variable+":") ||
		made != "" && strings.Contains(command, made)
}

// Examples renders the document's examples, in an order in which they all work.
func Examples(document *huma.OpenAPI) []byte {
	var p page
	p.printf(notice + "# API examples\n\n" +
		"One for each operation in the [reference](api.md), from [openapi.json](../openapi.json). Each works alone, after those " +
		"that its comments name, and they all work in this order. A test runs them both ways. Read an example's warning " +
		"before you run it on an installation that is in use.\n\n" +
		"| Set first | To |\n|---|---|\n" +
		"| `API_URL` | The API's address, such as `http://127.0.0.1:8080` |\n" +
		"| `API_KEY`, `MANAGEMENT_KEY`, `INGEST_KEY`, `WORKSPACE_ID`, `PROJECT_ID` | The values of those names in `credentials.json`, in the data directory |\n" +
		"| `ENDPOINT_URL` | A URL of yours that takes webhooks |\n")
	operations := byID(document)
	for _, e := range examples() {
		op := operations[e.operation]
		p.printf("\n## %s\n\n%s.\n\n```sh\n%s\n```\n", op.OperationID, op.Summary, Example(op))
	}
	return []byte(p.String())
}
