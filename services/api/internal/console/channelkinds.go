package console

import (
	"net/url"
	"slices"
	"strings"

	"github.com/chainbell/chainbell/services/api/internal/console/form"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// channelKind is a kind of channel as the pages name it.
type channelKind struct{ Value, Label string }

var channelKinds = []channelKind{
	{catalog.KindWebhook, "Webhook"}, {catalog.KindNATS, "NATS"}, {catalog.KindRabbitMQ, "RabbitMQ"},
	{catalog.KindKafka, "Kafka"}, {catalog.KindSlack, "Slack"}, {catalog.KindTelegram, "Telegram"},
}

// kindNamed gives the webhook for a name that it doesn't know.
func kindNamed(value string) channelKind {
	return channelKinds[max(slices.IndexFunc(channelKinds, func(k channelKind) bool { return k.Value == value }), 0)]
}

// IsChat reports whether the kind's messages are for people, and so have no signature.
func (k channelKind) IsChat() bool { return catalog.IsChat(k.Value) }

// Kinds lists those that a new channel may have.
func (channelForm) Kinds() []channelKind { return channelKinds }

// Kind is the channel's.
func (c channelView) Kind() channelKind { return kindNamed(c.Config.Kind) }

// addKindValues adds the fields of queues and of chat.
func addKindValues(values url.Values, c model.ChannelConfig) {
	for name, value := range map[string]string{
		"subject": c.Subject, "credentials": c.Credentials, "exchange": c.Exchange, "routing_key": c.RoutingKey,
		"brokers": strings.Join(c.Brokers, ", "), "topic": c.Topic,
		"sasl.mechanism": c.SASL.Mechanism, "sasl.username": c.SASL.Username, "sasl.password": c.SASL.Password,
		"bot_token": c.BotToken, "chat_id": string(c.ChatID), "thread_id": numberText(model.OrNull(c.ThreadID)),
	} {
		values.Set("config."+name, value)
	}
}

func readKindValues(f *form.Form, into *model.ChannelConfigInput) {
	into.Subject = f.Text("config.subject")
	into.Credentials = readPEM(f, "config.credentials")
	into.Exchange = f.Text("config.exchange")
	into.RoutingKey = f.Text("config.routing_key")
	into.Brokers = f.Words("config.brokers")
	into.Topic = f.Text("config.topic")
	// The list of mechanisms always has one chosen.
	user := f.Text("config.sasl.username")
	password := f.Text("config.sasl.password")
	if user != "" || password != "" {
		into.SASL = model.ChannelSASL{Mechanism: f.Text("config.sasl.mechanism"), Username: user, Password: password}
	}
	into.BotToken = f.Text("config.bot_token")
	into.ChatID = model.ChatID(f.Text("config.chat_id"))
	into.ThreadID = model.Or(f.Number("config.thread_id", 1), 0)
}
