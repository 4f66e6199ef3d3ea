package test_test

import (
	"os"
	"strings"
	"testing"

	"github.com/chainbell/chainbell/test/harness"
)

func leftIn(t *testing.T, dir string) int {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	return len(entries)
}

func TestDemoShowsDeliveriesAndARetry(t *testing.T) {
	t.Parallel()
	temporary := t.TempDir()
	result := harness.Run(t, []string{"TMPDIR=" + temporary}, "demo")
	equal(t, "exit code", result.Code, 0)
	equal(t, "standard error", result.Stderr, "")
	for text, want := range map[string]int{"signature verified": 4, "attempt 1: 503": 1, "attempt 1: 200": 2, "attempt 2: 200": 1} {
		equal(t, "lines with "+text, strings.Count(result.Stdout, text), want)
	}
	equal(t, "temporary files left", leftIn(t, temporary), 0)
}

func TestDemoStaysWithSomethingOfEverything(t *testing.T) {
	t.Parallel()
	temporary, listen := t.TempDir(), harness.FreeAddr(t)
	demo := harness.Start(t, harness.Binary(t), []string{"TMPDIR=" + temporary}, "demo", "--stay", "--listen", listen)
	api := harness.Client{URL: demo.Printed(`Console: +(\S+)\n`), Key: demo.Printed(`API key: +(\S+)\n`), T: t}
	equal(t, "the console's URL", api.URL, "http://"+listen)

	for _, status := range []string{"delivered", "dead", "held"} {
		api.Await("/notifications?limit=1&status="+status, "items.#", "1")
	}
	api.Await("/channels", `items.#(status=="disabled")#.disabled_reason`, `["attempts_exhausted"]`)
	api.Await("/webhooks/deliveries?limit=1&status=delivered", "items.#", "1")
	api.Await("/invoices", "items.#.status", `["pending","underpaid","pending","confirmed"]`)
	api.Await("/payouts", "items.#.status", `["unseen","confirmed"]`)
	api.Await("/stats", "item.tips.0.chain_gid", harness.Ethereum)
	listed := harness.Run(t, nil, "subscriptions", "list", "--data-dir", demo.Printed(`--data-dir (\S+)\n`))
	for _, trigger := range []string{" deposit ", " mempool ", " block ", " block+3 ", " network "} {
		equal(t, "a subscription on"+trigger, strings.Contains(listed.Stdout, trigger), true)
	}

	demo.Stop()
	equal(t, "temporary files left", leftIn(t, temporary), 0)
}
