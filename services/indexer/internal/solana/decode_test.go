package solana

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/services/internal/family"
	"github.com/chainbell/chainbell/test/recordings"
)

const mainnet = family.SolanaMainnet

// Each transaction's entries must add up to its balances after less before, as another parser reads them.
func TestRecordingsBalance(t *testing.T) {
	blocks := gjson.ParseBytes(recordings.Read(t, "solana-blocks")).Map()
	blocks["whole"] = gjson.ParseBytes(recordings.Read(t, "solana-254170887"))
	for name, recorded := range blocks {
		var block Block
		if err := json.Unmarshal([]byte(recorded.Raw), &block); err != nil {
			t.Fatal(name, err)
		}
		decoded, err := Decode(mainnet, *block.ParentSlot+1, &block)
		if err != nil {
			t.Fatal(name, err)
		}
		got := map[string]map[string]int64{}
		for _, tx := range decoded.Transactions {
			got[tx.Item.TxID] = map[string]int64{}
			for _, entry := range tx.Item.Activity {
				delta, _ := strconv.ParseInt(entry.Delta.Base, 10, 64)
				got[tx.Item.TxID][entry.Address+strings.TrimPrefix(entry.AssetGID, mainnet)] += delta
			}
		}

		var failed, fees, votes int64
		for i, tx := range recorded.Get("transactions").Array() {
			keys, _ := block.Transactions[i].accounts()
			want := map[string]int64{}
			for side, sign := range map[string]int64{"pre": -1, "post": 1} {
				for account, balance := range tx.Get("meta." + side + "Balances").Array() {
					want[string(keys[account])+"/slip44:501"] += sign * balance.Int()
				}
				for _, balance := range tx.Get("meta." + side + "TokenBalances").Array() {
					owner := balance.Get("owner").Str
					if owner == "" {
						owner = string(keys[balance.Get("accountIndex").Int()])
					}
					want[owner+"/token:"+balance.Get("mint").Str] += sign * int64(balance.Get("uiTokenAmount.amount").Uint())
				}
			}
			fees += tx.Get("meta.fee").Int()
			if tx.Get("meta.err").Type != gjson.Null {
				failed++
			}
			entries, published := got[block.Transactions[i].Body.Signatures[0]]
			isZero := func(_ string, delta int64) bool { return delta == 0 }
			maps.DeleteFunc(want, isZero)
			maps.DeleteFunc(entries, isZero)
			if isVote := strings.HasPrefix(tx.Get("meta.logMessages.0").Str, "Program "+voteProgram); isVote && !published {
				votes++
			} else if isVote || !maps.Equal(entries, want) {
				t.Errorf("%s, transaction %d: %v; want %v", name, i, entries, want)
			}
		}
		if got := fmt.Sprint(decoded.Height, int(votes)+len(decoded.Transactions), failed, fees); name == "whole" && got != "234724352 602 305 33813246" {
			t.Errorf("the whole block: %s", got)
		}
	}
}

