package evm

import (
	"fmt"
	"math/big"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/chainbell/chainbell/test/recordings"
)

func TestEthereumRecording(t *testing.T) {
	var recorded struct {
		Block    Block       `json:"block"`
		Receipts []Receipt   `json:"receipts"`
		Traces   []callTrace `json:"traces"`
	}
	if err := json.Unmarshal(recordings.Read(t, "ethereum-17053184"), &recorded); err != nil {
		t.Fatal(err)
	}
	txs := make([]Executed, len(recorded.Receipts))
	for i := range txs {
		txs[i] = Executed{Transaction: recorded.Block.Transactions[i], Index: i, Receipt: recorded.Receipts[i]}
	}
	traces, err := fromCallTracer(recorded.Block, recorded.Traces)
	if err != nil || attach(txs, traces) != nil || lacksLogs(recorded.Block, txs) || checkWhole(recorded.Block, txs) != nil {
		t.Fatalf("the answers are taken to disagree: %v", err)
	}
	block := mainnet.Decode(recorded.Block, txs, nil)
	counts, sums := map[string]int{}, map[string]*big.Int{"internal_transfer slip44": {}, "withdrawal slip44": {}}
	for _, tx := range block.Transactions {
		for _, entry := range tx.Item.Activity {
			standard, _, _ := strings.Cut(strings.TrimPrefix(entry.AssetGID, "eip155:1/"), ":")
			if kind := entry.EntryKind + " " + standard; entry.Direction == "in" && entry.EntryKind != "native_transfer" {
				counts[kind]++
				if amount, _ := new(big.Int).SetString(entry.Delta.Base, 10); sums[kind] != nil {
					sums[kind].Add(sums[kind], amount)
				}
			}
		}
	}
	// Beside 74 Transfer logs, WETH has 18 of Deposit and Withdrawal.
	const want = "141 0 map[internal_transfer slip44:48 nft_transfer erc1155:1 nft_transfer erc721:13 token_transfer erc20:92 withdrawal slip44:16] " +
		"map[internal_transfer slip44:128161576197975261804 withdrawal slip44:130536629929000000000] withdrawal-292925"
	if got := fmt.Sprint(len(block.Transactions), block.Unclassified, counts, sums) + " " + block.Transactions[125].Item.TxID; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}

	// The first receipt has several transfers, and its bloom tells if any one is lost.
	for logs := txs[0].Receipt.Logs; len(txs[0].Receipt.Logs) > 0; {
		txs[0].Receipt.Logs = logs[:len(txs[0].Receipt.Logs)/2]
		if !lacksLogs(recorded.Block, txs) {
			t.Errorf("a receipt with %d of its %d logs passes", len(txs[0].Receipt.Logs), len(logs))
		}
	}
	for _, fill := range []string{"\x00", "\xff"} {
		txs[0].Receipt.LogsBloom = Data(strings.Repeat(fill, bloomBytes))
		if lacksLogs(recorded.Block, txs) {
			t.Errorf("a bloom of %q holds up the block", fill)
		}
	}
}

