package nodes_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chainbell/chainbell/test/harness"
)

func coins(satoshis int) json.Number {
	return json.Number(fmt.Sprintf("%d.%08d", satoshis/1e8, satoshis%1e8))
}

// startLitecoin returns a regtest node, its address and its cookie file.
func startLitecoin(t *testing.T) (_ realNode, _, _ string) {
	dir, addr := t.TempDir(), harness.FreeAddr(t)
	host, port, _ := net.SplitHostPort(addr)
	harness.Start(t, program(t, "litecoind"), nil, "-regtest", "-datadir="+dir, "-listen=0", "-connect=0", "-dnsseed=0", "-discover=0", "-printtoconsole=0",
		"-rpcbind="+host, "-rpcallowip="+host, "-rpcport="+port, "-txindex", "-fallbackfee=0.0002", "-keypool=10", "-mempoolreplacement=1", "-walletrbf=1")
	cookie, node := filepath.Join(dir, "regtest", ".cookie"), realNode{t: t}
	harness.Eventually(t, "the node's cookie", func() bool {
		credentials, err := os.ReadFile(cookie)
		node.url = "http://" + string(credentials) + "@" + addr
		return err == nil && len(credentials) > 0
	})
	node.await("getblockcount")
	return node, addr, cookie
}

func TestBalancesOnLitecoin(t *testing.T) {
	node, addr, cookie := startLitecoin(t)
	wallet := func(name string) realNode {
		node.call("createwallet", name)
		return realNode{t, node.url + "/wallet/" + name}
	}
	payer, exchange := wallet("payer"), wallet("exchange")
	elsewhere := payer.call("getnewaddress").Str
	mine := func(blocks int) { node.call("generatetoaddress", blocks, elsewhere) }
	mine(110)

	var tracked, keys []string
	for _, kind := range []string{"legacy", "p2sh-segwit", "bech32"} {
		address := exchange.call("getnewaddress", "", kind).Str
		tracked, keys = append(tracked, address), append(keys, exchange.call("getaddressinfo", address).Get("pubkey").Str)
	}
	for _, kind := range []string{"legacy", "p2sh-segwit", "bech32"} {
		tracked = append(tracked, node.call("createmultisig", 2, keys, kind).Get("address").Str)
	}
	change, miner := exchange.call("getrawchangeaddress").Str, exchange.call("getnewaddress").Str
	// The node has no command that makes a Taproot address, but it names the script's.
	taproot := node.call("decodescript", "5120"+keys[0][2:]).Get("addresses.0").Str
	tracked = append(tracked, change, taproot, miner)

	gid := "bip122:" + node.call("getblockhash", 0).Str[:32]
	in := harness.Serve(t, "--node", "bitcoin=http://"+addr, "--bitcoin-rpc-cookie", cookie, "--bitcoin-mempool", "--bitcoin-poll-interval", "50ms")
	catchUp := func() {
		in.Ingest().Await("/ingest/heads/"+gid, "item.block_hash", node.call("getbestblockhash").Str)
	}
	catchUp()
	in.API().Track("proof", tracked...)
	confirmed, pending := notices(t, in, `{"kind":"network"}`), notices(t, in, `{"kind":"mempool"}`)
	dropped, orphaned := notices(t, in, `{"kind":"dropped"}`), notices(t, in, `{"kind":"orphaned"}`)
	told := func(receiver *harness.Receiver, txid string) (harness.Request, bool) {
		requests := receiver.Requests()
		if at := slices.IndexFunc(requests, func(r harness.Request) bool { return r.Get("item.txid").Str == txid }); at >= 0 {
			return requests[at], true
		}
		return harness.Request{}, false
	}
	await := func(receiver *harness.Receiver, txid string) (r harness.Request) {
		t.Helper()
		harness.Eventually(t, "a notice", func() (ok bool) { r, ok = told(receiver, txid); return ok })
		return r
	}

	random := rand.New(rand.NewPCG(13, 2))
	for round := range 12 {
		amounts := map[string]json.Number{}
		for _, address := range tracked[:len(tracked)-1] {
			amounts[address] = coins(1e6 + random.IntN(1e8))
		}
		payer.call("sendmany", "", amounts)
		if round%3 == 2 {
			exchange.call("send", []any{map[string]any{elsewhere: coins(1e8 + random.IntN(1e8))}}, nil, "unset", nil, map[string]string{"change_address": change})
		}
		mine(1)
	}
	// A payment to a bare public key: no inputs yet, and one output of 0.05 with that script.
	bare := payer.call("fundrawtransaction", "02000000"+"00"+"01"+"404b4c0000000000"+"2321"+keys[0]+"ac"+"00000000", nil, false).Get("hex").Str
	node.call("sendrawtransaction", payer.call("signrawtransactionwithwallet", bare).Get("hex").Str)
	mine(1)

	replaced := payer.call("sendtoaddress", tracked[2], coins(7e6)).Str
	await(pending, replaced)
	replacement := payer.call("bumpfee", replaced).Get("txid").Str
	if notice := await(dropped, replaced); notice.Get("reason").Str != "replaced" || notice.Get("replaced_by").Str != replacement {
		t.Errorf("the replaced payment's notice: %s", notice.Body)
	}
	mine(1)

	// This payment is mined, loses its block, and is replaced before it is mined again.
	lost := payer.call("sendtoaddress", tracked[0], coins(9e6)).Str
	mine(2)
	catchUp()
	node.call("invalidateblock", node.call("getblockhash", node.call("getblockcount").Int()-1).Str)
	harness.Eventually(t, "the wallet to see the block gone", func() bool { _, err := payer.try("bumpfee", lost); return err == nil })
	mine(3)
	await(orphaned, lost)

	reward := node.call("getblock", node.call("generatetoaddress", 1, miner).Get("0").Str).Get("tx.0").Str
	mine(99)
	catchUp()
	in.Settle()
	if _, early := told(confirmed, reward); early {
		t.Error("a coinbase was confirmed under 99 blocks")
	}
	mine(1)
	await(confirmed, reward)
	in.Settle()

	delivered, kinds := credit(confirmed)
	for _, address := range tracked {
		scripts := []string{"addr(" + address + ")"}
		if address == tracked[0] {
			scripts = append(scripts, "pk("+keys[0]+")")
		}
		want := int64(math.Round(node.call("scantxoutset", "start", scripts).Get("total_amount").Num * 1e8))
		if got := delivered.of(address, gid+"/slip44:2"); got.Int64() != want || want == 0 {
			t.Errorf("%s was told of %s, and holds %d", address, got, want)
		}
	}
	for _, r := range dropped.Requests() {
		if txid := r.Get("item.txid").Str; txid != replaced && txid != lost {
			t.Errorf("%s was mined, and reported as %s", txid, r.Get("reason"))
		}
	}
	t.Logf("%s agree after %d transactions; entries: %v", strings.Join(tracked, " "), len(confirmed.Requests()), kinds)
}
