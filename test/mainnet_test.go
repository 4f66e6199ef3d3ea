package test_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	stripe "github.com/stripe/stripe-go/v85/webhook"
	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/test/harness"
	"github.com/chainbell/chainbell/test/recordings"
)

func TestMainnetUnderServe(t *testing.T) {
	t.Parallel()
	records := string(recordings.Mainnet(t, "transactions.jsonl"))
	deliverMainnet(t, harness.Serve(t), records)
}

func TestMainnetAcrossProcesses(t *testing.T) {
	t.Parallel()
	records := string(recordings.Mainnet(t, "transactions.jsonl"))
	_, url := harness.NATS(t)
	in := harness.Separate(t, url, nil, append([]string{"dispatcher"}, harness.AllServices...)...)
	deliverMainnet(t, in, records)

	again := harness.Run(t, in.Env, "init")
	if again.Code != 0 || again.Stdout != "" {
		t.Errorf("a second init gave %d and %q", again.Code, again.Stdout)
	}
	in.API().Must(200, "GET", "/channels", "")
}

func deliverMainnet(t *testing.T, in *harness.Installation, records string) {
	const router = "0xef1c6e67703c7bd7107eed8303fbe6ec2554bf6b"
	published, addresses := map[string]gjson.Result{}, map[string]bool{}
	for line := range strings.Lines(records) {
		record := gjson.Parse(line)
		published[record.Get("item.txid").Str] = record
		for _, address := range record.Get("item.activity.#.address").Array() {
			addresses[address.Str] = true
		}
	}
	equal(t, "addresses", len(addresses), 537)

	all, one := harness.NewReceiver(t), harness.NewReceiver(t)
	channel := in.API().Channel(all.URL)
	subscription := in.API().Subscribe(channel, harness.OnBlock)
	in.API().Track("first", slices.Collect(maps.Keys(addresses))...)
	_, second := in.NewProject()
	second.Subscribe(second.Channel(one.URL), harness.OnBlock)
	second.Track("second", "0x"+strings.ToUpper(router[2:]))

	for range 2 {
		equal(t, "accepted", in.Ingest().Must(202, "POST", "/ingest/transactions", records).Get("accepted").Int(), 298)
		in.Settle()
		all.Expect(298)
		one.Expect(22)
	}

	equal(t, "event ids", len(distinct(all.Requests())), 298)
	for _, r := range all.Requests() {
		record := published[r.Get("item.txid").Str]
		equal(t, "item", r.Get("item").Raw, record.Get("item").Raw)
		equal(t, "tokens", r.Get("references.tokens").Raw, record.Get("references.tokens").Raw)
		equal(t, "chain", r.Get("references.blockchains.eip155:1.short_name").Str, "eth")
		equal(t, "subscription_id", r.Get("subscription_id").Str, subscription)
		equal(t, "event_id", r.Get("event_id").Str, r.EventID())
		equal(t, "id version", uuid.MustParse(r.EventID()).Version(), 5)
		equal(t, "event", r.Header.Get("X-Webhook-Event"), "transaction.notification")
		if err := stripe.ValidatePayload(r.Body, r.Header.Get("X-Webhook-Signature"), channel.Secret); err != nil {
			t.Errorf("stripe-go refuses the signature: %v", err)
		}
	}
	for _, r := range one.Requests() {
		record := published[r.Get("item.txid").Str]
		equal(t, "activity", r.Get("item.activity").Raw, record.Get(`item.activity.#(address=="`+router+`")#`).Raw)
		equal(t, "details", r.Get("item.details").Raw, record.Get("item.details").Raw)
		equal(t, "labels", r.Get("references.addresses").Raw, `{"`+router+`":"second"}`)
	}
	equal(t, "the second project's history", second.Must(200, "GET", "/notifications?status=delivered&limit=100", "").Get("items.#").Int(), 22)
}
