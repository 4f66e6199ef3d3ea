package nodes_test

import (
	"fmt"
	"io"
	"math/big"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/test/harness"
)

func startGeth(t *testing.T) realNode {
	addr := harness.FreeAddr(t)
	host, port, _ := net.SplitHostPort(addr)
	harness.Start(t, program(t, "geth"), nil, "--dev", "--datadir", t.TempDir(), "--gcmode", "archive", "--cache", "64", "--ipcdisable", "--nodiscover", "--maxpeers", "0",
		"--nat", "none", "--verbosity", "2", "--http", "--http.addr", host, "--http.port", port, "--http.api", "eth,debug,dev")
	node := realNode{t, "http://" + addr}
	node.await("eth_chainId")
	return node
}

func startAnvil(t testing.TB, args ...string) realNode {
	addr := harness.FreeAddr(t)
	host, port, _ := net.SplitHostPort(addr)
	p := harness.Start(t, program(t, "anvil"), nil, append(args, "--host", host, "--port", port, "--silent", "--cache-path", t.TempDir())...)
	// If anvil is a wrapper script, killing it would leave the node running.
	t.Cleanup(func() { p.Signal(syscall.SIGTERM); p.Wait() })
	node := realNode{t, "http://" + addr}
	node.await("eth_chainId")
	if _, isBenchmark := t.(*testing.B); isBenchmark {
		return node
	}
	return realNode{t, harness.OneAtATime(t, addr)}
}

func TestBalancesOnGeth(t *testing.T) {
	node := startGeth(t)
	for i := range 3 {
		node.call("dev_addWithdrawal", map[string]string{"index": fmt.Sprintf("%#x", i), "validatorIndex": "0x1", "address": harness.Address(i), "amount": "0x7"})
	}
	if kinds := proveEVMBalances(t, node, node.url); kinds["withdrawal"] != 3 {
		t.Errorf("%d withdrawals", kinds["withdrawal"])
	}
}

func TestBalancesByTraceBlock(t *testing.T) {
	node := startAnvil(t)
	withoutDebug := serveNode(t, func(w http.ResponseWriter, _ *http.Request, c call) {
		answer := noSuchMethod
		if !strings.HasPrefix(c.method, "debug_") {
			answer = refusal(3, "execution reverted")
			if got, err := node.try(c.method, c.params.Value().([]any)...); err == nil {
				answer = result(got.Raw)
			}
		}
		_, _ = io.WriteString(w, answer)
	})
	proveEVMBalances(t, node, withoutDebug)
}

// proveEVMBalances runs a seeded workload, and compares what was delivered with the node's own balances.
func proveEVMBalances(t *testing.T, node realNode, indexedURL string) map[string]int {
	sender, gid := node.call("eth_accounts").Get("0").Str, fmt.Sprint("eip155:", number(node.call("eth_chainId").Str))
	before := number(node.call("eth_getBalance", sender, "latest").Str)
	income := ledger{} // a block's producer is paid by no transaction
	send := func(to string, value uint64, data string) (receipt gjson.Result) {
		tx := map[string]string{"from": sender, "value": fmt.Sprintf("%#x", value), "data": "0x" + data, "gas": "0xf4240", "gasPrice": "0x77359400"}
		if to != "" {
			tx["to"] = to
		}
		txid := node.call("eth_sendTransaction", tx).Str
		harness.Eventually(t, "a receipt", func() bool {
			receipt, _ = node.try("eth_getTransactionReceipt", txid) // an error while the node indexes it
			return receipt.IsObject()
		})
		block := node.call("eth_getBlockByHash", receipt.Get("blockHash").Str, false)
		tip := new(big.Int).Sub(number(receipt.Get("effectiveGasPrice").Str), number(block.Get("baseFeePerGas").Str))
		earned := income.of(block.Get("miner").Str, "")
		earned.Add(earned, tip.Mul(tip, number(receipt.Get("gasUsed").Str)))
		return receipt
	}

	tracked, relays := []string{sender}, make([]string, 3)
	for i := range 6 {
		tracked = append(tracked, harness.Address(i))
	}
	token := send("", 0, deployer(tokenCode(harness.Address(0)))).Get("contractAddress").Str
	for i := range relays {
		relays[i] = send("", 1e15, deployer(relayCode)).Get("contractAddress").Str
		send(token, 0, input(doMint, relays[i], 1e9, ""))
	}
	send(token, 0, input(doMint, sender, 1e9, ""))
	tracked = append(tracked, relays...)

	random := rand.New(rand.NewPCG(13, 1))
	anyone, relay := func() string { return tracked[random.IntN(len(tracked))] }, func() string { return relays[random.IntN(len(relays))] }
	amount := func() uint64 { return random.Uint64N(1e6) }
	var script func(depth int) string
	script = func(depth int) string {
		if depth > 0 {
			return input([]int{doCall, doCall, doCall, doCallThenRevert, doDelegate, doCallCode}[random.IntN(6)], relay(), amount(), script(depth-1))
		}
		return []string{
			input(doCall, anyone(), amount(), ""),
			input(doCall, anyone(), 1e19, ""), // more than it has
			input(doCall, token, 0, input(doTransfer, anyone(), amount(), "")),
			input(doCreate, token, amount(), assemble("#"+anyone()[2:]+" selfdestruct")),
			input(doCreate, token, amount(), assemble("#00 #00 revert")),
			input(doSelfDestruct, anyone(), 0, ""),
		}[random.IntN(6)]
	}
	const transactions = 200
	failed := 0
	for i := range transactions {
		switch i % 10 {
		case 0:
			send(anyone(), amount(), "")
		case 1:
			send(token, 0, input(doTransfer, anyone(), amount(), ""))
		default:
			if send(relay(), 1e7, script(random.IntN(4))).Get("status").Str == "0x0" {
				failed++
			}
		}
	}

	in := harness.Serve(t)
	in.API().Track("proof", tracked...)
	receiver := notices(t, in, harness.OnBlock)
	latest := node.call("eth_getBlockByNumber", "latest", false)
	indexer := harness.Start(t, harness.Binary(t), []string{"CHAINBELL_INGEST_KEY=" + in.IngestKey}, "index", "evm", "--rpc-url", indexedURL, "--api-url", in.URL,
		"--ops-listen", harness.FreeAddr(t), "--from-block", "0", "--to-block", number(latest.Get("number").Str).String())
	if code := indexer.Wait(); code != 0 {
		t.Fatalf("the indexer exited with %d", code)
	}
	in.Settle()

	delivered, kinds := credit(receiver)
	for _, address := range tracked {
		coins := number(node.call("eth_getBalance", address, "latest").Str)
		coins.Sub(coins, income.of(address, ""))
		if address == sender {
			coins.Sub(coins, before)
		}
		tokens := number(node.call("eth_call", map[string]string{"to": token, "data": "0x" + input(doBalance, address, 0, "")}, "latest").Str)
		for asset, want := range map[string]*big.Int{gid + "/slip44:60": coins, gid + "/erc20:" + token: tokens} {
			if got := delivered.of(address, asset); got.Cmp(want) != 0 || want.Sign() == 0 && address == sender {
				t.Errorf("%s was told of %s of %s, and its balance changed by %s", address, got, asset, want)
			}
		}
	}
	if failed == 0 || kinds["internal_transfer"] < 100 || kinds["token_transfer"] < 100 {
		t.Errorf("the workload proves too little: %d failed, and entries %v", failed, kinds)
	}
	t.Logf("%d addresses agree after %d transactions, %d of them reverted; entries: %v", len(tracked), transactions, failed, kinds)
	return kinds
}