func TestDecode(t *testing.T) {
	token := func(account int, owner string, amount int) string {
		return fmt.Sprintf(`{"accountIndex":%d,"mint":"M","owner":%q,"uiTokenAmount":{"amount":"%d","decimals":2}}`, account, owner, amount)
	}
	wrapped := func(account int, owner string, amount int) string {
		return strings.Replace(token(account, owner, amount), `"M"`, strconv.Quote(wrappedMint), 1)
	}
	const paysFee, vote = `"postBalances":[95,10,10]`, `{"programId":"` + voteProgram + `","parsed":{"type":"x"}}`
	for name, tc := range map[string]struct{ calls, meta, want string }{
		"a vote":                   {vote, paysFee, ""},
		"a validator's withdrawal": {vote, `"postBalances":[95,3,17]`, `true ""; A fee -0.000000005; B native -0.000000007; C native 0.000000007`},
		"a failure":                {"", paysFee + `,"err":{"InstructionError":[0,"x"]}`, `false ""; A fee -0.000000005`},
		"memos": {
			`{"programId":"` + memoPrograms[1] + `","parsed":"order 7"}`,
			paysFee + `,"innerInstructions":[{"instructions":[{"programId":"` + memoPrograms[0] + `","data":"ZiCa"}]}]`, `true "order 7; abc"; A fee -0.000000005`,
		},
		"between one owner's accounts": {
			"", paysFee + `,"preTokenBalances":[` + token(1, "O", 9) + `],"postTokenBalances":[` + token(1, "O", 4) + "," + token(2, "O", 5) + `]`, `true ""; A fee -0.000000005`,
		},
		"an account changes owner": {
			"", paysFee + `,"preTokenBalances":[` + token(1, "O", 9) + `],"postTokenBalances":[` + token(1, "P", 9) + `]`,
			`true ""; A fee -0.000000005; O token -0.09; P token 0.09`,
		},
		"no balances before": {"", paysFee + `,"preTokenBalances":null,"postTokenBalances":[` + token(1, "P", 9) + `]`, "error"},
		"an account that is opened": {
			"", paysFee + `,"preTokenBalances":[],"postTokenBalances":[` + token(1, "P", 9) + `]`, `true ""; A fee -0.000000005; P token 0.09`,
		},
		"a balance with no amount": {
			"", paysFee + `,"preTokenBalances":[{"accountIndex":1,"mint":"M","owner":"P"}],"postTokenBalances":[` + token(1, "P", 9) + `]`, "error",
		},
		"closing one's own account": {
			"", `"postBalances":[105,0,10],"preTokenBalances":[` + token(1, "A", 0) + `],"postTokenBalances":[]`,
			`true ""; A fee -0.000000005; A native 0.00000001 converted; B native -0.00000001`,
		},
		"closing it, and being paid": {
			"", `"postBalances":[108,0,7],"preTokenBalances":[` + token(1, "A", 0) + `],"postTokenBalances":[]`,
			`true ""; A fee -0.000000005; A native 0.000000003; B native -0.00000001; C native -0.000000003; A native 0.00000001 converted`,
		},
		"the rent of another's account": {
			"", `"postBalances":[95,0,20],"preTokenBalances":[` + token(1, "A", 0) + `],"postTokenBalances":[]`,
			`true ""; A fee -0.000000005; B native -0.00000001; C native 0.00000001`,
		},
		"wrapping": {
			"", `"postBalances":[88,17,10],"preTokenBalances":[` + wrapped(1, "A", 0) + `],"postTokenBalances":[` + wrapped(1, "A", 7) + `]`,
			`true ""; A fee -0.000000005; A native -0.000000007; B native 0.000000007; A token 0.07 converted`,
		},
		"wrapping for another": {
			"", `"postBalances":[88,17,10],"preTokenBalances":[` + wrapped(1, "C", 0) + `],"postTokenBalances":[` + wrapped(1, "C", 7) + `]`,
			`true ""; A fee -0.000000005; A native -0.000000007; B native 0.000000007; C token 0.07`,
		},
		"unwrapping": {
			"", `"postBalances":[105,0,10],"preTokenBalances":[` + wrapped(1, "A", 7) + `],"postTokenBalances":[]`,
			`true ""; A fee -0.000000005; A native 0.00000001 converted; B native -0.00000001; A token -0.07`,
		},
		"balances that don't match": {"", `"postBalances":[95]`, "error"},
	} {
		var block Block
		if err := json.Unmarshal([]byte(`{"blockhash":"H","blockHeight":1,"transactions":[{"transaction":{"signatures":["S"],"message":{"accountKeys":[{"pubkey":"A"},"B","C"],`+
			`"instructions":[`+tc.calls+`]}},"meta":{"fee":5,"preBalances":[100,10,10],`+tc.meta+`}}]}`), &block); err != nil {
			t.Fatal(name, err)
		}
		got := ""
		decoded, err := Decode(mainnet, 1, &block)
		if err != nil {
			got = "error"
		}
		for _, tx := range decoded.Transactions {
			got = fmt.Sprintf("%t %q", tx.Item.Details.IsSuccess, tx.Item.Details.Memo)
			for _, a := range tx.Item.Activity {
				got += fmt.Sprintf("; %s %s %s", a.Address, strings.TrimSuffix(a.EntryKind, "_transfer"), a.Delta.Formatted)
				if a.IsConversion {
					got += " converted"
				}
			}
		}
		if got != tc.want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, tc.want)
		}
	}
}

func FuzzWire(f *testing.F) {
	f.Add([]byte("\x01" + strings.Repeat("s", 64) + "\x80\x01\x00\x00\x01" + strings.Repeat("k", 64) + "\x01\x00\x01\x00\x02hi"))
	f.Fuzz(func(t *testing.T, wire []byte) {
		var b body
		if b.readWire(wire) == nil && (len(b.Signatures) != 1 || len(b.Message.Keys) > len(wire)/32) {
			t.Errorf("read %+v", b)
		}
	})
}
