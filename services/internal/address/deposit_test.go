package address_test

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/pkg/webhook"
	"github.com/chainbell/chainbell/services/internal/address"
)

// If pkg/webhook and the services found different forms, a receiver and the export would give one deposit two keys.
func TestReceiversFindTheSameForms(t *testing.T) {
	vectors, err := os.ReadFile("../../../sdk/vectors.json")
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	given := func(list string) []gjson.Result { return gjson.GetBytes(vectors, list+".#.given").Array() }
	chains, txids, accounts, assets := given("chains"), given("txids"), given("addresses"), given("assets")
	pick := func(cases []gjson.Result) string {
		text := cases[random.IntN(len(cases))].Str
		at := random.IntN(len(text))
		switch random.IntN(8) {
		case 0:
			return strings.ToUpper(text)
		case 1:
			return strings.ToLower(text)
		case 2:
			return text[:at] + text[at+1:]
		case 3:
			return text[:at] + string(":/?@x1Q "[random.IntN(8)]) + text[at:]
		}
		return text
	}
	for range 10_000 {
		chain, txid, account, asset := pick(chains), pick(txids), pick(accounts), pick(assets)
		// Ingest refuses an asset id of another shape.
		if gid, rest, _ := strings.Cut(asset, "/"); !strings.Contains(gid, ":") || !strings.Contains(rest, ":") || strings.HasSuffix(rest, "/") {
			continue
		}
		got := webhook.Deposits(webhook.Notification{Item: webhook.Transaction{ChainGID: chain, TxID: txid, Activity: []webhook.Activity{
			{Address: account, AssetGID: asset, Delta: webhook.Amount{Base: "1"}},
		}}})[0].Key
		if want := canonical.Chain(chain) + "/" + canonical.Hash(txid) + "/" + address.FormOn(chain, account) + "/" + canonical.Asset(asset); got != want {
			t.Fatalf("the key of %q, %q, %q and %q is\n%q for a receiver, and\n%q here", chain, txid, account, asset, got, want)
		}
	}
}
