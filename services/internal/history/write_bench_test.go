//go:build unix

package history_test

import (
	"fmt"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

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
								batch.Outcomes, late.Outcomes = late.Outcomes, batch.Outcomes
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

// BenchmarkSharedRecords writes large records that 200 projects share, and reports all the memory that this allocates.
// Run it with -benchtime=1x.
func BenchmarkSharedRecords(b *testing.B) {
	const projects = 200
	for name, tc := range map[string]struct{ records, entries, addresses int }{
		"one-address": {records: 5, entries: 2200, addresses: 1},
		"airdrop":     {records: 1, entries: 125_000, addresses: projects * 25},
	} {
		var all history.Batch
		for r := range tc.records {
			entries := make([]string, tc.entries)
			for i := range entries {
				entries[i] = fmt.Sprint("holder", i%tc.addresses, " usd 1")
			}
			whole := fact(1, fmt.Sprint("tx", r), included, "a", entries...)
			all.Parts = append(all.Parts, whole.Parts...)
			for p := range projects {
				own := proto.CloneOf(whole.Batches[0])
				f := own.GetFacts().GetTransactions()[0]
				f.ProjectId = fmt.Sprint(p)
				f.Entries = slices.DeleteFunc(f.Entries, func(place uint32) bool { return tc.addresses > 1 && int(place)%projects != p })
				f.Entries = slices.Clone(f.Entries)
				all.Batches = append(all.Batches, own)
			}
		}
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			start := cpuTime(b)
			for b.Loop() {
				write(b, open(b, databases[0].url(b)), all)
			}
			b.ReportMetric((cpuTime(b)-start).Seconds()*1000/float64(b.N), "cpu-ms")
		})
	}
}
