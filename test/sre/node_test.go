package sre_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/test/harness"
)

// evmNode is an EVM node whose blocks have the times and the payments that a test gives them.
type evmNode struct {
	url     string
	chainID int
	// blockTakes is how long it takes to give a block's transactions, which it does for one block at a time.
	blockTakes time.Duration
	giving     sync.Mutex

	mu     sync.Mutex
	blocks []evmBlock
}

type evmBlock struct {
	madeAt time.Time
	// pays has the recipient of each transaction.
	pays []string
}

func startEVMNode(t *testing.T, chainID int, blockTakes time.Duration) *evmNode {
	n := &evmNode{chainID: chainID, blockTakes: blockTakes}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // A broken request is an unknown method.
		call := gjson.ParseBytes(body)
		if call.Get("method").Str == "eth_getBlockByNumber" && call.Get("params.1").Bool() {
			n.delay(r)
		}
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, call.Get("id").Raw, n.answer(call))
	}))
	t.Cleanup(server.Close)
	n.url = server.URL
	return n
}

func (n *evmNode) delay(r *http.Request) {
	n.giving.Lock()
	defer n.giving.Unlock()
	select {
	case <-time.After(n.blockTakes):
	case <-r.Context().Done():
	}
}

// mine adds a block, and returns its height. Its time is cut to a whole second, as on a real chain.
func (n *evmNode) mine(madeAt time.Time, pays ...string) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.blocks = append(n.blocks, evmBlock{madeAt.Truncate(time.Second), pays})
	return len(n.blocks) - 1
}

func blockHash(height int) string { return fmt.Sprintf("0xb%063x", height+1) }

// paymentID is the txid at a place in a block.
func paymentID(height, place int) string { return harness.Txid(1000*height + place) }

func (n *evmNode) answer(call gjson.Result) (member string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	height, isKnown := n.find(call.Get("params.0").Str)
	switch method := call.Get("method").Str; {
	case method == "eth_chainId":
		return fmt.Sprintf(`"result":"%#x"`, n.chainID)
	case method == "eth_syncing":
		return `"result":false`
	case !strings.HasPrefix(method, "eth_getBlock"):
		return `"error":{"code":-32601,"message":"the method does not exist"}`
	case !isKnown:
		return `"result":null`
	case method == "eth_getBlockReceipts":
		return `"result":` + n.each(height, func(txid, _ string) string {
			return fmt.Sprintf(`{"transactionHash":%q,"blockHash":%q,"status":"0x1","gasUsed":"0x2","effectiveGasPrice":"0x3","logs":[]}`,
				txid, blockHash(height))
		})
	}
	transactions := n.each(height, func(txid, to string) string {
		if !call.Get("params.1").Bool() {
			return strconv.Quote(txid)
		}
		return fmt.Sprintf(`{"hash":%q,"type":"0x2","nonce":"0x0","from":%q,"to":%q,"value":"0x5"}`, txid, harness.Address(999), to)
	})
	return fmt.Sprintf(`"result":{"number":"%#x","hash":%q,"parentHash":%q,"timestamp":"%#x","transactions":%s}`,
		height, blockHash(height), blockHash(height-1), n.blocks[height].madeAt.Unix(), transactions)
}

// find takes a tag, a number or a hash.
func (n *evmNode) find(block string) (height int, isKnown bool) {
	if block == "latest" {
		return len(n.blocks) - 1, true
	}
	number, err := strconv.ParseInt(block, 0, 0)
	if len(block) == len(blockHash(0)) {
		number, err = strconv.ParseInt(block[len("0xb"):], 16, 0)
		number--
	}
	return int(number), err == nil && number >= 0 && int(number) < len(n.blocks)
}

func (n *evmNode) each(height int, describe func(txid, to string) string) string {
	var items []string
	for place, to := range n.blocks[height].pays {
		items = append(items, describe(paymentID(height, place), to))
	}
	return "[" + strings.Join(items, ",") + "]"
}

// startIndexer runs the real indexer on a node, without waiting for it.
func startIndexer(t *testing.T, in *harness.Installation, nodeURL string, env []string, args ...string) *harness.Process {
	t.Helper()
	ops := harness.FreeAddr(t)
	p := harness.Start(t, harness.Binary(t), env, append([]string{
		"index", "evm", "--traces", "off", "--rpc-url", nodeURL, "--api-url", in.URL, "--ingest-key", in.IngestKey, "--ops-listen", ops,
	}, args...)...)
	p.Ops = ops
	harness.Eventually(t, "the indexer to listen", func() bool { return p.Probe("/healthz") == http.StatusOK })
	return p
}
