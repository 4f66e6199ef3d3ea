package indexer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"strings"
	"testing"

	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/indexer/internal/source"
)

func addUp(into map[string]string, activity []ingest.Activity) map[string]string {
	for _, a := range activity {
		key := a.Address + " " + a.AssetGID
		before, _ := new(big.Int).SetString(cmp.Or(into[key], "0"), 10)
		delta, _ := new(big.Int).SetString(a.Delta.Base, 10)
		into[key] = delta.Add(delta, before).String()
	}
	return into
}

func TestFit(t *testing.T) {
	largest, longest := strings.Repeat("9", 78), strings.Repeat("<", 128) // each is escaped to six bytes
	for name, tc := range map[string]struct {
		transfers, recipients, tokens int
		split, events, spamKept       bool
	}{
		"the most that goes unmeasured": {surelyFits/3 - 1, 100, 100, false, true, true},
		"large but within the limit":    {300, 300, 1, false, true, true},
		"an airdrop":                    {3000, 3000, 1, true, true, true},
		"many tokens to one address":    {1000, 1, 1000, true, true, true},
		"too many, between few":         {20_000, 10, 1, true, false, true},
		"too many for parts":            {36_000, 36_000, 1, true, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			tx, tokens := source.NewTransaction("eip155:1", "evm", hashOf("big"), nil, 1), map[string]ingest.Token{}
			for i := range tc.transfers {
				gid := fmt.Sprintf("eip155:1/erc20:0x%040x", i%tc.tokens)
				tx.Transfer(source.TokenTransfer, gid, alice, fmt.Sprintf("0x%040x", 0x1000+i%tc.recipients), largest)
				tokens[gid] = ingest.Token{GID: gid, Symbol: longest, Name: longest, Decimals: 77}
			}
			tx.Transfer(source.InternalTransfer, "eip155:1/slip44:60", alice, bob, "5")
			tx.Describe("", tokens)

			parts := fit(tx.Transaction)
			got, events, size := map[string]string{}, 0, 0
			for i, part := range parts {
				encoded, mark := must(json.Marshal(part)), part.Item.Details.Abridged
				if len(encoded) > ingest.MaxRecordBytes || (mark != nil) != tc.split || mark != nil && *mark != (ingest.Part{Part: i + 1, Parts: len(parts)}) {
					t.Fatalf("record %d of %d has %d bytes and is marked %v", i+1, len(parts), len(encoded), mark)
				}
				addUp(got, part.Item.Activity)
				events, size = events+len(part.Item.Details.Events), size+len(encoded)
			}
			want := addUp(map[string]string{}, tx.Item.Activity)
			if !tc.spamKept {
				maps.DeleteFunc(want, func(key, _ string) bool { return strings.Contains(key, "erc20") })
			}
			if !maps.Equal(got, want) || size > 16<<20 || (events == tc.transfers+1) != tc.events || (parts[0].Item.Details.OmittedEntries == 0) != tc.spamKept {
				t.Errorf("%d balances of %d, %d events, %d bytes, %d omitted", len(got), len(want), events, size, parts[0].Item.Details.OmittedEntries)
			}
		})
	}
}
