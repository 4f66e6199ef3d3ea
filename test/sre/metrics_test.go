package sre_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/chainbell/chainbell/test/harness"
)

const (
	alertsFile    = "deploy/prometheus/alerts.yaml"
	dashboardFile = "deploy/grafana/chainbell.json"
)

type alert struct {
	Alert, Expr string
	Labels      struct{ Role string }
	Annotations struct {
		RunbookURL string `yaml:"runbook_url"`
	}
}

func alerts(t *testing.T) (all []alert) {
	t.Helper()
	var file struct{ Groups []struct{ Rules []alert } }
	check(t, yaml.Unmarshal([]byte(read(t, alertsFile)), &file))
	for _, group := range file.Groups {
		all = append(all, group.Rules...)
	}
	return all
}

// queries are those of the dashboard's panels and of the alerts.
func queries(t *testing.T) (all []string) {
	t.Helper()
	for _, expr := range gjson.Get(read(t, dashboardFile), "panels.#.targets.#.expr|@flatten").Array() {
		all = append(all, expr.Str)
	}
	if len(all) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	for _, a := range alerts(t) {
		all = append(all, a.Expr)
	}
	return all
}

var (
	selectorPattern = regexp.MustCompile(`\b((?:chainbell|go|process)_\w+)(\{[^}]*\})?`)
	matcherPattern  = regexp.MustCompile(`(\w+)(?:=~|!~|!=|=)"([^"]*)"`)
	groupingPattern = regexp.MustCompile(`by \(([^)]*)\)`)
)

// unanswered lists the metrics, labels and label values that the queries use and the scrape lacks.
func unanswered(queries []string, scrape string) (missing []string) {
	// An alert's parts are checked apart, since each has its own labels.
	for _, query := range regexp.MustCompile(` unless | or |\x00`).Split(strings.Join(queries, "\x00"), -1) {
		selectors := selectorPattern.FindAllStringSubmatch(query, -1)
		if len(selectors) == 0 {
			missing = append(missing, "any known metric in "+query)
		}
		for _, selector := range selectors {
			series := strings.Join(regexp.MustCompile(`(?m)^`+selector[1]+`[{ ].*`).FindAllString(scrape, -1), "\n")
			for _, wanted := range append(labelsUsed(query, selector[2]), selector[1]) {
				if !strings.Contains(series, wanted) {
					missing = append(missing, wanted+" in "+query)
				}
			}
		}
	}
	return missing
}

// labelsUsed returns the text that a selector's series must hold.
func labelsUsed(query, matchers string) (wanted []string) {
	for _, grouping := range groupingPattern.FindAllStringSubmatch(query, -1) {
		for label := range strings.SplitSeq(grouping[1], ", ") {
			// The alerts give the indexers' label the services' name for it.
			if label == "chain" && strings.Contains(query, "label_replace") {
				label = "chain_gid"
			}
			wanted = append(wanted, label+`="`)
		}
	}
	for _, matcher := range matcherPattern.FindAllStringSubmatch(matchers, -1) {
		wanted = append(wanted, matcher[1]+`="`)
		// These labels have every value from the start; the others get one only when it happens.
		if slices.Contains([]string{"stage", "outcome", "reason", "role", "reached", "queue"}, matcher[1]) {
			for value := range strings.SplitSeq(matcher[2], "|") {
				wanted = append(wanted, fmt.Sprintf("%s=%q", matcher[1], value))
			}
		}
	}
	// Prometheus adds this one.
	return slices.DeleteFunc(wanted, func(text string) bool { return text == `namespace="` })
}

func TestQueriedMetricsExist(t *testing.T) {
	t.Parallel()
	s := tellStory(t)
	node := startEVMNode(t, 31337, 0)
	node.mine(time.Now())
	working := startIndexer(t, s.Installation, node.url, nil)
	indexer := startIndexer(t, s.Installation, harness.NewReceiver(t).Answering(harness.Status(500)).URL, nil)
	s.deliverAnother(t)
	reportBalance(s.Installation, failedLookup)
	harness.Eventually(t, "the chain to be watched", func() bool {
		scrape := s.Services["producer"][0].Scrape()
		return strings.Contains(scrape, "chainbell_chain_stalled{") && strings.Contains(scrape, "chainbell_service_replicas{")
	})
	harness.Eventually(t, "a block to be indexed", func() bool { return working.Metric("chainbell_indexer_blocks_total") > 0 })
	awaitMetric(t, "chainbell_balances_differing", 0, s.Services["recorder"]...)
	var scrape string
	for _, replicas := range s.Services {
		scrape += replicas[0].Scrape()
	}
	harness.Eventually(t, "the indexer to say that it is stalled", func() bool {
		return strings.Contains(indexer.Scrape(), "chainbell_indexer_stalled_seconds{")
	})
	for _, missing := range unanswered(queries(t), scrape+indexer.Scrape()+working.Scrape()) {
		t.Errorf("no scrape has %s", missing)
	}
	equal(t, "faults found in wrong queries", len(unanswered([]string{"chainbell_backlog", `chainbell_backlog_messages{stage="send"}`}, scrape)), 2)

	equal(t, "transactions applied", s.Services["producer"][0].Metric(`chainbell_records_applied_total{kind="transaction"`), 2)
	equal(t, "attempts", s.Services["dispatcher"][0].Metric("chainbell_attempts_total"), 4)
	equal(t, "the history's trace id with no exporter", s.history.Get("trace_id").Str, traceID)
	for _, id := range []string{s.ProjectID, s.channel.ID, s.requests[0].EventID(), s.txid, private} {
		equal(t, id+" in a label", strings.Contains(scrape, id), false)
	}

	docs := read(t, "docs/reference/metrics.md")
	for _, declared := range regexp.MustCompile(`(?m)^# TYPE chainbell_(\w+)`).FindAllStringSubmatch(scrape, -1) {
		if !strings.Contains(docs, "`chainbell_"+declared[1]+"`") {
			t.Errorf("docs/reference/metrics.md doesn't list the metric %s", declared[1])
		}
	}
}

func TestPromtoolPassesTheRuleTests(t *testing.T) {
	t.Parallel()
	run(t, nil, "promtool", "check", "rules", source(t, alertsFile))
	run(t, nil, "promtool", "test", "rules", source(t, "deploy/prometheus/alerts_test.yaml"))
}

func TestPromtoolParsesTheDashboard(t *testing.T) {
	t.Parallel()
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, query := range queries(t) {
		rules += fmt.Sprintf("  - {record: query%d, expr: %q}\n", i, strings.ReplaceAll(query, "$__rate_interval", "5m"))
	}
	run(t, nil, "promtool", "check", "rules", tempFile(t, rules))
}
