package nodes_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/btcsuite/btcd/btcutil/base58"

	"github.com/chainbell/chainbell/test/harness"
)

// These tests run the binary on its default flags against nodes of chains with ways of their own.

const onNetwork = `{"kind":"network"}`

// script is a node whose answers a test writes, up to a tip that the test moves.
type script struct {
	tip atomic.Uint64
	url string
}

func newScript(t *testing.T, tip uint64, answer func(tip uint64, c call) string) *script {
	s := new(script)
	s.tip.Store(tip)
	s.url = serveNode(t, func(w http.ResponseWriter, _ *http.Request, c call) {
		body := answer(s.tip.Load(), c)
		if body == "" {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, body)
	})
	return s
}

// watching starts Chainbell with a receiver of one trigger on some addresses.
func watching(t *testing.T, trigger string, addresses ...string) (*harness.Installation, *harness.Receiver) {
	t.Parallel()
	in := harness.Serve(t)
	in.API().Track("customer", addresses...)
	return in, notices(t, in, trigger)
}

func startIndexer(t *testing.T, in *harness.Installation, family string, from uint64, args ...string) *harness.Process {
	ops := harness.FreeAddr(t)
	p := harness.Start(t, harness.Binary(t), []string{"CHAINBELL_INGEST_KEY=" + in.IngestKey}, append([]string{
		"index", family, "--api-url", in.URL, "--ops-listen", ops, "--from-block", fmt.Sprint(from),
	}, args...)...)
	p.Ops = ops
	return p
}

func awaitHeight(in *harness.Installation, gid string, height uint64) harness.Reply {
	return in.Ingest().Await("/ingest/heads/"+gid, "item.block_height", fmt.Sprint(height))
}

// entriesOf lists what some webhooks tell, in the order of their txids.
func entriesOf(requests []harness.Request) string {
	requests = slices.Clone(requests)
	slices.SortFunc(requests, func(a, b harness.Request) int { return strings.Compare(a.Get("item.txid").Str, b.Get("item.txid").Str) })
	var lines []string
	for _, r := range requests {
		for _, entry := range r.Get("item.activity").Array() {
			_, asset, _ := strings.Cut(entry.Get("asset_gid").Str, "/")
			lines = append(lines, fmt.Sprint(entry.Get("entry_kind").Str, " ", entry.Get("delta.base").Str, " ", asset))
		}
	}
	return strings.Join(lines, "; ")
}

// evmTx holds further members of a transaction, its receipt and its trace.
type evmTx struct{ tx, receipt, trace string }

// evmScript has the transactions in block 1, which is its tip. traces, if set, is the whole answer for that block's.
func evmScript(t *testing.T, id uint64, traces string, txs ...evmTx) *script {
	var bodies, receipts, calls []string
	for i, tx := range txs {
		bodies = append(bodies, fmt.Sprintf(`{"hash":%q,%s}`, harness.Txid(i), tx.tx))
		receipts = append(receipts, fmt.Sprintf(`{"transactionHash":%q,"blockHash":"0x%064x","blockNumber":"0x1","gasUsed":"0x6","effectiveGasPrice":"0x1",%s}`,
			harness.Txid(i), 1, tx.receipt))
		calls = append(calls, fmt.Sprintf(`{"txHash":%q,"result":{"type":"CALL"%s}}`, harness.Txid(i), tx.trace))
	}
	if traces == "" {
		traces = "[" + strings.Join(calls, ",") + "]"
	}
	return newScript(t, 1, func(_ uint64, c call) string {
		number, _ := strconv.ParseUint(c.params.Get("0").Str, 0, 64)
		switch c.method {
		case "eth_chainId":
			return result(fmt.Sprintf(`"%#x"`, id))
		case "eth_getBlockByNumber", "eth_getBlockByHash":
			if number > 1 {
				return result("null")
			}
			return result(fmt.Sprintf(`{"number":"0x1","hash":"0x%064x","parentHash":"0x%064x","timestamp":"%#x","transactions":[%s]}`,
				1, 9, started, strings.Join(bodies, ",")))
		case "eth_getBlockReceipts":
			return result("[" + strings.Join(receipts, ",") + "]")
		case "debug_traceBlockByHash":
			return result(traces)
		}
		return noSuchMethod
	})
}

