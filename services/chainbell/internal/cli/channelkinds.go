package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/pkg/client"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// kindFlags are the secrets of queues and of chat. They come from files, since other users can see a command line.
type kindFlags struct {
	urlFile, credentialsFile, passwordFile, botTokenFile string
}

func (f *kindFlags) declare(cmd *cobra.Command, config *client.ChannelConfigInput) {
	flags := cmd.Flags()
	flags.StringVar(&f.urlFile, "url-file", "", "a `file` with a URL that is a secret, such as Slack's")
	flags.StringVar(&config.Subject, "subject", "", "nats: a `subject` that a JetStream stream takes")
	flags.StringVar(
		&f.credentialsFile,
		"credentials-file",
		"",
		"nats: a .creds `file`, or one with an NKey seed, user:password or a token",
	)
	flags.StringVar(&config.Exchange, "exchange", "", "rabbitmq: the exchange's `name`; without one, --routing-key names a queue")
	flags.StringVar(&config.RoutingKey, "routing-key", "", "rabbitmq: the routing `key`")
	flags.StringSliceVar(&config.Brokers, "brokers", nil, "kafka: the brokers' `addresses`, each host:port or tls://host:port")
	flags.StringVar(&config.Topic, "topic", "", "kafka: the topic's `name`")
	choice(
		cmd,
		&config.SASL.Mechanism,
		"sasl-mechanism",
		"kafka: the `mechanism`: plain as a new channel has, scram-sha-256 or scram-sha-512",
		catalog.SASLPlain,
		catalog.SASLScramSHA256,
		catalog.SASLScramSHA512,
	)
	flags.StringVar(&config.SASL.Username, "sasl-username", "", "kafka: the user's `name`")
	flags.StringVar(&f.passwordFile, "sasl-password-file", "", "kafka: a `file` with the user's password")
	flags.StringVar(&f.botTokenFile, "bot-token-file", "", "telegram: a `file` with the bot's token")
	flags.StringVar(&config.ChatID, "chat-id", "", "telegram: the chat's `id`, or its @name")
	flags.IntVar(&config.ThreadID, "thread-id", 0, "telegram: the `id` of a topic in the group")
}

func (f *kindFlags) read(into *client.ChannelConfigInput) error {
	var errs [4]error
	if f.urlFile != "" {
		into.URL, errs[0] = readSetting("url-file", f.urlFile)
	}
	into.Credentials, errs[1] = readSetting("credentials-file", f.credentialsFile)
	into.SASL.Password, errs[2] = readSetting("sasl-password-file", f.passwordFile)
	into.BotToken, errs[3] = readSetting("bot-token-file", f.botTokenFile)
	return cmp.Or(errs[:]...)
}

// patch adds what was given to a patch, and returns what to remove.
func (*kindFlags) patch(c *call, given client.ChannelConfigInput, into *client.ChannelConfigPatch) (unset []client.CallOption) {
	into.Subject = ifGiven(c, "subject", given.Subject)
	into.Credentials = ifGiven(c, "credentials-file", given.Credentials)
	into.Exchange = ifGiven(c, "exchange", given.Exchange)
	into.RoutingKey = ifGiven(c, "routing-key", given.RoutingKey)
	into.Brokers = ifGiven(c, "brokers", given.Brokers)
	into.Topic = ifGiven(c, "topic", given.Topic)
	into.SASL = client.ChannelSASLPatch{
		Mechanism: ifGiven(c, "sasl-mechanism", given.SASL.Mechanism), Username: given.SASL.Username, Password: given.SASL.Password,
	}
	into.BotToken = ifGiven(c, "bot-token-file", given.BotToken)
	into.ChatID = given.ChatID
	if given.ThreadID != 0 {
		into.ThreadID = &given.ThreadID
	} else if c.given("thread-id") {
		unset = append(unset, client.Unset("config", "thread_id"))
	}
	return unset
}

// impliedKind is the kind that a new channel's other settings leave no doubt about.
func impliedKind(config client.ChannelConfigInput) string {
	url := strings.ToLower(config.URL)
	scheme, _, _ := strings.Cut(url, "://")
	switch {
	case scheme == "nats" || scheme == "tls":
		return catalog.KindNATS
	case scheme == "amqp" || scheme == "amqps":
		return catalog.KindRabbitMQ
	case strings.HasPrefix(url, "https://hooks.slack.com/services/"):
		return catalog.KindSlack
	case len(config.Brokers) > 0 || config.Topic != "":
		return catalog.KindKafka
	case config.BotToken != "" || config.ChatID != "":
		return catalog.KindTelegram
	}
	return catalog.KindWebhook
}

// destinationFields say where a channel sends.
func destinationFields(ch client.Channel) fields {
	if ch.Config.Kind == catalog.KindWebhook {
		return fields{{"URL", ch.Config.URL}}
	}
	return fields{
		{"Kind", ch.Config.Kind}, {"Destination", ch.Destination},
		{"Brokers", strings.Join(ch.Config.Brokers, ", ")}, {"SASL user", ch.Config.SASL.Username},
	}
}
