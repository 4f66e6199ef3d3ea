// Package reference_test pastes the documentation's examples into a shell, against the real binary.
package reference_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/missing"
)

func TestMain(m *testing.M) { harness.Main(m) }

var (
	section = regexp.MustCompile("(?s)\n## (\\w+)\n.*?```sh\n(.*?)```")
	keep    = regexp.MustCompile(`# Set (\w+) to the (\S+) of the answer\.\n`)
	first   = regexp.MustCompile(`# First run (.+)\.\n`)
)

type example struct{ name, command string }

func readExamples(t *testing.T) (examples []example) {
	if _, err := exec.LookPath("curl"); err != nil {
		missing.Program(t, "curl is not on PATH")
	}
	page, err := os.ReadFile("../../docs/reference/examples.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range section.FindAllStringSubmatch(string(page), -1) {
		examples = append(examples, example{match[1], match[2]})
	}
	if len(examples) == 0 {
		t.Fatal("the page has no examples")
	}
	return examples
}

func serve(t *testing.T) *harness.Installation {
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"jsonrpc":"2.0","id":1,"result":"0x64"}`)
	}))
	t.Cleanup(node.Close)
	return harness.Serve(t, "--rpc-upstream", harness.Ethereum+"="+node.URL, "--sync-interval", "1s")
}

// shell has the variables that a reader sets.
type shell struct {
	t   *testing.T
	api harness.Client
	env []string
}

func newShell(t *testing.T, in *harness.Installation, projectID string, api harness.Client) *shell {
	// It refuses everything, since only a delivery that has failed can be retried.
	endpoint := harness.NewReceiver(t).Answering(harness.Status(http.StatusBadGateway))
	return &shell{t, api, []string{
		"PATH=" + os.Getenv("PATH"), "API_URL=" + in.URL, "ENDPOINT_URL=" + endpoint.URL, "WORKSPACE_ID=" + in.WorkspaceID,
		"PROJECT_ID=" + projectID, "API_KEY=" + api.Key, "MANAGEMENT_KEY=" + in.ManagementKey, "INGEST_KEY=" + in.IngestKey,
	}}
}

func (s *shell) try(command string) ([]byte, error) {
	sh := exec.CommandContext(s.t.Context(), "sh", "-c", command)
	sh.Env = s.env
	return sh.CombinedOutput()
}

// paste runs an example, and does what its comments say.
func (s *shell) paste(e example) gjson.Result {
	s.t.Helper()
	// A person is slower than this test.
	switch e.name {
	case "retryDelivery":
		s.api.Await("/webhooks/deliveries?eventType=webhook.test", "items.0.status", "dead")
	case "getTransaction":
		s.api.Await("/transactions", "items.#", "1")
	}
	output, err := s.try(e.command)
	answer := gjson.ParseBytes(output)
	// The one warning that is due says that the made-up chain has no indexer.
	if err != nil || answer.Get("warnings.#").Int() > 0 && !strings.HasSuffix(e.name, "Rescan") {
		s.t.Fatalf("%s: %v\n%s", e.name, err, output)
	}
	if kept := keep.FindStringSubmatch(e.command); kept != nil {
		s.env = append(s.env, kept[1]+"="+answer.Get(kept[2]).Str)
	}
	if key := answer.Get("key").Str; strings.HasPrefix(key, "vilna_rpc_") {
		s.env = append(s.env, "RPC_KEY="+key)
	}
	return answer
}

func TestEveryExampleWorksInOrder(t *testing.T) {
	t.Parallel()
	examples, in := readExamples(t), serve(t)
	sh := newShell(t, in, in.ProjectID, in.API())
	for _, e := range examples {
		sh.paste(e)
	}
}

func TestEveryExampleWorksAfterThoseThatItNames(t *testing.T) {
	t.Parallel()
	examples, in := readExamples(t), serve(t)
	everything := in.Management().Must(200, "GET", "/projects/"+in.ProjectID+"/keys", "").Get("items.0.permissions").Raw
	for i, alone := range examples {
		// Each has a project of its own, and its own names for what projects share.
		projectID, api := in.NewProject()
		api.Key = in.Management().Must(201, "POST", "/projects/"+projectID+"/keys", `{"permissions":`+everything+`}`).Get("key").Str
		sh := newShell(t, in, projectID, api)
		own := strings.NewReplacer("eip155:31337", fmt.Sprint("eip155:9900", i), "trial.paid", fmt.Sprint("trial.paid", i), "support@", fmt.Sprint(i, "@"))
		done := map[string]bool{}
		var paste func(name string)
		paste = func(name string) {
			if done[name] {
				return
			}
			done[name] = true
			e := examples[slices.IndexFunc(examples, func(e example) bool { return e.name == name })]
			if named := first.FindStringSubmatch(e.command); named != nil {
				for name := range strings.SplitSeq(named[1], " and ") {
					paste(name)
				}
			}
			sh.paste(example{e.name, own.Replace(e.command)})
		}
		paste(alone.name)
	}
}

func TestAnExampleWithAVariableMissingFails(t *testing.T) {
	t.Parallel()
	examples, in := readExamples(t), serve(t)
	sh := newShell(t, in, "", in.API())
	revoke := examples[slices.IndexFunc(examples, func(e example) bool { return e.name == "revokeProjectKey" })].command
	unguarded := strings.ReplaceAll(revoke, ":?}", "}")
	for command, want := range map[string]string{revoke: "PROJECT_ID", unguarded: "has an empty part"} {
		if output, err := sh.try(command); err == nil || !strings.Contains(string(output), want) {
			t.Errorf("%s\ngave %v, %s; want a failure that says %q", command, err, output, want)
		}
	}
}

// What an example changes is either behind an id that the reader chose, or named in a warning.
func TestAnExampleThatReplacesSomethingWarns(t *testing.T) {
	replaces := regexp.MustCompile(`-X (PUT|PATCH|DELETE) "(\S+)"`)
	chosen := regexp.MustCompile(`\$\{\w+_ID:`)
	for _, e := range readExamples(t) {
		match := replaces.FindStringSubmatch(e.command)
		if match == nil || strings.HasPrefix(e.command, "# Warning: ") {
			continue
		}
		if !chosen.MatchString(strings.NewReplacer("${WORKSPACE_ID", "", "${PROJECT_ID", "").Replace(match[2])) {
			t.Errorf("%s has no warning", e.name)
		}
	}
}
