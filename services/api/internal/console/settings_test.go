package console

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net/url"
	"strconv"
	"testing"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

func keyPair() (certificate, key string) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	check(err)
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	template := &x509.Certificate{}
	return encode("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, public, private))), encode("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(private)))
}

func TestAChannelsCredentialsSurviveItsForm(t *testing.T) {
	n := setup(t).tenant("acme")
	b := n.signedIn(n.APIKey)
	certificate, key := keyPair()
	b.get(n.base+"/channels/new").submit(b, url.Values{
		"config.url": {hook}, "webhook_secret": {"from another sender"},
		"config.tls.client_certificate": {certificate}, "config.tls.client_key": {key}, "config.tls.ca": {certificate},
		"config.oauth2.token_url": {hook + "/token"}, "config.oauth2.client_id": {"us"}, "config.oauth2.client_secret": {"hush-hush"}, "config.oauth2.scopes": {"a,b c"},
	}).want(200, "from another sender")
	id := api[model.List[model.Channel]](n.replica, n.APIKey, "GET /channels", "").Items[0].ID
	path, before := n.base+"/channels/"+id, must(n.catalog.Channels.Get(id).Open(n.box))
	equal(t, "the key", before.TLS.ClientKey, key)
	equal(t, "the scopes", before.OAuth2.Scopes, []string{"a,b", "c"})
	b.get(path).want(200, "Client certificate", "OAuth 2.0")

	b.get(path+"/edit").without("PRIVATE KEY", "hush-hush").submit(b, url.Values{"name": {"renamed"}}).want(303)
	equal(t, "after a rename", must(n.catalog.Channels.Get(id).Open(n.box)), before)
	b.get(path+"/edit").submit(b, url.Values{"config.url": {"https://other.example.com"}}).want(400, beside("follow", ""))
	b.get(path+"/edit").submit(b, url.Values{"config.oauth2.client_id": {""}}).want(400, beside("config.oauth2.client_id", ""))

	blanks := url.Values{}
	for _, name := range []string{"token_url", "client_id", "client_secret", "scopes"} {
		blanks.Set("config.oauth2."+name, "")
	}
	b.get(path+"/edit").submit(b, blanks).want(303)
	before.OAuth2 = nil
	equal(t, "without OAuth", must(n.catalog.Channels.Get(id).Open(n.box)), before)
}

func TestEverySubscriptionSurvivesItsForm(t *testing.T) {
	n := setup(t).tenant("acme")
	b := n.signedIn(n.APIKey)
	usdc, other := strconv.Quote(knownAssets[1].GID), `"eip155:1/erc20:`+n.address+`"`
	for _, settings := range []string{
		`"trigger":{"kind":"orphaned"},"filter":{"entry_kinds":["fee","staking"],"only_successful":true}`,
		`"trigger":{"kind":"dropped"},"enabled":false,"filter":{"chain_gids":["eip155:1","eip155:999"]}`,
		`"trigger":{"kind":"event"},"filter":{"event_types":["wallet.created","channel.disabled","not.yet"]}`,
		`"trigger":{"kind":"block","after_blocks":2},"filter":{"min_amounts":{` + usdc + `:"1500001",` + other + `:"7"}}`,
		`"trigger":{"kind":"network"},"filter":{"asset_gids":[` + usdc + `],"min_amount":"1","addresses":["` + n.address + `"]}`,
	} {
		want := api[model.SubscriptionItem](n.replica, n.APIKey, "POST /subscriptions", `{"channel_id":"`+n.channel+`",`+settings+`}`).Item
		form := b.get(n.base + "/subscriptions/" + want.ID + "/edit")
		api[struct{}](n.replica, n.APIKey, "PATCH /subscriptions/"+want.ID, `{"name":"theirs"}`)
		form.submit(b, nil).want(303)
		got := api[model.SubscriptionItem](n.replica, n.APIKey, "GET /subscriptions/"+want.ID, "").Item
		want.Name, want.UpdatedAt = "theirs", got.UpdatedAt
		equal(t, settings, got, want)
	}
}

func TestThePlatformsEventTypesAreOffered(t *testing.T) {
	n := setup(t).tenant("acme")
	b := n.signedIn(n.APIKey)
	key, ingestKey := catalog.NewKey(catalog.KeyIngest, "platform", "", "", time.Now())
	check(n.catalog.Keys.Create(t.Context(), key))
	api[struct{}](n.replica, ingestKey, "PUT /ingest/event-types/invoice.paid", `{"entityType":"invoice","description":"Paid in full.","schema":{}}`)
	b.get(n.base+"/outbound/edit").want(200, "invoice.paid", "Paid in full.")
	b.get(n.base+"/subscriptions/new").want(200, "Paid in full.", "all but these: invoice.updated, invoice.reversed").submit(b, url.Values{
		"channel_id": {n.channel}, "trigger.kind": {"event"}, "filter.event_types": {"invoice.paid"}, "filter.direction": {"in"},
	}).want(303)
	equal(t, "the filter", api[model.List[model.Subscription]](n.replica, n.APIKey, "GET /subscriptions", "").Items[0].Filter, model.Filter{EventTypes: []string{"invoice.paid"}})
}

func TestAmountsInWholeUnits(t *testing.T) {
	usdc := asset{Symbol: "USDC", Decimals: 6}
	for typed, want := range map[string]string{
		"100": "100000000", ".5": "500000", "0": "0", "0.0000010": "1", "9007199254740993.000001": "9007199254740993000001",
		"1,000": "", "1e3": "", "-1": "", "0.0000001": "",
	} {
		got, err := usdc.inBaseUnits(typed)
		equal(t, typed, got, want)
		if err == nil {
			equal(t, typed+" there and back", must(usdc.inBaseUnits(usdc.inWholeUnits(got))), want)
		}
	}
}
