package test_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/test/harness"
)

func TestBenchRunsAndCleansUp(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	for _, args := range []string{
		"--hung 2 --hung-backlog 100 --retries 50 --batch 7 --restart",
		"--rate 1000 --api-url " + in.URL + " --credentials " + filepath.Join(in.DataDir, "credentials.json"),
	} {
		result := harness.Run(t, nil, strings.Fields("bench --json --runs 1 --deliveries 450 --channels 3 --addresses 10 "+args)...)
		run := gjson.Get(result.Stdout, "runs.0")
		if result.Code != 0 || run.Get("[lost,repeated,wrong]").Raw != "[0,0,0]" || run.Get("deliveries_per_second").Float() <= 0 {
			t.Errorf("bench %s: %s%s", args, result.Stdout, result.Stderr)
		}
	}
	equal(t, "projects left", in.Management().Must(200, "GET", "/workspaces/"+in.WorkspaceID+"/projects", "").Get("items.#").Int(), 1)
}
