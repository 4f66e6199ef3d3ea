package test_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/btcutil/base58"

	"github.com/chainbell/chainbell/pkg/webhook"
	"github.com/chainbell/chainbell/test/harness"
)

func TestTextThatIsNoAddressNeedsAChainOfAnotherFamily(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	api, receiver := in.API(), harness.NewReceiver(t)
	channel := api.Channel(receiver.URL)
	const xrp = "rEb8TK3gBgk5auZkwc6sHnwrGVJH8DuaLh"
	file := "address,label\n" + harness.Address(1) + ",a\n#N/A,b\n" + xrp + ",c\n"
	for _, text := range []string{"#N/A", "Total", "Ox" + harness.Address(1)[2:], xrp} {
		api.Must(400, "POST", "/addresses", `{"value":"`+text+`"}`)
		api.Must(400, "POST", "/addresses/actions/import", `{"items":[{"value":"`+text+`"}]}`)
		api.Must(400, "POST", "/subscriptions", fmt.Sprintf(`{"name":"x","channel_id":%q,"trigger":%s,"filter":{"addresses":[%q]}}`,
			channel.ID, harness.OnBlock, text))
	}
	refusal := api.Must(400, "POST", "/addresses/actions/import", file, "Content-Type", "text/csv")
	if got := refusal.Get("fields.#.name").Raw; got != `["line 3","line 4"]` {
		t.Errorf("the refusal names %s", got)
	}

	register := func(status int, gid, family string) {
		t.Helper()
		in.Ingest().Must(status, "PUT", "/ingest/blockchains/"+gid,
			`{"name":"xrp ledger","short_name":"xrp","family":"`+family+`","confirmation":{"after_blocks":1}}`)
	}
	register(400, "xrpl:0", "XRP Ledger")
	register(400, "eip155:5", "ethereum")
	register(200, "xrpl:0", "xrp")
	counts := api.Must(200, "POST", "/addresses/actions/import", file, "Content-Type", "text/csv")
	if got := counts.Get("[created,unrecognised]").Raw; got != "[3,2]" {
		t.Errorf("the import answered %s", counts.Raw)
	}
	api.Must(400, "POST", "/addresses", `{"value":"1.2E+47"}`)

	api.Subscribe(channel, harness.OnBlock)
	payment := harness.Tx{Txid: "AB12", Address: xrp, Chain: "xrpl:0", Family: "xrp", Block: harness.Block{Height: 5}}
	if warnings := in.Ingest().Must(202, "POST", "/ingest/transactions", payment.String()).Get("warnings"); len(warnings.Array()) > 0 {
		t.Error(warnings)
	}
	if got := receiver.Expect(1)[0].Get("[item.details.family,references.addresses." + xrp + "]").Raw; got != `["xrp","c"]` {
		t.Errorf("the webhook has %s", got)
	}

	// What is stored outlives the rule that let it in.
	register(200, "xrpl:0", "evm")
	api.Must(400, "POST", "/addresses", `{"value":"Total"}`)
	path := "/addresses/" + url.PathEscape("#N/A")
	api.Must(200, "PATCH", path, `{"label":"a mistake"}`)
	api.Must(204, "DELETE", path, "")
}

func TestBEP20IsERC20(t *testing.T) {
	t.Parallel()
	in, receiver := harness.Serve(t), harness.NewReceiver(t)
	in.Ingest().Must(200, "PUT", "/ingest/blockchains/eip155:56", `{"name":"bsc","short_name":"bsc","family":"evm","confirmation":{"finalized":true}}`)
	in.API().Track("a", harness.Address(1))
	channel := in.API().Channel(receiver.URL)
	spellings := []string{"bep20:" + harness.Address(2), "erc20:" + harness.Address(2)}
	for _, asset := range spellings {
		in.API().Subscribe(channel, harness.OnBlock, `"filter":{"asset_gids":["eip155:56/`+asset+`"]}`)
	}
	for i, asset := range spellings {
		tx := harness.Tx{Txid: harness.Txid(i), Address: harness.Address(1), Chain: "eip155:56", Block: harness.Block{Height: 5}}
		in.Ingest().Publish(strings.Replace(tx.String(), "slip44:60", asset, 1))
	}
	for _, request := range receiver.Expect(4) {
		if got := onlyDeposit(t, request).AssetGID; got != "eip155:56/"+spellings[1] {
			t.Errorf("a deposit is in %s", got)
		}
	}
}

func onlyDeposit(t *testing.T, request harness.Request) webhook.Deposit {
	t.Helper()
	n, err := webhook.ParseNotification(request.Body)
	deposits := webhook.Deposits(n)
	if err != nil || len(deposits) != 1 {
		t.Fatalf("%d deposits, %v, in %s", len(deposits), err, request.Body)
	}
	return deposits[0]
}

func TestLitecoinsTwoSpellingsAreOneAddress(t *testing.T) {
	t.Parallel()
	const litecoin, bitcoin = "bip122:12a765e31ffd4059bada1e25190f6e98", "bip122:000000000019d6689c085ae165831e93"
	hash := []byte("a hash of twenty b..")
	older, newer := base58.CheckEncode(hash, 0x05), base58.CheckEncode(hash, 0x32)
	in := harness.Serve(t)
	in.Ingest().Must(200, "PUT", "/ingest/blockchains/"+litecoin, `{"name":"ltc","short_name":"ltc","family":"bitcoin","confirmation":{"after_blocks":12}}`)
	projects := map[string]struct {
		tracks   []string
		receiver *harness.Receiver
		want     int
	}{
		"the older": {[]string{older}, harness.NewReceiver(t), 3},
		"the newer": {[]string{newer}, harness.NewReceiver(t), 2},
		"both":      {[]string{newer, older}, harness.NewReceiver(t), 3},
	}
	for _, p := range projects {
		_, api := in.NewProject()
		api.Track("customer", p.tracks...)
		api.Subscribe(api.Channel(p.receiver.URL), harness.OnBlock)
	}
	for i, payment := range [][2]string{{litecoin, older}, {litecoin, newer}, {bitcoin, older}} {
		tx := harness.Tx{Txid: harness.Txid(i), Chain: payment[0], Address: payment[1], Family: "bitcoin", Block: harness.Block{Height: 5}}
		in.Ingest().Publish(tx.String())
	}
	in.Settle()
	for name, p := range projects {
		for _, request := range p.receiver.Expect(p.want) {
			d := onlyDeposit(t, request)
			if want := map[string]string{litecoin: newer, bitcoin: older}[d.ChainGID]; d.Address != want || d.Amount.Int64() != 1 || d.Label != "customer" {
				t.Errorf("the project that tracks %s got %+v", name, d)
			}
		}
	}
}
