// Package webhook posts messages to a URL, with the channel's own headers and credentials.
package webhook

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/chainbell/chainbell/services/dispatcher/internal/destination"
	"github.com/chainbell/chainbell/services/dispatcher/internal/destination/post"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/egress"
)

// Config is what a webhook needs beside its own settings.
type Config struct {
	Guard     egress.Guard
	Client    post.Client
	UserAgent string
	// Secrets is told of the webhook's credentials.
	Secrets *destination.Secrets
}

type webhook struct {
	client post.Client
	url    *url.URL
	// header is what every request has.
	header http.Header
	// tokens is nil without OAuth.
	tokens *tokens
}

// New returns a webhook, or says why nothing can be sent to it.
func New(cfg Config, settings catalog.Destination) (destination.Destination, error) {
	to, err := cfg.Guard.CheckURL(settings.URL)
	if err != nil {
		return nil, fmt.Errorf("the URL %w", err)
	}
	w := &webhook{client: cfg.Client, url: to, header: http.Header{"User-Agent": {cfg.UserAgent}}}
	if to.User != nil {
		password, _ := to.User.Password()
		basic := base64.StdEncoding.EncodeToString([]byte(to.User.Username() + ":" + password))
		w.header.Set("Authorization", "Basic "+basic)
		cfg.Secrets.Add(basic, password)
		to.User = nil
	}
	for name, value := range settings.Headers {
		w.header.Set(name, value)
		_, token, _ := strings.Cut(value, " ")
		cfg.Secrets.Add(value, token)
	}
	if settings.OAuth2 != nil {
		if _, err := cfg.Guard.CheckURL(settings.OAuth2.TokenURL); err != nil {
			return nil, fmt.Errorf("the token_url %w", err)
		}
		w.tokens = newTokens(settings.OAuth2, cfg.Client.Unpooled())
		cfg.Secrets.Add(settings.OAuth2.ClientSecret)
	}
	w.header.Set("Content-Type", "application/json")
	return w, nil
}

func (w *webhook) Send(ctx context.Context, m destination.Message) (destination.Reply, error) {
	maps.Copy(m.Header, w.header)
	if w.tokens != nil {
		return w.sendWithToken(ctx, m)
	}
	return w.client.Post(ctx, w.url, m.Header, m.Body)
}

func (w *webhook) Close() { w.client.Close() }
