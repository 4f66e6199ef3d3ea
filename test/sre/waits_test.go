//go:build unix

package sre_test

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/chainbell/chainbell/test/harness"
)

func (s span) start() time.Time { return time.Unix(0, int64(s.GetStartTimeUnixNano())) }
func (s span) end() time.Time   { return time.Unix(0, int64(s.GetEndTimeUnixNano())) }

// covered is how much of the time from one moment to another is within some span.
func covered(spans []span, from, until time.Time) (total time.Duration) {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.GetStartTimeUnixNano(), b.GetStartTimeUnixNano()) })
	for _, s := range spans {
		start := slices.MaxFunc([]time.Time{s.start(), from}, time.Time.Compare)
		end := slices.MinFunc([]time.Time{s.end(), until}, time.Time.Compare)
		if end.After(start) {
			total += end.Sub(start)
			from = end
		}
	}
	return total
}

func TestOneTraceAccountsForEveryWait(t *testing.T) {
	t.Parallel()
	// Each of the waits is at least so long. A rate limit of 2 lets 5 deposits wait in memory, and parks the rest.
	const pause, deposits = 700 * time.Millisecond, 9
	collector := newOTLPReceiver(t)
	exporting := []string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + collector.addrs["http/protobuf"]}
	in := separate(t, append(exporting, "CHAINBELL_RETRY_SCHEDULE=1s")...)
	producer, dispatcher := in.Services["producer"][0], in.Services["dispatcher"][0]

	// The last deposit to arrive is the one to explain. It fails once.
	var requests atomic.Int64
	receiver := harness.NewReceiver(t).Answering(func(w http.ResponseWriter, _ *http.Request, _ harness.Request) {
		if requests.Add(1) == deposits {
			time.Sleep(pause)
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	api := in.API()
	api.Track("deposits", wallet)
	api.Subscribe(api.Channel(receiver.URL, `"rate_limit":2`), `{"kind":"deposit"}`)
	in.Ingest().Must(200, "PUT", "/ingest/blockchains/"+harness.Ethereum,
		`{"name":"ethereum","short_name":"eth","family":"evm","confirmation":{"after_blocks":1}}`)

	node := startEVMNode(t, 1, pause)
	node.mine(time.Now())
	indexer := startIndexer(t, in, node.url, exporting, "--poll-interval", "50ms")
	in.Ingest().Await("/ingest/heads/"+harness.Ethereum, "item.block_height", "0")

	indexer.Signal(syscall.SIGSTOP)
	blockTime := time.Now().Truncate(time.Second)
	stranger := harness.Address(7)
	height := node.mine(blockTime, append(slices.Repeat([]string{wallet}, deposits), stranger)...)
	time.Sleep(time.Until(blockTime.Add(time.Second)))
	node.mine(blockTime.Add(time.Second))
	time.Sleep(pause)
	producer.Signal(syscall.SIGSTOP)
	dispatcher.Signal(syscall.SIGSTOP)
	indexer.Signal(syscall.SIGCONT)
	awaitMetric(t, "chainbell_indexer_height", float64(height+1), indexer)
	time.Sleep(pause)
	producer.Signal(syscall.SIGCONT)
	in.Ingest().Await("/ingest/heads/"+harness.Ethereum, "item.block_height", strconv.Itoa(height+1))
	time.Sleep(2 * pause)
	dispatcher.Signal(syscall.SIGCONT)

	receipt := receiver.Await(deposits + 1)[deposits]
	equal(t, "the event", receipt.Header.Get("X-Webhook-Event"), "deposit.confirmed")
	awaitMetric(t, `chainbell_block_to_receiver_seconds_count{chain="eip155:1"`, deposits, dispatcher)
	var sinceConfirmation float64
	for i, r := range receiver.Requests() {
		if i != deposits-1 {
			sinceConfirmation += r.At.Sub(blockTime.Add(time.Second)).Seconds()
		}
	}
	// The histogram also has the time that each answer took, and not the second that the confirmation did.
	if beyond := dispatcher.Metric("chainbell_block_to_receiver_seconds_sum") - sinceConfirmation; beyond < 0 || beyond >= deposits {
		t.Errorf("the histogram's sum is %.1f s more than the receiver measured", beyond)
	}

	for _, p := range append(processesOf(in), indexer) {
		p.Stop()
	}
	all, _, wire := collector.received()
	equal(t, "the untracked transaction in a span", strings.Contains(wire, paymentID(height, deposits)), false)
	inTrace := slices.DeleteFunc(all, func(s span) bool { return !strings.Contains(receipt.Header.Get("Traceparent"), s.traceID()) })
	txid := receipt.Get("deposit.txid").Str
	var own []span
	lasted := map[string]time.Duration{}
	for _, s := range inTrace {
		// The root only wraps the indexer's other spans.
		if cmp.Or(s.attribute("chainbell.txid"), txid) == txid && s.GetName() != "index block" {
			own = append(own, s)
		}
		lasted[s.GetName()] = max(lasted[s.GetName()], s.end().Sub(s.start()))
		if s.GetName() == "index block" || s.GetName() == "match" {
			equal(t, s.GetName()+": height", s.attribute("chainbell.block.height"), strconv.Itoa(height))
			equal(t, s.GetName()+": block time", s.attribute("chainbell.block.time"), blockTime.UTC().Format(time.RFC3339))
		}
	}
	for _, name := range []string{
		"wait for block", "read block", "wait for confirmations", "wait for indexer", "wait for producer", "wait for dispatcher",
		"wait in history", "wait for rate limit", "POST", "wait for retry",
	} {
		if lasted[name] < pause {
			t.Errorf("the longest span %q lasts %s; the trace has %q", name, lasted[name], slices.Sorted(maps.Keys(lasted)))
		}
	}
	whole, explained := receipt.At.Sub(blockTime), covered(own, blockTime, receipt.At)
	t.Logf("the spans account for %s of %s", explained, whole)
	equal(t, "the spans account for 95%", explained >= whole*95/100, true)
}

func TestUntrackedTransactionsMakeNoSpans(t *testing.T) {
	t.Parallel()
	collector := newOTLPReceiver(t)
	in := harness.ServeWith(t, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + collector.addrs["http/protobuf"]}, harness.Loopback...)
	receiver := harness.NewReceiver(t)
	in.API().Watch(wallet, receiver.URL)
	stranger := harness.Address(7)
	in.Ingest().Publish(harness.Deposit(1, stranger))
	in.Ingest().Publish(harness.Deposits(2, 200, stranger)...)
	in.Ingest().Must(202, "POST", "/ingest/transactions", harness.Deposit(200, stranger), "traceparent", "00-"+traceID+"-"+indexerSpan+"-01")
	in.Ingest().Publish(harness.Deposit(201, wallet))
	traceparent := receiver.Await(1)[0].Header.Get("Traceparent")
	in.Serve.Stop()

	spans, _, _ := collector.received()
	equal(t, "the tracked one has spans", len(spans) > 0, true)
	for _, s := range spans {
		equal(t, s.GetName()+" is in the tracked one's trace", strings.Contains(traceparent, s.traceID()), true)
	}
}
