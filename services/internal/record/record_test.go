package record

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
)

const sample = `{"item": {"chain_gid":"eip155:1","txid":"0xAB","created_at":"2026-01-01T00:00:00Z", "n":1.10,
 "activity": [ {"address":"0xAA","asset_gid":"eip155:1/erc20:0xFF","direction":"out","delta":{"base":"-007","formatted":"-0.7"}} ,
  {"\u0061ddress":"0xbb","asset_gid":"eip155:1/slip44:60","direction":"in","delta":{"base":"0"}},
  {"address":"0xAA","asset_gid":"eip155:1/slip44:60","direction":"in","delta":{"base":"5"}} ],
 "details":{"family":"evm","is_success":false,"block":{"block_hash":"0xCC","block_height":7}}},
 "references":{ "more" : [1e3], "addresses":{"0xbb":"theirs"},"tokens":{"t":{"decimals":6}},"last":null}}`

func TestParseAndView(t *testing.T) {
	tx, err := ParseTransaction([]byte(sample))
	if err != nil {
		t.Fatal(err)
	}
	first := tx.Activity[0]
	if got := fmt.Sprint(tx.Txid, tx.Block, first.Address, " ", first.AssetGID, " ", string(first.Amount), " ", tx.Activity[1].Address); got != "0xab{0xcc 7}0xaa eip155:1/erc20:0xff 7 0xbb" {
		t.Errorf("parsed %s", got)
	}
	item, references := tx.View([]Own{{0, `<"é">`}, {2, `<"é">`}}, Blockchain{GID: "eip155:1", Name: "ethereum", ShortName: "eth"})
	if text := string(item); strings.Contains(text, "0xbb") || strings.Count(text, `"0xAA"`) != 2 || !strings.Contains(text, `"n":1.10`) || !json.Valid(item) {
		t.Errorf("item = %s", item)
	}
	const want = `{"tokens":{"t":{"decimals":6}},"blockchains":{"eip155:1":{"gid":"eip155:1","name":"ethereum","short_name":"eth","image_url":""}},` +
		`"addresses":{"0xAA":"<\"é\">"},"more" : [1e3],"last":null}`
	if string(references) != want {
		t.Errorf("references = %s", references)
	}
}

func TestATimeInAnotherSpellingIsPassedOnInTheUsualOne(t *testing.T) {
	for _, spelled := range []string{"2026-01-01 00:00:00Z", "2026-01-01t00:00:00z"} {
		tx, err := ParseTransaction([]byte(strings.Replace(sample, "2026-01-01T00:00:00Z", spelled, 1)))
		if err != nil {
			t.Fatal(err)
		}
		if item, _ := tx.View([]Own{{0, ""}}, Blockchain{}); !strings.Contains(string(item), `"2026-01-01T00:00:00Z"`) {
			t.Errorf("%s gives the item %s", spelled, item)
		}
	}
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestAnInvalidTransactionNamesItsField(t *testing.T) {
	for _, tc := range []struct{ old, new, want string }{
		{`1.10`, nested(62), ""},
		{`1.10`, `"` + nested(99) + `"`, ""},
		{`"block":{"block_hash":"0xCC","block_height":7}`, `"block":null`, ""},
		{`1.10`, nested(63), "item.n: is nested deeper"},
		{`1.10`, nested(20_000), "item.n: is nested deeper"},
		{`1.10`, `"` + strings.Repeat("x", MaxRecordBytes) + `"`, "768 KiB"},
		{`1.10`, `"` + "\xff" + `"`, "item.n: is not valid JSON"},
		{`"n":1.10`, `"activity":[]`, `item: holds the name "activity" twice`},
		{`"n":1.10`, `"Activity":[]`, "item.Activity: differs from activity only in case"},
		{`"txid":"0xAB",`, ``, "item.txid: is required"},
		{`"0xAB"`, `""`, "item.txid: must be 1 to"},
		{`"0xAB"`, `"0x\nAB"`, "item.txid: must hold no spaces"},
		{`"eip155:1",`, `"eip155.>",`, "item.chain_gid: must be a CAIP-2"},
		{`2026-01-01T00:00:00Z`, `01/02/2026`, "item.created_at: must be an RFC 3339"},
		{`"-007"`, `-7`, "item.activity[0].delta.base: must be a whole number"},
		{`"-007"`, `"-7e3"`, "item.activity[0].delta.base: must be a whole number"},
		{`"-007"`, `"7"`, "item.activity[0].delta.base: must be negative"},
		{`"-0.7"`, `"-0,7"`, "item.activity[0].delta.formatted"},
		{`"in","delta":{"base":"5"`, `"up","delta":{"base":"5"`, "item.activity[2].direction: must be one of: in, out"},
		{`eip155:1/erc20:0xFF`, `USDT`, "item.activity[0].asset_gid"},
		{`"evm"`, `"Cosmos Hub"`, "item.details.family"},
		{`false`, `"no"`, "item.details.is_success"},
		{`:7}`, `:"7"}`, "item.details.block.block_height"},
		{`:7}`, `:-1}`, "item.details.block.block_height"},
		{`{"t":{"decimals":6}}`, `[]`, "references.tokens: must be an object"},
		{`null}}`, `null}} 1`, "has more after its end"},
	} {
		_, err := ParseTransaction([]byte(strings.Replace(sample, tc.old, tc.new, 1)))
		if (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("with %.40s: got %v, want %q", tc.new, err, tc.want)
		}
	}
}

func TestSplit(t *testing.T) {
	for body, want := range map[string]string{
		`{"a":1}`:                          `[{"a":1}]`,
		"[ {\"a\":[1]},\n {} ]\n":          `[{"a":[1]} {}]`,
		"\r\n{}\r\n\r\n{\n\"b\": 2\n}\r\n": "[{} {\n\"b\": 2\n}]",
		`[]`:                               `[]`,
		" \n":                              "the body is empty",
		"{}\n{}\n{\"a\":}\n":               "[2]: is not valid JSON at line 3",
		`[{},{}`:                           "[2]: is not valid JSON",
		`{}]`:                              "[1]: is not valid JSON",
		strings.Repeat("[", 50_000):        "[0]: is nested deeper",
		strings.Repeat("{}", MaxRecords+1): "the body holds more than the limit of 10000",
	} {
		records, err := Split([]byte(body))
		got := fmt.Sprintf("%s", records)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("Split(%.30q) = %s, want %s", body, got, want)
		}
	}
}

