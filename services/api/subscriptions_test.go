package api

import (
	"testing"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

func (r *replica) subscribe(channelID, members string) reply {
	r.t.Helper()
	return r.api("POST /subscriptions", `{"channel_id":"`+channelID+`",`+members+`}`)
}

func TestSubscriptionLife(t *testing.T) {
	r := setup(t)
	channel := r.channel().Item.ID
	created := r.subscribe(channel, `"name":"Large","trigger":{"kind":"block","after_blocks":3},
		"filter":{"addresses":[" `+alice+`"],"asset_gids":["eip155:1/slip44:60"],"direction":"in","min_amount":"1000"}`).want(201, `"enabled":true`, `["`+alice+`"]`)
	id := itemOf[model.Subscription](created).ID
	path := " /subscriptions/" + id
	equal(t, "the fetched subscription", r.api("GET"+path, "").want(200).body, created.body)
	r.api("GET /subscriptions", "").want(200, id, `"next_cursor":null`)

	r.api("PATCH"+path, string(must(model.Encode(itemOf[model.Subscription](created))))).want(200, `"after_blocks":3`)
	r.api("PATCH"+path, `{"enabled":false,"filter":{"direction":null}}`).want(200, `"enabled":false`, `"min_amount":"1000"`).without("direction")
	r.api("PATCH"+path, `{"filter":{"asset_gids":null}}`).wantInvalid("filter.min_amount")
	r.api("PATCH"+path, `{"trigger":{"kind":"network"},"filter":null}`).want(200, `"trigger":{"kind":"network"}`, `"filter":{}`, `"enabled":false`)
	equal(t, "the stored trigger", r.catalog.Subscriptions.Get(id).Trigger, catalog.Trigger{Kind: catalog.TriggerNetwork})

	r.api("DELETE"+path, "").want(204)
	r.api("GET"+path, "").want(404)
}

func TestSubscriptionFaults(t *testing.T) {
	r := setup(t)
	channel := r.channel().Item.ID
	const block = `"trigger":{"kind":"block"},`
	for members, field := range map[string]string{
		`"name":"no trigger"`:                                                "trigger",
		`"trigger":{"kind":"soon"}`:                                          "trigger.kind",
		`"trigger":{"kind":"mempool","after_blocks":1}`:                      "trigger.after_blocks",
		`"trigger":{"kind":"block","after_blocks":-1}`:                       "trigger.after_blocks",
		`"trigger":{"kind":"block","after_blocks":10001}`:                    "trigger.after_blocks",
		block + `"filter":{"chain_gids":["eip155:1","ethereum"]}`:            "filter.chain_gids[1]",
		block + `"filter":{"addresses":["0x12"]}`:                            "filter.addresses[0]",
		block + `"filter":{"asset_gids":["ETH"]}`:                            "filter.asset_gids[0]",
		block + `"filter":{"min_amount":"1"}`:                                "filter.min_amount",
		block + `"filter":{"min_amount":1}`:                                  "filter.min_amount",
		block + `"filter":{"min_amount":"1.5","asset_gids":["abc:1/abc:1"]}`: "filter.min_amount",
		block + `"filter":{"direction":"both"}`:                              "filter.direction",
		block + `"filter":{"address":[]}`:                                    "filter.address",
	} {
		r.subscribe(channel, members).wantInvalid(field)
	}
	r.subscribe(channel, `"trigger":{"kind":"block","after_blocks":10000}`).want(201)
	equal(t, "the deepest trigger", r.catalog.Subscriptions.All()[0].Trigger.AfterBlocks, catalog.MaxDepth)

	r.api("PUT /webhooks/outbound", `{"url":"`+hook+`"}`).want(200)
	r.subscribe(catalog.OutboundID(r.ProjectID), block+`"name":"outbound"`).want(404, "channel_id")
}

func TestV1CarriesOnlyTwoTriggers(t *testing.T) {
	r := setup(t)
	v1, v2 := r.channel(`"payload_version":"v1"`).Item.ID, r.channel().Item.ID
	r.subscribe(v1, `"trigger":{"kind":"block"}`).want(201, `"after_blocks":0`)
	network := itemOf[model.Subscription](r.subscribe(v1, `"trigger":{"kind":"network"}`).want(201)).ID
	r.subscribe(v1, `"trigger":{"kind":"mempool"}`).want(409)
	r.subscribe(v1, `"trigger":{"kind":"block","after_blocks":1}`).want(409)
	r.api("PATCH /subscriptions/"+network, `{"trigger":{"kind":"mempool"}}`).want(409)

	mempool := itemOf[model.Subscription](r.subscribe(v2, `"trigger":{"kind":"mempool"}`).want(201)).ID
	r.api("PATCH /subscriptions/"+mempool, `{"channel_id":"`+v1+`"}`).want(409)
	r.api("PATCH /channels/"+v2, `{"config":{"payload_version":"v1"}}`).want(409, mempool)
	r.api("DELETE /subscriptions/"+mempool, "").want(204)
	r.api("PATCH /channels/"+v2, `{"config":{"payload_version":"v1"}}`).want(200)

	r.api("DELETE /channels/"+v1, "").want(204)
	r.api("GET /subscriptions/"+network, "").want(404)
}
