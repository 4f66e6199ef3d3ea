// Package nodes_test runs the indexers against simulated, replayed and real nodes, and a real Chainbell.
package nodes_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// call is a request to a node: JSON-RPC's method and parameters, or Tron's path and body.
type call struct {
	method string
	params gjson.Result
}

// serveNode answers each call with what answer writes.
func serveNode(t testing.TB, answer func(http.ResponseWriter, *http.Request, call)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body) // a request that was cut short gets some error
		if body := gjson.ParseBytes(data); r.URL.Path == "/" {
			answer(w, r, call{body.Get("method").Str, body.Get("params")})
		} else {
			answer(w, r, call{r.URL.Path, body})
		}
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

func result(value string) string { return `{"jsonrpc":"2.0","id":1,"result":` + value + `}` }

const noSuchMethod = `{"error":{"code":-32601,"message":"Method not found"}}`

func readyz(p *harness.Process) string {
	res, err := (&http.Client{Timeout: harness.Timeout}).Get("http://" + p.Ops + "/readyz")
	if err != nil {
		return err.Error()
	}
	defer res.Body.Close()
	return string(must(io.ReadAll(res.Body)))
}