func TestBothTracersGiveTheSameMoves(t *testing.T) {
	block := parse[Block](t, `"hash":"0x#1","transactions":[{"hash":"0x#2","from":"@a"}]`)
	nested := parse[callTrace](t, `"result":{"type":"CALL","from":"@a","to":"@c","value":"0x9","calls":[
		{"type":"CALL","from":"@c","to":"@d","value":"0x1","error":"execution reverted","calls":[{"type":"CALL","from":"@d","to":"@b","value":"0x1"}]},
		{"type":"DELEGATECALL","from":"@c","to":"@d","value":"0x9","calls":[{"type":"CALL","from":"@c","to":"@b","value":"0x2"}]},
		{"type":"CALLCODE","from":"@c","to":"@d","value":"0x3"},
		{"type":"CREATE2","from":"@c","to":"@7","value":"0x4","calls":[{"type":"SELFDESTRUCT","from":"@7","to":"@b","value":"0x4"}]}]}`)
	var flat []flatCall
	for _, call := range []string{
		`"traceAddress":[],"subtraces":4,"type":"call","action":{"callType":"call","from":"@a","to":"@c","value":"0x9"}`,
		`"traceAddress":[0],"subtraces":1,"type":"call","error":"Reverted","result":null,"action":{"callType":"call","from":"@c","to":"@d","value":"0x1"}`,
		`"traceAddress":[0,0],"type":"call","action":{"callType":"call","from":"@d","to":"@b","value":"0x1"}`,
		`"traceAddress":[1],"subtraces":1,"type":"call","action":{"callType":"delegatecall","from":"@c","to":"@d","value":"0x9"}`,
		`"traceAddress":[1,0],"type":"call","action":{"callType":"call","from":"@c","to":"@b","value":"0x2"}`,
		`"traceAddress":[2],"type":"call","action":{"callType":"callcode","from":"@c","to":"@d","value":"0x3"}`,
		`"traceAddress":[3],"subtraces":1,"type":"create","action":{"from":"@c","value":"0x4"},"result":{"address":"@7"}`,
		`"traceAddress":[3,0],"type":"suicide","action":{"address":"@7","refundAddress":"@b","balance":"0x4"}`,
	} {
		flat = append(flat, parse[flatCall](t, `"transactionHash":"0x#2","blockHash":"0x#1",`+call))
	}
	flat = append(flat, parse[flatCall](t, `"type":"reward","action":{"value":"0x5"}`))

	fromNested, _ := fromCallTracer(block, []callTrace{nested})
	fromFlat, _ := fromFlatCalls(block, flat)
	for name, traces := range map[string]map[Hash]*Trace{"callTracer": fromNested, "trace_block": fromFlat} {
		got := ""
		for _, m := range traces[block.Transactions[0].Hash].moves {
			got += shorten.Replace(fmt.Sprintf("%s>%s %s; ", m.from, m.to, m.amount))
		}
		if want := "@c>@b 2; @c>@7 4; @7>@b 4; "; got != want {
			t.Errorf("%s gives %s; want %s", name, got, want)
		}
	}
	if cut, _ := fromFlatCalls(block, flat[:7]); len(cut) != 0 {
		t.Error("a trace that lacks a call passes for whole")
	}
}

func TestSelfDestructThatEchoesATransfer(t *testing.T) {
	for calls, want := range map[string]int{
		`{"type":"SELFDESTRUCT","from":"@a","to":"@c","value":"0x9"}`:                                                     0,
		`{"type":"CALL","from":"@c","to":"@b","value":"0x2"},{"type":"SELFDESTRUCT","from":"@c","to":"@b","value":"0x2"}`: 1,
	} {
		trace := &Trace{}
		trace.walk(new(parse[frame](t, `"type":"CALL","from":"@a","to":"@c","value":"0x9","calls":[`+calls+`]`)), nil)
		if len(trace.moves) != want || trace.unclassified != 1 {
			t.Errorf("%s gives %+v", calls, trace)
		}
	}
}

