package nodes_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chainbell/chainbell/test/harness"
)

// confirmedAfter is the policy of these tests' chains. Their reorganisations are shallower.
const confirmedAfter = 3

// The indexer would notice a log that its receipt's bloom announces.
var (
	bloom      = regexp.MustCompile(`"logsBloom":"0x[0-9a-f]+"`)
	emptyBloom = []byte(`"logsBloom":"0x` + strings.Repeat("0", 512) + `"`)
)

// hidingProxy stands before a node, and can give a stranger what the node says was paid to an address.
type hidingProxy struct {
	url    string
	hiding atomic.Pointer[strings.Replacer]
}

func newHidingProxy(t *testing.T, node realNode) *hidingProxy {
	p := &hidingProxy{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		question, _ := io.ReadAll(r.Body) // One that was cut short gets some error.
		res, err := (&http.Client{Timeout: harness.Timeout}).Post(node.url, "application/json", bytes.NewReader(question))
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer res.Body.Close()
		answer, _ := io.ReadAll(res.Body)
		if hiding := p.hiding.Load(); hiding != nil && !bytes.Contains(question, []byte("scantxoutset")) {
			answer = bloom.ReplaceAll([]byte(hiding.Replace(string(answer))), emptyBloom)
		}
		w.WriteHeader(res.StatusCode)
		_, _ = w.Write(answer)
	}))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

// workload is what the test does on one kind of node.
type workload struct {
	family, gid string
	node        realNode
	// customers receive deposits and never spend. others are tracked too.
	customers, others []string
	// filter is a member of the deposit subscription's filter, or empty.
	filter string

	// pay sends a deposit, and returns its key and amount. spend moves the other addresses' money.
	pay   func(random *rand.Rand, customer string) (key, amount string)
	spend func(random *rand.Rand)
	mine  func(blocks int)
	tip   func() string
	// reorganise calls during, which mines up to two blocks, and replaces those. It reports whether their payments are lost.
	reorganise func(during func()) (isLost bool)
	// disguise returns pairs of what the node calls a customer and what it calls a stranger.
	disguise func(customer string) []string
}

// exchange runs a workload against Chainbell and an indexer that reads through a hiding proxy.
type exchange struct {
	*testing.T
	workload
	in               *harness.Installation
	indexer          *harness.Process
	proxy            *hidingProxy
	deposits, events *harness.Receiver
	random           *rand.Rand
	// paid has the amount of each deposit that is on the chain, by its key.
	paid map[string]string
}

func newExchange(t *testing.T, w workload) *exchange {
	x := &exchange{
		T: t, workload: w, in: harness.Serve(t), proxy: newHidingProxy(t, w.node), random: rand.New(rand.NewPCG(24, 2)),
		deposits: harness.NewReceiver(t), events: harness.NewReceiver(t), paid: map[string]string{},
	}
	x.in.Ingest().Must(200, "PUT", "/ingest/blockchains/"+w.gid,
		fmt.Sprintf(`{"name":"trial","short_name":"t","family":%q,"confirmation":{"after_blocks":%d}}`, w.family, confirmedAfter))
	api := x.in.API()
	api.Track("customer", w.customers...)
	api.Track("ours", w.others...)
	api.Subscribe(api.Channel(x.deposits.URL), `{"kind":"deposit"}`, `"filter":{"addresses":`+string(must(json.Marshal(w.customers)))+w.filter+`}`)
	api.Subscribe(api.Channel(x.events.URL), `{"kind":"event"}`, `"filter":{"event_types":["balance.differs"]}`)
	x.indexer = harness.Start(t, harness.Binary(t), []string{"CHAINBELL_INGEST_KEY=" + x.in.IngestKey}, "index", w.family,
		"--rpc-url", x.proxy.url, "--api-url", x.in.URL, "--ops-listen", harness.FreeAddr(t), "--poll-interval", "50ms", "--balance-rate", "50")
	x.catchUp()
	return x
}

