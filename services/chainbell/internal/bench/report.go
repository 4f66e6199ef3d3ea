package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"text/tabwriter"
)

type report struct {
	Runs               []runReport `json:"runs"`
	RestartSeconds     float64     `json:"restart_seconds,omitzero"`
	AddP99Milliseconds float64     `json:"add_address_p99_ms,omitzero"`
	// PeakMB is the most that serve ever had resident, where the system tells.
	PeakMB float64 `json:"peak_resident_mb,omitzero"`
}

type runReport struct {
	// PerSecond runs from the first publish to the last webhook.
	PerSecond         float64 `json:"deliveries_per_second"`
	BaselinePerSecond float64 `json:"baseline_per_second"`
	FloodPerSecond    float64 `json:"flood_per_second,omitzero"`
	P50Milliseconds   float64 `json:"p50_ms"`
	P99Milliseconds   float64 `json:"p99_ms"`
	// HistorySeconds runs from the last webhook until the history shows them all.
	HistorySeconds  float64 `json:"history_seconds"`
	CPUMicroseconds float64 `json:"cpu_us_per_delivery"`
	MemoryMB        float64 `json:"peak_memory_mb"`
	Lost            int     `json:"lost"`
	Repeated        int     `json:"repeated"`
	// Wrong counts bad signatures, deliveries to another channel, and repeats under another event id.
	Wrong      int      `json:"wrong"`
	PushedBack int64    `json:"pushed_back"`
	Samples    []sample `json:"samples"`
}

type sample struct {
	Seconds   float64 `json:"seconds"`
	Delivered int64   `json:"delivered"`
	MemoryMB  float64 `json:"memory_mb"`
}

var columns = []struct {
	title, format string
	value         func(runReport) float64
}{
	{"DELIVERIES/S", "%.0f", func(r runReport) float64 { return r.PerSecond }},
	{"BASELINE/S", "%.0f", func(r runReport) float64 { return r.BaselinePerSecond }},
	{"SHARE", "%.1f%%", func(r runReport) float64 { return 100 * r.PerSecond / r.BaselinePerSecond }},
	{"FLOOD/S", "%.0f", func(r runReport) float64 { return r.FloodPerSecond }},
	{"P50 MS", "%.1f", func(r runReport) float64 { return r.P50Milliseconds }},
	{"P99 MS", "%.1f", func(r runReport) float64 { return r.P99Milliseconds }},
	{"HISTORY S", "%.1f", func(r runReport) float64 { return r.HistorySeconds }},
	{"CPU µS", "%.0f", func(r runReport) float64 { return r.CPUMicroseconds }},
	{"MEMORY MB", "%.0f", func(r runReport) float64 { return r.MemoryMB }},
}

func (r *report) print(w io.Writer, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(w).Encode(r)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	row := func(name string, cell func(title, format string, values []float64) string) {
		fmt.Fprint(table, name, "\t")
		for _, column := range columns {
			var values []float64
			for _, run := range r.Runs {
				values = append(values, column.value(run))
			}
			// A column of zeros is one that this system doesn't tell.
			if slices.Max(values) > 0 {
				fmt.Fprint(table, cell(column.title, column.format, values), "\t")
			}
		}
		fmt.Fprintln(table)
	}
	row("RUN", func(title, _ string, _ []float64) string { return title })
	for i := range r.Runs {
		row(strconv.Itoa(i+1), func(_, format string, values []float64) string { return fmt.Sprintf(format, values[i]) })
	}
	row("median", func(_, format string, values []float64) string {
		slices.Sort(values)
		return fmt.Sprintf(format, (values[(len(values)-1)/2]+values[len(values)/2])/2)
	})
	sum := r.total()
	fmt.Fprintf(table, "\n%d lost, %d repeated, %d wrong; %d requests pushed back\n", sum.Lost, sum.Repeated, sum.Wrong, sum.PushedBack)
	if r.PeakMB > 0 {
		fmt.Fprintf(table, "serve's peak was %.0f MB resident\n", r.PeakMB)
	}
	if r.RestartSeconds > 0 {
		fmt.Fprintf(table, "adding an address: p99 %.1f ms; ready %.1f s after a restart\n", r.AddP99Milliseconds, r.RestartSeconds)
	}
	return table.Flush()
}

func (r *report) total() (sum runReport) {
	for _, run := range r.Runs {
		sum.Lost += run.Lost
		sum.Repeated += run.Repeated
		sum.Wrong += run.Wrong
		sum.PushedBack += run.PushedBack
	}
	return sum
}

// verdict fails the command if a guarantee was broken. A repeat breaks none.
func (r *report) verdict() error {
	sum := r.total()
	if sum.Lost+sum.Wrong > 0 {
		return fmt.Errorf("%d deliveries were lost and %d were wrong", sum.Lost, sum.Wrong)
	}
	return nil
}
