package channels

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/nats-io/jwt/v2"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/egress"
	"github.com/chainbell/chainbell/services/internal/payload"
)

var (
	natsSubject = regexp.MustCompile(`^[^\s\pC\pZ.*>]+(\.[^\s\pC\pZ.*>]+)*$`)
	kafkaTopic  = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)
	botToken    = regexp.MustCompile(`^\d+:[A-Za-z0-9_-]+$`)
	chatID      = regexp.MustCompile(`^(-?\d{1,19}|@[A-Za-z0-9_]{1,64})$`)
)

// mostAMQPName is the length in bytes of the protocol's short strings.
const mostAMQPName = 255

// configureKind applies the settings that say where a channel sends, and refuses those of other kinds.
func (a *API) configureKind(kind string, d *catalog.Destination, in model.ChannelConfigInput, faults *problem.Fields) {
	refuseOtherKinds(kind, in, faults)
	if catalog.IsQueue(kind) && a.Guard.HTTPOnly {
		faults.Add("config.kind", "%s %v", kind, egress.ErrNotHTTP)
	}
	var err error
	switch kind {
	case catalog.KindWebhook:
		d.URL, err = resolveURL(a.Guard.CheckURL, in.URL, d.URL)
		faults.Check("config.url", err)
		d.Headers = resolveHeaders(in.Headers, d.Headers, faults)
		d.OAuth2 = resolveOAuth2(a.Guard, in.OAuth2, d, faults)
	case catalog.KindNATS:
		a.configureNATS(d, in, faults)
	case catalog.KindRabbitMQ:
		a.configureRabbitMQ(d, in, faults)
	case catalog.KindKafka:
		a.configureKafka(d, in, faults)
	case catalog.KindSlack:
		d.URL, err = resolveSlackURL(a.Guard, in.URL, d.URL)
		faults.Check("config.url", err)
	case catalog.KindTelegram:
		configureTelegram(d, in, faults)
	}
}

func refuseOtherKinds(kind string, in model.ChannelConfigInput, faults *problem.Fields) {
	only := func(name string, isGiven bool, kinds ...string) {
		if isGiven && !slices.Contains(kinds, kind) {
			faults.Add("config."+name, "is not a setting of a %s channel, but of the kind %s", kind, strings.Join(kinds, " or "))
		}
	}
	only("url", in.URL != "", catalog.KindWebhook, catalog.KindNATS, catalog.KindRabbitMQ, catalog.KindSlack)
	only("headers", len(in.Headers) > 0, catalog.KindWebhook)
	only("oauth2", in.OAuth2.TokenURL != "", catalog.KindWebhook)
	only("extra_signatures", len(in.ExtraSignatures) > 0, catalog.KindWebhook, catalog.KindNATS, catalog.KindRabbitMQ, catalog.KindKafka)
	only("subject", in.Subject != "", catalog.KindNATS)
	only("credentials", in.Credentials != "", catalog.KindNATS)
	only("exchange", in.Exchange != "", catalog.KindRabbitMQ)
	only("routing_key", in.RoutingKey != "", catalog.KindRabbitMQ)
	only("brokers", len(in.Brokers) > 0, catalog.KindKafka)
	only("topic", in.Topic != "", catalog.KindKafka)
	only("sasl", in.SASL != model.ChannelSASL{}, catalog.KindKafka)
	only("bot_token", in.BotToken != "", catalog.KindTelegram)
	only("chat_id", in.ChatID != "", catalog.KindTelegram)
	only("thread_id", in.ThreadID != 0, catalog.KindTelegram)
	if in.PayloadVersion == payload.V1 && kind != catalog.KindWebhook {
		faults.Add("config.payload_version", "must be v2 on a %s channel", kind)
	}
}

// resolveSecret puts the stored secret in the place of a masked one, unless it would then go to another server: whoever
// may edit a channel could otherwise read it.
func resolveSecret(given, stored string, hasMoved bool) (string, error) {
	switch {
	case given != egress.Mask:
		return given, nil
	case stored == "":
		return "", errors.New(nothingStored)
	case hasMoved:
		return "", errors.New("must be given again, since it would be sent to another server")
	}
	return stored, nil
}

