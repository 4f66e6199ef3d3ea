package nodes_test

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/btcsuite/btcd/btcutil/base58"
)

// family speaks one kind of node's protocol. A new family needs only one of these to meet the conformance suite.
type family struct {
	name, wallet string
	// slotted is true if numbers are not heights, and skips if numbers may have no block.
	slotted, skips bool
	spell          func([32]byte) string
	gid            func(*chain) string
	answer         func(*view, call) string
}

var families = []*family{
	{
		name: "evm", wallet: evmWallet, skips: true, spell: func(d [32]byte) string { return "0x" + inHex(d) }, answer: answerEVM,
		gid: func(c *chain) string { return fmt.Sprint("eip155:", evmID(c)) },
	},
	{
		name: "bitcoin", wallet: bitcoinWallet, spell: inHex, answer: answerBitcoin,
		gid: func(c *chain) string { return "bip122:" + c.hash(c.at(0))[:32] },
	},
	{
		name: "solana", wallet: solanaWallet, slotted: true, skips: true, spell: func(d [32]byte) string { return base58.Encode(d[:]) }, answer: answerSolana,
		gid: func(c *chain) string { return "solana:" + c.hash(c.at(0))[:32] },
	},
	{
		name: "tron", wallet: base58.CheckEncode(must(hex.DecodeString(tronWallet[2:])), 0x41), spell: inHex, answer: answerTron,
		gid: func(c *chain) string { return "tron:0x" + c.hash(c.at(0))[56:] },
	},
}

const (
	evmWallet     = "0x00000000000000000000000000000000000000b0"
	bitcoinWallet = "1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa"
	solanaWallet  = "7PwCuKPmGF3ZqWHgn8zXPtsWJ7Ud2qTz1jJ5QzYt4Dq9"
	tronWallet    = "4100000000000000000000000000000000000000b1"
	transferTopic = "0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef"
)

var started = time.Now().Unix()

func inHex(digest [32]byte) string { return hex.EncodeToString(digest[:]) }

func refusal(code int, message string) string {
	return fmt.Sprintf(`{"error":{"code":%d,"message":%q}}`, code, message)
}

func evmID(c *chain) uint64 {
	return cmp.Or(c.evmID, 1e9+must(strconv.ParseUint(c.hash(&block{})[2:10], 16, 64)))
}

// transferBloom announces a Transfer and nothing else.
var transferBloom = func() string {
	var bloom [256]byte
	bloom[75], bloom[123], bloom[195] = 0x08, 0x10, 0x02
	return "0x" + hex.EncodeToString(bloom[:])
}()

func answerEVM(v *view, c call) string {
	arg := c.params.Get("0").Str
	b := cmp.Or(v.hashed(arg), v.holding(arg), map[string]*block{"latest": v.latest(), "finalized": v.finalized()}[arg])
	if number, err := strconv.ParseUint(arg, 0, 64); err == nil {
		b = v.numbered(number)
	}
	switch {
	case c.method == "eth_chainId":
		return result(fmt.Sprintf(`"%#x"`, evmID(v.chain)))
	case c.method == "eth_call":
		return refusal(3, "execution reverted")
	case c.method == "eth_syncing" && v.syncing:
		return result(`{"currentBlock":"0x0","highestBlock":"0x1000"}`)
	case c.method == "eth_syncing":
		return result("false")
	case arg == "finalized" && v.latest().number == 0:
		return refusal(-39001, "finalized block not found")
	case !strings.HasPrefix(c.method, "eth_get") && (c.method != "debug_traceBlockByHash" || v.untraced):
		return noSuchMethod
	case b == nil || b.name == v.pruned:
		return result("null")
	case b.name == v.unprintable:
		return refusal(-32603, "internal error")
	case c.method == "debug_traceBlockByHash" && b.number < v.tracedFrom && b.name != v.traced:
		return refusal(-32000, "required historical state unavailable (reexec=128)")
	case c.method == "debug_traceBlockByHash":
		payout := ""
		if v.byContract {
			payout = fmt.Sprintf(`{"type":"CALL","from":"0x%040x","to":%q,"value":"0x5"}`, 2, evmWallet)
		}
		return result(fmt.Sprintf(`[{"txHash":%q,"result":{"type":"CALL","from":"0x%040x","to":"0x%040x","value":"0x0","calls":[%s]}}]`, v.txid(b.name), 1, 2, payout))
	case strings.HasPrefix(c.method, "eth_getBlockBy"):
		seconds := started
		if !b.minedAt.IsZero() {
			seconds = b.minedAt.Unix()
		}
		return result(fmt.Sprintf(`{"number":"%#x","hash":%q,"parentHash":%q,"timestamp":"%#x","transactions":[{"hash":%q,"from":"0x%040x","to":"0x%040x","value":"0x0"}]}`,
			b.number, v.hash(b), v.hash(b.parent), seconds, v.txid(b.name), 1, 2))
	}
	log := fmt.Sprintf(`{"address":"0x%040x","topics":[%q,"0x%064x","0x%064s"],"data":"0x%064x"}`, 2, transferTopic, 1, evmWallet[2:], 5)
	bloom := transferBloom
	if v.byContract {
		bloom = "0x"
	}
	if b.name == v.partial || v.byContract {
		log = ""
	}
	receipt := fmt.Sprintf(`{"transactionHash":%q,"blockHash":%q,"blockNumber":"%#x","status":"0x1","logsBloom":%q,"logs":[%s]}`,
		v.txid(b.name), v.hash(b), b.number, bloom, log)
	if c.method == "eth_getBlockReceipts" {
		receipt = "[" + receipt + "]"
	}
	return result(receipt)
}

