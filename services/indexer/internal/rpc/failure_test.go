package rpc

import (
	"net/url"
	"testing"
)

func TestClassify(t *testing.T) {
	for _, tc := range []struct {
		status, code int
		message      string
		want         reason
	}{
		{429, 0, "", rateLimited},
		{200, 429, "Your app has exceeded its compute units per second capacity", rateLimited},
		{200, -32005, "limit exceeded", rateLimited},
		{200, -32007, "100/second request limit reached", rateLimited},
		{200, -32012, "credits limited to 6000/sec", rateLimited},
		{503, -32016, "over Rate Limit", rateLimited},
		{200, 0, "request rate exceeded the allowed_rps(3), and the query server is suspended for 5 s", rateLimited},
		{403, 0, "The key exceeds the frequency limit(15)", rateLimited},
		{503, 0, "class java.lang.IllegalAccessException : lack of computing resources", rateLimited},
		{200, 3, "execution reverted: too many requests", reverted},
		{200, -32000, "invalid opcode: INVALID", reverted},
		{200, -32003, "out of gas", reverted},
		{200, -32015, "VM execution error.", reverted},
		{200, -32601, "Method not found", refused},
		{200, -32000, "header not found", refused},
		{401, 0, "", refused},
		{502, 0, "", unavailable},
		{500, -5, "No such mempool or blockchain transaction", refused},
		{500, -32601, "Method not found", refused},
		{500, -32603, "internal error", unavailable},
		{200, -32005, "Node is behind by 120 slots", unavailable},
		{200, -32015, "Transaction version (2) is not supported by the requesting client", refused},
	} {
		if got := classify(tc.status, tc.code, tc.message); got != tc.want {
			t.Errorf("classify(%d, %d, %q) = %s; want %s", tc.status, tc.code, tc.message, got, tc.want)
		}
	}
}

func TestRedactor(t *testing.T) {
	u, err := url.Parse("https://user1:p%40ss1@key0.node.invalid:8443/v2/key1/key1key2?apikey=a%2Bb3&key4")
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"see " + u.String():                      "see [redacted]",
		"lookup key0.node.invalid: no such host": "lookup [redacted]: no such host",
		"key0 key1key2 key4":                     "[redacted] [redacted] [redacted]",
		"user1:p@ss1 a+b3 a%2Bb3":                "[redacted]:[redacted] [redacted] [redacted]",
		"v2 is not secret":                       "v2 is not secret",
	} {
		if got := newRedactor(u).Replace(text); got != want {
			t.Errorf("Replace(%q) = %q; want %q", text, got, want)
		}
	}
}

func TestLabelHoldsNoKey(t *testing.T) {
	for raw, want := range map[string]string{
		"http://me:key@127.0.0.1:8332/key":    "127.0.0.1:8332",
		"http://geth:8545":                    "geth:8545",
		"https://key.eth.node.invalid/v2/key": "*.node.invalid",
		"https://node.invalid?key=1":          "*.invalid",
	} {
		u, err := url.Parse(raw)
		if err != nil || label(u) != want {
			t.Errorf("label(%s) = %q, %v; want %q", raw, label(u), err, want)
		}
	}
}
