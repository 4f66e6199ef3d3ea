package api

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chainbell/chainbell/services/internal/catalog"
)

const (
	nodeKey = "9aa3d95b3bc440fa88ea12eaa4456161"
	rpcPath = "POST /rpc/eip155:1"
	rpcCall = `{"jsonrpc":"2.0","id":1,"method":"eth_blockNumber"}`
)

func withNode(t *testing.T, handler http.HandlerFunc) func(*Config) {
	node := httptest.NewServer(handler)
	t.Cleanup(node.Close)
	return func(cfg *Config) { cfg.RPCUpstreams = map[string]string{"eip155:1": node.URL + "/v3/" + nodeKey} }
}

func TestGatewayKnowsAChainByItsAliases(t *testing.T) {
	r := setup(t, withNode(t, func(w http.ResponseWriter, req *http.Request) { must(io.Copy(w, req.Body)) }), func(cfg *Config) {
		cfg.RPCUpstreams["tron:0x2b6653dc"] = cfg.RPCUpstreams["eip155:1"]
	})
	for _, gid := range []string{"tron:mainnet", "tron:728126428"} {
		r.send(r.key(catalog.KeyRPC, nil), "POST /rpc/"+gid, rpcCall).want(200)
	}
}

func TestGatewayPassesOnlyListedCalls(t *testing.T) {
	var calls atomic.Int32
	echo := withNode(t, func(w http.ResponseWriter, req *http.Request) {
		calls.Add(1)
		equal(t, "the caller's headers at the node", req.Header.Get("X-Api-Key")+req.Header.Get("Cookie")+req.Header.Get("Traceparent"), "")
		equal(t, "the node's path", req.URL.Path, "/v3/"+nodeKey)
		w.Header().Set("X-Node", "geth")
		must(w.Write(must(io.ReadAll(req.Body))))
	})
	r := setup(t, echo)
	key := r.key(catalog.KeyRPC, nil)
	for _, body := range []string{rpcCall, "[" + rpcCall + `, {"method":"getblockcount",` + spelled + `}]`} {
		answer := r.send(key, rpcPath, body, "Cookie", "a=b", "traceparent", traceparent).want(200)
		equal(t, "the reply", answer.body+answer.header.Get("X-Node"), body)
	}

	const admin = `{"id":2,"method":"admin_peers"}`
	for body, status := range map[string]int{
		admin:                             403,
		"[" + rpcCall + "," + admin + "]": 403,
		`{"method":"ETH_blockNumber"}`:    403,
		`{"method":"eth_blockNumber","method":"admin_peers"}`:      400,
		`{"method":"eth_blockNumber","Method":"admin_peers"}`:      400,
		`{"\u004dethod":"admin_peers","method":"eth_blockNumber"}`: 400,
		rpcCall + rpcCall:                400,
		"[[" + rpcCall + "]]":            400,
		`{"method":["eth_blockNumber"]}`: 400,
		"[]":                             400, "": 400,
		"[" + strings.Repeat(rpcCall+",", 100) + rpcCall + "]": 400,
	} {
		r.send(key, rpcPath, body).want(status)
	}
	r.send(key, "POST /rpc/tron:mainnet", rpcCall).want(404)
	equal(t, "the calls that reached the node", calls.Load(), 2)

	own := r.start(echo, func(cfg *Config) { cfg.RPCMethods = []string{"admin_peers"} })
	own.send(key, rpcPath, admin).want(200)
	own.send(key, rpcPath, rpcCall).want(403)
}

func TestGatewayHidesTheNode(t *testing.T) {
	for name, tc := range map[string]struct {
		status int
		// reply takes the node's URL.
		reply string
		want  int
		part  string
	}{
		"an error that quotes the URL":    {200, `{"id":1,"error":{"code":-32005,"message":"upgrade %s now"}}`, 200, `"upgrade **** now"`},
		"a call's error with a status":    {500, `{"id":1,"error":{"code":-5,"message":"%s"}}`, 200, `"code":-5`},
		"a refusal of the operator's key": {401, `{"error":{"code":1,"message":"%s"}}`, 502, "401"},
		"a rate limit":                    {429, "%s", 429, "rate"},
		"a page":                          {200, "<html>%s</html>", 502, "not JSON"},
		"a redirect":                      {307, "%s", 502, "307"},
		"a reply past the limit":          {200, `"%s` + strings.Repeat("0", 16<<20) + `"`, 502, "16 MiB"},
		"a broken connection":             {0, "", 502, "reached"},
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int32
			r := setup(t, withNode(t, func(w http.ResponseWriter, req *http.Request) {
				calls.Add(1)
				if tc.status == 0 {
					panic(http.ErrAbortHandler)
				}
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(tc.status)
				_, _ = fmt.Fprintf(w, tc.reply, "http://"+req.Host+req.URL.Path)
			}))
			r.send(r.key(catalog.KeyRPC, nil), rpcPath, rpcCall).want(tc.want, tc.part).without(nodeKey, "127.0.0.1")
			reply{t: t, request: "the log", body: r.logs.String()}.without(nodeKey)
			equal(t, "the requests at the node", calls.Load(), 1)
		})
	}
}
