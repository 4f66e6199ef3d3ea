package nodes_test

import (
	"encoding/hex"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/btcsuite/btcd/btcutil/base58"

	"github.com/chainbell/chainbell/test/harness"
)

const tronMainnet = "tron:mainnet"

var tronCustomer = base58.CheckEncode(must(hex.DecodeString(tronWallet[2:])), 0x41)

// tronNode is a mainnet node as java-tron sets one up by default, but for what a test changes.
type tronNode struct {
	// producer numbers the one that made a block, and outcome gives further members of its first call's outcome.
	producer func(number uint64) uint64
	outcome  func(number uint64) string
	calls    int
	// solid, if it is not zero, is served at /walletsolidity.
	solid atomic.Uint64
}

func (n *tronNode) answer(tip uint64, c call) string {
	id := func(number uint64) string { return fmt.Sprintf("%056x2b6653dc", number) }
	number := c.params.Get("num").Uint()
	switch c.method {
	case "/wallet/triggerconstantcontract":
		return fmt.Sprintf(`{"result":{"code":"CONTRACT_VALIDATE_ERROR","message":"%x"}}`, "this node does not support constant")
	case "/wallet/getnowblock":
		number = tip
	case "/walletsolidity/getnowblock":
		number = n.solid.Load()
		if number == 0 {
			return ""
		}
	case "/wallet/getblockbynum", "/wallet/gettransactioninfobyblocknum":
	default:
		return ""
	}
	if number > tip {
		return "{}"
	}
	var txs, infos []string
	for i := range n.calls {
		txid, outcome := fmt.Sprintf("%032x%032x", number, i), ""
		if i == 0 {
			outcome = n.outcome(number)
		}
		txs = append(txs, fmt.Sprintf(`{"txID":%q,"raw_data":{"contract":[{"type":"TriggerSmartContract","parameter":{"value":{"owner_address":"41%040x"}}}]}}`, txid, 1))
		infos = append(infos, fmt.Sprintf(`{"id":%q,"blockNumber":%d,"blockTimeStamp":%d000,"receipt":{"result":"SUCCESS"}%s}`, txid, number, started, outcome))
	}
	if c.method == "/wallet/gettransactioninfobyblocknum" {
		return "[" + strings.Join(infos, ",") + "]"
	}
	return fmt.Sprintf(`{"blockID":%q,"block_header":{"raw_data":{"number":%d,"parentHash":%q,"timestamp":%d000,"witness_address":"41%040x"}},"transactions":[%s]}`,
		id(number), number, id(number-1), started, n.producer(number), strings.Join(txs, ","))
}

func roundRobin(number uint64) uint64 { return number % 27 }

// usdtAt pays the customer 5 USDT in one block.
func usdtAt(paidAt uint64) func(uint64) string {
	return func(number uint64) string {
		if number != paidAt {
			return ""
		}
		return fmt.Sprintf(`,"log":[{"address":"a614f803b6fd780986a42c78ec9c7f77e6ded13c","topics":[%q,"%064x","%064s"],"data":"%064x"}]`,
			transferTopic[2:], 1, tronWallet[2:], 5_000_000)
	}
}

func TestTronWithoutConstantCalls(t *testing.T) {
	in, receiver := watching(t, harness.OnBlock, tronCustomer)
	node := newScript(t, 100, (&tronNode{producer: roundRobin, outcome: usdtAt(100), calls: 1}).answer)
	indexer := startIndexer(t, in, "tron", 100, "--rpc-url", node.url)
	got := receiver.Expect(1)[0].Get(`[item.activity.0.delta.formatted,references.tokens.*trc20*.symbol,references.tokens.*trc20*.decimals]`).Raw
	if got != `["5.0","USDT",6]` {
		t.Errorf("the webhook has %s", got)
	}
	indexer.Printed(`(vm\.supportConstant)`)
}