func (x *exchange) catchUp() {
	x.Helper()
	x.in.Ingest().Await("/ingest/heads/"+x.gid, "item.block_hash", x.tip())
}

func (x *exchange) customer() string { return x.customers[x.random.IntN(len(x.customers))] }

func (x *exchange) deposit(into map[string]string, customer string) {
	key, amount := x.pay(x.random, customer)
	into[key] = amount
}

// round is a few blocks of honest traffic. By its number it also has a reorganisation, or a restart.
func (x *exchange) round(number int) {
	if number%3 == 1 {
		x.indexer.Kill()
		defer x.indexer.Start()
	}
	for range 3 {
		x.deposit(x.paid, x.customer())
	}
	x.spend(x.random)
	x.mine(1)
	switch number % 3 {
	case 0:
		doubtful := map[string]string{}
		isLost := x.reorganise(func() {
			x.deposit(doubtful, x.customer())
			x.mine(1 + x.random.IntN(2))
			x.catchUp()
		})
		if !isLost {
			maps.Copy(x.paid, doubtful)
		}
	case 2:
		x.in.Serve.Restart()
	}
}

// hideOne pays a customer in a block whose first reading shows a stranger instead.
func (x *exchange) hideOne() {
	x.catchUp()
	customer := x.customer()
	x.proxy.hiding.Store(strings.NewReplacer(x.disguise(customer)...))
	hidden := map[string]string{}
	x.deposit(hidden, customer)
	x.mine(1)
	x.catchUp()
	x.proxy.hiding.Store(nil)
	for key := range hidden {
		x.in.API().Must(404, "GET", "/transactions/"+x.gid+"/"+strings.Split(key, "/")[1], "")
	}
	maps.Copy(x.paid, hidden)
}

// check confirms all that has happened, runs `chainbell balances check --wait`, and returns its exit status and output.
func (x *exchange) check() (int, string) {
	x.mine(confirmedAfter)
	x.catchUp()
	api := x.in.API()
	earlier := api.Must(200, "GET", "/balance-checks", "").Get("items.0.id").Str
	command := harness.Start(x, harness.Binary(x), []string{"CHAINBELL_DATA_DIR=" + x.in.DataDir}, "balances", "check", "--chain", x.gid, "--wait")
	harness.Eventually(x, "the check to end", func() bool {
		check := api.Must(200, "GET", "/balance-checks", "").Get("items.0")
		// A node that answers only for its tip needs blocks on top of that.
		if strings.Contains(check.Get("waiting").Str, "not confirmed") {
			x.mine(1)
		}
		return check.Get("id").Str != earlier && check.Get("finished_at").Str != ""
	})
	return command.Wait(), command.Output()
}

// expectCredits holds the deposit trigger's webhooks to what was paid: each once, and nothing else.
func (x *exchange) expectCredits() {
	x.Helper()
	credited := map[string]string{}
	harness.Eventually(x, "every deposit's webhook", func() bool {
		for _, r := range x.deposits.Requests() {
			credited[r.Get("deposit.key").Str] = r.Get("deposit.amount.base").Str
		}
		return len(credited) >= len(x.paid)
	})
	if !maps.Equal(credited, x.paid) {
		x.Errorf("credited %v\nand paid %v", credited, x.paid)
	}
	// A restart may send a webhook again, under its id.
	ids := map[string]bool{}
	for _, r := range x.deposits.Requests() {
		ids[r.EventID()] = true
	}
	if len(ids) != len(x.paid) {
		x.Errorf("%d deposits made %d notifications", len(x.paid), len(ids))
	}
}

