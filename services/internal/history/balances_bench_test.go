//go:build unix

package history_test

import (
	"runtime"
	"testing"
	"time"
)

// BenchmarkFold writes CHAINBELL_BENCH_ROWS deliveries, and folds their balances after each batch, as a recorder that
// never rested would. Run it with -benchtime=1x.
func BenchmarkFold(b *testing.B) {
	const batchSize = 5000
	rows := setting(b, "CHAINBELL_BENCH_ROWS", 200_000)
	for _, database := range databases {
		b.Run(database.name, func(b *testing.B) {
			store := open(b, database.url(b))
			source := traffic{gap: time.Millisecond, projects: 1, subscription: func(int) int { return 0 }}
			var writing, folding, foldingCPU time.Duration
			for source.made < rows {
				batch := source.next(batchSize)
				runtime.GC()
				began := time.Now()
				check(b, store.Write(b.Context(), batch))
				writing += time.Since(began)

				began = time.Now()
				cpu := cpuTime(b)
				projectIDs, err := store.Balances.UnfoldedProjects(b.Context())
				check(b, err)
				for _, id := range projectIDs {
					check(b, store.Balances.Fold(b.Context(), id))
				}
				folding += time.Since(began)
				foldingCPU += cpuTime(b) - cpu
			}
			each := func(d time.Duration) float64 { return float64(d.Microseconds()) / float64(source.made) }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(each(writing), "write-µs/tx")
			b.ReportMetric(each(folding), "fold-µs/tx")
			b.ReportMetric(each(foldingCPU), "fold-cpu-µs/tx")
		})
	}
}
