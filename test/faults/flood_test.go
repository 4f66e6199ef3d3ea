package faults_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/test/harness"
)

const (
	floodChain = "eip155:137"
	// floodBlock is the deposits in a block, and floodLead how many may be undelivered before the flood waits.
	floodBlock, floodLead = 250, 3000
)

// flood is another project's deposits, on a chain of its own, as fast as they are delivered. It keeps only a count for
// each, so that the long run can audit millions.
type flood struct {
	*cluster
	api harness.Client
	// arrivals count each deposit's webhooks.
	arrivals                      []atomic.Int32
	acknowledged, delivered, seen atomic.Int64
	height                        int
}

func newFlood(c *cluster, records int) *flood {
	f := &flood{cluster: c, arrivals: make([]atomic.Int32, records+floodBlock*1000), height: 1}
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		n, err := strconv.ParseUint(strings.TrimPrefix(gjson.GetBytes(body, "item.txid").Str, "0xfee"), 16, 31)
		if err != nil || int(n) >= len(f.arrivals) {
			c.load.complain("the flood's endpoint got %.200s", body)
			return
		}
		f.seen.Add(1)
		if f.arrivals[n].Add(1) == 1 {
			f.delivered.Add(1)
		}
	}))
	c.t.Cleanup(receiver.Close)
	c.Ingest().Do("PUT", "/ingest/blockchains/"+floodChain, `{"name":"flood","short_name":"flood","family":"evm","confirmation":{"after_blocks":1}}`)
	_, f.api = c.NewProject()
	f.api.Track("flood", whale)
	f.api.Subscribe(f.api.Channel(receiver.URL), `{"kind":"network"}`)
	return f
}

// start publishes so many more deposits, and returns what waits for them and audits them.
func (f *flood) start(records int) (audit func()) {
	since, first, ctx, done := time.Now(), f.acknowledged.Load(), f.t.Context(), make(chan struct{})
	head := func() {
		f.load.publish(ctx, "heads", strings.Replace(harness.Block{Height: f.height}.Head(""), harness.Ethereum, floodChain, 1))
		f.height++
	}
	go func() {
		defer close(done)
		for f.acknowledged.Load() < first+int64(records) && ctx.Err() == nil {
			if f.acknowledged.Load()-f.delivered.Load() > floodLead {
				time.Sleep(20 * time.Millisecond)
				continue
			}
			var body strings.Builder
			for n := range floodBlock {
				fmt.Fprintln(&body, harness.Tx{Chain: floodChain, Txid: harness.Txid(int(f.acknowledged.Load()) + n), Address: whale, Block: harness.Block{Height: f.height}})
			}
			f.load.publish(ctx, "transactions", body.String())
			f.acknowledged.Add(floodBlock)
			head()
		}
		head()
	}()
	return func() {
		f.whileAdvancing("the flood to be delivered", func() (float64, bool) {
			select {
			case <-done:
				return float64(f.delivered.Load()), f.delivered.Load() == f.acknowledged.Load()
			default:
				return float64(f.delivered.Load()), false
			}
		})
		f.whileAdvancing("the flood to be recorded", func() (float64, bool) {
			oldest := f.api.Do("GET", "/notifications?limit=1&status=pending", "")
			backlog := f.Services["api"][0].Metric("chainbell_backlog_messages")
			return backlog, backlog < 200 && oldest.Status == http.StatusOK && oldest.Get("items.#").Int() == 0
		})
		harness.Eventually(f.t, "the history to list the flood", func() bool { return f.listed(since) == f.acknowledged.Load()-first })
		f.t.Logf("the flood so far: %d acknowledged, %d lost, %d repeated", f.acknowledged.Load(), f.acknowledged.Load()-f.delivered.Load(), f.seen.Load()-f.delivered.Load())
	}
}

// whileAdvancing waits for as long as a figure keeps changing.
func (f *flood) whileAdvancing(what string, look func() (figure float64, done bool)) {
	f.t.Helper()
	for before, done := look(); !done; {
		harness.Eventually(f.t, what, func() bool {
			time.Sleep(500 * time.Millisecond)
			figure, finished := look()
			moved := figure != before
			before, done = figure, finished
			return moved || done
		})
	}
}

func (f *flood) listed(since time.Time) (count int64) {
	path := "/notifications?status=delivered&limit=100&since=" + url.QueryEscape(since.Format(time.RFC3339Nano))
	for cursor := ""; ; {
		page := f.api.Do("GET", path+cursor, "")
		count += page.Get("items.#").Int()
		next := page.Get("meta.next_cursor").Str
		cursor = "&cursor=" + url.QueryEscape(next)
		if next == "" {
			return count
		}
	}
}
