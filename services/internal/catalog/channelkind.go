package catalog

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"

	"github.com/chainbell/chainbell/services/internal/egress"
)

// The kinds of channel.
const (
	KindWebhook  = "webhook"
	KindNATS     = "nats"
	KindRabbitMQ = "rabbitmq"
	KindKafka    = "kafka"
	KindSlack    = "slack"
	KindTelegram = "telegram"
)

// IsQueue reports whether a kind publishes to a message broker.
func IsQueue(kind string) bool { return kind == KindNATS || kind == KindRabbitMQ || kind == KindKafka }

// IsChat reports whether a kind sends messages for people, which are not signed.
func IsChat(kind string) bool { return kind == KindSlack || kind == KindTelegram }

// The mechanisms by which a channel signs in to Kafka.
const (
	SASLPlain       = "plain"
	SASLScramSHA256 = "scram-sha-256"
	SASLScramSHA512 = "scram-sha-512"
)

// SASL is a channel's user in Kafka.
type SASL struct {
	Mechanism string `json:"mechanism"`
	Username  string `json:"username"`
	Password  string `json:"password"`
}

// KindOrWebhook is the channel's kind. Endpoints that were stored without one are webhooks.
func (c *Channel) KindOrWebhook() string { return cmp.Or(c.Kind, KindWebhook) }

// ServiceGapSeconds is the pace that a chat service asks for. Both take a message a second, and Telegram only 20 a
// minute in a group, whose id is negative or a name.
func (d *Destination) ServiceGapSeconds(kind string) int {
	switch {
	case kind == KindTelegram && strings.IndexAny(d.ChatID, "-@") == 0:
		return 3
	case IsChat(kind):
		return 1
	}
	return 0
}

// MaskedURL is the URL as a tenant may read it.
func (d *Destination) MaskedURL(kind string) string {
	if kind == KindSlack {
		return egress.MaskPath(d.URL)
	}
	return egress.MaskURL(d.URL)
}

// Describe says where a channel sends, in the form of a URL, and without its secrets.
func (d *Destination) Describe(kind string) string {
	switch kind {
	case KindNATS:
		return strings.TrimSuffix(d.MaskedURL(kind), "/") + "/" + url.PathEscape(d.Subject)
	case KindRabbitMQ:
		return d.MaskedURL(kind) + "?" + url.Values{"exchange": {d.Exchange}, "routing_key": {d.RoutingKey}}.Encode()
	case KindKafka:
		return "kafka://" + strings.TrimPrefix(d.Brokers[0], egress.KafkaTLS) + "/" + d.Topic
	case KindTelegram:
		if d.ThreadID != 0 {
			return "telegram:" + d.ChatID + "/" + strconv.Itoa(d.ThreadID)
		}
		return "telegram:" + d.ChatID
	}
	return d.MaskedURL(kind)
}
