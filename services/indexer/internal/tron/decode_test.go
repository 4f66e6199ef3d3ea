package tron

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/chainbell/chainbell/services/indexer/internal/token"
	"github.com/chainbell/chainbell/services/internal/family"
	"github.com/chainbell/chainbell/test/recordings"
)

// These let the tables write @a for an address.
var expand, shorten = func() (_, _ *strings.Replacer) {
	long, short := []string{"TRANSFER", transferTopic}, []string{"tron:mainnet/", "", "slip44:195", "TRX", "_transfer", ""}
	for _, digit := range "abc" {
		account := strings.Repeat(string(digit), 2*addressBytes)
		raw, _ := hex.DecodeString(account)
		long, short = append(long, "@"+string(digit), "41"+account, "#"+string(digit), account), append(short, string(toAddress(raw)), "@"+string(digit))
	}
	return strings.NewReplacer(long...), strings.NewReplacer(short...)
}()

func summary(t testing.TB, kind, value string, info Info) string {
	var block Block
	if err := json.Unmarshal([]byte(expand.Replace(fmt.Sprintf(`{"blockID":"01","block_header":{"raw_data":{"number":%d}},"transactions":[{"txID":%q,"ret":[{"contractRet":"SUCCESS"}],`+
		`"raw_data":{"contract":[{"type":%q,"parameter":{"value":{"owner_address":"@a",%s}}}]}}]}`, info.BlockNumber, info.ID, kind, value))), &block); err != nil {
		t.Fatal(err)
	}
	decoded, err := Decode(new(family.ChainOf(family.TronMainnet)), &block, []Info{info})
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(decoded.Unclassified, " unread")
	for _, a := range decoded.Transactions[0].Item.Activity {
		if a.Direction == "in" || a.EntryKind == "fee" {
			got += fmt.Sprintf("; %s %s %s %s", a.Address, a.EntryKind, a.Delta.Base, a.AssetGID)
		}
	}
	return shorten.Replace(got)
}

func TestRecording(t *testing.T) {
	var infos []Info
	if err := json.Unmarshal(recordings.Read(t, "tron-67325788-info"), &infos); err != nil {
		t.Fatal(err)
	}
	if got := summary(t, "TriggerSmartContract", `"contract_address":"@c"`, infos[0]); !strings.HasSuffix(got, " token 160101 trc20:TR7NHqjeKQxGTCi8q8ZY4pL8otSzgjLj6t") {
		t.Errorf("the USDT transfer: %s", got)
	}
	// Of its eleven amounts, two are resources that stop being delegated, which pay nobody.
	if got := summary(t, "TriggerSmartContract", `"contract_address":"@c"`, infos[1]); strings.Count(got, "internal") != 9 || strings.Contains(got, "822994311610") {
		t.Errorf("the internal transfers: %s", got)
	}
}

