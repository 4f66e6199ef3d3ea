package channels

import (
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"strings"

	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/egress"
)

const nothingStored = "is masked, and has no stored value to keep; write the value out"

// resolveTLS checks TLS settings, and puts the stored key in the place of a masked one.
func resolveTLS(given model.ChannelTLS, stored *catalog.TLS, faults *problem.Fields) *catalog.TLS {
	settings := catalog.TLS(given)
	if settings.ClientKey == egress.Mask && stored != nil && stored.ClientKey != "" {
		settings.ClientKey = stored.ClientKey
	}
	switch _, err := settings.Config(); {
	case settings == catalog.TLS{}:
		return nil
	case settings.ClientKey == egress.Mask:
		faults.Add("config.tls.client_key", nothingStored)
	case errors.Is(err, catalog.ErrBadCA):
		faults.Check("config.tls.ca", err)
	case settings.ClientKey != "" && settings.ClientCertificate == "":
		faults.Add("config.tls.client_certificate", "is required with client_key")
	case settings.ClientKey == "" && settings.ClientCertificate != "":
		faults.Add("config.tls.client_key", "is required with client_certificate")
	case strings.Contains(settings.ClientKey, "ENCRYPTED"):
		faults.Add("config.tls.client_key", "has a passphrase; give it without one")
	case err != nil:
		faults.Add(
			"config.tls.client_key",
			"must be the key of client_certificate, both in PEM: %s",
			strings.TrimPrefix(err.Error(), "tls: "),
		)
	}
	// These two are shown to anyone who may read the channel.
	for name, text := range map[string]string{"client_certificate": settings.ClientCertificate, "ca": settings.CA} {
		if strings.Contains(text, "PRIVATE KEY") {
			faults.Add("config.tls."+name, "holds a private key, which belongs in client_key alone")
		}
	}
	return &settings
}

// resolveOAuth2 checks an OAuth client for a destination, and puts the stored secret in the place of a masked one.
func resolveOAuth2(guard egress.Guard, given model.ChannelOAuth2, d *catalog.Destination, faults *problem.Fields) *catalog.OAuth2 {
	if reflect.ValueOf(given).IsZero() {
		return nil
	}
	client := catalog.OAuth2(given)
	stored := model.Or(d.OAuth2, catalog.OAuth2{})
	var err error
	client.TokenURL, err = resolveURL(guard.CheckURL, given.TokenURL, stored.TokenURL)
	faults.Check("config.oauth2.token_url", err)
	if client.ClientSecret == egress.Mask {
		client.ClientSecret = stored.ClientSecret
		if stored.ClientSecret == "" {
			faults.Add("config.oauth2.client_secret", nothingStored)
		} else if err == nil && origin(client.TokenURL) != origin(stored.TokenURL) {
			// Otherwise whoever may edit the channel could read the secret, by sending it to a host of their own.
			faults.Add("config.oauth2.client_secret", "must be given again, since token_url has another scheme, host or port")
		}
	}
	for i, scope := range client.Scopes {
		if scope == "" || len(scope) > 1024 {
			faults.Add(fmt.Sprintf("config.oauth2.scopes[%d]", i), "must be 1 to 1024 bytes long")
		}
	}
	u, _ := url.Parse(d.URL) // A bad URL has its own fault.
	hasHeader := u != nil && u.User != nil
	for name := range d.Headers {
		hasHeader = hasHeader || strings.EqualFold(name, "Authorization")
	}
	if hasHeader {
		faults.Add("config.oauth2", "sets Authorization, so the channel can't also have that header, or credentials in its URL")
	}
	return &client
}

func origin(text string) string {
	u, err := url.Parse(text)
	if err != nil {
		return ""
	}
	return u.Scheme + "://" + strings.ToLower(u.Host)
}

func showTLS(stored *catalog.TLS) model.ChannelTLS {
	shown := model.ChannelTLS(model.Or(stored, catalog.TLS{}))
	if shown.ClientKey != "" {
		shown.ClientKey = egress.Mask
	}
	return shown
}

func showOAuth2(stored *catalog.OAuth2) model.ChannelOAuth2 {
	if stored == nil {
		return model.ChannelOAuth2{}
	}
	return model.ChannelOAuth2{
		TokenURL:     egress.MaskURL(stored.TokenURL),
		ClientID:     stored.ClientID,
		ClientSecret: egress.Mask,
		Scopes:       stored.Scopes,
	}
}
