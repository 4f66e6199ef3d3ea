package test_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/missing"
)

const (
	anvilChain = "eip155:31337"
	tinyToken  = "0x00000000000000000000000000000000000070ce"
	// tinyTokenCode keeps no balances. It logs every transfer, has 6 decimals, and answers any other call with TINY.
	tinyTokenCode = "0x" +
		"5f3560e01c" + // the selector
		"8063a9059cbb14603957" + // transfer(address,uint256): go to 0x39
		"63313ce56714603057" + // decimals(): go to 0x30
		"60205f52" + "6004602052" + "6354494e5960e01b604052" + "60605ff3" + // return the string's offset, length and bytes
		"5b60065f5260205ff3" + // 0x30: return 6
		"5b6024355f52" + "60043533" + // 0x39: the amount goes to memory, the recipient and the caller on the stack
		"7fddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef60205fa3" + // log Transfer
		"60015f5260205ff3" // return true
)

// anvil is a real development node that mines only when told.
type anvil struct {
	t           *testing.T
	url, sender string
}

func startAnvil(t *testing.T) *anvil {
	path, err := exec.LookPath(cmp.Or(os.Getenv("CHAINBELL_TEST_ANVIL"), "anvil"))
	if err != nil && os.Getenv("CHAINBELL_TEST_ANVIL") != "" {
		t.Fatal(err)
	} else if err != nil {
		missing.Program(t, "anvil is neither on PATH nor in CHAINBELL_TEST_ANVIL")
	}
	addr := harness.FreeAddr(t)
	host, port, _ := net.SplitHostPort(addr)
	p := harness.Start(t, path, nil, "--host", host, "--port", port, "--no-mining", "--cache-path", t.TempDir())
	// If anvil is a wrapper script, killing it would leave the node running.
	t.Cleanup(func() { p.Signal(syscall.SIGTERM); p.Wait() })
	p.Printed(`Listening on (\S+)`)
	node := &anvil{t: t, url: harness.OneAtATime(t, addr)}
	node.sender = node.call("eth_accounts").Get("0").Str
	node.call("anvil_setCode", tinyToken, tinyTokenCode)
	return node
}

func (a *anvil) call(method string, params ...any) gjson.Result {
	a.t.Helper()
	encoded, err := json.Marshal(append([]any{}, params...))
	if err != nil {
		a.t.Fatal(err)
	}
	request := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, encoded)
	res, err := (&http.Client{Timeout: harness.Timeout}).Post(a.url, "application/json", bytes.NewReader(request))
	if err != nil {
		a.t.Fatal(err)
	}
	defer res.Body.Close()
	answer, err := io.ReadAll(res.Body)
	if err != nil || !gjson.GetBytes(answer, "result").Exists() {
		a.t.Fatalf("%s: %v %s", method, err, answer)
	}
	return gjson.GetBytes(answer, "result")
}

func (a *anvil) send(to string, wei uint64, data string) (txid string) {
	return a.call("eth_sendTransaction", map[string]string{"from": a.sender, "to": to, "value": fmt.Sprintf("%#x", wei), "data": "0x" + data, "gas": "0x186a0"}).Str
}

func (a *anvil) sendEther(wei uint64) string { return a.send(wallet, wei, "") }

func (a *anvil) sendToken(units uint64) string {
	return a.send(tinyToken, 0, fmt.Sprintf("a9059cbb%064s%064x", wallet[2:], units))
}

func (a *anvil) mine(blocks int) {
	for range blocks {
		a.call("evm_mine")
	}
}

// indexed is an installation that follows a node, with one receiver subscribed to three triggers.
type indexed struct {
	*harness.Installation
	node     *anvil
	receiver *harness.Receiver
	triggers map[string]string
}

func subscribeToAnvil(t *testing.T, in *harness.Installation, node *anvil) *indexed {
	x := &indexed{in, node, harness.NewReceiver(t), map[string]string{}}
	channel := in.API().Channel(x.receiver.URL)
	in.API().Track("deposits", wallet)
	for name, trigger := range map[string]string{"mempool": `{"kind":"mempool"}`, "block": harness.OnBlock, "deep": `{"kind":"block","after_blocks":3}`} {
		x.triggers[in.API().Subscribe(channel, trigger)] = name
	}
	return x
}

func (x *indexed) startIndexer(t *testing.T, args ...string) *harness.Process {
	ops := harness.FreeAddr(t)
	p := harness.Start(t, harness.Binary(t), []string{"CHAINBELL_INGEST_KEY=" + x.IngestKey},
		append([]string{"index", "evm", "--rpc-url", x.node.url, "--api-url", x.URL, "--ops-listen", ops, "--poll-interval", "50ms"}, args...)...)
	p.Ops = ops
	p.AwaitReady()
	x.catchUp()
	return p
}

// catchUp waits until Chainbell's tip is the node's.
func (x *indexed) catchUp() {
	x.Ingest().Await("/ingest/heads/"+anvilChain, "item.block_hash", x.node.call("eth_getBlockByNumber", "latest", false).Get("hash").Str)
}

// fired lists a trigger's txids, sorted, with any repeats.
func (x *indexed) fired(trigger string) string {
	var txids []string
	for _, r := range x.receiver.Requests() {
		if x.triggers[r.Get("subscription_id").Str] == trigger {
			txids = append(txids, r.Get("item.txid").Str)
		}
	}
	return sortedTxids(txids...)
}

func sortedTxids(txids ...string) string {
	return strings.Join(slices.Sorted(slices.Values(txids)), " ")
}

