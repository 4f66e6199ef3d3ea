package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/pkg/client"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// channelFlags are what create and update share.
type channelFlags struct {
	name      string
	config    client.ChannelConfigInput
	headers   []string
	rateLimit int
	auth      authFlags
	kind      kindFlags
}

func (f *channelFlags) declare(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.name, "name", "", "a `name`, by which other commands can find it")
	choice(cmd, &f.config.PayloadVersion, "payload-version", "`version` of the body: v1, or v2 as a new channel has", "v1", "v2")
	flags.IntVar(&f.config.MaxAttempts, "max-attempts", 0, "attempts for each notification, 1 to 10; a new channel has 10")
	flags.IntVar(&f.config.MaxInFlight, "max-in-flight", 0, "requests at once from each dispatcher; a new channel has 64")
	flags.IntVar(&f.rateLimit, "rate-limit", 0, "requests a second, or 0 for no limit")
	flags.StringArrayVar(&f.headers, "header", nil, "a `header` to send, as 'Name: value'; may be repeated")
	flags.StringSliceVar(&f.config.ExtraSignatures, "extra-signatures", nil, "`signatures` beside the usual one: ed25519, standard")
	f.auth.declare(cmd)
	f.kind.declare(cmd, &f.config)
}

// check fills in the config from the flags that aren't members of it.
func (f *channelFlags) check(c *call) error {
	// The request would leave a zero out, and the default would apply in silence.
	for flag, value := range map[string]int{"max-attempts": f.config.MaxAttempts, "max-in-flight": f.config.MaxInFlight} {
		if c.given(flag) && value < 1 {
			return fmt.Errorf("--%s must be at least 1", flag)
		}
	}
	if f.rateLimit != 0 {
		f.config.RateLimit = &f.rateLimit
	}
	f.config.Headers = map[string]string{}
	for _, header := range f.headers {
		name, value, ok := strings.Cut(header, ":")
		if !ok {
			// It isn't quoted: it may be a token.
			return errors.New("--header must be like 'Name: value'")
		}
		f.config.Headers[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	return cmp.Or(f.auth.read(&f.config), f.kind.read(&f.config))
}

func createChannelCommand() *cobra.Command {
	var f channelFlags
	var secretFile string
	cmd := apiCommand(
		"create [URL]",
		"Create a channel, and print its signing secret once",
		cobra.MaximumNArgs(1),
		func(ctx context.Context, c *call) error {
			if err := f.check(c); err != nil {
				return err
			}
			if len(c.args) > 0 {
				f.config.URL = c.args[0]
			}
			f.config.Kind = cmp.Or(strings.ToLower(f.config.Kind), impliedKind(f.config))
			if f.config.URL == "" && f.config.Kind == catalog.KindWebhook {
				return errors.New("usage: chainbell channels create URL; see --help for Kafka and Telegram, which have none")
			}
			secret, err := readSetting("secret-file", secretFile)
			if err != nil {
				return err
			}
			created, err := c.api.CreateChannel(ctx, client.ChannelInput{Name: f.name, Config: f.config, WebhookSecret: secret})
			if err != nil {
				return err
			}
			if !c.asJSON {
				defer c.note("It is sent nothing until it has a subscription: chainbell subscriptions create --channel %s", created.Item.ID)
			}
			if catalog.IsChat(f.config.Kind) {
				return c.show(created, channelFields(created.Item))
			}
			return c.show(created, append(channelFields(created.Item), secretFields(created.WebhookSecret, created.StandardWebhookSecret)...))
		},
	)
	f.declare(cmd)
	kinds := []string{
		catalog.KindWebhook,
		catalog.KindNATS,
		catalog.KindRabbitMQ,
		catalog.KindKafka,
		catalog.KindSlack,
		catalog.KindTelegram,
	}
	choice(cmd, &f.config.Kind, "kind", "the `kind`, where the URL and the flags don't show it: "+strings.Join(kinds, ", "), kinds...)
	cmd.Flags().StringVar(&secretFile, "secret-file", "", "a `file` with the signing secret that the receiver has already")
	return cmd
}

// headerRemovals spells the names as the channel does, since a patch minds their case and HTTP doesn't.
func (c *call) headerRemovals(ctx context.Context, channelID string, names []string) (map[string]*string, error) {
	removals := map[string]*string{}
	if len(names) == 0 {
		return removals, nil
	}
	channel, err := c.api.GetChannel(ctx, channelID)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		name = strings.TrimSpace(name)
		removals[name] = nil
		for stored := range channel.Item.Config.Headers {
			if strings.EqualFold(stored, name) {
				removals[stored] = nil
			}
		}
	}
	return removals, nil
}

func updateChannelCommand() *cobra.Command {
	var (
		f       channelFlags
		removed []string
	)
	cmd := channels.command(
		"update",
		"Change the settings given, and leave the rest",
		func(ctx context.Context, c *call, id string) error {
			if err := f.check(c); err != nil {
				return err
			}
			config := client.ChannelConfigPatch{
				URL: f.config.URL, PayloadVersion: f.config.PayloadVersion, RateLimit: f.config.RateLimit,
				MaxAttempts: ifGiven(c, "max-attempts", f.config.MaxAttempts), MaxInFlight: ifGiven(c, "max-in-flight", f.config.MaxInFlight),
				ExtraSignatures: ifGiven(c, "extra-signatures", f.config.ExtraSignatures),
			}
			headers, err := c.headerRemovals(ctx, id, removed)
			if err != nil {
				return err
			}
			for name, value := range f.config.Headers {
				headers[name] = &value
			}
			if len(headers) > 0 {
				config.Headers = &headers
			}
			unset := append(f.auth.patch(c, f.config, &config), f.kind.patch(c, f.config, &config)...)
			if c.given("rate-limit") && f.rateLimit == 0 {
				unset = append(unset, client.Unset("config", "rate_limit"))
			}
			patch := client.ChannelPatch{Name: ifGiven(c, "name", f.name), Config: config}
			if patch == (client.ChannelPatch{}) && unset == nil {
				return errors.New("give something to change, such as --url; see `chainbell channels update --help`")
			}
			updated, err := c.api.UpdateChannel(ctx, id, patch, unset...)
			if err != nil {
				return err
			}
			return c.show(updated.Item, channelFields(updated.Item))
		},
	)
	f.declare(cmd)
	cmd.Flags().StringVar(&f.config.URL, "url", "", "the endpoint's `URL`")
	cmd.Flags().BoolVar(&f.auth.noTLS, "remove-tls", false, "drop the client certificate and the private authority")
	cmd.Flags().BoolVar(&f.auth.noOAuth2, "remove-oauth2", false, "stop sending a bearer token")
	cmd.Flags().StringSliceVar(&removed, "remove-header", nil, "`names` of headers to stop sending")
	return cmd
}