func TestDecode(t *testing.T) {
	const (
		fee    = "0 unread; @a fee -7 TRX"
		call   = `"contract_address":"@c","call_value":3`
		trc20  = `"log":[{"address":"#c","topics":["TRANSFER","000000000000000000000000#a","0000000000000000000000@b"],"data":"000000000000000000000000000000000000000000000000000000000000000f"}]`
		payout = `"internal_transactions":[{"caller_address":"@c","transferTo_address":"@b","note":"63616c6c","callValueInfo":[{"callValue":2},{"tokenId":"1002000","callValue":4}]`
	)
	const wtrx = "TNUC9Qb1rRpS5CbWLmNMxXBjyFoydXjWFR"
	wrap := func(contract string) string {
		return fmt.Sprintf(`"log":[{"address":%q,"topics":[%q,"000000000000000000000000#b"],"data":"%064x"}]`, contract, token.WrapTopic, 15)
	}
	for name, tc := range map[string]struct{ kind, value, info, want string }{
		"TRX":              {"TransferContract", `"to_address":"@b","amount":5`, `"receipt":{}`, fee + "; @b native 5 TRX"},
		"TRC-10":           {"TransferAssetContract", `"to_address":"@b","amount":5,"asset_name":"31303032303030"`, `"receipt":{}`, fee + "; @b token 5 trc10:1002000"},
		"a TRC-10 by name": {"TransferAssetContract", `"to_address":"@b","amount":5,"asset_name":"545258"`, `"receipt":{}`, "1" + fee[1:]},
		"TRC-20":           {"TriggerSmartContract", `"contract_address":"@c"`, trc20, fee + "; @b token 15 trc20:@c"},
		"a call that pays out": {
			"TriggerSmartContract", call + `,"token_id":1002000,"call_token_value":1`, payout + `}]`,
			fee + "; @c native 3 TRX; @c token 1 trc10:1002000; @b internal 2 TRX; @b internal 4 trc10:1002000",
		},
		"a rejected payout":          {"TriggerSmartContract", call, payout + `,"rejected":true}]`, fee + "; @c native 3 TRX"},
		"a failed call":              {"TriggerSmartContract", call, `"receipt":{"result":"OUT_OF_ENERGY"},` + trc20 + "," + payout + `}]`, fee},
		"a new contract":             {"CreateSmartContract", `"new_contract":{"call_value":3}`, `"contract_address":"@c"`, fee + "; @c native 3 TRX"},
		"a delegation":               {"DelegateResourceContract", `"receiver_address":"@b","balance":5`, `"receipt":{}`, fee},
		"a kind that Tron adds":      {"NewContract", `"amount":5`, `"receipt":{}`, "1" + fee[1:]},
		"a contract's reward":        {"TriggerSmartContract", `"contract_address":"@c"`, `"internal_transactions":[{"note":"7769746864726177526577617264","callValueInfo":[{"callValue":2}]}]`, "1" + fee[1:]},
		"wrapping":                   {"TriggerSmartContract", `"contract_address":"@c"`, wrap(wtrx), fee + "; @b token 15 trc20:" + wtrx},
		"another contract's Deposit": {"TriggerSmartContract", `"contract_address":"@c"`, wrap("#c"), fee},
		"a trade":                    {"ExchangeTransactionContract", `"token_id":"5f","quant":5`, `"receipt":{}`, "1" + fee[1:]},
	} {
		var info Info
		if err := json.Unmarshal([]byte(expand.Replace(`{"id":"02","blockNumber":1,"fee":7,`+tc.info+`}`)), &info); err != nil {
			t.Fatal(name, err)
		}
		if got := summary(t, tc.kind, tc.value, info); got != tc.want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, tc.want)
		}
	}
}

func TestMemo(t *testing.T) {
	for note, want := range map[string]string{"6f726465722037": "order 7", "": "", "00ff": "", "6f7": ""} {
		var block Block
		answer := expand.Replace(`{"blockID":"01","transactions":[{"txID":"02","raw_data":{"data":"` + note + `","contract":[` +
			`{"type":"TransferContract","parameter":{"value":{"owner_address":"@a","to_address":"@b","amount":5}}}]}}]}`)
		if err := json.Unmarshal([]byte(answer), &block); err != nil {
			t.Fatal(err)
		}
		decoded, err := Decode(new(family.ChainOf(family.TronMainnet)), &block, []Info{{ID: "02"}})
		if err != nil || decoded.Transactions[0].Item.Details.Memo != want {
			t.Errorf("the note %q gives %+v, %v", note, decoded.Transactions, err)
		}
	}
}

func TestOnlyTheChainsOwnResultFailsATransfer(t *testing.T) {
	for results, want := range map[string]bool{
		`{"ret":"FAILED","contractRet":"SUCCESS"}`:           true,
		`{"contractRet":"SUCCESS"},{"contractRet":"REVERT"}`: true,
		`{"contractRet":"REVERT"}`:                           false,
	} {
		var block Block
		answer := expand.Replace(`{"blockID":"01","transactions":[{"txID":"02","ret":[` + results + `],"raw_data":{"contract":[` +
			`{"type":"TransferContract","parameter":{"value":{"owner_address":"@a","to_address":"@b","amount":5}}}]}}]}`)
		if err := json.Unmarshal([]byte(answer), &block); err != nil {
			t.Fatal(err)
		}
		decoded, err := Decode(new(family.ChainOf(family.TronMainnet)), &block, []Info{{ID: "02"}})
		if err != nil || decoded.Transactions[0].Item.Details.IsSuccess != want {
			t.Errorf("the results %s give %+v, %v", results, decoded.Transactions, err)
		}
	}
}
