package indexer

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

// answerer takes a JSON-RPC method and its parameters, or Tron's path and body. It returns the member of the answer,
// `"result":…` or `"error":…`, or Tron's whole answer; nothing is an unknown method.
type answerer func(method string, params gjson.Result) string

func refusal(code int, message string) string {
	return fmt.Sprintf(`"error":{"code":%d,"message":%q}`, code, message)
}

// balanceNode serves batches in reverse order, unless batchAnswer is what it says to them all.
func balanceNode(t *testing.T, batchAnswer string, answer answerer) (url string, requests *atomic.Int64) {
	var one sync.Mutex
	requests = new(atomic.Int64)
	envelope := func(call gjson.Result) string {
		member := cmp.Or(answer(call.Get("method").Str, call.Get("params")), refusal(-32601, "Method not found"))
		return `{"id":` + call.Get("id").Raw + "," + member + "}"
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		one.Lock()
		defer one.Unlock()
		requests.Add(1)
		data, _ := io.ReadAll(r.Body)
		out := batchAnswer
		switch body := gjson.ParseBytes(data); {
		case r.URL.Path != "/":
			out = answer(r.URL.Path, body)
		case !body.IsArray():
			out = envelope(body)
		case out == "":
			var all []string
			for _, call := range slices.Backward(body.Array()) {
				all = append(all, envelope(call))
			}
			out = "[" + strings.Join(all, ",") + "]"
		}
		if out == "" {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, out)
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

// lookUp takes "address asset" pairs, and returns "amount@height" or the result for each.
func lookUp(t *testing.T, family, url string, confirmed *source.Header, pairs ...string) string {
	t.Helper()
	client := must(rpc.New(rpc.Config{URL: url, MaxInFlight: 4, Backoff: time.Millisecond, Observe: must(newMetrics()).countRequest}))
	defer client.Close()
	node := sources[family].Sources(source.Options{Log: slog.New(slog.DiscardHandler), PollInterval: time.Millisecond})(client)
	gid := must(node.Chain(t.Context())).GID
	var lookups []ingest.BalanceLookup
	for _, pair := range pairs {
		address, asset, _ := strings.Cut(pair, " ")
		lookups = append(lookups, ingest.BalanceLookup{Address: address, AssetGID: gid + "/" + asset})
	}
	balances, err := node.(source.Balancer).Balances(t.Context(), confirmed, lookups)
	if err != nil {
		balances = slices.Repeat([]source.Balance{{Err: err}}, len(lookups))
	}
	var got []string
	for i, balance := range balances {
		r := reading(gid, lookups[i], balance)
		if (r.Result == "") != (r.Amount != "" && r.BlockHash != "") {
			t.Errorf("the reading %+v", r)
		}
		got = append(got, cmp.Or(string(r.Result), fmt.Sprint(r.Amount, "@", r.BlockHeight)))
	}
	return strings.Join(got, " ")
}

func TestEVMBalances(t *testing.T) {
	t.Parallel()
	contract := func(digit int) string { return fmt.Sprintf("0x%040d", digit) }
	pairs := []string{
		alice + " slip44:60", bob + " slip44:60", alice + " erc20:" + contract(1), alice + " erc20:" + contract(2),
		alice + " erc20:" + contract(3), alice + " erc721:" + contract(1) + "/9", bob + " erc721:" + contract(1) + "/9",
		alice + " erc1155:" + contract(1) + "/9", "bc1q slip44:60", alice + " slip44:0",
	}
	const amounts = "255@N 0@N 7@N unsupported unsupported 1@N 0@N 3@N unsupported unsupported"
	failed := strings.Repeat("failed ", len(pairs)-1) + "failed"
	for name, tc := range map[string]struct {
		batchAnswer, past, coin string
		reorganises             bool
		want                    string
		requests                int64
	}{
		"at the confirmed block":     {want: strings.ReplaceAll(amounts, "N", "5"), requests: 2},
		"a node with no batches":     {batchAnswer: "{" + refusal(-32600, "no batches") + "}", want: strings.ReplaceAll(amounts, "N", "5")},
		"a batch that is cut short":  {batchAnswer: `[{"id":1,"result":"0x0"}]`, want: strings.ReplaceAll(amounts, "N", "5")},
		"a node with no past state":  {past: refusal(-32000, "missing trie node"), want: strings.ReplaceAll(amounts, "N", "8")},
		"its tip is replaced":        {past: refusal(-32000, "missing trie node"), reorganises: true, want: failed},
		"null is no zero":            {coin: `"result":null`, want: "failed" + strings.ReplaceAll(amounts, "N", "8")[5:]},
		"an empty number is no zero": {coin: `"result":"0x"`, want: "failed" + strings.ReplaceAll(amounts, "N", "8")[5:]},
	} {
		url, requests := balanceNode(t, tc.batchAnswer, func(method string, params gjson.Result) string {
			first := params.Get("0")
			switch {
			case method == "eth_chainId":
				return `"result":"0x1"`
			case method == "eth_getBlockByNumber":
				hash := hashOf("a8")
				if tc.reorganises && first.Str != "latest" {
					hash = hashOf("b8")
				}
				return fmt.Sprintf(`"result":{"number":"0x8","hash":%q,"parentHash":%q}`, hash, hashOf("a7"))
			case params.Get("1.blockHash").Str == hashOf("a5") && tc.past != "":
				return tc.past
			case params.Get("1.blockHash").Str != hashOf("a5") && params.Get("1").Str != "0x8":
				return refusal(-32000, "unknown block")
			}
			return map[string]string{
				alice: cmp.Or(tc.coin, `"result":"0xff"`), bob: `"result":"0x0"`,
				fmt.Sprintf("%s0x70a08231%064s", contract(1), alice[2:]):         fmt.Sprintf(`"result":"0x%064x"`, 7),
				fmt.Sprintf("%s0x70a08231%064s", contract(2), alice[2:]):         refusal(3, "execution reverted"),
				fmt.Sprintf("%s0x70a08231%064s", contract(3), alice[2:]):         `"result":"0x"`,
				fmt.Sprintf("%s0x6352211e%064x", contract(1), 9):                 fmt.Sprintf(`"result":"0x%064s"`, alice[2:]),
				fmt.Sprintf("%s0x00fdd58e%064s%064x", contract(1), alice[2:], 9): fmt.Sprintf(`"result":"0x%064x"`, 3),
			}[first.Str+first.Get("to").Str+first.Get("data").Str]
		})
		got := lookUp(t, "evm", url, &source.Header{Height: 5, Hash: hashOf("a5")}, pairs...)
		if got != tc.want || tc.requests != 0 && requests.Load() != tc.requests {
			t.Errorf("%s, in %d requests:\ngot  %s\nwant %s", name, requests.Load(), got, tc.want)
		}
	}
}

func TestBitcoinBalances(t *testing.T) {
	t.Parallel()
	const (
		legacy  = "76a91462e907b15cbf27d5425399ebf6f0fb50ebb88f1888ac"
		segwit  = "0014751e76e8199196d454941c45d1b3a323f1433bd6"
		taproot = "512079be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798"
		outputs = `"unspents":[{"scriptPubKey":"` + legacy + `","amount":0.5},{"scriptPubKey":"` + taproot + `","amount":1e-8},` +
			`{"scriptPubKey":"` + legacy + `","amount":0.25}],"total_amount":0.75000001}`
		whole  = `"result":{"success":true,"height":9,"bestblock":"h9",` + outputs
		failed = "failed failed failed failed"
	)
	for name, tc := range map[string]struct {
		scans []string
		grows bool
		want  string
	}{
		"a scan":                   {[]string{whole}, true, "75000000@9 0@9 1@9 unsupported"},
		"after another's scan":     {[]string{refusal(-8, "Scan already in progress"), whole}, false, "75000000@9 0@9 1@9 unsupported"},
		"one that names no block":  {[]string{`"result":{"success":true,` + outputs}, false, "75000000@7 0@7 1@7 unsupported"},
		"and the chain grows":      {[]string{`"result":{"success":true,` + outputs}, true, failed},
		"one that is aborted":      {[]string{strings.Replace(whole, "true", "false", 1)}, false, failed},
		"one that loses an output": {[]string{strings.Replace(whole, "0.75", "0.95", 1)}, false, failed},
		"a node with no scan":      {[]string{""}, false, "unsupported unsupported unsupported unsupported"},
	} {
		height := 7
		url, _ := balanceNode(t, "", func(method string, params gjson.Result) string {
			switch {
			case method == "getblockcount":
				return fmt.Sprintf(`"result":%d`, height)
			case method == "getblockhash" && params.Get("0").Int() == 0:
				return `"result":"000000000019d6689c085ae165831e93"`
			case method == "getblockhash" && params.Get("0").Int() <= int64(height):
				return `"result":"h` + params.Get("0").Raw + `"`
			case method == "getblockhash":
				return refusal(-8, "Block height out of range")
			case params.Raw != fmt.Sprintf(`["start",["raw(%s)","raw(%s)","raw(%s)"]]`, legacy, segwit, taproot):
				return refusal(-5, "wrong descriptors")
			case tc.grows:
				height++
			}
			answer := tc.scans[0]
			tc.scans = tc.scans[1:]
			return answer
		})
		got := lookUp(t, "bitcoin", url, nil, "1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa slip44:0",
			"bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4 slip44:0",
			"bc1p0xlxvlhemja6c4dqv22uapctqupfhlxm9h8z3k2e72q4k9hcz7vqzk5jj0 slip44:0",
			"tb1qw508d6qejxtdg4y5r3zarvary0c5xw7kxpjzsx slip44:0")
		if got != tc.want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, tc.want)
		}
	}
}

