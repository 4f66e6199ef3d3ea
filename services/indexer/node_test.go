package indexer

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
)

const (
	alice = "0x00000000000000000000000000000000000000a1"
	bob   = "0x00000000000000000000000000000000000000b0"
)

// rpcCall is a request with its first parameter, which is all that the test nodes look at.
type rpcCall struct {
	method   string
	arg      string // a block number, tag or hash, or eth_call's contract
	selector string // eth_call's data
}

// reply is an answer; the zero value leaves the call to the node's usual behaviour.
type reply struct {
	status           int
	retryAfter, body string
}

func result(value string) reply {
	return reply{body: `{"jsonrpc":"2.0","id":1,"result":` + value + `}`}
}

func rpcFailure(code int, message string) reply {
	return reply{body: fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"error":{"code":%d,"message":%q}}`, code, message)}
}

func serveRPC(tb testing.TB, answer func(rpcCall) reply) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Method string
			Params []json.RawMessage
		}
		if json.NewDecoder(r.Body).Decode(&request) != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		call := rpcCall{method: request.Method}
		if len(request.Params) > 0 {
			var target struct{ To, Data string }
			if json.Unmarshal(request.Params[0], &call.arg) != nil && json.Unmarshal(request.Params[0], &target) == nil {
				call.arg, call.selector = target.To, target.Data
			}
		}
		out := answer(call)
		w.Header().Set("Retry-After", out.retryAfter)
		w.WriteHeader(cmp.Or(out.status, http.StatusOK))
		_, _ = io.WriteString(w, out.body)
	}))
	tb.Cleanup(server.Close)
	return server.URL
}

// A test block's hash spells its name: its branch and height, such as "a3". Its one transaction's is "ta3".
func hashOf(name string) string { return fmt.Sprintf("0x%064x", name) }

func blockName(hash string) string {
	return strings.TrimLeft(string(must(hex.DecodeString(hash[2:]))), "\x00")
}

func names(branch string, from, to int) (list []string) {
	for height := from; height <= to; height++ {
		list = append(list, branch+strconv.Itoa(height))
	}
	return list
}

// scriptedNode is a chain that a test can grow, reorganise and make misbehave.
type scriptedNode struct {
	url string

	sync.Mutex
	chain     []string          // names by height
	parents   map[string]string // of every block that the node has kept
	finalized string            // empty for a node without finality
	logs      string            // in every receipt
	script    func(rpcCall) reply
	calls     map[string]int
}

func newNode(t *testing.T, height int) *scriptedNode {
	n := &scriptedNode{chain: []string{"a0"}, parents: map[string]string{"a0": "none"}, calls: map[string]int{}}
	n.url = serveRPC(t, n.answer)
	n.mine("a", 1, height)
	return n
}

func (n *scriptedNode) change(apply func()) {
	n.Lock()
	defer n.Unlock()
	apply()
}

func (n *scriptedNode) count(method string) int {
	n.Lock()
	defer n.Unlock()
	return n.calls[method]
}

// mine replaces the chain from one height up with blocks of a branch.
func (n *scriptedNode) mine(branch string, from, to int) {
	n.change(func() {
		n.chain = n.chain[:from]
		for _, name := range names(branch, from, to) {
			n.parents[name] = n.chain[len(n.chain)-1]
			n.chain = append(n.chain, name)
		}
	})
}

func (n *scriptedNode) answer(call rpcCall) reply {
	n.Lock()
	defer n.Unlock()
	n.calls[call.method]++
	if n.script != nil {
		if out := n.script(call); out != (reply{}) {
			return out
		}
	}
	switch call.method {
	case "eth_chainId":
		return result(`"0x7a69"`)
	case "eth_getBlockByNumber":
		if call.arg == "finalized" && n.finalized == "" {
			return rpcFailure(-32000, "finalized block not found")
		}
		return n.block(n.at(call.arg))
	case "eth_getBlockByHash":
		return n.block(blockName(call.arg))
	case "eth_getBlockReceipts":
		return result("[" + n.receipt(n.at(call.arg)) + "]")
	case "debug_traceBlockByHash":
		return result(fmt.Sprintf(`[{"txHash":%q,"result":{"type":"CALL","from":%q}}]`, hashOf("t"+blockName(call.arg)), alice))
	case "eth_getTransactionReceipt":
		return result(n.receipt(blockName(call.arg)[1:]))
	}
	return rpcFailure(-32601, "the method does not exist/is not available")
}

func (n *scriptedNode) at(tag string) string {
	switch height, err := strconv.ParseInt(tag, 0, 0); {
	case tag == "latest":
		return n.chain[len(n.chain)-1]
	case tag == "finalized":
		return n.finalized
	case err == nil && int(height) < len(n.chain):
		return n.chain[height]
	}
	return ""
}

func (n *scriptedNode) block(name string) reply {
	parent, ok := n.parents[name]
	if !ok {
		return result("null")
	}
	// The transaction's type is one that no chain has, with fields to match.
	return result(fmt.Sprintf(`{"number":"%#x","hash":%q,"parentHash":%q,"timestamp":"0x64","transactions":[`+
		`{"hash":%q,"type":"0x79","from":%q,"to":%q,"value":"0x5","v":null,"calls":[{"x":1}]}]}`,
		must(strconv.Atoi(name[1:])), hashOf(name), hashOf(parent), hashOf("t"+name), alice, bob))
}

func (n *scriptedNode) receipt(block string) string {
	return fmt.Sprintf(`{"transactionHash":%q,"blockHash":%q,"type":"0x79","status":"0x1","gasUsed":"0x2","effectiveGasPrice":"0x3","logs":[%s]}`,
		hashOf("t"+block), hashOf(block), n.logs)
}

func transferLog(token, to string) string {
	return fmt.Sprintf(`{"address":%q,"topics":["0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef",`+
		`"0x%064s","0x%064s"],"data":"0x%064x"}`, token, alice[2:], to[2:], 1500)
}

// describeToken answers one of the three calls that describe a token.
func describeToken(selector, symbol, name string, decimals int) reply {
	if selector == "0x313ce567" {
		return result(fmt.Sprintf(`"0x%064x"`, decimals))
	}
	if selector == "0x95d89b41" {
		name = symbol
	}
	return result(fmt.Sprintf(`"0x%064x%064x%x%s"`, 32, len(name), name, strings.Repeat("00", 32-len(name))))
}

// times gives the reply to the first count calls of a method with the argument, or with any if arg is empty.
func times(count int, method, arg string, out reply) func(rpcCall) reply {
	return func(call rpcCall) reply {
		if call.method != method || (arg != "" && call.arg != arg) || count == 0 {
			return reply{}
		}
		count--
		return out
	}
}
