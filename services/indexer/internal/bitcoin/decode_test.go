package bitcoin

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/chainbell/chainbell/test/recordings"
)

var mainnet = NewChain("000000000019d6689c085ae165831e93")

func TestRecording(t *testing.T) {
	var recorded struct {
		Block Block         `json:"block"`
		Spent []Transaction `json:"spent"`
	}
	if err := json.Unmarshal(recordings.Read(t, "bitcoin-200000"), &recorded); err != nil {
		t.Fatal(err)
	}
	for _, tx := range recorded.Block.Transactions {
		for i := range tx.Inputs {
			for j := range recorded.Spent {
				if recorded.Spent[j].TxID == tx.Inputs[i].TxID {
					_ = fill([]*Input{&tx.Inputs[i]}, &recorded.Spent[j]) // each holds one of its outputs
				}
			}
		}
	}
	if err := checkWhole(recorded.Block.Transactions); err != nil {
		t.Fatal(err)
	}
	block := mainnet.Decode(recorded.Block, false)
	counts, sums, coinbases := map[string]int{}, map[string]int64{}, 0
	for _, tx := range block.Transactions {
		fee, _ := strconv.ParseInt(tx.Item.Details.Fee.Base, 10, 64)
		sums["fee"] += fee
		if *tx.Item.Details.IsCoinbase {
			coinbases++
		}
		for _, entry := range tx.Item.Activity {
			amount, _ := strconv.ParseInt(entry.Delta.Base, 10, 64)
			counts[entry.Direction]++
			sums[entry.Direction] += amount
			isOutput := entry.Direction == "in"
			if (entry.Vout != nil) != isOutput || (strings.Index(entry.Spend, ":") == 64) == isOutput ||
				!strings.HasPrefix(entry.Address, "1") {
				t.Errorf("entry %+v", entry)
			}
		}
	}
	const want = "388 1 map[in:822 out:1231] map[fee:63517500 in:21173167936751 out:-21168167936751]"
	if got := fmt.Sprint(len(block.Transactions), coinbases, counts, sums); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestSatoshis(t *testing.T) {
	for text, want := range map[string]string{
		"0.00000001": "1", "1e-08": "1", "2.1E7": "2100000000000000", "50": "5000000000", "0.29": "29000000", "1.100000000": "110000000",
		"9999999999.99999999": "999999999999999999", // a float loses these digits
		"0.000000001":         "", "-1": "", "1e999999999": "", `"1"`: "", "99999999999999": "",
	} {
		var got satoshis
		if err := json.Unmarshal([]byte(text), &got); (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("%s = %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestAddress(t *testing.T) {
	const genesisKey = "04678afdb0fe5548271967f1a67130b7105cd6a828e03909a67962e0ea1f61deb649f6bc3f4cef38c4f35504e51ec112de5c384df7ba0b8d578a4c702b6bf11d5f"
	for script, want := range map[string]string{
		`"type":"witness_v1_taproot","address":"bc1pa"`:                                                     "bc1pa",
		`"type":"scripthash","addresses":["3A"]`:                                                            "3A",
		`"type":"pubkey","hex":"41` + genesisKey + `ac"`:                                                    "1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa",
		`"hex":"76a91462e907b15cbf27d5425399ebf6f0fb50ebb88f1888ac"`:                                        "1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa",
		`"hex":"0014751e76e8199196d454941c45d1b3a323f1433bd6"`:                                              "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4",
		`"type":"nonstandard","hex":"512079be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798"`: "bc1p0xlxvlhemja6c4dqv22uapctqupfhlxm9h8z3k2e72q4k9hcz7vqzk5jj0",
		`"type":"multisig","hex":"","addresses":["1A"]`:                                                     "script-e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
		`"type":"nonstandard","hex":"","addresses":null`:                                                    "script-e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
	} {
		var out Output
		if err := json.Unmarshal([]byte(`{"scriptPubKey":{`+script+`}}`), &out); err != nil || mainnet.address(&out) != want {
			t.Errorf("%s is at %s, %v; want %s", script, mainnet.address(&out), err, want)
		}
	}
}

func FuzzSatoshis(f *testing.F) {
	f.Add("20.5")
	f.Add("1e-8")
	f.Fuzz(func(t *testing.T, text string) {
		var got satoshis
		if json.Unmarshal([]byte(text), &got) != nil || strings.TrimSpace(text) == "null" {
			t.Skip()
		}
		if coins, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err != nil || float64(got) < coins*0.9999e8 || float64(got) > coins*1.0001e8 {
			t.Errorf("%s = %d", text, got)
		}
	})
}

func TestMemo(t *testing.T) {
	for scripts, want := range map[string]string{
		"6a026869":              "hi",
		"6a4c026869":            "hi",
		"6a4d02006869":          "hi",
		"6a4e020000006869":      "hi",
		"6a01680169":            "hi",
		"6a0161 51 6a0162":      "a; b",
		"6a04aa21a9ed 6a026869": "hi", // the first is not text
		"6a036869":              "",   // cut short
		"6a4d02":                "",
		"6a5d026869":            "", // Runes
		"6a":                    "",
		"00026869":              "",
	} {
		var tx Transaction
		for script := range strings.FieldsSeq(scripts) {
			var out Output
			out.Script.Hex = script
			tx.Outputs = append(tx.Outputs, out)
		}
		if got := tx.memo(); got != want {
			t.Errorf("%s: %q; want %q", scripts, got, want)
		}
	}
}

func FuzzPushes(f *testing.F) {
	f.Add([]byte("\x02hi\x4d\x01\x00!"))
	f.Fuzz(func(t *testing.T, script []byte) {
		if data := pushed(script); len(data) > 0 && len(data) >= len(script) {
			t.Errorf("%x pushes %x", script, data)
		}
	})
}