func TestSolanaBalances(t *testing.T) {
	t.Parallel()
	const (
		owner, other = "4vJ9JU1bJJE96FWSJKvHsmmFADCg4gpZQff4P3bkLKi", "8qbHbw2BbbTHBW1sbeqakYXVKRQM8Ne7pLK7m6CVfeR"
		usdc, odd    = "EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v", "So11111111111111111111111111111111111111112"
		account      = `{"account":{"data":{"parsed":{"info":{"tokenAmount":{"amount":"18446744073709551615"}}}}}}`
	)
	url, _ := balanceNode(t, "", func(method string, params gjson.Result) string {
		switch method {
		case "getGenesisHash":
			return `"result":"5eykt4UsFv8P8NJdTREpY1vzqKqZKvdpKuc147dw2N9d"`
		case "getBlock":
			slot := params.Get("0").Int()
			return fmt.Sprintf(`"result":{"blockhash":"H%d","previousBlockhash":"P","parentSlot":1,"blockHeight":%d,"blockTime":5}`, slot, slot-10)
		case "getMultipleAccounts":
			return `"result":{"context":{"slot":20},"value":[{"lamports":5000,"data":["","base64"]},null]}`
		}
		return map[string]string{
			owner + usdc:  `"result":{"context":{"slot":21},"value":[` + account + "," + account + `]}`,
			other + usdc:  `"result":{"context":{"slot":20},"value":[]}`,
			owner + other: refusal(-32602, "Invalid param: could not find mint"),
			owner + odd:   `"result":{"context":{"slot":21},"value":[{"account":{"data":{}}}]}`,
			other + odd:   `"result":{"context":{"slot":21}}`,
		}[params.Get("0").Str+params.Get("1.mint").Str]
	})
	got := lookUp(t, "solana", url, nil, owner+" slip44:501", owner+" token:"+usdc, other+" slip44:501", other+" token:"+usdc,
		owner+" token:"+other, owner+" token:"+odd, other+" token:"+odd, alice+" slip44:501")
	if want := "5000@10 36893488147419103230@11 0@10 0@10 unsupported failed failed unsupported"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestTronBalances(t *testing.T) {
	t.Parallel()
	const (
		holder, holderHex = "TQhqRHgEonKEYqudomS8243o3bejg8dt1d", "41a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1"
		unused, usdt      = "TSG5MMxrio1h8wT7D4XGz4XuxJGXwPhZBj", "TR7NHqjeKQxGTCi8q8ZY4pL8otSzgjLj6t"
		amounts           = "4321@N 6@N 0@N 0@N 9@N unsupported"
	)
	for name, tc := range map[string]struct {
		api string
		// tips are the newest block's numbers in turn, and spending is by how much the token changes with each reading.
		tips     []int
		spending int
		want     string
	}{
		"at the solid block":      {"/walletsolidity", []int{5}, 0, strings.ReplaceAll(amounts, "N", "5")},
		"a block comes meanwhile": {"/walletsolidity", []int{5, 6}, 0, strings.ReplaceAll(amounts, "N", "6")},
		"the chain keeps moving":  {"/walletsolidity", []int{5, 6, 7, 8}, 0, "failed failed failed failed failed failed"},
		"with no solid block":     {"/wallet", []int{5, 5, 7}, 0, strings.ReplaceAll(amounts, "N", "7")},
		"and a pending payment":   {"/wallet", []int{5}, 1, "4321@5 6@5 0@5 0@5 failed unsupported"},
	} {
		tokens := 9
		url, _ := balanceNode(t, "", func(path string, body gjson.Result) string {
			switch route := strings.TrimPrefix(path, tc.api+"/"); {
			case body.Get("id_or_num").Str == "0":
				return `{"blockID":"00000000000000001ebf88508a03865c71d452e25f4d51194196a1d22b6653dc"}`
			case route == "getblock":
				number := tc.tips[0]
				tc.tips = tc.tips[min(1, len(tc.tips)-1):]
				return fmt.Sprintf(`{"blockID":"b%d","block_header":{"raw_data":{"number":%[1]d,"parentHash":"p"}}}`, number)
			case route == "getaccount" && body.Get("address").Str == holderHex:
				return `{"address":"` + holderHex + `","balance":1,"assetV2":[{"key":"1002000","value":6}],"frozenV2":[{},{"amount":20}],` +
					`"unfrozenV2":[{"unfreeze_amount":300}],"account_resource":{"delegated_frozenV2_balance_for_energy":4000}}`
			case route == "getaccount":
				return "{}"
			case route == "triggerconstantcontract" && body.Get("parameter").Str == fmt.Sprintf("%064s", holderHex[2:]):
				tokens -= tc.spending
				return fmt.Sprintf(`{"result":{"result":true},"constant_result":["%064x"]}`, tokens)
			case route == "triggerconstantcontract":
				return `{"result":{"code":"CONTRACT_VALIDATE_ERROR"}}`
			}
			return ""
		})
		got := lookUp(t, "tron", url, nil, holder+" slip44:195", holder+" trc10:1002000", holder+" trc10:1002001",
			unused+" slip44:195", holder+" trc20:"+usdt, unused+" trc20:"+holder)
		if got != tc.want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, tc.want)
		}
	}
}

