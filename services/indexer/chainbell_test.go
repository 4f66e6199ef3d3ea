package indexer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/chainbell/chainbell/pkg/ingest"
)

const testKey = "vilna_ing_0123456789abcdefghijklmnABCDEF"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// chainbell is the ingest API as far as an indexer can tell. It also collects the indexer's log.
type chainbell struct {
	url     string
	changed chan struct{}

	sync.Mutex
	refuse       func(*http.Request) int // a status to answer with, or zero
	registration *ingest.Blockchain
	tip          *ingest.Tip
	txs          []ingest.Transaction
	heads        []ingest.Head
	order        []string // "tx <block>", "pending" or "head <block>"
	log          bytes.Buffer

	// With wantsBalances there is no end to idle look-ups, and requested counts those that a check waits for.
	wantsBalances     bool
	claims, requested int
	lookup            *ingest.BalanceLookup // by default, of alice's ether
	readings          []ingest.BalanceReading
}

func newChainbell(t *testing.T) *chainbell {
	c := &chainbell{changed: make(chan struct{}, 1)}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/ingest/blockchains/{gid}", func(w http.ResponseWriter, _ *http.Request) { writeItem(w, c.registration) })
	mux.HandleFunc("GET /v1/ingest/heads/{gid}", func(w http.ResponseWriter, _ *http.Request) { writeItem(w, c.tip) })
	mux.HandleFunc("PUT /v1/ingest/blockchains/{gid}", func(w http.ResponseWriter, r *http.Request) {
		c.registration = readBody[*ingest.Blockchain](t, r)
		writeItem(w, c.registration)
	})
	mux.HandleFunc("POST /v1/ingest/transactions", func(w http.ResponseWriter, r *http.Request) {
		txs := readBody[[]ingest.Transaction](t, r)
		for _, tx := range txs {
			entry := "pending"
			if block := tx.Item.Details.Block; block != nil {
				entry = "tx " + blockName(block.Hash)
			}
			c.txs, c.order = append(c.txs, tx), append(c.order, entry)
		}
		writeAccepted(w, len(txs))
	})
	mux.HandleFunc("POST /v1/ingest/heads", func(w http.ResponseWriter, r *http.Request) {
		heads := readBody[[]ingest.Head](t, r)
		for _, head := range heads {
			if !slices.ContainsFunc(c.heads, func(seen ingest.Head) bool { return seen.BlockHash == head.BlockHash }) {
				c.tip = &ingest.Tip{BlockHeight: head.BlockHeight, BlockHash: head.BlockHash, ParentHash: head.ParentHash, FinalizedHeight: head.FinalizedHeight}
			}
			c.heads, c.order = append(c.heads, head), append(c.order, "head "+blockName(head.BlockHash))
		}
		writeAccepted(w, len(heads))
	})
	mux.HandleFunc("POST /v1/ingest/balances/actions/claim", func(w http.ResponseWriter, r *http.Request) {
		claim := readBody[ingest.BalanceClaim](t, r)
		count := claim.Limit
		if claim.RequestedOnly {
			count = min(count, c.requested)
			c.requested -= count
		}
		c.claims++
		if !c.wantsBalances {
			count = 0
		}
		lookup := ingest.BalanceLookup{Address: alice, AssetGID: claim.ChainGID + "/slip44:60"}
		items := slices.Repeat([]ingest.BalanceLookup{*cmp.Or(c.lookup, &lookup)}, count)
		_, _ = w.Write(must(json.Marshal(ingest.ClaimedBalances{Items: items, HasMore: c.requested > 0})))
	})
	mux.HandleFunc("POST /v1/ingest/balances", func(w http.ResponseWriter, r *http.Request) {
		readings := readBody[[]ingest.BalanceReading](t, r)
		c.readings = append(c.readings, readings...)
		writeAccepted(w, len(readings))
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Api-Key") != testKey || r.Header.Get("Traceparent") != "" {
			t.Errorf("a request with headers %v", r.Header)
		}
		c.update(func() {
			if c.refuse != nil {
				if status := c.refuse(r); status != 0 {
					w.WriteHeader(status)
					return
				}
			}
			mux.ServeHTTP(w, r)
		})
	}))
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func readBody[T any](t *testing.T, r *http.Request) (v T) {
	if err := json.NewDecoder(r.Body).Decode(&v); err != nil && r.Context().Err() == nil {
		t.Error(err)
	}
	return v
}

func writeItem[T any](w http.ResponseWriter, item *T) {
	if item == nil {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	_, _ = fmt.Fprintf(w, `{"item":%s}`, must(json.Marshal(item)))
}

func writeAccepted(w http.ResponseWriter, n int) {
	w.WriteHeader(http.StatusAccepted)
	_, _ = fmt.Fprintf(w, `{"accepted":%d}`, n)
}

func (c *chainbell) update(change func()) {
	c.Lock()
	defer c.Unlock()
	change()
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

func (c *chainbell) Write(line []byte) (n int, err error) {
	c.update(func() { n, err = c.log.Write(line) })
	return n, err
}

func (c *chainbell) waitFor(t *testing.T, what string, happened func() bool) {
	t.Helper()
	timeout := time.After(30 * time.Second)
	for {
		c.Lock()
		done, state := happened(), fmt.Sprintf("%.1000v\n%.3000s", fmt.Sprint(c.order), &c.log)
		c.Unlock()
		if done {
			return
		}
		select {
		case <-c.changed:
		case <-timeout:
			t.Fatalf("no %s; so far: %s", what, state)
		}
	}
}

func (c *chainbell) waitForHead(t *testing.T, name string) {
	t.Helper()
	c.waitFor(t, "head "+name, func() bool { return len(c.heads) > 0 && blockName(c.heads[len(c.heads)-1].BlockHash) == name })
}

func (c *chainbell) waitForLog(t *testing.T, text string) {
	t.Helper()
	c.waitFor(t, "log of "+text, func() bool { return bytes.Contains(c.log.Bytes(), []byte(text)) })
}

// expect waits for the last of the named blocks, checks that exactly these arrived since the previous call, each
// as its one transaction and then its head, and returns their heads.
func (c *chainbell) expect(t *testing.T, names ...string) []ingest.Head {
	t.Helper()
	var want []string
	for _, name := range names {
		want = append(want, "tx "+name, "head "+name)
	}
	c.waitFor(t, want[len(want)-1], func() bool { return slices.Contains(c.order, want[len(want)-1]) })
	c.Lock()
	defer c.Unlock()
	if !slices.Equal(c.order, want) {
		t.Fatalf("published %v; want %v", c.order, want)
	}
	c.order = nil
	return slices.Clone(c.heads[len(c.heads)-len(names):])
}

// run starts an indexer. stop ends it, and may be called again.
func (c *chainbell) run(t *testing.T, cfg Config) (ix *Indexer, stop func()) {
	t.Helper()
	ix = must(New(c.config(cfg)))
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- ix.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("Run() = %v", err)
		}
	})
	t.Cleanup(stop)
	return ix, stop
}

func (c *chainbell) config(cfg Config) Config {
	cfg.Family = cmp.Or(cfg.Family, "evm")
	cfg.APIURL, cfg.IngestKey, cfg.PollInterval = c.url, testKey, 2*time.Millisecond
	cfg.Logger, cfg.Progress = slog.New(slog.NewTextHandler(c, &slog.HandlerOptions{Level: slog.LevelDebug})), c
	return cfg
}