// proveMissesAreFound runs an honest workload, which must show no difference, and then one with hidden deposits.
func proveMissesAreFound(t *testing.T, w workload) *exchange {
	rounds, misses := 3, 1
	if os.Getenv("CHAINBELL_TEST_THOROUGH") != "" {
		rounds, misses = 18, 6
	}
	x := newExchange(t, w)
	api := x.in.API()
	for number := range rounds {
		x.round(number)
	}
	if code, output := x.check(); code != 0 {
		t.Fatalf("the check of an honest run exited with %d:\n%s", code, output)
	}
	x.expectCredits()
	if rescans := api.Must(200, "GET", "/rescans", "").Get("items"); len(rescans.Array()) > 0 {
		t.Errorf("an honest run had differences, which started %s", rescans)
	}

	for number := range misses {
		x.hideOne()
		if number > 0 {
			x.round(number)
		}
		if number%2 == 0 || number == misses-1 {
			x.check()
			x.expectCredits()
		}
	}
	api.Await("/balances/totals", "differing", "0")
	if code, output := x.check(); code != 0 {
		t.Fatalf("the check after the rescans exited with %d:\n%s", code, output)
	}
	x.expectCredits()
	x.events.Expect(0)
	t.Logf("%d deposits were credited, %d of them found by a check", len(x.paid), misses)
	return x
}

// mintableCode is a token that answers balanceOf, and gives whoever calls it with doMint's input what they ask for.
var mintableCode = assemble(words.Replace(`
	#01` + strings.Repeat("00", 28) + ` ACTION div #70a08231 eq @balance jumpi   #60 calldatasize lt @fail jumpi
	AMOUNT TARGET sload add TARGET sstore   AMOUNT #00 mstore TARGET #00 #` + transferTopic[2:] + ` #20 #00 log3 stop
	:balance #04 calldataload sload #00 mstore #20 #00 return
	:fail #00 #00 revert`))

func anvilWorkload(t *testing.T) workload {
	node := startAnvil(t, "--no-mining")
	const gid = "eip155:31337"
	payer, hot := node.call("eth_accounts").Get("0").Str, harness.Address(100)
	node.call("anvil_impersonateAccount", hot)
	send := func(from, to string, value uint64, data string) string {
		tx := map[string]string{"from": from, "value": fmt.Sprintf("%#x", value), "data": "0x" + data, "gas": "0xf4240", "gasPrice": "0x77359400"}
		if to != "" {
			tx["to"] = to
		}
		return node.call("eth_sendTransaction", tx).Str
	}
	mine := func(blocks int) {
		for range blocks {
			node.call("evm_mine")
		}
	}
	deploy := func(code string) string {
		txid := send(payer, "", 0, deployer(code))
		mine(1)
		return node.call("eth_getTransactionReceipt", txid).Get("contractAddress").Str
	}
	token, relay := deploy(mintableCode), deploy(relayCode)
	coin, tokenGID := gid+"/slip44:60", gid+"/erc20:"+token
	w := workload{
		family: "evm", gid: gid, node: node, others: []string{hot}, filter: `,"asset_gids":["` + coin + `","` + tokenGID + `"]`, mine: mine,
		tip:      func() string { return node.call("eth_getBlockByNumber", "latest", false).Get("hash").Str },
		disguise: func(customer string) []string { return []string{customer[2:], harness.Address(999)[2:]} },
	}
	for n := range 6 {
		w.customers = append(w.customers, harness.Address(n))
	}
	w.pay = func(random *rand.Rand, customer string) (key, amount string) {
		value, asset := 1+random.Uint64N(1e15), coin
		var txid string
		switch random.IntN(3) {
		case 0:
			txid = send(payer, customer, value, "")
		case 1:
			txid = send(payer, relay, value, input(doCall, customer, value, ""))
		default:
			txid = send(payer, token, 0, input(doMint, customer, value, ""))
			asset = tokenGID
		}
		return strings.Join([]string{gid, txid, customer, asset}, "/"), fmt.Sprint(value)
	}
	w.spend = func(random *rand.Rand) {
		send(payer, hot, 1e17, "")
		mine(1)
		// Gas money, which is no deposit, and a call that fails and costs its fee.
		send(hot, w.customers[random.IntN(len(w.customers))], random.Uint64N(1e15), "")
		send(hot, token, 0, "")
	}
	w.reorganise = func(during func()) bool {
		snapshot := node.call("evm_snapshot").Str
		during()
		node.call("evm_revert", snapshot)
		mine(3)
		return true
	}
	return w
}

