package evm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/chainbell/chainbell/pkg/ingest"
)

func totals(into map[string]string, activity []ingest.Activity) map[string]string {
	for _, a := range activity {
		key := a.Address + a.AssetGID + a.Direction
		before, _ := new(big.Rat).SetString(cmp.Or(into[key], "0"))
		delta, _ := new(big.Rat).SetString(a.Delta.Formatted)
		into[key] = delta.Add(delta, before).FloatString(maxDecimals)
	}
	return into
}

func TestFit(t *testing.T) {
	largest := new(big.Int).Sub(new(big.Int).Lsh(big.NewInt(1), 256), big.NewInt(1))
	longest := strings.Repeat("<", maxTextBytes) // each is escaped to six bytes
	for name, tc := range map[string]struct {
		transfers, recipients, tokens int
		abridged, split               bool
	}{
		"the most that goes unmeasured": {surelyFits / 3, 100, 100, false, false},
		"large but within the limit":    {300, 300, 1, false, false},
		"many transfers between few":    {5000, 10, 1, true, false},
		"an airdrop":                    {6000, 3000, 1, true, true},
		"many tokens to one address":    {1000, 1, 1000, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			address := func(i int) Address { return Address(fmt.Sprintf("0x%040x", i)) }
			r, tokens := newRecord(mainnet, Transaction{Hash: Hash("0x" + transferTopic)}, time.Now()), map[Address]Token{}
			for i := range tc.transfers {
				r.tokenTransfer(address(i%tc.tokens), zeroAddress, address(1+i%tc.recipients), largest)
				tokens[address(i%tc.tokens)] = Token{Symbol: longest, Name: longest, Decimals: maxDecimals}
			}
			whole := []ingest.Transaction{{Item: r.Item}}
			mainnet.Describe(whole, tokens)

			records, abridged, err := Fit(whole[0])
			if err != nil || abridged != tc.abridged || (len(records) > 1) != tc.split {
				t.Fatalf("Fit() = %d records, %t, %v", len(records), abridged, err)
			}
			got := map[string]string{}
			for i, record := range records {
				encoded, isRaw := record.(ingest.RawTransaction)
				if !isRaw {
					encoded, _ = json.Marshal(record)
				}
				var part ingest.Transaction
				if err := json.Unmarshal(encoded, &part); err != nil || len(encoded) > ingest.MaxRecordBytes || part.Item.TxID != r.TxID {
					t.Fatalf("part %d has %d bytes: %v", i, len(encoded), err)
				}
				if mark := fmt.Sprintf(`"abridged":{"part":%d,"parts":%d}`, i+1, len(records)); strings.Contains(string(encoded), mark) != abridged {
					t.Errorf("part %d: the mark is wrong", i)
				}
				totals(got, part.Item.Activity)
			}
			if !maps.Equal(got, totals(map[string]string{}, whole[0].Item.Activity)) {
				t.Error("some address's total has changed")
			}
		})
	}
}

func TestSplitKeepsAnAddressTogether(t *testing.T) {
	var activity []ingest.Activity
	for i := range 9 {
		activity = append(activity, ingest.Activity{Address: fmt.Sprint(i / 3), AssetGID: strings.Repeat("x", 100<<10)})
	}
	if parts := split(activity, nil); len(parts) != 2 || len(parts[0]) != 6 {
		t.Errorf("%d parts, the first of %d entries; want 2 and 6", len(parts), len(parts[0]))
	}
}