// FuzzRecords holds that whatever is accepted is JSON, and that its narrowed view shows the standard library's parser
// exactly the entries chosen.
func FuzzRecords(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte("[" + sample + ",\n" + sample + "]"))
	f.Add([]byte(`{"chain_gid":"eip155:1","block_height":1,"block_hash":"0x1","parent_hash":"0x0","finalized_height":null}`))
	f.Add([]byte(`{"chain_gid":"eip155:1","address":"0x1","asset_gid":"eip155:1/slip44:60","block_height":1,"block_hash":"0x1","amount":"5"}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		body = bytes.Clone(body) // Parsing may respell a time.
		records, err := Split(body)
		for _, raw := range append(records, body) {
			_, headErr := ParseHead(raw)
			_, dropErr := ParseDrop(raw)
			_, balanceErr := ParseBalance(raw)
			tx, txErr := ParseTransaction(raw)
			if txErr == nil {
				checkDerived(t, tx)
			}
			for _, err := range []error{err, headErr, dropErr, balanceErr, txErr} {
				if err != nil && !errors.As(err, new(*Error)) {
					t.Fatalf("%v is not an Error", err)
				}
			}
			if (headErr == nil || balanceErr == nil || txErr == nil) && (!json.Valid(raw) || CheckNesting(raw) != nil) {
				t.Fatalf("accepted %q", raw)
			}
			if txErr != nil || len(tx.Activity) == 0 {
				continue
			}
			last := len(tx.Activity) - 1
			item, references := tx.View([]Own{{Index: last}}, Blockchain{})
			var view struct{ Activity []struct{ Address string } }
			if err := json.Unmarshal(item, &view); err != nil || !json.Valid(references) || len(view.Activity) != 1 || view.Activity[0].Address != tx.Activity[last].Spelling {
				t.Fatalf("the view is %s and %s (%v)", item, references, err)
			}
		}
	})
}

// checkDerived checks the records that Chainbell makes from a valid one.
func checkDerived(t *testing.T, tx *Transaction) {
	stub, err := ParseTransaction(tx.Stub())
	if err != nil || stub.Txid != tx.Txid || stub.Block != tx.Block || stub.AddressDigest() != tx.AddressDigest() || !stub.CreatedAt.Equal(tx.CreatedAt) {
		t.Fatalf("the stub of %q is %q: %v", tx.Raw, tx.Stub(), err)
	}
	joined, err := Join([][]byte{tx.Raw, tx.Raw})
	if err != nil {
		t.Fatalf("joining %q: %v", tx.Raw, err)
	}
	if whole, err := ParseStored(joined); err != nil || len(whole.Activity) != 2*len(tx.Activity) || whole.Part != (Part{}) {
		t.Fatalf("%q joined to itself is %q: %v", tx.Raw, joined, err)
	}
}