func evmLog(contract, topic string, amount int, parties ...string) string {
	topics := strconv.Quote(topic)
	for _, party := range parties {
		topics += fmt.Sprintf(`,"0x%064s"`, party[2:])
	}
	return fmt.Sprintf(`{"address":%q,"topics":[%s],"data":"0x%064x"}`, contract, topics, amount)
}

func TestEVMChainsWithWaysOfTheirOwn(t *testing.T) {
	t.Parallel()
	const (
		weth, feeToken = "0xc02aaa39b223fe8d0a0e5c4f27ead9083c756cc2", "0x20c0000000000000000000000000000000000000"
		ok, reverted   = `"status":"0x1"`, `"status":"0x0"`
	)
	stranger, contract, zero := harness.Address(1), harness.Address(2), "0x"+strings.Repeat("0", 40)
	between := func(from, to string) string { return fmt.Sprintf(`"from":%q,"to":%q`, from, to) }
	logs := func(list ...string) string { return `,"logs":[` + strings.Join(list, ",") + `]` }
	zkSyncPayout := evmTx{tx: between(stranger, contract), receipt: ok + logs(evmLog(zero[:38]+"800a", transferTopic, 5, contract, evmWallet))}
	oneOfTwoTraces := `[{"result":{"type":"call",` + between(zero, zero[:38]+"8001") + `}}]`
	tempoFee := evmLog(feeToken, transferTopic, 7, evmWallet, "0xfeec"+zero[6:])
	for name, tc := range map[string]struct {
		id     uint64
		traces string
		txs    []evmTx
		want   string
	}{
		"zkSync's traces":               {324, oneOfTwoTraces, []evmTx{zkSyncPayout, zkSyncPayout}, "internal_transfer 5 slip44:60; internal_transfer 5 slip44:60"},
		"those of an unlisted ZK chain": {2741, oneOfTwoTraces, []evmTx{zkSyncPayout, zkSyncPayout}, "internal_transfer 5 slip44:60; internal_transfer 5 slip44:60"},
		"Arbitrum's refunds": {42161, "", []evmTx{
			{between(stranger, contract) + `,"type":"0x69"`, ok, `,"calls":[{"type":"INVALID",` + between(stranger, evmWallet) + `,"value":"0x2"}]`},
			{
				between(stranger, contract) + `,"type":"0x68"`, reverted,
				`,"error":"execution reverted","afterEVMTransfers":[{"purpose":"refund",` + between(contract, evmWallet) + `,"value":"0x3"}]`,
			},
		}, "internal_transfer 2 slip44:60; internal_transfer 3 slip44:60"},
		"Tempo's fees": {4217, "", []evmTx{
			{tx: between(evmWallet, contract), receipt: ok + logs(tempoFee) + `,"feeToken":"` + feeToken + `"`},
			{tx: between(evmWallet, contract), receipt: reverted + logs(tempoFee) + `,"feeToken":"` + feeToken + `"`},
		}, "fee -7 erc20:" + feeToken + "; fee -7 erc20:" + feeToken},
		"wrapping and unwrapping": {1, "", []evmTx{
			{tx: between(stranger, contract), receipt: ok + logs(evmLog(weth, wrapTopic, 2, evmWallet))},
			{tx: between(stranger, contract), receipt: ok + logs(evmLog(weth, unwrapTopic, 1, evmWallet), evmLog(contract, wrapTopic, 9, evmWallet))},
		}, "token_transfer 2 erc20:" + weth + "; token_transfer -1 erc20:" + weth},
	} {
		t.Run(name, func(t *testing.T) {
			in, receiver := watching(t, harness.OnBlock, evmWallet)
			startIndexer(t, in, "evm", 1, "--rpc-url", evmScript(t, tc.id, tc.traces, tc.txs...).url)
			if got := entriesOf(receiver.Expect(len(tc.txs))); got != tc.want {
				t.Errorf("got  %s\nwant %s", got, tc.want)
			}
			gid := fmt.Sprint("eip155:", tc.id)
			awaitHeight(in, gid, 1)
			if gaps := in.API().Must(200, "GET", "/blockchains/"+gid+"/coverage", "").Get("item.gaps"); len(gaps.Array()) > 0 {
				t.Errorf("the chain has the gaps %s", gaps)
			}
		})
	}
}

const (
	bitcoinGenesis = "000000000019d6689c085ae165831e934ff763ae46a2a6c172b3f1b60a8ce26f"
	forkHeight     = 478559
	bitcoinsBlock  = "00000000000000000019f112ec0a9982926f1258cdcc558dd7c3b7e5dc7fa148"
	cashsBlock     = "000000000000000000651ef99cb9fcbe0dadde1d424bd9f15ff20136191a5eec"
)

