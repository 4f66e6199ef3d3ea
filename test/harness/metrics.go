package harness

import (
	"io"
	"strconv"
	"strings"
	"time"
)

// Scrape reads /metrics.
func (p *Process) Scrape() string {
	p.t.Helper()
	res, err := client.Get("http://" + p.Ops + "/metrics")
	if err != nil {
		p.t.Fatal(err)
	}
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	if err != nil {
		p.t.Fatal(err)
	}
	return string(text)
}

// Metric sums the series that start with a name and perhaps labels, such as `chainbell_attempts_total{outcome="dns"`.
// It is -1 if there are none.
func (p *Process) Metric(prefix string) float64 {
	p.t.Helper()
	sum := -1.0
	for line := range strings.Lines(p.Scrape()) {
		fields := strings.Fields(line)
		if strings.HasPrefix(line, prefix) {
			value, err := strconv.ParseFloat(fields[len(fields)-1], 64)
			if err == nil {
				sum = max(sum, 0) + value
			}
		}
	}
	return sum
}

// Settle waits until every stage has finished what was published before the call, so that a test can then assert that
// something was not sent. Retries on their timer, and what a disabled channel holds, are not waited for.
func (in *Installation) Settle() {
	in.t.Helper()
	p, recorder := in.Serve, in.Serve
	if p == nil {
		p, recorder = in.Services["api"][0], in.Services["recorder"][0]
	}
	// A reading isn't one instant, and is reused for a moment, so work in transit can hide from one but not from three.
	for range 3 {
		Eventually(in.t, "the pipeline to be idle", func() bool {
			time.Sleep(260 * time.Millisecond)
			return p.Metric("chainbell_backlog_messages") == 0 && recorder.Metric(`chainbell_history_parked{due="true"`) == 0
		})
	}
}

// RestartAfterTrim waits for batches to leave the broker, which takes a short --duplicate-window. It then restarts
// serve, whose producers so forget them too.
func (in *Installation) RestartAfterTrim() {
	in.t.Helper()
	Eventually(in.t, "the duplicate window to be trimmed", func() bool { return in.Serve.Metric("chainbell_window_trims_total") > 0 })
	in.Serve.Restart()
}
