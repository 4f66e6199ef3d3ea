package console

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/chainbell/chainbell/services/api/internal/console/form"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/egress"
)

func channelFormPage(v *visit) error {
	if v.id() == "" {
		v.Fill(url.Values{"config.payload_version": {"v2"}})
		return v.render("channel-form", "New channel", channelForm{Kind: v.chosenKind()})
	}
	c, err := one[model.Channel](v, "getChannel", v.id())
	if err != nil {
		return err
	}
	v.FillToEdit(channelValues(c))
	return v.render("channel-form", "Edit channel", channelForm{c, kindNamed(c.Config.Kind), newHost(&v.Form, c)})
}

type channelForm struct {
	model.Channel
	Kind channelKind
	// NewHost is set when the form asks whether the stored secrets may follow the URL there.
	NewHost string
}

// chosenKind is a new channel's. The form posts to its own address, which has the kind in its query.
func (v *visit) chosenKind() channelKind { return kindNamed(v.req.URL.Query().Get("kind")) }

func channelValues(c model.Channel) url.Values {
	var headers []string
	for _, name := range slices.Sorted(maps.Keys(c.Config.Headers)) {
		headers = append(headers, name+": "+c.Config.Headers[name])
	}
	tls, oauth := c.Config.TLS, c.Config.OAuth2
	values := url.Values{
		"name": {c.Name}, "config.url": {c.Config.URL}, "config.payload_version": {c.Config.PayloadVersion},
		"config.max_attempts": {numberText(&c.Config.MaxAttempts)}, "config.max_in_flight": {numberText(&c.Config.MaxInFlight)},
		"config.rate_limit": {numberText(c.Config.RateLimit)}, "config.headers": {strings.Join(headers, "\n")},
		"config.extra_signatures":       c.Config.ExtraSignatures,
		"config.tls.client_certificate": {tls.ClientCertificate}, "config.tls.client_key": {tls.ClientKey}, "config.tls.ca": {tls.CA},
		"config.oauth2.token_url": {oauth.TokenURL}, "config.oauth2.client_id": {oauth.ClientID},
		"config.oauth2.client_secret": {oauth.ClientSecret}, "config.oauth2.scopes": {strings.Join(oauth.Scopes, " ")},
	}
	addKindValues(values, c.Config)
	return values
}

// newHost is the form's host, if it is not the channel's and stored secrets would be sent to it.
func newHost(f *form.Form, c model.Channel) string {
	from, fromErr := url.Parse(c.Config.URL)
	to, toErr := url.Parse(f.Text("config.url"))
	kept := f.Text("config.headers") + f.Text("config.tls.client_key") + f.Text("config.oauth2.client_secret")
	if fromErr != nil || toErr != nil || strings.EqualFold(from.Host, to.Host) || !strings.Contains(kept, egress.Mask) {
		return ""
	}
	return to.Host
}

func numberText(n *int) string {
	if n == nil {
		return ""
	}
	return strconv.Itoa(*n)
}

func readChannel(f *form.Form, kind string) (model.ChannelInput, error) {
	in := model.ChannelInput{Name: f.Text("name"), WebhookSecret: f.Text("webhook_secret"), Config: model.ChannelConfigInput{
		Kind:           kind,
		URL:            f.Text("config.url"),
		PayloadVersion: f.Text("config.payload_version"),
		MaxAttempts:    model.Or(f.Number("config.max_attempts", 1), 0),
		MaxInFlight:    model.Or(f.Number("config.max_in_flight", 1), 0),
		RateLimit: f.Number(
			"config.rate_limit",
			1,
		),
		Headers:         readHeaders(f, "config.headers"),
		ExtraSignatures: f.Words("config.extra_signatures"),
		TLS: model.ChannelTLS{
			ClientCertificate: readPEM(f, "config.tls.client_certificate"),
			ClientKey:         readPEM(f, "config.tls.client_key"),
			CA:                readPEM(f, "config.tls.ca"),
		},
		OAuth2: model.ChannelOAuth2{
			TokenURL: f.Text(
				"config.oauth2.token_url",
			),
			ClientID:     f.Text("config.oauth2.client_id"),
			ClientSecret: f.Text("config.oauth2.client_secret"),
			// A scope may hold a comma.
			Scopes: slices.Collect(strings.FieldsSeq(f.Text("config.oauth2.scopes"))),
		},
	}}
	readKindValues(f, &in.Config)
	return in, f.Faults.Err()
}

// readPEM undoes a browser's line endings, and leaves a certificate's last one.
func readPEM(f *form.Form, name string) string {
	text := f.Text(name)
	if text == "" || text == egress.Mask {
		return text
	}
	return strings.ReplaceAll(f.Values.Get(name), "\r\n", "\n")
}

func readHeaders(f *form.Form, field string) map[string]string {
	headers := map[string]string{}
	for i, line := range strings.Split(f.Values.Get(field), "\n") {
		name, value, hasColon := strings.Cut(line, ":")
		name = strings.TrimSpace(name)
		_, repeated := headers[name]
		switch {
		case name == "" && !hasColon:
		case name == "" || !hasColon:
			f.Faults.Add(field, "line %d must be written as Name: value", i+1)
		case repeated:
			f.Faults.Add(field, "line %d repeats a header", i+1)
		default:
			headers[name] = strings.TrimSpace(value)
		}
	}
	return headers
}

func createChannel(v *visit) error {
	in, err := readChannel(&v.Form, v.chosenKind().Value)
	if err != nil {
		return err
	}
	created, err := call[model.CreatedChannel](v, "createChannel", in)
	if err != nil {
		return err
	}
	if v.chosenKind().IsChat() && v.May("getChannel") {
		return v.redirect(v.channelPath(created.Item.ID), "The channel was created. Send a test to see its messages.")
	}
	return revealSecret(
		v,
		"Channel created",
		"Your receiver needs it to verify the X-Webhook-Signature header.",
		created.Item.ID,
		created.NewSecret,
	)
}

func updateChannel(v *visit) error {
	c, err := oneToChange[model.Channel](v, "getChannel", v.id())
	if err == nil {
		err = v.Merge(channelValues(c))
	}
	if err != nil {
		return err
	}
	in, err := readChannel(&v.Form, c.Config.Kind)
	if err != nil {
		return err
	}
	host := newHost(&v.Form, c)
	if host != "" && v.Text("follow") != host {
		return problem.Invalid(
			"follow",
			"the URL has another host, which would be sent the credentials stored as ****. Tick this if it should, or else remove or replace them",
		)
	}
	err = patch(v, "updateChannel", model.ChannelInput{Name: c.Name, Config: model.ChannelConfigInput(c.Config)}, in, c.ID)
	if hasStatus(err, http.StatusConflict) {
		return form.OnField("config.payload_version", err)
	}
	if err != nil {
		return err
	}
	return v.redirect(v.channelPath(c.ID), "The channel was saved.")
}
