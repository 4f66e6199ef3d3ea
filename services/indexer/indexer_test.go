package indexer

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/chainbell/chainbell/pkg/ingest"
)

func from(height uint64) *uint64 { return &height }

func TestNewNamesTheFlag(t *testing.T) {
	for name, tc := range map[string]struct {
		spoil func(*Config)
		flag  string
	}{
		"no node":                              {func(c *Config) { c.RPCURLs = []string{""} }, "--rpc-url"},
		"a WebSocket":                          {func(c *Config) { c.RPCURLs = []string{"wss://127.0.0.1/SECRET"} }, "--rpc-url"},
		"a malformed URL":                      {func(c *Config) { c.RPCURLs = []string{"http://127.0.0.1/SECRET%zz"} }, "--rpc-url"},
		"no API":                               {func(c *Config) { c.APIURL = "" }, "--api-url"},
		"an API with /v1":                      {func(c *Config) { c.APIURL += "/v1" }, "--api-url"},
		"no key":                               {func(c *Config) { c.IngestKey = "" }, "--ingest-key"},
		"a project's key":                      {func(c *Config) { c.IngestKey = "vilna_api_SECRET" + testKey[16:] }, "--ingest-key"},
		"an endless height":                    {func(c *Config) { c.FromBlock = from(math.MaxUint64) }, "--from-block"},
		"a range backwards":                    {func(c *Config) { c.FromBlock, c.ToBlock = from(2), from(1) }, "--to-block"},
		"reread from where":                    {func(c *Config) { c.Reread = true }, "--reread"},
		"traces, maybe":                        {func(c *Config) { c.Traces = "maybe" }, "--traces"},
		"Tron's mempool":                       {func(c *Config) { c.Family, c.Mempool = "tron", true }, "--mempool"},
		"traces, auto":                         {func(c *Config) { c.Traces = "auto" }, "--traces"},
		"a quorum of two, with one node twice": {func(c *Config) { c.Quorum, c.RPCURLs = 2, append(c.RPCURLs, c.RPCURLs...) }, "--quorum"},
		"a negative balance rate":              {func(c *Config) { c.BalanceRate = new(-1.0) }, "--balance-rate"},
		"a negative rate":                      {func(c *Config) { c.RPCRate = -1 }, "--rpc-rate"},
		"a negative wait":                      {func(c *Config) { c.PollInterval = -1 }, "--poll-interval"},
	} {
		cfg := Config{Family: "evm", RPCURLs: []string{"http://127.0.0.1"}, APIURL: "http://127.0.0.1", IngestKey: testKey}
		tc.spoil(&cfg)
		if _, err := New(cfg); err == nil || !strings.HasPrefix(err.Error(), tc.flag) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: New() = %v", name, err)
		}
	}
}

func TestStartsAtTheLatestBlockAndFollows(t *testing.T) {
	node, api := newNode(t, 5), newChainbell(t)
	ix, stop := api.run(t, Config{RPCURLs: []string{node.url}})
	api.expect(t, "a5")
	node.mine("a", 6, 7)
	heads := api.expect(t, "a6", "a7")
	heads[1].BlockTime = time.Time{}
	want := ingest.Head{ChainGID: "eip155:31337", BlockHeight: 7, BlockHash: hashOf("a7"), ParentHash: hashOf("a6"), Read: ingest.ReadAll}
	if heads[1] != want {
		t.Errorf("head = %+v; want %+v", heads[1], want)
	}
	if err := ix.Ready(); err != nil {
		t.Errorf("Ready() = %v", err)
	}
	stop()
	if err := ix.Ready(); !errors.Is(err, errStopped) {
		t.Errorf("Ready() after the stop = %v", err)
	}
	if item := api.txs[0].Item; item.Details.Fee.Base != "6" || item.Activity[2].Address != bob || item.Activity[2].Delta.Base != "5" {
		t.Errorf("a transaction of an unknown type = %+v", item)
	}
}

