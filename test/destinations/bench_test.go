package destinations_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/queues"
)

const (
	successes  = `chainbell_attempts_total{outcome="success"`
	cpuSeconds = "process_cpu_seconds_total"
)

// awaitSuccesses waits for as long as they keep coming.
func awaitSuccesses(b *testing.B, count int, succeeded func() int) {
	for got := 0; got < count; got = succeeded() {
		harness.Eventually(b, "more deliveries", func() bool { return succeeded() >= min(got+1000, count) })
	}
}

// inParallel makes a request for each index, some at a time.
func inParallel(b *testing.B, count, atOnce int, request func(i int) (harness.Reply, error)) {
	var requests errgroup.Group
	requests.SetLimit(atOnce)
	for i := range count {
		requests.Go(func() error {
			reply, err := request(i)
			if err == nil && reply.Status/100 != 2 {
				return fmt.Errorf("got %d: %s", reply.Status, reply.Raw)
			}
			return err
		})
	}
	check(b, requests.Wait())
}

// BenchmarkRate sends b.N deposits of 2 KB from ingest to one channel. The webhook's receiver throws each away, and the
// NATS server stores it in a file.
func BenchmarkRate(b *testing.B) {
	b.Run("webhook", func(b *testing.B) {
		receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
		defer receiver.Close()
		measureRate(b, `"url":"`+receiver.URL+`"`)
	})
	b.Run("nats", func(b *testing.B) {
		server := queues.StartNATS(b)
		queue := server.Queue(b)
		queue.Create()
		measureRate(b, queue.Config(server.Address, queues.Password))
		if stored := server.Count(queue); stored != b.N {
			b.Errorf("the stream has %d of %d", stored, b.N)
		}
	})
}

func measureRate(b *testing.B, config string) {
	in := harness.Serve(b, "--log-level", "warn")
	n, padding := newTenant(b, in, config), `"padding":"`+noise(1300)+`",`
	records := make([]string, b.N)
	for i := range records {
		records[i] = harness.Tx{Txid: harness.Txid(i), Address: n.address, Block: harness.Block{Height: 100 + i/128}, Extra: padding}.String()
	}
	batches, cpu := slices.Collect(slices.Chunk(records, 128)), in.Serve.Metric(cpuSeconds)
	b.ResetTimer()
	inParallel(b, len(batches), 4, func(i int) (harness.Reply, error) {
		return n.ingest.Try("POST", "/ingest/transactions", strings.Join(batches[i], "\n"))
	})
	awaitSuccesses(b, b.N, func() int {
		// Reading the metrics takes processor time from what is measured.
		time.Sleep(50 * time.Millisecond)
		return int(in.Serve.Metric(successes))
	})
	b.StopTimer()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "deliveries/s")
	b.ReportMetric((in.Serve.Metric(cpuSeconds)-cpu)*1e6/float64(b.N), "serve-cpu-µs/op")
}

// idleEach is how many channels of each kind BenchmarkIdleChannels makes.
const idleEach = 1000

// BenchmarkIdleChannels gives what channels hold before their first message, and after it once they are idle again.
// Run it with -benchtime 1x. With -short it makes only a few.
func BenchmarkIdleChannels(b *testing.B) {
	each := idleEach
	if testing.Short() {
		each = 5
	}
	open := new(atomic.Int64)
	telegram := newLink(b)
	in := harness.Serve(b, "--log-level", "warn", "--profiling", "--key-rate-limit", "100000", "--telegram-api-url", "http://"+telegram.address)
	var configs []string
	for name, k := range newKinds(b) {
		through := telegram
		if name != "telegram" {
			through = newLink(b)
		}
		through.open = open
		s := k.open(b, through)
		s.Create()
		configs = append(configs, s.Config(through.address, queues.Password))
	}

	heap, resident := memoryOf(b, in.Serve)
	report := func(when string) {
		heapNow, residentNow := memoryOf(b, in.Serve)
		b.ReportMetric(heapNow-heap, when+"-heap-MB")
		b.ReportMetric(residentNow-resident, when+"-resident-MB")
		b.ReportMetric(float64(open.Load()), when+"-connections")
	}
	ids := make([]string, each*len(configs))
	inParallel(b, len(ids), 16, func(i int) (harness.Reply, error) {
		reply, err := in.API().Try("POST", "/channels", `{"config":{`+configs[i%len(configs)]+`}}`)
		ids[i] = reply.Get("item.id").Str
		return reply, err
	})
	report("new")

	sent := 0
	for some := range slices.Chunk(ids, 120) {
		inParallel(b, len(some), 16, func(i int) (harness.Reply, error) {
			return in.API().Try("POST", "/channels/"+some[i]+"/actions/test", "")
		})
		sent += len(some)
		awaitSuccesses(b, sent, func() int { return int(in.Serve.Metric(successes)) })
	}
	harness.Eventually(b, "the connections to close", func() bool { return open.Load() == 0 })
	report("used")
}

// memoryOf collects the garbage first. Both figures are in megabytes.
func memoryOf(b *testing.B, p *harness.Process) (heap, resident float64) {
	for range 2 {
		if status := p.Probe("/debug/pprof/heap?gc=1"); status != http.StatusOK {
			b.Fatalf("the profiler answered %d", status)
		}
	}
	return p.Metric("go_memstats_heap_alloc_bytes ") / 1e6, p.Metric("process_resident_memory_bytes") / 1e6
}