func TestBalanceBudget(t *testing.T) {
	start := time.Now()
	var share budget
	share.earn(start, 15)
	if got := share.lookups(100); got != 0 {
		t.Errorf("15 calls pay for %d look-ups", got)
	}
	share.earn(start, 1e6)
	if got := share.lookups(1000); got != maxSavedCalls/callsPerLookup {
		t.Errorf("a backfill pays for %d look-ups", got)
	}

	for _, perSecond := range []float64{0.1, 5, 1000} {
		b, spent := budget{rate: &perSecond}, 0
		for second := range 1001 {
			b.earn(start.Add(time.Duration(second)*time.Second), 1e9)
			if lookups := b.lookups(2000); lookups > 0 {
				b.spend(int64(lookups + 2))
				spent += lookups + 2
			}
		}
		if most := 1000 * perSecond; float64(spent) > most || float64(spent) < 0.9*most {
			t.Errorf("at %v a second, %d calls in 1,000 seconds", perSecond, spent)
		}
	}
}

// balancesOn starts an indexer on a node that follows, and to which every address has 5 wei.
func balancesOn(t *testing.T, cfg Config) (*Indexer, *chainbell) {
	node, api := newNode(t, 1), newChainbell(t)
	node.script = times(-1, "eth_getBalance", "", result(`"0x5"`))
	api.wantsBalances = true
	cfg.RPCURLs = append(cfg.RPCURLs, node.url)
	ix, _ := api.run(t, cfg)
	return ix, api
}

