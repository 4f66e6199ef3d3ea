// Package reference_test pastes the documentation's examples into a shell, against the real binary.
package reference_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var (
	example = regexp.MustCompile("(?s)\n## (\\w+)\n.*?```sh\n(.*?)```")
	keep    = regexp.MustCompile(`# Set (\w+) to the answer's (\S+)\.\n`)
)

func TestEveryExampleWorksWhenPasted(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("curl is not on PATH")
	}
	page, err := os.ReadFile("../../docs/examples.md")
	if err != nil {
		t.Fatal(err)
	}
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"jsonrpc":"2.0","id":1,"result":"0x64"}`)
	}))
	defer node.Close()
	in := harness.Serve(t, "--rpc-upstream", harness.Ethereum+"="+node.URL)
	// It refuses everything, since only a delivery that has failed can be retried.
	endpoint := harness.NewReceiver(t).Answering(harness.Status(http.StatusBadGateway))
	env := []string{
		"PATH=" + os.Getenv("PATH"), "API_URL=" + in.URL, "ENDPOINT_URL=" + endpoint.URL, "WORKSPACE_ID=" + in.WorkspaceID, "PROJECT_ID=" + in.ProjectID,
		"API_KEY=" + in.APIKey, "MANAGEMENT_KEY=" + in.ManagementKey, "INGEST_KEY=" + in.IngestKey,
	}

	examples := example.FindAllStringSubmatch(string(page), -1)
	if len(examples) == 0 {
		t.Fatal("the page has no examples")
	}
	for _, match := range examples {
		name, command := match[1], match[2]
		if name == "retryDelivery" {
			in.API().Await("/webhooks/deliveries?eventType=webhook.test", "items.0.status", "dead")
		}
		shell := exec.CommandContext(t.Context(), "sh", "-uc", command)
		shell.Env = env
		answer, err := shell.CombinedOutput()
		// The one warning that is due says that the made-up chain has no indexer.
		if err != nil || gjson.GetBytes(answer, "warnings.#").Int() > 0 && name != "createRescan" {
			t.Fatalf("%s: %v\n%s", name, err, answer)
		}
		if kept := keep.FindStringSubmatch(command); kept != nil {
			env = append(env, kept[1]+"="+gjson.GetBytes(answer, kept[2]).Str)
		}
		if key := gjson.GetBytes(answer, "key").Str; strings.HasPrefix(key, "vilna_rpc_") {
			env = append(env, "RPC_KEY="+key)
		}
		if name == "ingestHeads" {
			// A person is slower than this test.
			in.API().Await("/transactions", "items.0.state", "confirmed")
		}
	}
}