func TestNonceUsedByAnother(t *testing.T) {
	t.Parallel()
	node := startAnvil(t, "--no-mining")
	in := harness.Serve(t, "--node", "evm="+node.url, "--evm-mempool", "--evm-poll-interval", "50ms")
	in.API().Track("deposits", evmWallet)
	pending, dropped := notices(t, in, `{"kind":"mempool"}`), notices(t, in, `{"kind":"dropped"}`)
	harness.Eventually(t, "the mempool to be watched", func() bool { return strings.Contains(in.Serve.Scrape(), "eth_getFilterChanges") })

	sender := node.call("eth_accounts").Get("0").Str
	send := func(to, value, gasPrice string) string {
		return node.call("eth_sendTransaction", map[string]string{"from": sender, "to": to, "value": value, "nonce": "0x0", "gasPrice": gasPrice}).Str
	}
	payment := send(evmWallet, "0x5", "0x77359400")
	pending.Expect(1)
	cancellation := send(sender, "0x0", "0xee6b2800")
	node.call("evm_mine")
	notice := dropped.Expect(1)[0]
	if got := fmt.Sprint(notice.Get("[item.txid,reason,replaced_by]").Array()); got != fmt.Sprintf("[%s replaced %s]", payment, cancellation) {
		t.Errorf("the notice has %s", got)
	}
}

func TestPaymentBehindNonceGap(t *testing.T) {
	t.Parallel()
	node := startAnvil(t, "--no-mining")
	in := harness.Serve(t, "--node", "evm="+node.url, "--evm-mempool", "--evm-poll-interval", "50ms")
	sender := node.call("eth_accounts").Get("0").Str
	in.API().Track("hot wallet", sender)
	pending, mined := notices(t, in, `{"kind":"mempool"}`), notices(t, in, harness.OnBlock)
	harness.Eventually(t, "the mempool to be watched", func() bool { return strings.Contains(in.Serve.Scrape(), "eth_getFilterChanges") })

	const fields = "[item.txid,item.details.nonce,item.details.memo]"
	payment := node.call("eth_sendTransaction", map[string]string{
		"from": sender, "to": evmWallet, "value": "0x5", "nonce": "0x1", "data": fmt.Sprintf("0x%x", "order 7"),
	}).Str
	if got := pending.Expect(1)[0].Get(fields).Raw; got != `["`+payment+`",1,"order 7"]` {
		t.Errorf("the queued payment has %s", got)
	}
	filler := node.call("eth_sendTransaction", map[string]string{"from": sender, "to": evmWallet, "nonce": "0x0"}).Str
	node.call("evm_mine")
	for _, r := range mined.Expect(2) {
		if got := r.Get(fields).Raw; got != `["`+payment+`",1,"order 7"]` && got != `["`+filler+`",0]` {
			t.Errorf("a mined transaction has %s", got)
		}
	}
}
