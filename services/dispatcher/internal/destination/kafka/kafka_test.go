package kafka

import "testing"

func TestKeys(t *testing.T) {
	const mixed, lower = "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48", "0xa0b86991c6218b36c1d19d4a2e9eb0ce3606eb48"
	for body, want := range map[string]string{
		`{"item":{"chain_gid":"eip155:1","txid":"0x1","activity":[{"address":"` + mixed + `"},{"address":"0xb"}]}}`: lower,
		`{"item":{"chain_gid":"eip155:1","txid":"0x1","activity":[]}}`:                                              "0x1",
		`{"deposit":{"chain_gid":"eip155:1","txid":"0x1","address":"` + mixed + `"}}`:                               lower,
		`{"event":{"entityId":"invoice-7","data":{"address":"0xb"}}}`:                                               "invoice-7",
	} {
		if got := keyOf([]byte(body)); got != want {
			t.Errorf("the key of %s is %q, want %q", body, got, want)
		}
	}
}
