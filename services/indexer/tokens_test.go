package indexer

import (
	"fmt"
	"strings"
	"testing"
)

func TestTokenDetails(t *testing.T) {
	const token = "0x00000000000000000000000000000000000000cc"
	const decimals, symbol, name = "0x313ce567", "0x95d89b41", "0x06fdde03"
	const described = "1.5 TKN Token"
	for caseName, tc := range map[string]struct {
		selector      string
		answer        reply // to that call, during the first block
		first, second string
		askedAgain    bool
	}{
		"a plain token":          {"", reply{}, described, described, false},
		"a bytes32 symbol":       {symbol, result(`"0x4d4b52` + strings.Repeat("00", 29) + `"`), "1.5 MKR Token", "1.5 MKR Token", false},
		"no name":                {name, rpcFailure(-32000, "invalid opcode: INVALID"), "1.5 TKN TKN", "1.5 TKN TKN", false},
		"no code":                {decimals, result(`"0x"`), "", "", false},
		"absurd decimals":        {decimals, result(`"0x` + strings.Repeat("ff", 32) + `"`), "", "", false},
		"a symbol that reverts":  {symbol, rpcFailure(3, "execution reverted: rate limit"), "", "", false},
		"the node is down":       {decimals, reply{status: 503}, "", described, true},
		"the node has no state":  {symbol, rpcFailure(-32000, "missing trie node"), "", described, true},
		"the node limits a name": {name, rpcFailure(-32005, "limit exceeded"), "", described, true},
	} {
		t.Run(caseName, func(t *testing.T) {
			node, api := newNode(t, 1), newChainbell(t)
			node.logs = transferLog(token, bob) + "," + transferLog(token, bob)
			node.script = func(call rpcCall) reply {
				switch {
				case call.method != "eth_call":
					return reply{}
				case call.selector == tc.selector && len(node.chain) == 2:
					return tc.answer
				}
				return describeToken(call.selector, "TKN", "Token", 3)
			}
			api.run(t, Config{RPCURLs: []string{node.url}})
			api.expect(t, "a1")
			calls := node.count("eth_call")
			node.mine("a", 2, 2)
			api.expect(t, "a2")

			for i, want := range []string{tc.first, tc.second} {
				deposit := api.txs[i].Item.Activity[4]
				details := api.txs[i].References.Tokens[deposit.AssetGID]
				got := strings.TrimSpace(fmt.Sprintln(deposit.Delta.Formatted, details.Symbol, details.Name))
				if got != want || deposit.Delta.Base != "1500" {
					t.Errorf("block %d: %s described as %q; want %q", i+1, deposit.Delta.Base, got, want)
				}
			}
			if again := node.count("eth_call") > calls; again != tc.askedAgain || (!again && calls > 3) {
				t.Errorf("%d calls for the first block and %d in all", calls, node.count("eth_call"))
			}
		})
	}
}