// bitcoinScript has a coinbase in each block, which pays what output gives. known holds the hashes that are not made up.
func bitcoinScript(t *testing.T, tip uint64, known map[uint64]string, output func(height uint64) string) *script {
	hash := func(height uint64) string {
		if known[height] != "" {
			return known[height]
		}
		if height > forkHeight {
			return fmt.Sprintf("%.40s%024x", known[forkHeight], height)
		}
		return fmt.Sprintf("%064x", height)
	}
	return newScript(t, tip, func(tip uint64, c call) string {
		switch arg := c.params.Get("0"); c.method {
		case "getblockcount":
			return result(fmt.Sprint(tip))
		case "getblockhash":
			if arg.Uint() > tip {
				return refusal(-8, "Block height out of range")
			}
			return result(strconv.Quote(hash(arg.Uint())))
		case "getblock", "getblockheader":
			height, _ := strconv.ParseUint(arg.Str[48:], 16, 64)
			for at, its := range known {
				if its == arg.Str {
					height = at
				}
			}
			return result(fmt.Sprintf(`{"hash":%q,"previousblockhash":%q,"height":%d,"time":%d,"tx":[{"txid":%[1]q,"vin":[{"coinbase":"00"}],"vout":[%[5]s]}]}`,
				arg.Str, hash(height-1), height, started, output(height)))
		}
		return noSuchMethod
	})
}

func paysAt(height uint64, script string) func(uint64) string {
	return func(at uint64) string {
		if at != height {
			return ""
		}
		return `{"value":0.00000005,"n":0,"scriptPubKey":{` + script + `}}`
	}
}

func TestAForkOfBitcoinIsNeverBitcoin(t *testing.T) {
	t.Parallel()
	gid, pays := "bip122:"+bitcoinGenesis[:32], `"address":"`+bitcoinWallet+`"`
	node := func(t *testing.T, tip uint64, forkBlock string, paidAt uint64) *script {
		return bitcoinScript(t, tip, map[uint64]string{0: bitcoinGenesis, forkHeight: forkBlock}, paysAt(paidAt, pays))
	}
	t.Run("before a Bitcoin node", func(t *testing.T) {
		in, receiver := watching(t, harness.OnBlock, bitcoinWallet)
		startIndexer(t, in, "bitcoin", 500_000,
			"--rpc-url", node(t, 500_009, cashsBlock, 500_001).url, "--rpc-url", node(t, 500_003, bitcoinsBlock, 500_002).url)
		awaitHeight(in, gid, 500_003)
		in.Settle()
		if got := receiver.Expect(1)[0].Get("item.details.block.block_height").Int(); got != 500_002 {
			t.Errorf("the deposit is in block %d", got)
		}
	})
	t.Run("alone", func(t *testing.T) {
		in, receiver := watching(t, harness.OnBlock, bitcoinWallet)
		startIndexer(t, in, "bitcoin", 500_000, "--rpc-url", node(t, 500_009, strings.Repeat("ab", 32), 500_001).url).Printed("(another fork)")
		in.Settle()
		in.Ingest().Must(404, "GET", "/ingest/heads/"+gid, "")
		receiver.Expect(0)
	})
	t.Run("once it has passed the fork", func(t *testing.T) {
		in, receiver := watching(t, harness.OnBlock, bitcoinWallet)
		cash := node(t, forkHeight-1, cashsBlock, forkHeight)
		indexer := startIndexer(t, in, "bitcoin", forkHeight-2, "--rpc-url", cash.url, "--poll-interval", "50ms")
		awaitHeight(in, gid, forkHeight-1)
		cash.tip.Store(forkHeight + 1)
		indexer.Printed("(another fork)")
		in.Settle()
		awaitHeight(in, gid, forkHeight-1)
		receiver.Expect(0)
	})
}

