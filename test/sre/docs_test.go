package sre_test

import (
	"regexp"
	"strings"
	"testing"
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
