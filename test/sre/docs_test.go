package sre_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/chainbell/chainbell/test/harness"
)

// codeBlocks returns the fenced blocks under a heading of a page, so that a test runs what the docs say.
func codeBlocks(t *testing.T, page, heading string) (blocks []string) {
	t.Helper()
	_, section, _ := strings.Cut(read(t, page), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n##")
	for _, block := range regexp.MustCompile("(?s)```\\w*\n(.*?)```").FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, block[1])
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no code under %q", page, heading)
	}
	return blocks
}

func TestTheSettingsTableHasEveryFlag(t *testing.T) {
	t.Parallel()
	inHelp := map[string]bool{}
	for _, flag := range regexp.MustCompile(`(?m)^ +(--[a-z-]+)`).FindAllStringSubmatch(harness.Run(t, nil, "serve", "--help").Stdout, -1) {
		inHelp[flag[1]] = true
	}
	for _, cell := range regexp.MustCompile("(?m)^\\| `--[^|]*").FindAllString(read(t, "docs/operations.md"), -1) {
		for _, flag := range regexp.MustCompile(`--[a-z-]+`).FindAllString(cell, -1) {
			if !inHelp[flag] {
				t.Errorf("docs/operations.md lists %s twice, or serve doesn't take it", flag)
			}
			delete(inHelp, flag)
		}
	}
	for flag := range inHelp {
		// One row stands for the indexers' flags.
		if !regexp.MustCompile(`^--(evm|bitcoin|solana|tron)-`).MatchString(flag) {
			t.Errorf("docs/operations.md doesn't list %s", flag)
		}
	}
}

func TestEveryAlertHasARuleTestAndAResponse(t *testing.T) {
	t.Parallel()
	docs, tests := read(t, "docs/observability.md"), read(t, "deploy/prometheus/alerts_test.yaml")
	for _, a := range alerts(t) {
		page, anchor, _ := strings.Cut(a.Annotations.RunbookURL, "#")
		equal(t, a.Alert+"'s runbook", strings.HasSuffix(page, "/docs/observability.md"), true)
		equal(t, a.Alert+" is documented there", strings.Contains(docs, "| `"+a.Alert+"` | <a id=\""+anchor+"\"></a>"), true)
		equal(t, a.Alert+" fires in a rule test", strings.Contains(tests, `alertname="`+a.Alert+`"`), true)
		namesItsPart := a.Labels.Role != "" || regexp.MustCompile(`^\w+ by \(namespace, (chain|role)\b`).MatchString(a.Expr)
		equal(t, a.Alert+" names a chain or a service", namesItsPart, true)
	}
}
