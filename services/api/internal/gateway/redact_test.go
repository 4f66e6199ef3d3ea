package gateway

import (
	"net/url"
	"testing"
)

func TestRedact(t *testing.T) {
	const hosted = "https://eth-mainnet.node.example/v2/Zx9kQ2mPw7Lr4TbV1yHc?token=a%2Fb-secret"
	for name, tc := range map[string]struct{ url, reply, want string }{
		"escaped slashes": {hosted, `{"error":"see https:\/\/eth-mainnet.node.example\/v2\/Zx9kQ2mPw7Lr4TbV1yHc"}`, `{"error":"see https://****/v2/****"}`},
		"another case":    {hosted, `{"result":["ETH-MAINNET.NODE.EXAMPLE", 1.10]}`, `{"result":["****", 1.10]}`},
		"an escaped key":  {hosted, `{"result":{"\u005ax9kQ2mPw7Lr4TbV1yHc": 1}}`, `{"result":{"****": 1}}`},
		"a short value":   {hosted, `{"error":{"message":"bad a/b-secret, or a%2Fb-secret"}}`, `{"error":{"message":"bad ****, or ****"}}`},
		"credentials":     {"http://rpc:hunter2@btc:8332", `{"error":"hunter2 at btc:8332, cnBjOmh1bnRlcjI="}`, `{"error":"**** at ****, ****"}`},
		"a word in a result": {
			"http://geth:8545/eth", `[{"result":"Geth/v1.16 \u00e9"},{"error":{"message":"no method on geth"}}]`,
			`[{"result":"Geth/v1.16 \u00e9"},{"error":{"message":"no method on ****"}}]`,
		},
		"two values": {hosted, `{} {}`, ""},
		"cut short":  {hosted, `{"result":`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			u, err := url.Parse(tc.url)
			if err != nil {
				t.Fatal(err)
			}
			if got, err := newRedactor(u).redact([]byte(tc.reply)); string(got) != tc.want || (err != nil) != (tc.want == "") {
				t.Errorf("redact() = %s, %v; want %s", got, err, tc.want)
			}
		})
	}
}
