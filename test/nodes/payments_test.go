package nodes_test

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/btcutil/hdkeychain"
	"github.com/btcsuite/btcd/chaincfg"

	"github.com/chainbell/chainbell/test/harness"
)

// confirmingBlocks is one more than the depth at which both local chains confirm.
const confirmingBlocks = 13

// payingChain is a real node with a Chainbell that follows it.
type payingChain struct {
	in         *harness.Installation
	gid, asset string
	// xpub is the body that registers the shop's key.
	xpub string
	// pay broadcasts a payment, and mine makes blocks with all that has been broadcast.
	pay  func(address string, amount int)
	mine func(blocks int)
	// payAndLose mines a payment, calls between, and then replaces that block with two that lack the payment. It leaves
	// the payment waiting for the next block.
	payAndLose func(address string, amount int, between func())
	// withdraw broadcasts from a tracked address. bump replaces that transaction.
	withdraw func() (txid string)
	bump     func(txid string) (replacement string)
	bestHash func() string
}

func (c *payingChain) catchUp() {
	c.in.Ingest().Await("/ingest/heads/"+c.gid, "item.block_hash", c.bestHash())
}

// shopKey is the public key of a made-up wallet.
func shopKey(network *chaincfg.Params) string {
	return must(must(hdkeychain.NewMaster([]byte("a shop that is only a test"), network)).Neuter()).String()
}

func payingAnvil(t *testing.T) *payingChain {
	node := startAnvil(t, "--no-mining")
	in := harness.Serve(t, "--node", "evm="+node.url, "--evm-mempool", "--evm-poll-interval", "50ms")
	harness.Eventually(t, "the mempool to be watched", func() bool { return strings.Contains(in.Serve.Scrape(), "eth_getFilterChanges") })
	payer, hot := node.call("eth_accounts").Get("0").Str, node.call("eth_accounts").Get("1").Str
	in.API().Track("hot wallet", hot)
	withdraw := func(gasPrice string) string {
		return node.call("eth_sendTransaction", map[string]string{"from": hot, "to": payer, "value": "0x5", "nonce": "0x0", "gasPrice": gasPrice}).Str
	}
	c := &payingChain{
		in: in, gid: "eip155:31337", asset: "eip155:31337/slip44:60",
		xpub: fmt.Sprintf(`{"value":%q,"address_type":"evm","gap_limit":5}`, shopKey(&chaincfg.MainNetParams)),
		pay: func(address string, amount int) {
			node.call("eth_sendTransaction", map[string]string{"from": payer, "to": address, "value": fmt.Sprintf("%#x", amount)})
		},
		mine:     func(blocks int) { node.call("anvil_mine", fmt.Sprintf("%#x", blocks), "0x0") },
		withdraw: func() string { return withdraw("0x77359400") },
		bump:     func(string) string { return withdraw("0xee6b2800") },
		bestHash: func() string { return node.call("eth_getBlockByNumber", "latest", false).Get("hash").Str },
	}
	c.payAndLose = func(address string, amount int, between func()) {
		snapshot := node.call("evm_snapshot").Str
		c.pay(address, amount)
		c.mine(1)
		between()
		node.call("evm_revert", snapshot)
		c.mine(2)
		c.pay(address, amount)
	}
	return c
}

func payingLitecoin(t *testing.T) *payingChain {
	node, addr, cookie := startLitecoin(t)
	wallet := func(name string) realNode {
		node.call("createwallet", name)
		return realNode{t, node.url + "/wallet/" + name}
	}
	payer, exchange := wallet("payer"), wallet("exchange")
	elsewhere, hot := payer.call("getnewaddress").Str, exchange.call("getnewaddress").Str
	node.call("generatetoaddress", 103, elsewhere)
	payer.call("sendtoaddress", hot, coins(1e8))
	node.call("generatetoaddress", 1, elsewhere)

	gid := "bip122:" + node.call("getblockhash", 0).Str[:32]
	in := harness.Serve(t, "--node", "bitcoin=http://"+addr, "--bitcoin-rpc-cookie", cookie, "--bitcoin-mempool", "--bitcoin-poll-interval", "50ms")
	in.API().Track("hot wallet", hot)
	c := &payingChain{
		in: in, gid: gid, asset: gid + "/slip44:2",
		xpub:     fmt.Sprintf(`{"value":"wpkh(%s/0/*)","chain_gid":%q,"gap_limit":5}`, shopKey(&chaincfg.RegressionNetParams), gid),
		pay:      func(address string, amount int) { payer.call("sendtoaddress", address, coins(amount)) },
		mine:     func(blocks int) { node.call("generatetoaddress", blocks, elsewhere) },
		withdraw: func() string { return exchange.call("sendtoaddress", elsewhere, coins(5e6)).Str },
		bump:     func(txid string) string { return exchange.call("bumpfee", txid).Get("txid").Str },
		bestHash: func() string { return node.call("getbestblockhash").Str },
	}
	c.payAndLose = func(address string, amount int, between func()) {
		c.pay(address, amount)
		c.mine(1)
		between()
		node.call("invalidateblock", c.bestHash())
		for range 2 {
			node.call("generateblock", elsewhere, []string{})
		}
	}
	return c
}