func TestIdleChecksKeepToAQuarter(t *testing.T) {
	t.Parallel()
	ix, api := balancesOn(t, Config{})
	api.waitFor(t, "readings", func() bool { return len(api.readings) >= 20 })
	if live, balances := ix.nodes.calls(); balances > live/4+minRoundCalls {
		t.Errorf("%d calls for balances beside %d", balances, live)
	}
}

func TestRateOfZeroChecksOnlyOnRequest(t *testing.T) {
	t.Parallel()
	// The first node follows the chain but gives no balance, so the second is asked.
	_, api := balancesOn(t, Config{RPCURLs: []string{newNode(t, 1).url}, BalanceRate: new(0.0)})
	api.waitFor(t, "claims", func() bool { return api.claims >= 10 })
	api.update(func() {
		if len(api.readings) > 0 {
			t.Errorf("unasked readings: %+v", api.readings)
		}
		api.requested = 250
	})
	api.waitFor(t, "readings", func() bool { return len(api.readings) == 250 })
	want := ingest.BalanceReading{
		ChainGID: "eip155:31337", Address: alice, AssetGID: "eip155:31337/slip44:60", BlockHeight: 1, BlockHash: hashOf("a1"), Amount: "5",
	}
	if i := slices.IndexFunc(api.readings, func(r ingest.BalanceReading) bool { return r != want }); i >= 0 {
		t.Errorf("the reading %+v", api.readings[i])
	}
}