func TestChainsThatMoveValueTheirOwnWay(t *testing.T) {
	logged := func(contract Address, from, to string, amount int64) string {
		return fmt.Sprintf(`{"address":%q,"topics":["TRANSFER","0x%064s","0x%064s"],"data":"0x%064x"}`, contract, from, to, amount)
	}
	const (
		pays, calls = `"from":"@a","to":"@b","value":"0x9"`, `"from":"@a","to":"@c"`
		usdc        = "0xceba9300f2b948710d2653dd7b07f33a8b32118c"
		adapter     = `,"feeCurrency":"0x2f25deb3848c207fc8e0c34035b3ba7fc157602b"`
		fee, paid   = "@a fee -6000000000000 coin", "; @a native -9 coin; @b native 9 coin"
		paidOut     = "; @c internal -4 coin; @b internal 4 coin"
	)
	payout := &Trace{moves: []move{{Address(expand.Replace("@c")), Address(expand.Replace("@b")), big.NewInt(4)}}}
	for name, tc := range map[string]struct {
		chain uint64
		tx    string
		logs  []string
		trace *Trace
		want  string
	}{
		"zkSync logs a payment":              {324, pays, []string{logged(zkSyncCoin, "a", "b", 9)}, nil, fee + paid},
		"a zkSync account that pays nothing": {324, pays, []string{logged(zkSyncCoin, "a", "8001", 6e12)}, nil, fee},
		"one that pays less than it names": {
			2741, pays, []string{logged(zkSyncCoin, "a", "8001", 6e12), logged(zkSyncCoin, "a", "b", 1)}, nil,
			fee + "; @a internal -1 coin; @b internal 1 coin",
		},
		"zkSync logs a paymaster's fee and a payout": {
			324, calls, []string{logged(zkSyncCoin, "d", "8001", 7e12), logged(zkSyncCoin, "c", "b", 4), logged(zkSyncCoin, "8001", "d", 1e12)}, payout,
			"@d fee -6000000000000 coin" + paidOut,
		},
		"EIP-7708 with a trace":    {1, calls, []string{logged(eip7708Logger, "c", "b", 4)}, payout, fee + paidOut},
		"EIP-7708, paid out twice": {1, calls, []string{logged(eip7708Logger, "c", "b", 4), logged(eip7708Logger, "c", "b", 4)}, nil, fee + paidOut + paidOut},
		"Arc logs it twice":        {5042002, calls, []string{logged(eip7708Logger, "c", "b", 4), logged(arcCoin, "c", "b", 1)}, nil, fee + paidOut},
		"Polygon logs a payment":   {137, pays, []string{logged(polygonCoin, "a", "b", 9)}, nil, fee + paid},
		"CELO sent as a token":     {42220, calls, []string{logged("0x471ece3750da237f93b8e339c536989b8978a438", "c", "b", 4)}, &Trace{}, fee + paidOut},
		"that address elsewhere":   {1, calls, []string{logged("0x0000000000000000000000000000000000000802", "c", "b", 4)}, nil, fee + "; @c token -4 0x0000000000000000000000000000000000000802; @b token 4 0x0000000000000000000000000000000000000802"},
		"Celo's fee in a token":    {42220, pays + `,"feeCurrency":"@d"`, nil, nil, "@a fee -6000000000000 @d" + paid},
		"that fee, logged": {
			42220, calls + `,"feeCurrency":"@d"`, []string{logged("@d", "a", "b", 4), logged("@d", "a", "1", 5e12), logged("@d", "a", "2", 1e12)}, nil,
			"@a fee -6000000000000 @d; @a token -4 @d; @b token 4 @d",
		},
		"that fee through an adapter": {42220, calls + adapter, []string{logged(usdc, "a", "1", 5), logged(usdc, "a", "2", 1)}, nil, "@a fee -6 " + usdc},
		"the OP Stack's bridge": {
			10, calls + `,"type":"0x7e","mint":"0x4","value":"0x4"`, nil, payout,
			fee + "; @0 native -4 coin; @a native 4 coin; @a native -4 coin; @c native 4 coin" + paidOut,
		},
		"Arbitrum's deposit":       {42161, pays + `,"type":"0x64"`, nil, nil, fee + "; @0 native -9 coin; @a native 9 coin" + paid},
		"a kitty is not an amount": {1, calls, []string{`{"address":"` + string(cryptoKitties) + `","topics":["TRANSFER"],"data":"0x#a#b#7"}`}, nil, fee + "; @a nft -1 " + string(cryptoKitties) + "/7; @b nft 1 " + string(cryptoKitties) + "/7"},
	} {
		chain := NewChain(tc.chain)
		receipt := parse[Receipt](t, `"status":"0x1","gasUsed":"0x6","effectiveGasPrice":"0xe8d4a51000","logs":[`+strings.Join(tc.logs, ",")+`]`)
		var lines []string
		for _, a := range decodeOne(chain, Executed{Transaction: parse[Transaction](t, tc.tx), Receipt: receipt, Trace: tc.trace}).Transactions[0].Item.Activity {
			asset := a.AssetGID[strings.LastIndex(a.AssetGID, ":")+1:]
			if a.AssetGID == chain.native.GID {
				asset = "coin"
			}
			lines = append(lines, fmt.Sprint(a.Address, " ", strings.TrimSuffix(a.EntryKind, "_transfer"), " ", a.Delta.Base, " ", asset))
		}
		if got := shorten.Replace(strings.Join(lines, "; ")); got != tc.want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, tc.want)
		}
	}
}

func TestWhatIsNotUnderstoodIsCounted(t *testing.T) {
	receipt := parse[Receipt](t, `"logs":[{"address":"@c","topics":["TRANSFER"],"data":"0x#a#b#7"},{"address":"@c","topics":["SINGLE"],"data":"0x"}]`)
	withdrawals := parse[Block](t, `"withdrawals":[{"index":"0x1","address":"@b","amount":"0x1"}]`)
	block := NewChain(100).Decode(withdrawals, []Executed{{Receipt: receipt}}, nil)
	if block.Unclassified != 3 || len(block.Transactions) != 1 || len(block.Transactions[0].Item.Activity) != 1 {
		t.Errorf("%d unclassified, and records %+v", block.Unclassified, block.Transactions)
	}
}

func TestNativeCoin(t *testing.T) {
	for id, want := range map[uint64]string{56: "eip155:56/slip44:714 BNB", 999: "eip155:999/slip44:60 "} {
		if coin := NewChain(id).native; coin.GID+" "+coin.Symbol != want {
			t.Errorf("chain %d pays in %v; want %s", id, coin, want)
		}
	}
}