func TestBalancesFindMissesOnAnvil(t *testing.T) {
	t.Parallel()
	x := proveMissesAreFound(t, anvilWorkload(t))

	customer, api := x.customers[0], x.in.API()
	held := number(x.node.call("eth_getBalance", customer, "latest").Str)
	x.node.call("anvil_setBalance", customer, fmt.Sprintf("%#x", held.Add(held, number("7"))))
	x.mine(1)
	if code, output := x.check(); code != 1 || !strings.Contains(output, "1 balance differed") {
		t.Errorf("the check of a balance that changed with no transaction exited with %d:\n%s", code, output)
	}
	if got := x.events.Await(1)[0].Get("event.data.[address,difference.base]").Raw; got != `["`+customer+`","7"]` {
		t.Errorf("balance.differs has %s", got)
	}
	rescans := api.Must(200, "GET", "/rescans", "").Get("items.#").Raw
	x.check()
	api.Must(200, "POST", "/balances/actions/accept", `{"chain_gid":"`+x.gid+`","note":"set by hand"}`)
	if code, output := x.check(); code != 0 {
		t.Errorf("the check after accepting exited with %d:\n%s", code, output)
	}
	api.Await("/rescans", "items.#", rescans)
	x.events.Expect(1)
	x.expectCredits()
}

func TestBalancesFindMissesOnLitecoin(t *testing.T) {
	t.Parallel()
	node, _, _ := startLitecoin(t)
	wallet := func(name string) realNode {
		node.call("createwallet", name)
		return realNode{t, node.url + "/wallet/" + name}
	}
	payer, customers, hot := wallet("payer"), wallet("customers"), wallet("hot")
	elsewhere, change := payer.call("getnewaddress").Str, hot.call("getnewaddress").Str
	w := workload{
		family: "bitcoin", gid: "bip122:" + node.call("getblockhash", 0).Str[:32], node: node, others: []string{change},
		mine: func(blocks int) { node.call("generatetoaddress", blocks, elsewhere) },
		tip:  func() string { return node.call("getbestblockhash").Str },
	}
	w.mine(130)
	strangers := map[string]string{}
	for _, kind := range []string{"legacy", "p2sh-segwit", "bech32", "bech32"} {
		customer := customers.call("getnewaddress", "", kind).Str
		w.customers = append(w.customers, customer)
		strangers[customer] = payer.call("getnewaddress", "", kind).Str
	}
	w.disguise = func(customer string) []string {
		script := func(address string) string { return node.call("validateaddress", address).Get("scriptPubKey").Str }
		return []string{customer, strangers[customer], script(customer), script(strangers[customer])}
	}
	w.pay = func(random *rand.Rand, customer string) (key, amount string) {
		satoshis := 1e6 + random.IntN(1e8)
		txid := payer.call("sendtoaddress", customer, coins(satoshis)).Str
		return strings.Join([]string{w.gid, txid, customer, w.gid + "/slip44:2"}, "/"), fmt.Sprint(satoshis)
	}
	w.spend = func(random *rand.Rand) {
		payer.call("sendtoaddress", change, coins(3e8))
		w.mine(1)
		hot.call("send", []any{map[string]any{elsewhere: coins(1e8 + random.IntN(1e8))}}, nil, "unset", nil, map[string]string{"change_address": change})
		// A reward, which is in the balance long before it can be spent.
		node.call("generatetoaddress", 1, change)
	}
	w.reorganise = func(during func()) bool {
		height := node.call("getblockcount").Int()
		during()
		node.call("invalidateblock", node.call("getblockhash", height+1).Str)
		// Another miner's, or the first block could be the same again. They take the payments from the mempool.
		node.call("generatetoaddress", 3, payer.call("getnewaddress").Str)
		return false
	}
	proveMissesAreFound(t, w)
}
