//go:build unix

package faults_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chainbell/chainbell/test/harness"
)

// memoryCap is a fraction of what the bodies sent at one time would take, were each read whole.
const memoryCap = 640 << 20

// hostile is a request that must be refused.
type hostile struct {
	name, path, key, encoding string
	body                      []byte
	// chunked hides the body's length until it has been read.
	chunked bool
	want    int
}

func TestHostileBodiesAreRefusedUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	in := harness.ServeWith(t, quickRetries, harness.Loopback...)
	peakMemory(t, in.Serve)
	l := newLoad(t, in, in.URL)
	l.start()

	const transactions, tooLarge, invalid = "/ingest/transactions", http.StatusRequestEntityTooLarge, http.StatusBadRequest
	huge := bytes.Repeat([]byte(" "), 64<<20)
	nested := func(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }
	record := func(member string) []byte {
		return []byte(harness.Tx{Txid: harness.Txid(0), Address: wallet, Extra: `"extra":` + member + ","}.String())
	}
	var senders sync.WaitGroup
	for _, request := range []hostile{
		{name: "64 MiB", path: transactions, key: in.IngestKey, body: huge, want: tooLarge},
		{name: "64 MiB in chunks", path: transactions, key: in.IngestKey, body: huge, chunked: true, want: tooLarge},
		{name: "64 MiB in gzip", path: transactions, key: in.IngestKey, body: compress(t, huge), encoding: "gzip", want: tooLarge},
		{name: "a record of 1 MiB", path: transactions, key: in.IngestKey, body: record(`"` + string(huge[:1<<20]) + `"`), want: tooLarge},
		{name: "a million records", path: transactions, key: in.IngestKey, body: bytes.Repeat([]byte("{}\n"), 1e6), want: tooLarge},
		{name: "a deep record", path: transactions, key: in.IngestKey, body: record(nested(300_000)), want: invalid},
		{name: "a deep body", path: "/ingest/events", key: in.IngestKey, body: []byte(nested(4 << 20)), want: invalid},
		{name: "a huge import", path: "/addresses/actions/import", key: in.APIKey, body: huge, chunked: true, want: tooLarge},
		{name: "a deep channel", path: "/channels", key: in.APIKey, body: []byte(`{"name":` + nested(20_000) + "}"), want: invalid},
	} {
		for range 12 {
			senders.Go(func() {
				if status, err := request.sendWithRetry(in.URL); status != request.want {
					t.Errorf("%s: got %d, %v; want %d", request.name, status, err, request.want)
				}
			})
		}
	}
	senders.Wait()

	peak := peakMemory(t, in.Serve)
	t.Logf("the process peaked at %d MiB", peak>>20)
	if peak > memoryCap && !harness.DetectsRaces(t) {
		t.Errorf("that is past the cap of %d MiB", memoryCap>>20)
	}
	l.flowing()
	l.audit("hostile bodies")
}

// sendWithRetry sends the request until it is judged. With the memory for bodies spent the answer is 503, and a server that
// refuses early may close the connection before the client has read why.
func (h hostile) sendWithRetry(url string) (status int, err error) {
	for end := time.Now().Add(harness.Timeout); time.Now().Before(end); time.Sleep(250 * time.Millisecond) {
		status, err = h.send(url)
		if err == nil && status != http.StatusServiceUnavailable {
			break
		}
	}
	return status, err
}

func (h hostile) send(url string) (int, error) {
	var body io.Reader = bytes.NewReader(h.body)
	if h.chunked {
		body = io.NopCloser(body)
	}
	req, err := http.NewRequest(http.MethodPost, url+"/v1"+h.path, body)
	if err != nil {
		return 0, err
	}
	req.Header = http.Header{"X-Api-Key": {h.key}, "Content-Type": {"application/json"}, "Content-Encoding": {h.encoding}}
	res, err := (&http.Client{Timeout: harness.Timeout}).Do(req)
	if err != nil {
		return 0, err
	}
	return res.StatusCode, res.Body.Close()
}

func compress(t *testing.T, data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	if _, err := w.Write(data); err != nil || w.Close() != nil {
		t.Fatalf("compress: %v", err)
	}
	return out.Bytes()
}

// peakMemory is the most that the process has had resident, in bytes.
func peakMemory(t *testing.T, p *harness.Process) int {
	t.Helper()
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	found := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	if found == nil {
		t.Skip("this system doesn't report a process's peak memory in /proc")
	}
	kilobytes, err := strconv.Atoi(string(found[1]))
	if err != nil {
		t.Fatal(err)
	}
	return kilobytes << 10
}