// checkForm refuses a value that is missing, or that doesn't match.
func checkForm(value string, form *regexp.Regexp, description string) error {
	switch {
	case value == "":
		return errRequired
	case !form.MatchString(value):
		return errors.New("must be " + description)
	}
	return nil
}

func (a *API) configureNATS(d *catalog.Destination, in model.ChannelConfigInput, faults *problem.Fields) {
	url, err := resolveURL(a.Guard.CheckNATSURL, in.URL, d.URL)
	faults.Check("config.url", err)
	hasMoved := err == nil && origin(url) != origin(d.URL)
	d.URL = url
	d.Credentials, err = resolveSecret(strings.TrimSpace(in.Credentials), d.Credentials, hasMoved)
	faults.Check("config.credentials", cmp.Or(err, checkNATSCredentials(d.Credentials, d.URL)))
	d.Subject = strings.TrimSpace(in.Subject)
	faults.Check("config.subject", checkSubject(d.Subject))
}

func checkSubject(subject string) error {
	for _, reserved := range []string{"$", "_INBOX.", broker.PrefixAll} {
		if strings.HasPrefix(subject, reserved) {
			return fmt.Errorf("must not start with %s, which NATS or Chainbell keeps for itself", reserved)
		}
	}
	return checkForm(subject, natsSubject, "words with dots between, such as payments.deposits, and no space or wildcard")
}

func checkNATSCredentials(credentials, url string) error {
	switch {
	case credentials != "" && strings.Contains(url, "@"):
		return errors.New("must be left out while the URL has credentials")
	case strings.Contains(credentials, "BEGIN NATS USER JWT"):
		if _, err := jwt.ParseDecoratedUserNKey([]byte(credentials)); err != nil {
			return errors.New("must be the whole .creds file, with its seed and its line breaks")
		}
	case strings.HasSuffix(credentials, ".creds"):
		return errors.New("must be the text of the .creds file, not its name")
	}
	return nil
}

func (a *API) configureRabbitMQ(d *catalog.Destination, in model.ChannelConfigInput, faults *problem.Fields) {
	var err error
	d.URL, err = resolveURL(a.Guard.CheckAMQPURL, in.URL, d.URL)
	faults.Check("config.url", err)
	d.Exchange = strings.TrimSpace(in.Exchange)
	d.RoutingKey = strings.TrimSpace(in.RoutingKey)
	switch {
	case d.Exchange == "" && d.RoutingKey == "":
		faults.Add("config.routing_key", "is required without an exchange, and is then the name of a queue")
	case len(d.Exchange) > mostAMQPName:
		faults.Add("config.exchange", "is longer than the limit of %d bytes", mostAMQPName)
	case len(d.RoutingKey) > mostAMQPName:
		faults.Add("config.routing_key", "is longer than the limit of %d bytes", mostAMQPName)
	}
	if in.TLS != (model.ChannelTLS{}) && strings.HasPrefix(origin(d.URL), "amqp:") {
		faults.Add("config.url", "must use amqps, since the channel has TLS settings")
	}
}

func (a *API) configureKafka(d *catalog.Destination, in model.ChannelConfigInput, faults *problem.Fields) {
	brokers := normaliseBrokers(in.Brokers, !a.Guard.AllowHTTP || in.TLS != model.ChannelTLS{})
	if len(brokers) == 0 {
		faults.Check("config.brokers", errRequired)
	}
	hasMoved := false
	for i, address := range brokers {
		// A stored one isn't checked again, so a stricter guard doesn't stop a tenant from changing something else.
		if !slices.Contains(d.Brokers, address) {
			hasMoved = true
			faults.Check(fmt.Sprintf("config.brokers[%d]", i), a.Guard.CheckKafkaBroker(address))
		}
	}
	d.Brokers = brokers
	d.Topic = strings.TrimSpace(in.Topic)
	faults.Check("config.topic", checkForm(d.Topic, kafkaTopic, "letters, digits, dots, hyphens and underscores"))
	d.SASL = resolveSASL(in.SASL, d.SASL, hasMoved, faults)
}

