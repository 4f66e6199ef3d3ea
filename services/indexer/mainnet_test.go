package indexer

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/test/recordings"
)

const firstMainnetBlock = 17173049

func mainnetLines(tb testing.TB, file string) []string {
	tb.Helper()
	return strings.Split(strings.TrimSpace(string(recordings.Mainnet(tb, file))), "\n")
}

func decode[T any](text string) T {
	v := new(T)
	return *must(v, json.Unmarshal([]byte(text), v))
}

// serveMainnet serves count blocks: the two recorded ones, and then the same again under new numbers and hashes.
func serveMainnet(tb testing.TB, count int) string {
	blocks, receipts, heads := mainnetLines(tb, "rpc-blocks.jsonl"), mainnetLines(tb, "rpc-receipts.jsonl"), mainnetLines(tb, "heads.jsonl")
	recorded := []ingest.Head{decode[ingest.Head](heads[0]), decode[ingest.Head](heads[1])}
	hash := func(i int) string {
		if i < len(recorded) {
			return recorded[i].BlockHash
		}
		return hashOf(strconv.Itoa(i))
	}
	// Cutting each text at its block's hash once keeps the node's own work small in the benchmark.
	var blockParts, receiptParts [2][]string
	for i, head := range recorded {
		blockParts[i], receiptParts[i] = strings.Split(blocks[i], head.BlockHash), strings.Split(receipts[i], head.BlockHash)
	}
	block := func(i int) string {
		was, text := recorded[i%2], strings.Join(blockParts[i%2], hash(i))
		if i > 0 {
			text = strings.Replace(text, was.ParentHash, hash(i-1), 1)
		}
		return strings.Replace(text, fmt.Sprintf("%#x", was.BlockHeight), fmt.Sprintf("%#x", firstMainnetBlock+i), 1)
	}
	tokens := map[string]ingest.Token{ // those whose details the recorded transactions have
		"0xa0b86991c6218b36c1d19d4a2e9eb0ce3606eb48": {Symbol: "USDC", Name: "USD Coin", Decimals: 6},
		"0xc02aaa39b223fe8d0a0e5c4f27ead9083c756cc2": {Symbol: "WETH", Name: "Wrapped Ether", Decimals: 18},
		"0xdac17f958d2ee523a2206206994597c13d831ec7": {Symbol: "USDT", Name: "Tether USD", Decimals: 6},
	}
	return serveRPC(tb, func(call rpcCall) reply {
		height, err := strconv.ParseInt(call.arg, 0, 0)
		i := int(height) - firstMainnetBlock
		switch token, isToken := tokens[call.arg]; {
		case call.method == "eth_chainId":
			return result(`"0x1"`)
		case !strings.HasPrefix(call.method, "eth_"):
			return rpcFailure(-32601, "Method not found")
		case isToken:
			return describeToken(call.selector, token.Symbol, token.Name, token.Decimals)
		case call.method == "eth_call":
			return rpcFailure(3, "execution reverted")
		case call.arg == "latest":
			return result(fmt.Sprintf(`{"number":"%#x","hash":%q}`, firstMainnetBlock+count-1, hash(count-1)))
		case err != nil:
			return result("null")
		case call.method == "eth_getBlockReceipts":
			return result(strings.Join(receiptParts[i%2], hash(i)))
		}
		return result(block(i))
	})
}

func isNFT(asset string) bool { return strings.Count(asset, "/") == 2 }

func isWrap(e ingest.TransactionEvent) bool {
	zero := "0x" + strings.Repeat("0", 40)
	return e.Kind == "transfer" && e.AssetGID == "eip155:1/erc20:0xc02aaa39b223fe8d0a0e5c4f27ead9083c756cc2" &&
		(e.FromAddress == zero || e.ToAddress == zero)
}

func undescribe(tx *ingest.Transaction, asset string) {
	delete(tx.References.Tokens, asset)
	for i, entry := range tx.Item.Activity {
		if entry.AssetGID == asset {
			tx.Item.Activity[i].Delta.Formatted = ""
		}
	}
	for i, event := range tx.Item.Details.Events {
		if event.AssetGID == asset {
			tx.Item.Details.Events[i].Amount.Formatted = ""
		}
	}
}