func TestBackfill(t *testing.T) {
	reader := sdkmetric.NewManualReader()
	otel.SetMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)))
	node, api := newNode(t, 20), newChainbell(t)
	node.finalized = "a10"
	api.run(t, Config{RPCURLs: []string{node.url}, FromBlock: from(1)})
	for _, head := range api.expect(t, names("a", 1, 20)...) {
		if head.FinalizedHeight == nil || *head.FinalizedHeight != min(head.BlockHeight, 10) {
			t.Errorf("head %d has finalized height %v", head.BlockHeight, head.FinalizedHeight)
		}
	}
	api.waitForLog(t, "caught up at block 20: 20 blocks")

	var collected metricdata.ResourceMetrics
	if err := reader.Collect(t.Context(), &collected); err != nil {
		t.Fatal(err)
	}
	sums := map[string]int64{}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		if sum, ok := m.Data.(metricdata.Sum[int64]); ok {
			sums[m.Name] = sum.DataPoints[0].Value
		}
	}
	if sums["chainbell.indexer.blocks"] != 20 || sums["chainbell.indexer.transactions"] != 20 {
		t.Errorf("counters = %v", sums)
	}
}

func TestRegistration(t *testing.T) {
	theirs := &ingest.Blockchain{Name: "theirs", Confirmation: ingest.Confirmation{AfterBlocks: from(1)}}
	ours := func(c ingest.Confirmation) *ingest.Blockchain {
		return &ingest.Blockchain{Name: "evm 999", ShortName: "evm999", Family: "evm", Confirmation: c}
	}
	for name, tc := range map[string]struct {
		finalized      string
		existing, want *ingest.Blockchain
	}{
		"with finality":         {"a1", nil, ours(ingest.Confirmation{Finalized: true})},
		"without":               {"", nil, ours(ingest.Confirmation{AfterBlocks: from(64)})},
		"only genesis is final": {"a0", nil, ours(ingest.Confirmation{AfterBlocks: from(64)})},
		"already there":         {"a1", theirs, theirs},
	} {
		t.Run(name, func(t *testing.T) {
			node, api := newNode(t, 2), newChainbell(t)
			node.finalized, node.script, api.registration = tc.finalized, times(-1, "eth_chainId", "", result(`"0x3e7"`)), tc.existing
			api.run(t, Config{RPCURLs: []string{node.url}})
			api.expect(t, "a2")
			if !reflect.DeepEqual(api.registration, tc.want) {
				t.Errorf("registration = %+v; want %+v", api.registration, tc.want)
			}
		})
	}
}

func TestMisbehavingNodeLosesNothing(t *testing.T) {
	const block, receipts = "eth_getBlockByNumber", "eth_getBlockReceipts"
	for name, script := range map[string]func(rpcCall) reply{
		"down at the start":          times(5, "eth_chainId", "", reply{status: 502, body: "<html>"}),
		"HTTP 429":                   times(3, block, "0x2", reply{status: 429}),
		"a rate limit in JSON-RPC":   times(3, receipts, "0x2", rpcFailure(-32005, "limit exceeded")),
		"a null block":               times(3, block, "0x2", result("null")),
		"a block refused as unknown": times(3, block, "0x2", rpcFailure(-32000, "header not found")),
		"another height":             times(3, block, "0x2", result(`{"number":"0x9","hash":"`+hashOf("a9")+`"}`)),
		"a cut answer":               times(5, block, "0x2", reply{body: `{"result":{"num`}),
		"null receipts":              times(3, receipts, "0x2", result("null")),
		"too few receipts":           times(3, receipts, "0x2", result("[]")),
		"another branch's receipts":  times(3, receipts, "0x2", result(`[{"transactionHash":"`+hashOf("ta2")+`","blockHash":"`+hashOf("b2")+`"}]`)),
		"finality fails":             times(99, block, "finalized", reply{status: 500}),
	} {
		t.Run(name, func(t *testing.T) {
			node, api := newNode(t, 3), newChainbell(t)
			node.script, api.registration = script, &ingest.Blockchain{}
			api.run(t, Config{RPCURLs: []string{node.url}, FromBlock: from(1)})
			api.expect(t, "a1", "a2", "a3")
			if fee := api.txs[1].Item.Details.Fee.Base; fee != "6" {
				t.Errorf("fee = %s", fee)
			}
		})
	}
}

