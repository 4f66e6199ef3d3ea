package console

import (
	"net/url"
	"testing"

	"github.com/chainbell/chainbell/services/api/internal/model"
)

func TestEveryKindOfChannelSurvivesItsForm(t *testing.T) {
	t.Parallel()
	n := setup(t).tenant("acme")
	b := n.signedIn(n.APIKey)
	for kind, tc := range map[string]struct {
		fields       map[string]string
		status       int
		shown, wrong string
	}{
		"nats":     {map[string]string{"url": "tls://nats.example.com", "subject": "pay.in", "credentials": "user:hush"}, 200, "pay.in", "subject"},
		"rabbitmq": {map[string]string{"url": "amqps://user:hush@mq.example.com", "exchange": "pay", "routing_key": "in.eth"}, 200, "in.eth", "url"},
		"kafka": {map[string]string{
			"brokers": "a.example.com:9093, b.example.com:9093", "topic": "pay", "sasl.mechanism": "scram-sha-256", "sasl.username": "user", "sasl.password": "hush",
		}, 200, "tls://b.example.com:9093", "topic"},
		"slack":    {map[string]string{"url": "https://slack.example.com/services/hush"}, 303, "https://slack.example.com/****", "url"},
		"telegram": {map[string]string{"bot_token": "123:hush", "chat_id": "-100", "thread_id": "7"}, 303, "topic 7", "chat_id"},
	} {
		values := url.Values{}
		for name, value := range tc.fields {
			values.Set("config."+name, value)
		}
		b.get(n.base+"/channels/new?kind="+kind).submit(b, values).want(tc.status)
		created := api[model.List[model.Channel]](n.replica, n.APIKey, "GET /channels", "").Items[0]
		equal(t, "the kind", created.Config.Kind, kind)
		path, before := n.base+"/channels/"+created.ID, must(n.catalog.Channels.Get(created.ID).Open(n.box))
		b.get(path).want(200, tc.shown, "Send a test").without("hush")

		b.get(path+"/edit").without("hush").submit(b, url.Values{"name": {"renamed"}}).want(303)
		equal(t, kind+" after a rename", must(n.catalog.Channels.Get(created.ID).Open(n.box)), before)
		b.get(path+"/edit").submit(b, url.Values{"config." + tc.wrong: {"not this"}}).want(400, beside("config."+tc.wrong, ""))
	}
}
