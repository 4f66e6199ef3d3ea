package nodes_test

import (
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/test/harness"
)

// Only a listed chain has a wrapped coin, so these nodes take Sepolia's id, and put a contract at its WETH's address.
const (
	sepoliaID   = "11155111"
	sepoliaWETH = "0xfff9976782d46cc05630d1f6ebab18b2324d6b14"

	wrapTopic   = "0xe1fffcc4923d04b559f4d29a8bfc6cda04eb5b0d3c460751c2402c5c5cc9109c"
	unwrapTopic = "0x7fcf532c15f0a6db0bd6d0e038bea71d30d808c7d98cb3bf7268a95bf5081b65"
)

// wethCode wraps what it is paid with no input. Any input but doBalance unwraps. It logs as WETH does, with no Transfer.
var wethCode = assemble(words.Replace(`
	calldatasize @asked jumpi
	callvalue caller sload add caller sstore   callvalue #00 mstore caller #` + wrapTopic[2:] + ` #20 #00 log2 stop
	:asked ACTION #02 eq @balance jumpi   AMOUNT caller sload lt @fail jumpi
	AMOUNT caller sload sub caller sstore   #00 #00 #00 #00 AMOUNT caller gas call
	AMOUNT #00 mstore caller #` + unwrapTopic[2:] + ` #20 #00 log2 stop
	:balance TARGET sload #00 mstore #20 #00 return
	:fail #00 #00 revert`))

func TestBalancesOfWrappedEtherOnAnvil(t *testing.T) {
	node := startAnvil(t, "--chain-id", sepoliaID)
	node.call("anvil_setCode", sepoliaWETH, "0x"+wethCode)
	proveWrapping(t, node)
}

func TestBalancesOfWrappedEtherOnGeth(t *testing.T) {
	geth, dir, addr := program(t, "geth"), t.TempDir(), harness.FreeAddr(t)
	// This is the account that --dev signs for.
	const developer = "0x71562b71999873db5b286df957af199ec94617f7"
	config := map[string]json.Number{"chainId": sepoliaID, "terminalTotalDifficulty": "0", "shanghaiTime": "0"}
	for _, fork := range []string{"homestead", "eip150", "eip155", "eip158", "byzantium", "constantinople", "petersburg", "istanbul", "berlin", "london"} {
		config[fork+"Block"] = "0"
	}
	genesis := fmt.Appendf(nil, `{"config":%s,"difficulty":"0x0","gasLimit":"0x1000000","alloc":{%q:{"balance":"0x%064x"},%q:{"balance":"0x0","code":"0x%s"}}}`,
		must(json.Marshal(config)), developer, uint64(1e19), sepoliaWETH, wethCode)
	if err := os.WriteFile(filepath.Join(dir, "genesis.json"), genesis, 0o600); err != nil {
		t.Fatal(err)
	}
	if made := harness.RunProgram(t, geth, nil, "init", "--datadir", dir, filepath.Join(dir, "genesis.json")); made.Code != 0 {
		t.Fatal(made.Stderr)
	}
	host, port, _ := net.SplitHostPort(addr)
	harness.Start(t, geth, nil, "--dev", "--datadir", dir, "--gcmode", "archive", "--cache", "64", "--ipcdisable", "--nodiscover", "--maxpeers", "0",
		"--nat", "none", "--verbosity", "2", "--http", "--http.addr", host, "--http.port", port, "--http.api", "eth,debug")
	node := realNode{t, "http://" + addr}
	node.await("eth_chainId")
	proveWrapping(t, node)
}

// proveWrapping has an account and a contract wrap and unwrap, and compares what was delivered with the node's balances.
func proveWrapping(t *testing.T, node realNode) {
	sender := node.call("eth_accounts").Get("0").Str
	send := func(to string, value uint64, data string) (receipt gjson.Result) {
		tx := map[string]string{"from": sender, "value": fmt.Sprintf("%#x", value), "data": "0x" + data, "gas": "0xf4240"}
		if to != "" {
			tx["to"] = to
		}
		txid := node.call("eth_sendTransaction", tx).Str
		harness.Eventually(t, "a receipt", func() bool {
			receipt, _ = node.try("eth_getTransactionReceipt", txid) // an error while the node indexes it
			return receipt.IsObject()
		})
		return receipt
	}
	relay := send("", 1e15, deployer(relayCode)).Get("contractAddress").Str
	random := rand.New(rand.NewPCG(13, 3))
	const transactions = 60
	for range transactions {
		wrapped, unwrap := random.Uint64N(1e6), input(doTransfer, sender, random.Uint64N(8e5), "")
		switch random.IntN(5) {
		case 0:
			send(sepoliaWETH, wrapped, "")
		case 1:
			send(sepoliaWETH, 0, unwrap)
		case 2:
			send(relay, 0, input(doCall, sepoliaWETH, wrapped, ""))
		case 3:
			send(relay, 0, input(doCall, sepoliaWETH, 0, unwrap))
		default:
			send(relay, 0, input(doCallThenRevert, sepoliaWETH, wrapped, ""))
		}
	}

	in := harness.Serve(t)
	in.API().Track("proof", sender, relay, sepoliaWETH)
	receiver := notices(t, in, harness.OnBlock)
	last := number(node.call("eth_blockNumber").Str).String()
	if code := startIndexer(t, in, "evm", 0, "--rpc-url", node.url, "--to-block", last).Wait(); code != 0 {
		t.Fatalf("the indexer exited with %d", code)
	}
	in.Settle()

	delivered, kinds := credit(receiver)
	agree := func(address, asset string, want *big.Int) {
		if got := delivered.of(address, "eip155:"+sepoliaID+"/"+asset); got.Cmp(want) != 0 || want.Sign() == 0 {
			t.Errorf("%s was told of %s of %s, and holds %s", address, got, asset, want)
		}
	}
	for _, holder := range []string{sender, relay} {
		asked := map[string]string{"to": sepoliaWETH, "data": "0x" + input(doBalance, holder, 0, "")}
		agree(holder, "erc20:"+sepoliaWETH, number(node.call("eth_call", asked, "latest").Str))
	}
	for _, contract := range []string{relay, sepoliaWETH} {
		agree(contract, "slip44:60", number(node.call("eth_getBalance", contract, "latest").Str))
	}
	for _, r := range receiver.Requests() {
		for _, entry := range r.Get(`item.activity.#(entry_kind!="fee")#`).Array() {
			isFunding := r.Get("item.details.to_address").Str == ""
			if entry.Get("is_conversion").Bool() == isFunding {
				t.Errorf("the entry %s", entry.Raw)
			}
		}
	}
	if kinds["token_transfer"] < transactions/2 {
		t.Errorf("the workload proves too little: %v", kinds)
	}
	t.Logf("the balances agree after %d transactions; entries: %v", transactions, kinds)
}