func TestTronWaitsForASolidBlock(t *testing.T) {
	t.Parallel()
	// Five producers make the deposit's block, 300, and those up to 329. Then the others are back.
	producer := func(number uint64) uint64 {
		if number < 330 {
			return number % 5
		}
		return roundRobin(number)
	}
	for _, servesSolidity := range []bool{true, false} {
		t.Run(fmt.Sprint("with /walletsolidity: ", servesSolidity), func(t *testing.T) {
			in, receiver := watching(t, onNetwork, tronCustomer)
			chain := &tronNode{producer: producer, outcome: usdtAt(300), calls: 1}
			if servesSolidity {
				chain.solid.Store(100)
			}
			node := newScript(t, 329, chain.answer)
			startIndexer(t, in, "tron", 300, "--rpc-url", node.url, "--poll-interval", "50ms")
			awaitHeight(in, tronMainnet, 329)
			// Blocks 330 to 342 add the producers 6 to 18, which makes 18 with the first five.
			node.tip.Store(342)
			awaitHeight(in, tronMainnet, 342)
			in.Settle()
			receiver.Expect(0)
			if servesSolidity {
				chain.solid.Store(325)
			}
			node.tip.Store(343)
			receiver.Expect(1)
		})
	}
}

func TestTronWithoutInternalTransactions(t *testing.T) {
	t.Parallel()
	// Every block from keptFrom on has a payout, and that of block 100 is the customer's.
	node := func(t *testing.T, keptFrom *atomic.Uint64) *script {
		return newScript(t, 102, (&tronNode{producer: roundRobin, calls: 80, outcome: func(number uint64) string {
			to := map[bool]string{true: tronWallet, false: fmt.Sprintf("41%040x", 3)}[number == 100]
			if number < keptFrom.Load() {
				return ""
			}
			return fmt.Sprintf(`,"internal_transactions":[{"caller_address":"41%040x","transferTo_address":%q,"note":"63616c6c","callValueInfo":[{"callValue":5}]}]`, 2, to)
		}}).answer)
	}
	from := func(number uint64) *atomic.Uint64 {
		keptFrom := new(atomic.Uint64)
		keptFrom.Store(number)
		return keptFrom
	}
	const never, deposit = 1000, "internal_transfer 5 slip44:195"
	t.Run("nothing is published until it keeps them", func(t *testing.T) {
		in, receiver := watching(t, harness.OnBlock, tronCustomer)
		keptFrom := from(never)
		indexer := startIndexer(t, in, "tron", 100, "--rpc-url", node(t, keptFrom).url)
		indexer.Printed(`(vm\.saveInternalTx)`)
		indexer.Printed(`(--traces off)`)
		in.Ingest().Must(404, "GET", "/ingest/heads/"+tronMainnet, "")
		keptFrom.Store(0)
		if got := entriesOf(receiver.Expect(1)); got != deposit {
			t.Errorf("the webhook has %s", got)
		}
	})
	for name, keptFrom := range map[string]uint64{"a fallback that keeps them is used": never, "also for blocks from before it kept them": 102} {
		t.Run(name, func(t *testing.T) {
			in, receiver := watching(t, harness.OnBlock, tronCustomer)
			startIndexer(t, in, "tron", 100, "--rpc-url", node(t, from(keptFrom)).url, "--rpc-url", node(t, from(0)).url)
			if got := entriesOf(receiver.Expect(1)); got != deposit {
				t.Errorf("the webhook has %s", got)
			}
		})
	}
	t.Run("--traces off marks its blocks", func(t *testing.T) {
		in, _ := watching(t, harness.OnBlock, tronCustomer)
		startIndexer(t, in, "tron", 100, "--rpc-url", node(t, from(never)).url, "--traces", "off")
		in.API().Await("/blockchains/"+tronMainnet+"/coverage", "item.gaps.0.[from_height,to_height,reason]", `[100,102,"no_traces"]`)
	})
}
