package indexer

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/test/recordings"
)

func TestTransactionListedInTwoBlocks(t *testing.T) {
	recorded := gjson.ParseBytes(recordings.Read(t, "cronos-68215-68216")).Array()
	for _, single := range []bool{true, false} {
		url := serveRPC(t, func(call rpcCall) reply {
			for _, pair := range slices.Backward(recorded) {
				receipt := pair.Get(`receipts.#(transactionHash=="` + call.arg + `")`)
				switch here := call.arg == "latest" || call.arg == pair.Get("block.number").Str; {
				case call.method == "eth_getBlockByNumber" && here:
					return result(pair.Get("block").Raw)
				case call.method == "eth_getBlockReceipts" && here:
					return result(pair.Get("receipts").Raw)
				case receipt.Exists() && single:
					return result(receipt.Raw)
				}
			}
			if call.method == "eth_chainId" {
				return result(`"0x19"`)
			}
			return result("null")
		})
		api := newChainbell(t)
		if err := must(New(api.config(Config{RPCURLs: []string{url}, FromBlock: from(68215), ToBlock: from(68216), Traces: "off"}))).Run(t.Context()); err != nil {
			t.Fatal(err)
		}
		var heights []uint64
		for _, tx := range api.txs {
			if strings.HasPrefix(tx.Item.TxID, "0xc453d4a7") {
				heights = append(heights, tx.Item.Details.Block.Height)
			}
		}
		if len(api.txs) != 8 || !slices.Equal(heights, []uint64{68215}) {
			t.Errorf("%d transactions, with the repeated one at %v", len(api.txs), heights)
		}
	}
}

func TestOneErrorDecidesNothing(t *testing.T) {
	node, api := newNode(t, 1), newChainbell(t)
	notFound := rpcFailure(-32601, "Method not found")
	scripts := []func(rpcCall) reply{
		times(-1, "eth_chainId", "", result(`"0x3e7"`)), times(1, "eth_getBlockByNumber", "finalized", notFound), times(1, "eth_getBlockReceipts", "", notFound),
	}
	node.finalized, node.script = "a1", func(call rpcCall) (out reply) {
		for _, script := range scripts {
			if out == (reply{}) {
				out = script(call)
			}
		}
		return out
	}
	api.run(t, Config{RPCURLs: []string{node.url}})
	api.expect(t, "a1")
	node.mine("a", 2, 2)
	api.expect(t, "a2")
	if !api.registration.Confirmation.Finalized || node.count("eth_getTransactionReceipt") != 1 {
		t.Errorf("policy %+v, and %d single receipts", api.registration.Confirmation, node.count("eth_getTransactionReceipt"))
	}

	node.change(func() { node.finalized = "a2" })
	api.waitFor(t, "finality with no new block", func() bool { return *api.heads[len(api.heads)-1].FinalizedHeight == 2 })
}

func TestTracesThatComeAndGo(t *testing.T) {
	node, api := newNode(t, 1), newChainbell(t)
	method := ""
	node.script = func(call rpcCall) reply {
		switch {
		case call.method == "debug_traceBlockByHash":
			return rpcFailure(-32601, "Method not found")
		case call.method != method:
			return reply{}
		case method == "trace_block":
			call := fmt.Sprintf(`{"transactionHash":%q,"type":"call","action":{"callType":"call","from":%q,"to":%q,"value":"0x3"},"traceAddress":`, hashOf("t"+node.at(call.arg)), bob, alice)
			return result("[" + call + "[]}," + call + "[0]}]")
		}
		return result(fmt.Sprintf(`[{"result":{"type":"CALL","from":%q,"calls":[{"type":"CALL","from":%q,"to":%[1]q,"value":"0x3"}]}}]`, alice, bob))
	}
	node.change(func() { method = "debug_traceBlockByNumber" })
	ix, _ := api.run(t, Config{RPCURLs: []string{node.url}})
	api.expect(t, "a1")
	node.mine("a", 2, 2)
	api.expect(t, "a2")
	node.change(func() { method = "" })
	node.mine("a", 3, 3)
	api.waitForLog(t, "no traces")
	if ix.Ready() == nil {
		t.Error("ready while a block waits for its traces")
	}
	node.change(func() { method = "trace_block" })
	api.expect(t, "a3")
	for i, tx := range api.txs {
		if has := slices.ContainsFunc(tx.Item.Activity, func(a ingest.Activity) bool { return a.EntryKind == "internal_transfer" }); !has {
			t.Errorf("block %d has an internal transfer: %t", i+1, has)
		}
	}
}

func TestOneBlockWhoseTracesAreRefusedHoldsUpNoOther(t *testing.T) {
	node, api := newNode(t, 1), newChainbell(t)
	node.script = times(-1, "debug_traceBlockByHash", hashOf("a2"), reply{status: 413})
	api.run(t, Config{RPCURLs: []string{node.url}, UnreadAfter: 50 * time.Millisecond})
	api.expect(t, "a1")
	node.mine("a", 2, 3)
	api.expect(t, "a3")
}

func TestANodeWithoutFinalityYieldsToOneWithIt(t *testing.T) {
	first, second, api := newNode(t, 1), newNode(t, 1), newChainbell(t)
	for _, node := range []*scriptedNode{first, second} {
		node.finalized, node.script = "a1", times(-1, "eth_chainId", "", result(`"0x3e7"`))
	}
	api.run(t, Config{RPCURLs: []string{first.url, second.url}})
	api.expect(t, "a1")
	first.change(func() { first.finalized = "" })
	first.mine("a", 2, 2)
	second.mine("a", 2, 2)
	second.change(func() { second.finalized = "a2" })
	api.waitFor(t, "the second node's finality", func() bool {
		final := api.heads[len(api.heads)-1].FinalizedHeight
		return final != nil && *final == 2
	})
}

func TestFinalityThatStandsStillIsNamed(t *testing.T) {
	node, api := newNode(t, 2), newChainbell(t)
	node.finalized, node.script = "a1", times(-1, "eth_chainId", "", result(`"0x3e7"`))
	ix, _ := api.run(t, Config{RPCURLs: []string{node.url}, UnreadAfter: time.Millisecond})
	api.waitForLog(t, "no block after 1 final")
	if remark := ix.Remark(); remark == nil || !strings.Contains(remark.Error(), "deposits wait for finality") {
		t.Errorf("the remark is %v", remark)
	}
	node.change(func() { node.finalized = "a2" })
	api.waitFor(t, "finality to move", func() bool { return *api.heads[len(api.heads)-1].FinalizedHeight == 2 })
	if remark := ix.Remark(); remark != nil {
		t.Errorf("the remark is still %v", remark)
	}
}
