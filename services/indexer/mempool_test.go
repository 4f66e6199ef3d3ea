package indexer

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chainbell/chainbell/pkg/ingest"
)

func TestMempool(t *testing.T) {
	const token, nft = "0x00000000000000000000000000000000000000cc", "0x00000000000000000000000000000000000000dd"
	transferFrom := fmt.Sprintf(`"input":"0x23b872dd%064s%064s%064x"`, alice[2:], bob[2:], 1500)
	pool := map[string]string{
		"ether": fmt.Sprintf(`"to":%q,"value":"0x5","blockHash":null`, bob),
		"token": fmt.Sprintf(`"to":%q,%s`, token, transferFrom),
		"nft":   fmt.Sprintf(`"to":%q,%s`, nft, transferFrom),
		"call":  fmt.Sprintf(`"to":%q,"input":"0x12345678"`, token),
		"mined": fmt.Sprintf(`"to":%q,"value":"0x5","blockHash":%q`, bob, hashOf("a1")),
		"last":  fmt.Sprintf(`"to":%q,"value":"0x1"`, bob),
	}
	for name, tc := range map[string]struct{ newFilter, changes, pendingBlock bool }{
		"by filter":              {true, true, false},
		"by the pending block":   {false, false, true},
		"a filter that vanishes": {true, false, true},
	} {
		t.Run(name, func(t *testing.T) {
			node, api := newNode(t, 1), newChainbell(t)
			announced := []string{"nft", "call", "mined", "dropped", "ether", "token"}
			node.script = func(call rpcCall) reply {
				var hashes []string
				for _, name := range announced {
					hashes = append(hashes, `"`+hashOf(name)+`"`)
				}
				list := "[" + strings.Join(hashes, ",") + "]"
				switch {
				case call.method == "eth_newPendingTransactionFilter" && tc.newFilter:
					return result(`"0x1"`)
				case call.method == "eth_getFilterChanges" && tc.changes:
					return result(list)
				case call.arg == "pending" && tc.pendingBlock:
					return result(`{"hash":null,"transactions":` + list + `}`)
				case call.method == "eth_getTransactionByHash" && blockName(call.arg) == "dropped":
					return result("null")
				case call.method == "eth_getTransactionByHash":
					return result(fmt.Sprintf(`{"hash":%q,"from":%q,%s}`, call.arg, alice, pool[blockName(call.arg)]))
				case call.arg == token:
					return describeToken(call.selector, "TKN", "Token", 3)
				case call.arg == nft:
					return rpcFailure(3, "execution reverted")
				}
				return reply{}
			}
			_, stop := api.run(t, Config{RPCURLs: []string{node.url}, Mempool: true})
			api.waitFor(t, "pending transactions", func() bool { return len(api.txs) >= 3 })
			node.change(func() { announced = append(announced, "last") })
			api.waitFor(t, "later pending transaction", func() bool { return len(api.txs) >= 4 })
			stop()

			var got []string
			for _, tx := range api.txs {
				if tx.Item.Details.Block == nil {
					deposit := tx.Item.Activity[1]
					got = append(got, blockName(tx.Item.TxID)+" "+deposit.Address+" "+deposit.Delta.Formatted)
				}
			}
			want := []string{"ether " + bob + " 0.000000000000000005", "token " + bob + " 1.5", "last " + bob + " 0.000000000000000001"}
			if !slices.Equal(got, want) {
				t.Errorf("reported %q; want %q", got, want)
			}
		})
	}
}

func TestTransactionBehindNonceGap(t *testing.T) {
	t.Parallel()
	node, api := newNode(t, 1), newChainbell(t)
	queued := fmt.Sprintf(`{"hash":%q,"from":%q,"to":%q,"value":"0x5","nonce":"0x9"}`, hashOf("queued"), alice, bob)
	node.script = func(call rpcCall) reply {
		return map[string]reply{
			"eth_newPendingTransactionFilter": result(`"0x1"`),
			"eth_getFilterChanges":            result(`[]`),
			"txpool_status":                   result(`{"pending":"0x0","queued":"0x1"}`),
			"txpool_content":                  result(fmt.Sprintf(`{"pending":{},"queued":{%q:{"9":%s}}}`, alice, queued)),
			"eth_getTransactionByHash":        result(queued),
		}[call.method]
	}
	api.run(t, Config{RPCURLs: []string{node.url}, Mempool: true})
	api.waitFor(t, "queued transaction", func() bool {
		return slices.ContainsFunc(api.txs, func(tx ingest.Transaction) bool {
			return tx.Item.TxID == hashOf("queued") && tx.Item.Details.Block == nil && *tx.Item.Details.Nonce == 9
		})
	})
}