func TestLitecoinsOlderSpellingIsNotified(t *testing.T) {
	hash := []byte("a hash of twenty b..")
	older, newer := base58.CheckEncode(hash, 0x05), base58.CheckEncode(hash, 0x32)
	in, receiver := watching(t, harness.OnBlock, older)
	filtered := harness.NewReceiver(t)
	in.API().Subscribe(in.API().Channel(filtered.URL), harness.OnBlock, `"filter":{"addresses":["`+older+`"]}`)
	outputs := map[uint64]string{1: `"addresses":["` + newer + `"]`, 2: fmt.Sprintf(`"hex":"a914%x87"`, hash)}
	node := bitcoinScript(t, 2, map[uint64]string{0: "12a765e31ffd4059bada1e25190f6e98" + strings.Repeat("0", 32)},
		func(height uint64) string { return paysAt(height, outputs[height])(height) })
	startIndexer(t, in, "bitcoin", 1, "--rpc-url", node.url)
	for _, r := range append(receiver.Expect(2), filtered.Expect(2)...) {
		if got := r.Get("references.addresses." + newer).Str; got != "customer" {
			t.Errorf("the webhook is %s", r.Body)
		}
	}
}

func TestDogecoinsCoinbaseWaits240Blocks(t *testing.T) {
	const id = "1a91e3dace36e2be3bf030a65679fe82"
	miner := base58.CheckEncode(make([]byte, 20), 0x1e)
	in, receiver := watching(t, onNetwork, miner)
	node := bitcoinScript(t, 240, map[uint64]string{0: id + strings.Repeat("0", 32)}, paysAt(1, `"addresses":["`+miner+`"]`))
	startIndexer(t, in, "bitcoin", 1, "--rpc-url", node.url, "--poll-interval", "50ms")
	awaitHeight(in, "bip122:"+id, 240)
	in.Settle()
	receiver.Expect(0)
	node.tip.Store(241)
	receiver.Expect(1)
}

func TestSolanaBlocksWithUnknowns(t *testing.T) {
	in, receiver := watching(t, harness.OnBlock, solanaWallet)
	orphaned := notices(t, in, `{"kind":"orphaned"}`)
	hash := func(slot uint64) string { return base58.Encode(fmt.Appendf(nil, "%032d", slot)) }
	const first, last, longAgo = 100, 112, 1_700_000_000
	memos := []string{"Memo1UhkJRfHyvLMcVucJwxXeuD728EqVDDwQDxFMNo", "MemoSq4gqABAXKb96qnH8TysNcWxMyWCqXgDLGmfcHr", "Memo4c2pN8afCj432Lb7RMVKi9PbQnnW7ewFFaV3oAH"}
	node := newScript(t, last, func(tip uint64, c call) string {
		slot := c.params.Get("0").Uint()
		switch {
		case c.method == "getGenesisHash":
			return result(strconv.Quote(hash(0)))
		case c.method == "getSlot":
			return result(fmt.Sprint(tip))
		case c.method != "getBlock":
			return noSuchMethod
		case slot%2 == 1 || slot < first || slot > tip:
			return refusal(-32007, "Slot was skipped")
		}
		parent, height, time := fmt.Sprintf(`"previousBlockhash":%q,`, hash(slot-2)), fmt.Sprint(slot/2), fmt.Sprint(longAgo+slot)
		switch slot {
		case 100, 106:
			time = "null"
		case 104:
			parent = `"previousBlockhash":"` + strings.Repeat("1", 32) + `",`
		case 108:
			parent, height, time = "", "null", "null"
		}
		return result(fmt.Sprintf(`{"blockhash":%q,%s"parentSlot":%d,"blockHeight":%s,"blockTime":%s,"transactions":[{`+
			`"meta":{"err":null,"fee":1,"preBalances":[9,0],"postBalances":[3,5]},"transaction":{"signatures":[%[1]q],"message":{`+
			`"accountKeys":["11111111111111111111111111111112",%[6]q],"instructions":[{"programId":%q,"data":%q}]}}}]}`,
			hash(slot), parent, slot-2, height, time, solanaWallet, memos[slot%3], base58.Encode([]byte("order 7"))))
	})
	startIndexer(t, in, "solana", first, "--rpc-url", node.url)
	for _, r := range receiver.Expect(7) {
		slot := r.Get("item.details.slot").Int()
		early := longAgo + slot - r.Get("item.created_at").Time().Unix()
		if early < -5 || early > 5 || r.Get("item.details.block.block_height").Int() != slot/2 || r.Get("item.details.memo").Str != "order 7" {
			t.Errorf("slot %d gave %s", slot, r.Body)
		}
	}
	gid := "solana:" + hash(0)[:32]
	awaitHeight(in, gid, last/2)
	in.API().Await("/transactions/"+gid+"/"+hash(first), "item.depth", "6")
	orphaned.Expect(0)
}
