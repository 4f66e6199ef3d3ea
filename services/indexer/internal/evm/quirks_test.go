package evm

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/chainbell/chainbell/services/indexer/internal/rpc"
	"github.com/chainbell/chainbell/services/indexer/internal/token"
)

// told decodes one transaction that used 6 gas at 10^12 each, and lists its fee, its gains and what was not understood.
func told(t *testing.T, id uint64, tx, receipt, trace string) string {
	chain := NewChain(id)
	executed := Executed{
		Transaction: parse[Transaction](t, `"from":"@a",`+tx),
		Receipt:     parse[Receipt](t, `"gasUsed":"0x6","effectiveGasPrice":"0xe8d4a51000",`+receipt),
	}
	if trace != "" {
		traces, err := fromCallTracer(Block{}, []callTrace{parse[callTrace](t, `"txHash":"0x#1","result":{"type":"CALL",`+trace+`}`)})
		if err != nil {
			t.Fatal(err)
		}
		executed.Trace = traces[Hash(expand.Replace("0x#1"))]
	}
	block := decodeOne(chain, executed)
	var lines []string
	for _, a := range block.Transactions[0].Item.Activity {
		if a.Direction == "in" && a.Address != string(zeroAddress) || a.EntryKind == "fee" || a.AssetGID == chain.listed.Wrapped.GID && a.Address != string(zeroAddress) {
			asset := map[string]string{chain.native.GID: "coin", chain.listed.Wrapped.GID: "wrapped"}[a.AssetGID]
			if asset == "" {
				asset = strings.TrimPrefix(a.AssetGID, chain.tokenPrefix())
			}
			lines = append(lines, fmt.Sprint(a.Address, " ", strings.TrimSuffix(a.EntryKind, "_transfer"), " ", a.Delta.Base, " ", asset))
		}
	}
	if block.Unclassified > 0 {
		lines = append(lines, fmt.Sprint(block.Unclassified, " unread"))
	}
	return shorten.Replace(strings.Join(lines, "; "))
}

const (
	succeeded, failed = `"status":"0x1"`, `"status":"0x0"`
	gasFee            = "@a fee -6000000000000 coin"
)

func transferLog(contract Address, from, to string, amount int) string {
	return fmt.Sprintf(`{"address":%q,"topics":["TRANSFER","0x%064s","0x%064s"],"data":"0x%064x"}`, contract, from, to, amount)
}

func withLogs(status string, logs ...string) string {
	return status + `,"logs":[` + strings.Join(logs, ",") + `]`
}

func TestArbitrum(t *testing.T) {
	transfer := func(purpose, from, to string, amount int) string {
		return strings.ReplaceAll(fmt.Sprintf(`{"purpose":%q,"from":%q,"to":%q,"value":"%#x"}`, purpose, from, to, amount), `""`, "null")
	}
	around := func(before, after []string) string {
		return `"beforeEVMTransfers":[` + strings.Join(before, ",") + `],"afterEVMTransfers":[` + strings.Join(after, ",") + `]`
	}
	const retry, submit = `"type":"0x68","to":"@c","value":"0x9"`, `"type":"0x69","to":"@c"`
	const submission = `"calls":[{"type":"INVALID","from":"@0","to":"@a","value":"0x9"},{"type":"INVALID","from":"@a","to":"@b","value":"0x2"}]`
	buy, refund := transfer("feePayment", "@a", "", 7), transfer("refund", "@d", "@b", 3)
	prepare := []string{transfer("escrow", "@7", "@a", 9), transfer("prepaid", "", "@a", 7), buy}
	for name, tc := range map[string]struct{ tx, status, trace, want string }{
		"gas is one fee": {
			`"to":"@c"`, succeeded, around([]string{buy}, []string{transfer("gasRefund", "", "@a", 1), transfer("feeCollection", "", "@d", 6)}), gasFee,
		},
		"a discount on gas is no deposit": {`"to":"@c"`, succeeded, around(nil, []string{transfer("refund", "@d", "@a", 1e12)}), "@a fee -5000000000000 coin"},
		"a deposit is minted once": {
			`"type":"0x64","to":"@b","value":"0x9"`, succeeded, around([]string{transfer("deposit", "", "@a", 9)}, nil),
			gasFee + "; @a native 9 coin; @b native 9 coin",
		},
		"a retry's refund": {
			retry, succeeded, around(prepare, []string{transfer("undoRefund", "@a", "", 1), refund}),
			"@a fee 0 coin; @a native 9 coin; @c native 9 coin; @b internal 3 coin",
		},
		"a failed retry's refund": {
			retry, failed, `"error":"execution reverted",` + around(prepare, []string{refund, transfer("escrow", "@a", "@7", 9)}),
			"@a fee 0 coin; @b internal 3 coin",
		},
		"a submission's refund":        {submit, succeeded, submission, "@a fee 0 coin; @a internal 9 coin; @b internal 2 coin"},
		"a failed submission's refund": {submit, failed, submission, "@a fee 0 coin; @a internal 9 coin; @b internal 2 coin"},
		"a purpose that is new":        {`"to":"@c"`, succeeded, around(nil, []string{transfer("new", "@d", "@b", 3)}), gasFee + "; @b internal 3 coin"},
		"a frame that is new":          {`"to":"@c"`, succeeded, `"calls":[{"type":"NEW","from":"@c","to":"@b","value":"0x2"}]`, gasFee + "; 1 unread"},
	} {
		if got := told(t, 42161, tc.tx, tc.status, tc.trace); got != tc.want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, tc.want)
		}
	}
}

