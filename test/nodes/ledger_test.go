package nodes_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math/big"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/missing"
)

// program finds a real node, or skips the test.
func program(t testing.TB, name string) string {
	variable := "CHAINBELL_TEST_" + strings.ToUpper(name)
	path, err := exec.LookPath(cmp.Or(os.Getenv(variable), name))
	if err != nil && os.Getenv(variable) != "" {
		t.Fatal(err)
	} else if err != nil {
		missing.Program(t, "%s is neither on PATH nor in %s", name, variable)
	}
	return path
}

// realNode is a JSON-RPC endpoint.
type realNode struct {
	t   testing.TB
	url string
}

func (n realNode) try(method string, params ...any) (gjson.Result, error) {
	request := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, must(json.Marshal(append([]any{}, params...))))
	res, err := (&http.Client{Timeout: harness.Timeout}).Post(n.url, "application/json", bytes.NewReader(request))
	if err != nil {
		return gjson.Result{}, err
	}
	defer res.Body.Close()
	answer, err := io.ReadAll(res.Body)
	if err != nil || gjson.GetBytes(answer, "error").IsObject() || !gjson.GetBytes(answer, "result").Exists() {
		return gjson.Result{}, fmt.Errorf("%s: %v %s", method, err, answer) //nolint:errorlint // It may be nil.
	}
	return gjson.GetBytes(answer, "result"), nil
}

func (n realNode) call(method string, params ...any) gjson.Result {
	n.t.Helper()
	answer, err := n.try(method, params...)
	if err != nil {
		n.t.Fatal(err)
	}
	return answer
}

func (n realNode) await(method string) {
	harness.Eventually(n.t, "the node to start", func() bool {
		_, err := n.try(method)
		return err == nil
	})
}

// ledger holds balances by address and asset.
type ledger map[[2]string]*big.Int

func (l ledger) of(address, asset string) *big.Int {
	key := [2]string{address, asset}
	if l[key] == nil {
		l[key] = new(big.Int)
	}
	return l[key]
}

// credit adds up the entries that a receiver was sent, and counts them by kind.
func credit(receiver *harness.Receiver) (ledger, map[string]int) {
	l, kinds, seen := ledger{}, map[string]int{}, map[string]bool{}
	for _, r := range receiver.Requests() {
		if !seen[r.EventID()] {
			seen[r.EventID()] = true
			for _, entry := range r.Get("item.activity").Array() {
				balance := l.of(entry.Get("address").Str, entry.Get("asset_gid").Str)
				balance.Add(balance, number(entry.Get("delta.base").Str))
				kinds[entry.Get("entry_kind").Str]++
			}
		}
	}
	return l, kinds
}

// number takes decimal, or hex after 0x.
func number(text string) *big.Int {
	n, ok := new(big.Int).SetString(text, 0)
	if !ok {
		panic("not a number: " + text)
	}
	return n
}

// notices subscribes a receiver to one trigger's version 2 bodies.
func notices(t *testing.T, in *harness.Installation, trigger string) *harness.Receiver {
	receiver := harness.NewReceiver(t)
	in.API().Subscribe(in.API().Channel(receiver.URL), trigger)
	return receiver
}
