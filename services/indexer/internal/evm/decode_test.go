package evm

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

var (
	mainnet = NewChain(1)
	// expand lets the tables write @a for an address and #a for a word.
	expand = func() *strings.Replacer {
		pairs := []string{"TRANSFER", fmt.Sprintf("0x%x", transferTopic), "APPROVAL", fmt.Sprintf("0x%x", approvalTopic),
			"SINGLE", fmt.Sprintf("0x%x", transferSingleTopic), "BATCH", fmt.Sprintf("0x%x", transferBatchTopic)}
		for _, digit := range "01279abcCd" {
			pairs = append(pairs, "@"+string(digit), fmt.Sprintf("0x%039d%c", 0, digit), "#"+string(digit), fmt.Sprintf("%063d%c", 0, digit))
		}
		return strings.NewReplacer(pairs...)
	}()
	shorten = strings.NewReplacer("0x"+strings.Repeat("0", 39), "@", "eip155:1/slip44:60", "ETH", "eip155:1/erc20:", "", "eip155:1/", "")
)

func parse[T any](t *testing.T, fields string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte("{"+expand.Replace(fields)+"}"), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

func decodeOne(chain Chain, tx Executed) source.Block {
	return chain.Decode(Block{}, []Executed{tx}, map[string]ingest.Token{chain.tokenGID(Address(expand.Replace("@d"))): {Decimals: 8}})
}

func summary(tx source.Transaction) string {
	var lines []string
	for _, a := range tx.Item.Activity {
		lines = append(lines, fmt.Sprintf("%s %s %s %s", a.Address, a.Direction, a.Delta.Base, a.AssetGID))
	}
	for _, e := range tx.Item.Details.Events {
		lines = append(lines, fmt.Sprintf("%d:%s %s>%s %s", e.Index, e.Kind, e.FromAddress, e.ToAddress, e.Amount.Base))
	}
	return shorten.Replace(strings.Join(lines, "; "))
}

func TestMined(t *testing.T) {
	const (
		call     = `"from":"@a","to":"@c","value":"0x0"`
		pays     = `"from":"@a","to":"@b","value":"0x9"`
		ok       = `"status":"0x1"`
		transfer = `{"address":"@C","topics":["TRANSFER","0x#a","0x#b"],"data":"0x#7"}`
		fee      = "@a out -6 ETH"
		ether    = fee + "; @a out -9 ETH; @b in 9 ETH; 0:transfer @a>@b 9"
		token    = fee + "; @a out -7 @c; @b in 7 @c; 0:transfer @a>@b 7"
	)
	logs := func(list string) string { return ok + `,"logs":[` + list + `]` }
	for name, tc := range map[string]struct{ tx, receipt, want string }{
		"ether":                      {pays, ok, ether},
		"a call with no value":       {call, ok, fee},
		"a revert moves only a fee":  {pays, `"status":"0x0","logs":[` + transfer + `]`, fee},
		"no status before Byzantium": {pays, `"root":"0x#0"`, ether},
		"a contract made with value": {`"from":"@a","to":null,"value":"0x9"`, ok + `,"contractAddress":"@b"`, ether},
		"a token, in lower case":     {call, logs(transfer), token},
		"zero to oneself": {
			call, logs(`{"address":"@c","topics":["TRANSFER","0x#a","0x#a"],"data":"0x#0"}`),
			fee + "; @a out 0 @c; @a in 0 @c; 0:transfer @a>@a 0",
		},
		"an approval moves nothing and comes last": {
			call, logs(`{"address":"@c","topics":["APPROVAL","0x#a","0x#b"],"data":"0x#7"},` + transfer), token + "; 1:approval @a>@b 7",
		},
		"ERC-721": {call, logs(`{"address":"@c","topics":["TRANSFER","0x#a","0x#b","0x#7"],"data":"0x"}`), fee + "; @a out -1 erc721:@c/7; @b in 1 erc721:@c/7; 0:transfer @a>@b 1"},
		"ERC-1155": {
			call, logs(`{"address":"@c","topics":["SINGLE","0x#1","0x#a","0x#b"],"data":"0x#7#2"}`),
			fee + "; @a out -2 erc1155:@c/7; @b in 2 erc1155:@c/7; 0:transfer @a>@b 2",
		},
		"a batch": {
			call, logs(fmt.Sprintf(`{"address":"@c","topics":["BATCH","0x#1","0x#a","0x#b"],"data":"0x%064x%064x#2#7#9#2#1#2"}`, 64, 160)),
			fee + "; @a out -1 erc1155:@c/7; @b in 1 erc1155:@c/7; @a out -2 erc1155:@c/9; @b in 2 erc1155:@c/9; 0:transfer @a>@b 1; 1:transfer @a>@b 2",
		},
		"a batch that overruns":      {call, logs(fmt.Sprintf(`{"address":"@c","topics":["BATCH","0x#1","0x#a","0x#b"],"data":"0x%064x%064x#9#7"}`, 64, 64)), fee},
		"an old token with decimals": {call, logs(`{"address":"@d","topics":["TRANSFER"],"data":"0x#a#b#7"}`), strings.ReplaceAll(token, "@c", "@d")},
		"a topic that is no address": {call, logs(`{"address":"@c","topics":["TRANSFER","0x#a","TRANSFER"],"data":"0x#7"}`), fee},
		"no indexed names":           {call, logs(`{"address":"@c","topics":["TRANSFER"],"data":"0x#a#b#7"}`), fee},
		"no amount":                  {call, logs(`{"address":"@c","topics":["TRANSFER","0x#a","0x#b"],"data":"0x07"}`), fee},
		"no topics":                  {call, logs(`{"address":"@c","topics":[],"data":"0x#7"}`), fee},
		"a removed log":              {call, logs(strings.Replace(transfer, "{", `{"removed":true,`, 1)), fee},
		"a failed deposit still mints": {
			pays + `,"type":"0x7e","mint":"0x8"`, `"status":"0x0","effectiveGasPrice":"0x0"`,
			"@a out 0 ETH; @0 out -8 ETH; @a in 8 ETH; 0:transfer @0>@a 8",
		},
		"a system transaction with no sender": {`"type":"0x7f"`, ok, "@0 out -6 ETH"},
	} {
		t.Run(name, func(t *testing.T) {
			receipt := parse[Receipt](t, `"gasUsed":"0x2","effectiveGasPrice":"0x3",`+tc.receipt)
			if got := summary(decodeOne(mainnet, Executed{Transaction: parse[Transaction](t, tc.tx), Receipt: receipt}).Transactions[0]); got != tc.want {
				t.Errorf("got  %s\nwant %s", got, tc.want)
			}
		})
	}
}

func TestFee(t *testing.T) {
	for receipt, want := range map[string]int64{
		`"effectiveGasPrice":"0x3"`: 30,
		`"effectiveGasPrice":null`:  50,
		`"effectiveGasPrice":"0x0"`: 0,
		`"effectiveGasPrice":"0x3","blobGasUsed":"0x64","blobGasPrice":"0x2"`:                                  230,
		`"effectiveGasPrice":"0x3","l1Fee":"0x7","l1FeeScalar":"0.684"`:                                        37,
		`"effectiveGasPrice":"0x3","gasUsedForL1":"0x4"`:                                                       30,
		`"effectiveGasPrice":"0x3","operatorFeeScalar":"0x1e8480","operatorFeeConstant":"0x1"`:                 51,
		`"effectiveGasPrice":"0x3","operatorFeeScalar":"0x2","daFootprintGasScalar":"0x0","blobGasUsed":"0x9"`: 2030,
	} {
		if got := fee(parse[Transaction](t, `"gasPrice":"0x5"`), parse[Receipt](t, `"gasUsed":"0xa",`+receipt)); got.Int64() != want {
			t.Errorf("fee(%s) = %s; want %d", receipt, got, want)
		}
	}
}

func TestPending(t *testing.T) {
	for name, tc := range map[string]struct {
		tx, want string
		mayBeNFT bool
	}{
		"ether":          {`"to":"@b","value":"0x9","input":"0x"`, "@a out -9 ETH; @b in 9 ETH; 0:transfer @a>@b 9", false},
		"a new contract": {`"value":"0x9","input":"0xa9059cbb#b#7"`, "@a out -9 ETH; 0:transfer @a> 9", false},
		"transfer":       {`"to":"@c","input":"0xa9059cbb#b#7"`, "@a out -7 @c; @b in 7 @c; 0:transfer @a>@b 7", false},
		"transferFrom":   {`"to":"@c","input":"0x23b872dd#b#a#7"`, "@b out -7 @c; @a in 7 @c; 0:transfer @b>@a 7", true},
		"a cut call":     {`"to":"@c","input":"0xa9059cbb#b"`, "", false},
		"approve":        {`"to":"@c","input":"0x095ea7b3#b#7"`, "", false},
	} {
		t.Run(name, func(t *testing.T) {
			got, mayBeNFT := mainnet.Pending(parse[Transaction](t, `"from":"@a",`+tc.tx), time.Now())
			if summary(got) != tc.want || mayBeNFT != tc.mayBeNFT || got.Item.Details.Block != nil {
				t.Errorf("Pending() = %s, %t; want %s", summary(got), mayBeNFT, tc.want)
			}
		})
	}
}

func TestMalformedFieldsAreRefused(t *testing.T) {
	for _, fields := range []string{
		`"gasUsed":"12"`, `"gasUsed":"0x-1"`, `"gasUsed":"0x10000000000000000"`, `"l1Fee":"0x1#0"`,
		`"contractAddress":"0x12"`, `"blockHash":"@a"`, `"logs":[{"data":"0xzz"}]`,
	} {
		if json.Unmarshal([]byte("{"+expand.Replace(fields)+"}"), new(Receipt)) == nil {
			t.Errorf("%s was accepted", fields)
		}
	}
}

// Whatever a node sends either fails to parse or makes a record that Chainbell takes, and whose transfers balance.
func FuzzDecode(f *testing.F) {
	f.Add(expand.Replace(`{"hash":"0x#a","from":"@a","to":"@c","value":"0x9","mint":"0x1","timestamp":"0x1","status":"0x1",` +
		`"gasUsed":"0x2","gasPrice":"0x3","logs":[{"address":"@c","topics":["TRANSFER","0x#a","0x#b"],"data":"0x#7"}]}`))
	f.Add(expand.Replace(`{"feeCurrency":"@c","logs":[{"address":"@c","topics":["BATCH","0x#1","0x#a","0x#b"],"data":"0x#0#0"}]}`))
	f.Add(expand.Replace(`{"to":"@c","input":"0x23b872dd#b#a#7","timestamp":"0xffffffffffffffff"}`))
	address, decimal := regexp.MustCompile(`^0x[0-9a-f]{40}$`), regexp.MustCompile(`^(-?(0|[1-9]\d*)\.(0|\d*[1-9]))?$`)
	f.Fuzz(func(t *testing.T, text string) {
		var (
			header  Header
			tx      Transaction
			receipt Receipt
		)
		if data := []byte(text); errors.Join(json.Unmarshal(data, &header), json.Unmarshal(data, &tx), json.Unmarshal(data, &receipt)) != nil {
			t.Skip()
		}
		pending, _ := mainnet.Pending(tx, time.Now())
		records := []source.Transaction{pending, mainnet.Decode(Block{Header: header}, []Executed{{Transaction: tx, Receipt: receipt}}, nil).Transactions[0]}
		for i := range records {
			records[i].Describe(mainnet.native.GID, map[string]ingest.Token{mainnet.tokenGID(tx.To): {Symbol: "T", Decimals: 6}})
		}
		if _, err := json.Marshal(records); err != nil {
			t.Fatal(err)
		}
		for _, record := range records {
			balance := new(big.Int)
			for _, a := range record.Item.Activity {
				delta, ok := new(big.Int).SetString(a.Delta.Base, 10)
				if !ok || !address.MatchString(a.Address) || !decimal.MatchString(a.Delta.Formatted) ||
					(delta.Sign() != 0 && (delta.Sign() < 0) != (a.Direction == "out")) {
					t.Fatalf("entry %+v", a)
				}
				if a.EntryKind != "fee" {
					balance.Add(balance, delta)
				}
			}
			toNobody := slices.ContainsFunc(record.Item.Details.Events, func(e ingest.TransactionEvent) bool { return e.ToAddress == "" })
			if balance.Sign() != 0 && !toNobody {
				t.Fatalf("transfers are off by %s: %s", balance, summary(record))
			}
		}
	})
}

func TestNonceAndMemo(t *testing.T) {
	const pays = `"to":"@b","value":"0x9",`
	input := func(text string) string { return fmt.Sprintf(`"input":"0x%x"`, text) }
	for name, tc := range map[string]struct{ tx, nonce, memo string }{
		"the first nonce":         {`"nonce":"0x0"`, "0", ""},
		"a nonce as a number":     {`"nonce":17`, "17", ""},
		"no nonce":                {`"nonce":null`, "null", ""},
		"a nonce over 64 bits":    {`"nonce":"0x10000000000000001"`, "null", ""},
		"the ordinary sequence":   {`"nonce":"0x11","nonceKey":"0x0"`, "17", ""},
		"another sequence":        {`"nonce":"0x11","nonceKey":"0x10"`, "null", ""},
		"text":                    {pays + input("order 7, café"), "null", "order 7, café"},
		"a call":                  {pays + `"input":"0xd0e30db0"`, "null", ""},
		"a call with arguments":   {pays + `"input":"0x61626364#7"`, "null", ""},
		"text that pays nothing":  {`"to":"@b",` + input("hello"), "null", ""},
		"text that is too long":   {pays + input(strings.Repeat("a", 5000)), "null", ""},
		"an input that isn't hex": {pays + `"input":"0x616"`, "null", ""},
	} {
		tx := parse[Transaction](t, `"from":"@a",`+tc.tx)
		pending, _ := mainnet.Pending(tx, time.Now())
		for _, record := range []source.Transaction{pending, decodeOne(mainnet, Executed{Transaction: tx}).Transactions[0]} {
			nonce, _ := json.Marshal(record.Item.Details.Nonce)
			if string(nonce) != tc.nonce || record.Item.Details.Memo != tc.memo {
				t.Errorf("%s: nonce %s and memo %q", name, nonce, record.Item.Details.Memo)
			}
		}
	}
}

func TestSponsoredSenderHasAnEntry(t *testing.T) {
	tx := Executed{
		Transaction: parse[Transaction](t, `"from":"@a","to":"@c","nonce":"0x1","feePayer":"@b"`),
		Receipt:     parse[Receipt](t, `"status":"0x1","gasUsed":"0x2","effectiveGasPrice":"0x3"`),
	}
	if got := summary(decodeOne(mainnet, tx).Transactions[0]); got != "@b out -6 ETH; @a out 0 ETH" {
		t.Error(got)
	}
}