func TestTempo(t *testing.T) {
	manager := string(tempoFeeManager[2:])
	const inD = `,"feeToken":"@d"`
	payment, fee := transferLog("@c", "a", "b", 4), transferLog("@d", "a", manager, 7)
	for name, tc := range map[string]struct {
		chain         uint64
		receipt, want string
	}{
		"a payment":           {4217, withLogs(succeeded, payment, fee) + inD, "@a fee -7 @d; @b token 4 @c"},
		"a failure":           {4217, withLogs(failed, fee) + inD, "@a fee -7 @d"},
		"a sponsor":           {4217, withLogs(succeeded, transferLog("@d", "9", manager, 7)) + inD + `,"feePayer":"@9"`, "@9 fee -7 @d"},
		"no feeToken":         {4217, withLogs(succeeded, fee), "@a fee -7 @d"},
		"no log":              {4217, withLogs(succeeded, payment) + inD, "@a fee -6 @d; @b token 4 @c"},
		"neither":             {4217, withLogs(succeeded, payment), "@b token 4 @c; 1 unread"},
		"an unlisted network": {999, withLogs(succeeded, fee) + inD, "@a fee -7 @d"},
	} {
		if got := told(t, tc.chain, `"type":"0x76"`, tc.receipt, ""); got != tc.want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, tc.want)
		}
	}
}

func TestWrapping(t *testing.T) {
	weth := Address(mainnet.listed.Wrapped.Contract)
	log := func(contract Address, topic string) string {
		return fmt.Sprintf(`{"address":%q,"topics":["0x%s","0x#a"],"data":"0x#2"}`, contract, topic)
	}
	wrap, unwrap := log(weth, token.WrapTopic), log(weth, token.UnwrapTopic)
	for name, tc := range map[string]struct {
		chain         uint64
		receipt, want string
	}{
		"wrapping twice":             {1, withLogs(succeeded, wrap, wrap), "; @a token 2 wrapped; @a token 2 wrapped"},
		"unwrapping":                 {1, withLogs(succeeded, unwrap), "; @a token -2 wrapped"},
		"with a Transfer too":        {1, withLogs(succeeded, wrap, transferLog(weth, "0", "a", 2)), "; @a token 2 wrapped"},
		"a failure":                  {1, withLogs(failed, wrap), ""},
		"another contract's Deposit": {1, withLogs(succeeded, log("@c", token.WrapTopic)), ""},
		"WETH's address elsewhere":   {10, withLogs(succeeded, wrap), ""},
		"where none is listed":       {999, withLogs(succeeded, wrap), "; 1 unread"},
	} {
		if got := told(t, tc.chain, `"to":"@c"`, tc.receipt, ""); got != gasFee+tc.want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, gasFee+tc.want)
		}
	}
}

func TestWhatANodeLeftOutIsNotNothing(t *testing.T) {
	const header, one = `"number":"0x1","parentHash":"0x#1","timestamp":"0x1",`, `"transactions":[{}]`
	for name, tc := range map[string]struct {
		block, receipt string
		isWhole        bool
	}{
		"nothing":                    {header + one, succeeded, true},
		"the parent":                 {`"number":"0x1","timestamp":"0x1",` + one, succeeded, false},
		"the time":                   {`"number":"0x1","parentHash":"0x#1",` + one, succeeded, false},
		"the status":                 {header + one, `"status":null`, false},
		"a status before Byzantium":  {header + one, `"root":"0x#1"`, true},
		"the transactions":           {header + `"gasUsed":"0x1"`, "", false},
		"those that the root has":    {header + `"gasUsed":"0x1","transactions":[],"transactionsRoot":"0x#1"`, "", false},
		"Cosmos's own transactions":  {header + `"gasUsed":"0x1","transactions":[],"transactionsRoot":"` + string(emptyRoot) + `"`, "", true},
		"an empty block's null":      {header + `"gasUsed":"0x0","transactions":null`, "", true},
		"the withdrawals":            {header + one + `,"withdrawalsRoot":"0x#1"`, succeeded, false},
		"the OP Stack's withdrawals": {header + one + `,"withdrawalsRoot":"0x#1","withdrawals":[]`, succeeded, true},
	} {
		var txs []Executed
		if tc.receipt != "" {
			txs = []Executed{{Receipt: parse[Receipt](t, tc.receipt)}}
		}
		if err := checkWhole(parse[Block](t, tc.block), txs); (err == nil) != tc.isWhole || err != nil && !errors.Is(err, rpc.ErrNotYet) {
			t.Errorf("without %s: %v", name, err)
		}
	}
}
