package sre_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chainbell/chainbell/test/harness"
)

// The alerts wait for minutes, and a test doesn't. So it scrapes real processes before an incident and twice during it,
// and gives promtool those series as they would go on: counters at the rate seen, a wait that was growing with the clock,
// and every other gauge where it stands.
const (
	scrapeEvery = 30 * time.Second
	// The series have so many scrapes from before the incident, and so many after.
	calmScrapes, incidentScrapes = 20, 60
	// watchFor is the real time between the two scrapes. A wait that grows by half of it is taken to go on for ever, so
	// that half must outlast the recorder's gathering of rows.
	watchFor = 4 * time.Second
)

// reading is the series of some processes at one time, each with its process as `pod`.
type reading struct {
	at     time.Time
	values map[string]float64
}

// scrapeAll leaves out the processes that have ended, as Prometheus would, and the metrics that no rule reads.
func scrapeAll(t *testing.T, processes []*harness.Process) reading {
	t.Helper()
	rules := read(t, alertsFile)
	r := reading{time.Now(), map[string]float64{}}
	for _, p := range processes {
		for line := range strings.Lines(get("http://" + p.Ops + "/metrics")) {
			at := strings.LastIndexByte(line, ' ')
			name, labels, _ := strings.Cut(line[:at], "{")
			if !strings.HasPrefix(name, "chainbell_") || !strings.Contains(rules, name) {
				continue
			}
			value, err := strconv.ParseFloat(strings.TrimSpace(line[at:]), 64)
			check(t, err)
			r.values[fmt.Sprintf("%s{pod=%q,%s}", name, p.Ops, strings.TrimSuffix(labels, "}"))] = value
		}
	}
	return r
}

// incident is what the processes reported around one.
type incident struct {
	t                   *testing.T
	processes           []*harness.Process
	calm, first, second reading
}

// beforeIncident takes the calm reading.
func beforeIncident(t *testing.T, processes ...*harness.Process) *incident {
	t.Helper()
	need(t, "promtool")
	return &incident{t: t, processes: processes, calm: scrapeAll(t, processes)}
}

func processesOf(in *harness.Installation) []*harness.Process {
	return slices.Concat(slices.Collect(maps.Values(in.Services))...)
}

// watch takes the two readings of the incident, and runs the traffic between them.
func (i *incident) watch(traffic func()) {
	i.t.Helper()
	i.first = scrapeAll(i.t, i.processes)
	over := time.After(watchFor)
	traffic()
	<-over
	i.second = scrapeAll(i.t, i.processes)
}

// stretch returns a series' values in promtool's notation.
func (i *incident) stretch(series string) string {
	calm := fmt.Sprintf("_x%d", calmScrapes)
	if value, wasThere := i.calm.values[series]; wasThere {
		calm = fmt.Sprintf("%f+0x%d", value, calmScrapes-1)
	}
	value, isThere := i.second.values[series]
	if !isThere {
		return calm + " stale"
	}
	name, _, _ := strings.Cut(series, "{")
	rise := value - i.first.values[series]
	var slope float64
	switch {
	case strings.HasSuffix(name, "_total"), strings.HasSuffix(name, "_bucket"):
		slope = rise / i.second.at.Sub(i.first.at).Seconds()
	// A wait that went on at both readings was for the same thing if it has grown by the time between them.
	case strings.HasSuffix(name, "_seconds") && i.first.values[series] > 0 && rise > i.second.at.Sub(i.first.at).Seconds()/2:
		slope = 1
	}
	return fmt.Sprintf("%s %f+%fx%d", calm, value, slope*scrapeEvery.Seconds(), incidentScrapes)
}

// expect has promtool check that the alerts, given by their labels, fire within a time of the incident's start, and
// that no other does, before it or in the half hour after. That start was up to a scrape before it showed.
func (i *incident) expect(within time.Duration, alerts ...string) {
	i.t.Helper()
	var file strings.Builder
	fmt.Fprintf(&file, "rule_files: [%q]\nevaluation_interval: 15s\ntests:\n- interval: %s\n  input_series:\n",
		source(i.t, alertsFile), scrapeEvery)
	all := maps.Clone(i.calm.values)
	maps.Copy(all, i.second.values)
	for series := range all {
		fmt.Fprintf(&file, "  - {series: %q, values: %q}\n", series, i.stretch(series))
	}
	var samples []string
	for _, labels := range alerts {
		samples = append(samples, fmt.Sprintf("{value: 1, labels: %q}", labels))
	}
	file.WriteString("  promql_expr_test:\n")
	began := (calmScrapes - 1) * scrapeEvery
	for at, firing := range map[time.Duration]string{
		began + within:                      `ALERTS{alertstate="firing"}`,
		began + incidentScrapes*scrapeEvery: `max_over_time(ALERTS{alertstate="firing"}[1h])`,
	} {
		fmt.Fprintf(&file, "  - {eval_time: %s, expr: %q, exp_samples: [%s]}\n",
			at, "max without (alertstate) ("+firing+")", strings.Join(samples, ", "))
	}
	run(i.t, nil, "promtool", "test", "rules", tempFile(i.t, file.String()))
}