func TestIndexerReportsTransfersFromMempoolToDepth(t *testing.T) {
	t.Parallel()
	node := startAnvil(t)
	x := subscribeToAnvil(t, harness.Serve(t), node)
	indexer := x.startIndexer(t, "--mempool")
	harness.Eventually(t, "the mempool to be watched", func() bool { return strings.Contains(indexer.Scrape(), "eth_getFilterChanges") })

	ether, token := node.sendEther(1_500_000_000_000_000_000), node.sendToken(2_250_000)
	x.receiver.Expect(2)
	equal(t, "in the mempool", x.fired("mempool"), sortedTxids(ether, token))
	node.mine(3)
	x.catchUp()
	x.Settle()
	equal(t, "in a block", x.fired("block"), sortedTxids(ether, token))
	equal(t, "two blocks deep", x.fired("deep"), "")
	node.mine(1)

	want := map[string]string{ether: anvilChain + "/slip44:60 in 1.5 ETH", token: anvilChain + "/erc20:" + tinyToken + " in 2.25 TINY"}
	for _, r := range x.receiver.Expect(6) {
		entry, trigger := r.Get("item.activity.0"), x.triggers[r.Get("subscription_id").Str]
		symbol := r.Get("references.tokens").Map()[entry.Get("asset_gid").Str].Get("symbol")
		equal(t, "the transfer on "+trigger, fmt.Sprintf("%s %s %s %s", entry.Get("asset_gid"), entry.Get("direction"), entry.Get("delta.formatted"), symbol), want[r.Get("item.txid").Str])
		equal(t, "has a block on "+trigger, r.Get("item.details.block").Exists(), trigger != "mempool")
	}
	equal(t, "three blocks deep", x.fired("deep"), sortedTxids(ether, token))
}

func TestIndexerGivesNoDepthToADroppedTransfer(t *testing.T) {
	t.Parallel()
	node := startAnvil(t)
	x := subscribeToAnvil(t, harness.Serve(t), node)
	x.startIndexer(t)

	kept := node.sendEther(1)
	node.mine(1)
	dropped := node.sendToken(2)
	node.mine(2)
	x.catchUp()
	node.call("anvil_reorg", 2, []string{})
	node.mine(5)
	x.catchUp()
	x.Settle()

	equal(t, "the dropped transfer's receipt", node.call("eth_getTransactionReceipt", dropped).Raw, "null")
	equal(t, "in a block", x.fired("block"), sortedTxids(kept, dropped))
	equal(t, "deep", x.fired("deep"), kept)
	x.API().Await("/transactions/"+anvilChain+"/"+dropped, "item.state", "orphaned")
}

func TestIndexerKilledMidwayLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	node := startAnvil(t)
	x := subscribeToAnvil(t, harness.Serve(t), node)
	indexer := x.startIndexer(t)

	var txids []string
	pay := func(blocks int) {
		for range blocks {
			txids = append(txids, node.sendEther(1), node.sendToken(1))
			node.mine(1)
		}
	}
	for range 3 {
		before := len(x.receiver.Requests())
		pay(5)
		x.receiver.Await(before + 1)
		indexer.Kill()
		pay(10)
		// This run is killed as soon as it has published some of the blocks that it missed.
		before = len(x.receiver.Requests())
		indexer.Start()
		x.receiver.Await(before + 1)
		indexer.Kill()
		indexer.Start()
	}
	node.mine(3)
	x.catchUp()
	x.Settle()
	equal(t, "in a block", x.fired("block"), sortedTxids(txids...))
	equal(t, "deep", x.fired("deep"), sortedTxids(txids...))
}

func TestServeRunsTheIndexer(t *testing.T) {
	t.Parallel()
	node := startAnvil(t)
	x := subscribeToAnvil(t, harness.Serve(t, "--node", "evm="+node.url, "--evm-poll-interval", "50ms"), node)
	x.catchUp()
	txid := node.sendToken(1)
	node.mine(1)
	x.receiver.Expect(1)

	x.Serve.Stop()
	node.mine(3)
	x.Serve.Start()
	x.receiver.Expect(2)
	equal(t, "in a block, and deep after a restart", x.fired("block")+" "+x.fired("deep"), txid+" "+txid)
}

// TestTheReadmeGoesFromANodeToADeposit runs the README's two commands, with only the addresses of this test's own.
func TestTheReadmeGoesFromANodeToADeposit(t *testing.T) {
	t.Parallel()
	node := startAnvil(t)
	readme, err := os.ReadFile(filepath.Join(harness.Root(), "README.md"))
	if err != nil {
		t.Fatal(err)
	}
	commands := regexp.MustCompile(`\./chainbell serve (.*--node evm=)\S+ &\n\./chainbell (listen .*--address (\S+).*)`).FindStringSubmatch(string(readme))
	if commands == nil {
		t.Fatal("the README no longer has the two commands")
	}
	in := harness.ServeWith(t, nil, strings.Fields(commands[1]+node.url)...)
	listener := harness.Start(t, harness.Binary(t), []string{"CHAINBELL_DATA_DIR=" + in.DataDir}, strings.Fields(commands[2])...)
	listener.Printed(`Listening at (\S+)\. `)

	txid := node.send(commands[3], 1_500_000_000_000_000_000, "")
	node.mine(1)
	listener.Printed(`(in  1\.5 ETH)  ` + commands[3])
	equal(t, "the txid printed", listener.Printed(`(\S+) on `+anvilChain), txid)
}