func TestMainnet(t *testing.T) {
	url, api := serveMainnet(t, 2), newChainbell(t)
	_, stop := api.run(t, Config{RPCURLs: []string{url}, FromBlock: from(firstMainnetBlock), Traces: "off"})
	api.waitFor(t, "second head", func() bool { return len(api.heads) == 2 })
	stop()

	// Both tables were made from Transfer logs, and WETH logs none when it wraps or unwraps.
	wraps := 0
	for i := range api.txs {
		item := &api.txs[i].Item
		for last := len(item.Details.Events) - 1; last >= 0 && isWrap(item.Details.Events[last]); last-- {
			if !item.Activity[len(item.Activity)-1].IsConversion {
				t.Errorf("a wrap in %s is no conversion", item.TxID)
			}
			item.Details.Events, item.Activity = item.Details.Events[:last], item.Activity[:len(item.Activity)-2]
			wraps++
		}
		undescribe(&api.txs[i], "eip155:1/erc20:0x6b175474e89094c44da98b954eedeac495271d0f") // DAI is listed here, not there
	}
	if wraps != 61 {
		t.Errorf("%d transfers wrap or unwrap; want 61", wraps)
	}

	t.Run("the transfers equal ethereum-etl's", func(t *testing.T) {
		nfts := map[string]bool{} // its table lists ERC-721 transfers too
		for _, line := range mainnetLines(t, "rpc-receipts.jsonl") {
			for _, receipt := range decode[[]struct {
				Logs []struct {
					TransactionHash, LogIndex string
					Topics                    []string
				}
			}](line) {
				for _, log := range receipt.Logs {
					nfts[fmt.Sprint(log.TransactionHash, must(strconv.ParseInt(log.LogIndex, 0, 0)))] = len(log.Topics) == 4
				}
			}
		}
		var got, want []string
		for _, line := range mainnetLines(t, "expected-token-transfers.jsonl") {
			row := decode[struct {
				TxID  string      `json:"transaction_hash"`
				Index int         `json:"log_index"`
				Token string      `json:"token_address"`
				From  string      `json:"from_address"`
				To    string      `json:"to_address"`
				Value json.Number `json:"value"`
			}](line)
			if !nfts[fmt.Sprint(row.TxID, row.Index)] {
				want = append(want, fmt.Sprintln(row.TxID, row.Token, row.From, row.To, row.Value))
			}
		}
		for _, tx := range api.txs {
			for _, event := range tx.Item.Details.Events {
				if token, ok := strings.CutPrefix(event.AssetGID, "eip155:1/erc20:"); ok && event.Kind == "transfer" {
					got = append(got, fmt.Sprintln(tx.Item.TxID, token, event.FromAddress, event.ToAddress, event.Amount.Base))
				}
			}
		}
		if len(got) != 282 || !slices.Equal(got, want) {
			t.Errorf("%d transfers differ from the %d expected", len(got), len(want))
		}
	})

	t.Run("the records equal the recorded ones, which have no approvals or NFTs", func(t *testing.T) {
		var got []string
		approvals := 0
		for _, tx := range api.txs {
			events := slices.DeleteFunc(slices.Clone(tx.Item.Details.Events), func(e ingest.TransactionEvent) bool { return e.Kind == "approval" })
			approvals += len(tx.Item.Details.Events) - len(events)
			tx.Item.Details.Events = slices.DeleteFunc(events, func(e ingest.TransactionEvent) bool { return isNFT(e.AssetGID) })
			tx.Item.Activity = slices.DeleteFunc(slices.Clone(tx.Item.Activity), func(a ingest.Activity) bool { return isNFT(a.AssetGID) })
			maps.DeleteFunc(tx.References.Tokens, func(gid string, _ ingest.Token) bool {
				return !slices.ContainsFunc(tx.Item.Activity, func(a ingest.Activity) bool { return a.AssetGID == gid })
			})
			// Nor do they have nonces, memos or conversions.
			tx.Item.Details.Nonce = nil
			tx.Item.Details.Memo = ""
			for i := range tx.Item.Activity {
				tx.Item.Activity[i].IsConversion = false
			}
			got = append(got, string(must(json.Marshal(tx))))
		}
		for _, head := range api.heads {
			head.BlockTime, head.Read = time.Time{}, ""
			got = append(got, string(must(json.Marshal(head))))
		}
		want := slices.Concat(mainnetLines(t, "transactions.jsonl"), mainnetLines(t, "heads.jsonl"))
		if len(got) != len(want) || approvals != 84 {
			t.Fatalf("%d records with %d approvals; want %d with 84", len(got), approvals, len(want))
		}
		for i := range want {
			if got[i] != want[i] {
				t.Fatalf("record %d is\n%s\nwant\n%s", i, got[i], want[i])
			}
		}
	})
}