// normaliseBrokers reads addresses as Kafka's own settings write them. It marks all or none as using TLS, so that a
// later change to --allow-http can't take that away.
func normaliseBrokers(given []string, usesTLS bool) (brokers []string) {
	for text := range strings.SplitSeq(strings.ToLower(strings.Join(given, ",")), ",") {
		address := strings.TrimSpace(text)
		scheme, rest, _ := strings.Cut(address, "://")
		switch scheme {
		case "tls", "ssl", "sasl_ssl":
			address = rest
			usesTLS = true
		case "plaintext", "sasl_plaintext":
			address = rest
		}
		if address != "" {
			brokers = append(brokers, address)
		}
	}
	if usesTLS {
		for i := range brokers {
			brokers[i] = egress.KafkaTLS + brokers[i]
		}
	}
	return brokers
}

func resolveSASL(given model.ChannelSASL, stored *catalog.SASL, hasMoved bool, faults *problem.Fields) *catalog.SASL {
	if given == (model.ChannelSASL{}) {
		return nil
	}
	mechanism := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(given.Mechanism)), "_", "-")
	user := catalog.SASL{Mechanism: cmp.Or(mechanism, catalog.SASLPlain), Username: given.Username}
	known := []string{catalog.SASLPlain, catalog.SASLScramSHA256, catalog.SASLScramSHA512}
	if !slices.Contains(known, user.Mechanism) {
		faults.Add("config.sasl.mechanism", "must be one of: %s", strings.Join(known, ", "))
	}
	var err error
	user.Password, err = resolveSecret(given.Password, model.Or(stored, catalog.SASL{}).Password, hasMoved)
	faults.Check("config.sasl.password", err)
	return &user
}

// resolveSlackURL is resolveURL for a URL whose path is the secret.
func resolveSlackURL(guard egress.Guard, given, stored string) (string, error) {
	given = strings.TrimSpace(given)
	switch {
	case given == "":
		return "", errRequired
	case stored != "" && given == egress.MaskPath(stored):
		return stored, nil
	case strings.Contains(given, egress.Mask):
		return "", egress.ErrNothingMasked
	}
	u, err := guard.CheckURL(given)
	if err == nil && u.User != nil {
		return "", errors.New("must be an incoming webhook's URL, which has no user or password")
	}
	return given, err
}

func configureTelegram(d *catalog.Destination, in model.ChannelConfigInput, faults *problem.Fields) {
	// Telegram's own URLs have "bot" before the token, and it is often copied along.
	token, err := resolveSecret(strings.TrimPrefix(strings.TrimSpace(in.BotToken), "bot"), d.BotToken, false)
	faults.Check(
		"config.bot_token",
		cmp.Or(err, checkForm(token, botToken, "as BotFather gave it: digits, a colon, and then letters and digits")),
	)
	d.BotToken = token
	d.ChatID = strings.TrimSpace(string(in.ChatID))
	faults.Check("config.chat_id", checkForm(d.ChatID, chatID, "a number, such as -1001234567890, or a public chat's @name"))
	d.ThreadID = in.ThreadID
}

// showKind adds the settings of queues and of chat.
func showKind(config *model.ChannelConfig, d catalog.Destination) {
	config.Subject = d.Subject
	config.Credentials = maskIfSet(d.Credentials)
	config.Exchange, config.RoutingKey = d.Exchange, d.RoutingKey
	config.Brokers, config.Topic = d.Brokers, d.Topic
	if d.SASL != nil {
		config.SASL = model.ChannelSASL{Mechanism: d.SASL.Mechanism, Username: d.SASL.Username, Password: egress.Mask}
	}
	config.BotToken = maskIfSet(d.BotToken)
	config.ChatID = model.ChatID(d.ChatID)
	config.ThreadID = d.ThreadID
}

func maskIfSet(secret string) string {
	if secret == "" {
		return ""
	}
	return egress.Mask
}
