package api

import (
	"testing"

	"github.com/chainbell/chainbell/services/api/internal/model"
)

// Nothing is sent to any of these: there is no dispatcher.
const (
	natsConfig     = `"kind":"nats","url":"tls://nats.example.com","subject":"pay.in","credentials":"user:hush"`
	rabbitConfig   = `"kind":"rabbitmq","url":"amqps://user:hush@mq.example.com/%2F","exchange":"pay","routing_key":"in"`
	kafkaConfig    = `"kind":"kafka","brokers":["A.example.com:9093, SSL://b.example.com:9093"],"topic":"pay","sasl":{"mechanism":"SCRAM_SHA_512","username":"user","password":"hush"}`
	slackConfig    = `"kind":"slack","url":"https://slack.example.com/services/T/B/hush"`
	telegramConfig = `"kind":"telegram","bot_token":" bot123:hush ","chat_id":-1001234567890,"thread_id":7`
)

func TestChannelKinds(t *testing.T) {
	t.Parallel()
	r := setup(t)
	create := func(config string) reply { return r.api("POST /channels", `{"config":{`+config+`}}`).without("hush") }
	paths := map[string]string{}
	for config, want := range map[string]struct {
		destination, shown string
		gap                int
	}{
		natsConfig:     {"tls://nats.example.com/pay.in", `"credentials":"****"`, 0},
		rabbitConfig:   {"amqps://****@mq.example.com/%2F?exchange=pay&routing_key=in", `"routing_key":"in"`, 0},
		kafkaConfig:    {"kafka://a.example.com:9093/pay", `["tls://a.example.com:9093","tls://b.example.com:9093"],"topic":"pay","sasl":{"mechanism":"scram-sha-512"`, 0},
		slackConfig:    {"https://slack.example.com/****", `"url":"https://slack.example.com/****"`, 1},
		telegramConfig: {"telegram:-1001234567890/7", `"bot_token":"****","chat_id":"-1001234567890"`, 3},
	} {
		channel := itemOf[model.Channel](create(config).want(201, want.shown))
		equal(t, "the destination", channel.Destination, want.destination)
		paths[config] = "PATCH /channels/" + channel.ID

		before := string(must(model.Encode(r.destination(channel.ID))))
		r.api(paths[config], string(must(model.Encode(channel)))).want(200).without("hush")
		equal(t, "what is stored after it was sent back", string(must(model.Encode(r.destination(channel.ID)))), before)
		stored := r.catalog.Channels.Get(channel.ID)
		equal(t, "the epoch", stored.Epoch, 0)
		equal(t, "the seconds between messages", stored.ServiceGapSeconds, want.gap)
		r.api(paths[config], `{"config":{"kind":"webhook"}}`).wantInvalid("config.kind")
		r.api(paths[config], `{"config":{"payload_version":"v1"}}`).wantInvalid("config.payload_version")
		r.api(paths[config], `{"config":{"headers":{"X-Token":"a"}}}`).wantInvalid("config.headers")
	}

	for _, tc := range []struct{ config, change, field string }{
		// A stored secret never follows to another server.
		{natsConfig, `"url":"tls://other.example.com"`, "credentials"},
		{rabbitConfig, `"url":"amqps://****@other.example.com/%2F"`, "url"},
		{kafkaConfig, `"brokers":["a.example.com:9093","other.example.com:9093"]`, "sasl.password"},
		{slackConfig, `"url":"https://other.example.com/****"`, "url"},

		{natsConfig, `"url":"nats://nats.example.com"`, "url"},
		{natsConfig, `"url":"tls://localhost"`, "url"},
		{natsConfig, `"url":"tls://a.example.com,tls://b.example.com"`, "url"},
		{natsConfig, `"url":"tls://user:hush@nats.example.com"`, "credentials"},
		{natsConfig, `"credentials":"/home/me/user.creds"`, "credentials"},
		{natsConfig, `"subject":null`, "subject"},
		{natsConfig, `"subject":"pay.*"`, "subject"},
		{natsConfig, `"subject":"pay in"`, "subject"},
		{natsConfig, `"subject":"$JS.API.INFO"`, "subject"},
		{natsConfig, `"subject":"chainbell.v1.ingest.events"`, "subject"},
		{natsConfig, `"topic":"pay"`, "topic"},
		{rabbitConfig, `"url":"amqp://mq.example.com"`, "url"},
		{rabbitConfig, `"url":"amqps://user:/hush@mq.example.com"`, "url"},
		{rabbitConfig, `"url":"amqps://mq.example.com?cacertfile=ca.pem"`, "url"},
		{rabbitConfig, `"exchange":null,"routing_key":" "`, "routing_key"},
		{kafkaConfig, `"brokers":[]`, "brokers"},
		{kafkaConfig, `"brokers":["a.example.com"],"sasl":null`, "brokers[0]"},
		{kafkaConfig, `"brokers":["127.0.0.1:9093"],"sasl":null`, "brokers[0]"},
		{kafkaConfig, `"topic":"pay/in"`, "topic"},
		{kafkaConfig, `"sasl":{"mechanism":"gssapi"}`, "sasl.mechanism"},
		{slackConfig, `"url":"http://slack.example.com/hush"`, "url"},
		{slackConfig, `"extra_signatures":["ed25519"]`, "extra_signatures"},
		{telegramConfig, `"bot_token":"123:hush/../x"`, "bot_token"},
		{telegramConfig, `"chat_id":"our group"`, "chat_id"},
		{telegramConfig, `"chat_id":1.5`, "chat_id"},
		{telegramConfig, `"url":"https://example.com"`, "url"},
	} {
		r.api(paths[tc.config], `{"config":{`+tc.change+`}}`).wantInvalid("config." + tc.field).without("hush")
	}
	moved := itemOf[model.Channel](r.api(paths[natsConfig], `{"config":{"subject":"pay.out"}}`).want(200))
	equal(t, "the epoch after a new subject", r.catalog.Channels.Get(moved.ID).Epoch, 1)

	proxied := r.start(func(cfg *Config) { cfg.Guard.HTTPOnly = true })
	for _, config := range []string{natsConfig, rabbitConfig, kafkaConfig} {
		proxied.api("POST /channels", `{"config":{`+config+`}}`).wantInvalid("config.kind").want(400, "--egress-proxy")
	}
	proxied.api("POST /channels", `{"config":{`+slackConfig+`}}`).want(201)
}