func TestAScanGathersClaimsAndRunsDaily(t *testing.T) {
	t.Parallel()
	var scans atomic.Int64
	url, _ := balanceNode(t, "", func(method string, _ gjson.Result) string {
		if method == "scantxoutset" {
			scans.Add(1)
		}
		return map[string]string{
			"getblockcount": `"result":0`,
			"getblockhash":  `"result":"0f9188f13cb7b2c71f2a335e3a4fc328"`,
			"scantxoutset":  `"result":{"success":true,"bestblock":"h","unspents":[],"total_amount":0}`,
		}[method]
	})
	api := newChainbell(t)
	api.wantsBalances = true
	api.lookup = &ingest.BalanceLookup{
		Address: "mipcBbFg9gMiCh81Kj8tqqdgoZub1ZJRfn", AssetGID: "bip122:0f9188f13cb7b2c71f2a335e3a4fc328/slip44:0",
	}
	ix := must(New(api.config(Config{Family: "bitcoin", RPCURLs: []string{url}})))
	defer ix.nodes.close()
	defer ix.apiHTTP.CloseIdleConnections()
	if err := ix.nameChain(t.Context(), ix.nodes.all[0]); err != nil {
		t.Fatal(err)
	}
	checker := &balanceChecker{Indexer: ix}
	expect := func(when string, wantScans int64, wantReadings int) {
		must(checker.pass(t.Context()))
		api.update(func() {
			if scans.Load() != wantScans || len(api.readings) != wantReadings {
				t.Errorf("%s: %d scans and %d readings", when, scans.Load(), len(api.readings))
			}
		})
	}
	expect("when it is due", 1, ingest.MaxBalanceLookups)
	expect("later that day", 1, ingest.MaxBalanceLookups)
	api.update(func() { api.requested = 2*ingest.MaxBalanceLookups + 1 })
	expect("on request", 2, 3*ingest.MaxBalanceLookups+1)
}