func TestPaymentsOnRealNodes(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) *payingChain{"anvil": payingAnvil, "litecoind": payingLitecoin} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := start(t)
			c.catchUp()
			sellThroughTheShop(t, c)
			bumpAcrossARestart(t, c)
		})
	}
}

func sellThroughTheShop(t *testing.T, c *payingChain) {
	api, addr := c.in.API(), harness.FreeAddr(t)
	_, port, _ := net.SplitHostPort(addr)
	channel := api.Channel("http://" + addr + "/webhook")
	api.Subscribe(channel, `{"kind":"event"}`, `"filter":{"event_types":["invoice.updated"]}`)
	shop := harness.Start(t, harness.Build(t, "./examples/shop"), []string{
		"CHAINBELL_API_URL=" + c.in.URL, "CHAINBELL_API_KEY=" + c.in.APIKey, "WEBHOOK_SECRET=" + channel.Secret, "PORT=" + port,
		"XPUB_ID=" + api.Must(201, "POST", "/xpubs", c.xpub).Get("item.id").Str, "ASSET_GID=" + c.asset, "PRICE=1000000",
	})
	shop.Printed(`listening on (\d+)`)

	// The customer is sent to the payer's page, and reads the address there.
	page, err := (&http.Client{Timeout: harness.Timeout}).Post("http://"+addr+"/orders", "", nil)
	if err != nil {
		t.Fatal(err)
	}
	page.Body.Close()
	id, isPayersPage := strings.CutPrefix(page.Request.URL.Path, "/pay/")
	if page.StatusCode != http.StatusOK || !isPayersPage {
		t.Fatalf("buying led to %s, with %d", page.Request.URL, page.StatusCode)
	}
	address := harness.Client{URL: c.in.URL, T: t}.Must(200, "GET", "/public/invoices/"+id, "").Get("item.address").Str
	shopSays := func(text string) {
		t.Helper()
		harness.Eventually(t, "the shop's last word to be "+text, func() bool { return strings.HasSuffix(shop.Output(), text+"\n") })
	}

	c.pay(address, 400_000)
	c.mine(1)
	shopSays("is underpaid with 400000")
	c.payAndLose(address, 600_000, func() { shopSays("is paid with 1000000") })
	shopSays("is underpaid with 400000")
	c.mine(1)
	shopSays("is paid with 1000000")
	if strings.Contains(shop.Output(), "shipping") {
		t.Error("the shop shipped before the invoice was confirmed")
	}
	c.mine(confirmingBlocks)
	shopSays("is confirmed with 1000000\nshipping " + id)
}

// Nothing is running while the fee is bumped, so no indexer ever sees the drop.
func bumpAcrossARestart(t *testing.T, c *payingChain) {
	api, updates := c.in.API(), harness.NewReceiver(t)
	api.Subscribe(api.Channel(updates.URL), `{"kind":"event"}`, `"filter":{"event_types":["payout.updated"]}`)
	register := func(txid string) string {
		return "/payouts/" + api.Must(201, "POST", "/payouts", fmt.Sprintf(`{"chain_gid":%q,"txid":%q}`, c.gid, txid)).Get("item.id").Str
	}
	txid := c.withdraw()
	path := register(txid)
	api.Await(path, "item.status", "mempool")

	c.in.Serve.Stop()
	replacement := c.bump(txid)
	c.mine(confirmingBlocks)
	c.in.Serve.Start()
	c.in.Serve.AwaitReady()

	api.Await(path, "item.[status,replaced_by]", `["replaced","`+replacement+`"]`)
	harness.Eventually(t, "the event", func() bool {
		requests := updates.Requests()
		return len(requests) > 0 && requests[len(requests)-1].Get("event.data.replaced_by").Str == replacement
	})
	api.Await(register(replacement), "item.status", "confirmed")
}