func TestNodeWithoutBlockReceipts(t *testing.T) {
	for name, refusal := range map[string]reply{
		"method not found": rpcFailure(-32601, "Method not found"),
		"invalid request":  {status: 400, body: rpcFailure(-32600, "Unsupported method").body},
		"forbidden":        {status: 403},
	} {
		t.Run(name, func(t *testing.T) {
			node, api := newNode(t, 1), newChainbell(t)
			node.script = times(99, "eth_getBlockReceipts", "", refusal)
			api.run(t, Config{RPCURLs: []string{node.url}})
			api.expect(t, "a1")
			node.mine("a", 2, 40)
			api.expect(t, names("a", 2, 40)...)
			if whole, single := node.count("eth_getBlockReceipts"), node.count("eth_getTransactionReceipt"); whole >= 40 || single != 40 {
				t.Errorf("asked %d times for a block's receipts and %d for one", whole, single)
			}
		})
	}
}

func TestHonoursTheNodesRetryAfter(t *testing.T) {
	node, api := newNode(t, 1), newChainbell(t)
	node.script = times(1, "eth_getBlockReceipts", "", reply{status: 429, retryAfter: "1"})
	start := time.Now()
	api.run(t, Config{RPCURLs: []string{node.url}})
	api.expect(t, "a1")
	if took := time.Since(start); took < time.Second || node.count("eth_getTransactionReceipt") > 0 {
		t.Errorf("published after %v and %d single receipts", took, node.count("eth_getTransactionReceipt"))
	}
}

func TestRefusedBlockIsNeverSkipped(t *testing.T) {
	node, api := newNode(t, 2), newChainbell(t)
	api.refuse = func(r *http.Request) int {
		if r.Method == http.MethodPost {
			return http.StatusBadRequest
		}
		return 0
	}
	ix, _ := api.run(t, Config{RPCURLs: []string{node.url}, FromBlock: from(1)})
	api.waitForLog(t, "publish block 1")
	if err := ix.Ready(); err == nil || !strings.Contains(err.Error(), "400") {
		t.Errorf("Ready() = %v", err)
	}
	api.update(func() { api.refuse = nil })
	api.expect(t, "a1", "a2")
}

func TestWrongFlagEndsTheRun(t *testing.T) {
	for status, flag := range map[int]string{401: "--ingest-key", 403: "--ingest-key", 404: "--api-url"} {
		node, api := newNode(t, 1), newChainbell(t)
		api.refuse = func(*http.Request) int { return status }
		err := must(New(api.config(Config{RPCURLs: []string{node.url}}))).Run(t.Context())
		if err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("on %d, Run() = %v", status, err)
		}
	}
}

func TestNodeURLStaysOutOfLogs(t *testing.T) {
	for name, answer := range map[string]func(rpcCall) reply{
		"quoted back": func(rpcCall) reply { return rpcFailure(-32000, "bad key SECRETPATH, SECRETQUERY or SECRETPASS") },
		"hung up":     func(rpcCall) reply { panic(http.ErrAbortHandler) },
	} {
		t.Run(name, func(t *testing.T) {
			api := newChainbell(t)
			url := strings.Replace(serveRPC(t, answer), "//", "//me:SECRETPASS@", 1) + "/v2/SECRETPATH?key=SECRETQUERY"
			ix, stop := api.run(t, Config{RPCURLs: []string{url}})
			api.waitForLog(t, "eth_chainId: the node")
			problem := ix.Ready()
			stop()
			if shown := fmt.Sprint(problem, &api.log); problem == nil || strings.Contains(shown, "SECRET") {
				t.Errorf("shown: %s", shown)
			}
		})
	}
}

func TestOversizedTransactionStallsNothing(t *testing.T) {
	const recipients = 3000
	node, api := newNode(t, 1), newChainbell(t)
	logs := make([]string, recipients)
	for i := range logs {
		logs[i] = transferLog(bob, fmt.Sprintf("0x%040x", 0x1000+i))
	}
	node.logs = strings.Join(logs, ",")
	_, stop := api.run(t, Config{RPCURLs: []string{node.url}})
	api.waitForHead(t, "a1")
	api.waitForLog(t, "over 768 KiB")
	stop()

	deposits := 0
	for _, tx := range api.txs {
		for _, entry := range tx.Item.Activity {
			if entry.EntryKind == "token_transfer" && entry.Delta.Base == "1500" {
				deposits++
			}
		}
	}
	if deposits != recipients {
		t.Errorf("%d deposits arrived; want %d", deposits, recipients)
	}
}