func answerBitcoin(v *view, c call) string {
	arg := c.params.Get("0")
	switch b := v.hashed(arg.Str); c.method {
	case "getblockcount":
		return result(fmt.Sprint(v.latest().number))
	case "getblockchaininfo":
		headers := v.blocks[len(v.blocks)-1].number
		return result(fmt.Sprintf(`{"initialblockdownload":%t,"blocks":%d,"headers":%d}`, v.syncing, v.latest().number, headers))
	case "getblockhash":
		b = v.numbered(arg.Uint())
		if b == nil {
			return refusal(-8, "Block height out of range")
		}
		return result(strconv.Quote(v.hash(b)))
	case "getrawtransaction":
		b = v.holding(arg.Str)
		if b != nil {
			return result(fmt.Sprintf(`{"txid":%q,"blockhash":%q}`, arg.Str, v.hash(b)))
		}
	case "getblock", "getblockheader":
		if b == nil {
			break
		}
		if b.name == v.unprintable {
			return refusal(-1, "Can't read block from disk")
		}
		if b.name == v.pruned && c.method == "getblock" {
			return refusal(-1, "Block not available (pruned data)")
		}
		txs := fmt.Sprintf(`{"txid":%q,"vin":[{"coinbase":"00"}],"vout":[]}`, v.txid("coinbase "+b.name))
		if b.name != v.partial {
			txs += fmt.Sprintf(`,{"txid":%q,"vin":[{"txid":"01","prevout":{"value":1,"scriptPubKey":{"hex":"51"}}}],"vout":[{"value":5e-8,"scriptPubKey":{"address":%q}}]}`, v.txid(b.name), bitcoinWallet)
		}
		return result(fmt.Sprintf(`{"hash":%q,"previousblockhash":%q,"height":%d,"time":%d,"nTx":2,"tx":[%s]}`, v.hash(b), v.hash(b.parent), b.number, started, txs))
	}
	return refusal(-5, "not found")
}

func answerSolana(v *view, c call) string {
	arg := c.params.Get("0")
	switch c.method {
	case "getGenesisHash":
		return result(strconv.Quote(v.hash(v.blocks[0])))
	case "getHealth":
		if v.syncing {
			return refusal(-32005, "Node is behind by 42 slots")
		}
		return result(`"ok"`)
	case "getSlot":
		return result(fmt.Sprint(map[string]*block{"confirmed": v.latest(), "finalized": v.finalized()}[arg.Get("commitment").Str].number))
	case "getTransaction":
		if b := v.holding(arg.Str); b != nil {
			return result(fmt.Sprintf(`{"slot":%d}`, b.number))
		}
		return result("null")
	}
	b := v.numbered(arg.Uint())
	switch {
	case b == nil || b.name == v.pruned: // a node says the same of both
		return refusal(-32007, "Slot was skipped, or missing due to ledger jump to recent snapshot")
	case b.name == v.unprintable:
		return refusal(-32603, "Internal error")
	case c.params.Get("1.maxSupportedTransactionVersion").Int() < 1:
		return refusal(-32015, "Transaction version (1) is not supported by the requesting client")
	}
	meta := `{"err":null,"fee":1,"preBalances":[9,0],"postBalances":[3,5]}`
	if b.name == v.partial {
		meta = "null"
	}
	return result(fmt.Sprintf(`{"blockhash":%q,"previousBlockhash":%q,"parentSlot":%d,"blockHeight":%d,"blockTime":%d,"transactions":[`+
		`{"meta":%s,"transaction":{"signatures":[%q],"message":{"accountKeys":[{"pubkey":"11111111111111111111111111111112"},{"pubkey":%q}]}}}]}`,
		v.hash(b), v.hash(b.parent), cmp.Or(b.parent, b).number, b.height, started, meta, v.txid(b.name), solanaWallet))
}

func answerTron(v *view, c call) string {
	if c.method == "/wallet/getnodeinfo" {
		return fmt.Sprintf(`{"peerList":[{"needSyncFromPeer":%t}]}`, v.syncing)
	}
	value := c.params.Get("value").Str
	b := map[string]*block{
		"/wallet/getnowblock": v.latest(), "/walletsolidity/getnowblock": v.finalized(), "/wallet/getblockbyid": v.hashed(value), "/wallet/gettransactioninfobyid": v.holding(value),
	}[c.method]
	if c.params.Get("num").Exists() {
		b = v.numbered(c.params.Get("num").Uint())
	}
	if b == nil || b.name == v.pruned {
		return "{}"
	}
	if b.name == v.unprintable {
		return `{"Error":"class java.lang.NullPointerException : null"}`
	}
	info := fmt.Sprintf(`{"id":%q,"blockNumber":%d,"blockTimeStamp":%d000}`, v.txid(b.name), b.number, started)
	switch {
	case c.method == "/wallet/gettransactioninfobyid":
		return info
	case c.method == "/wallet/gettransactioninfobyblocknum" && b.name == v.partial:
		return "[]"
	case c.method == "/wallet/gettransactioninfobyblocknum":
		return "[" + info + "]"
	}
	return fmt.Sprintf(`{"blockID":%q,"block_header":{"raw_data":{"number":%d,"parentHash":%q,"timestamp":%d000}},"transactions":[{"txID":%q,"ret":[{"contractRet":"SUCCESS"}],`+
		`"raw_data":{"contract":[{"type":"TransferContract","parameter":{"value":{"owner_address":"41%040x","to_address":%q,"amount":5}}}]}}]}`,
		v.hash(b), b.number, v.hash(b.parent), started, v.txid(b.name), 1, tronWallet)
}
