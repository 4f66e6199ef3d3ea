//go:build unix

package history_test

import (
	"fmt"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/chainbell/chainbell/services/internal/history"
)

// cpuTime is this process's, in user space and in the kernel. It leaves out a PostgreSQL server's.
func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkWrite fills an empty history with CHAINBELL_BENCH_ROWS deliveries. Run it with -benchtime=1x.
// In the "apart" cases each attempt arrives a batch later than its notification.
func BenchmarkWrite(b *testing.B) {
	rows := setting(b, "CHAINBELL_BENCH_ROWS", 1_000_000)
	projects := setting(b, "CHAINBELL_BENCH_PROJECTS", 100)
	for _, database := range databases {
		for _, size := range []int{500, 5000} {
			for _, attempts := range []string{"together", "apart"} {
				b.Run(fmt.Sprintf("%s/batch=%d/%s", database.name, size, attempts), func(b *testing.B) {
					var cpu, wall time.Duration
					written := 0
					for b.Loop() {
						store := open(b, database.url(b))
						source := traffic{gap: time.Millisecond, projects: projects, subscription: func(n int) int { return n % projects }}
						var late history.Batch
						for source.made < rows {
							batch := source.next(size)
							if attempts == "apart" {
								batch.Attempts, late.Attempts = late.Attempts, batch.Attempts
							}
							// Collecting the generator's garbage is not the history's work.
							runtime.GC()
							startCPU, start := cpuTime(b), time.Now()
							check(b, store.Write(b.Context(), batch))
							cpu, wall, written = cpu+cpuTime(b)-startCPU, wall+time.Since(start), written+size
						}
					}
					b.ReportMetric(0, "ns/op")
					b.ReportMetric(float64(cpu.Microseconds())/float64(written), "cpu-µs/delivery")
					b.ReportMetric(float64(written)/wall.Seconds(), "deliveries/s")
				})
			}
		}
	}
}
