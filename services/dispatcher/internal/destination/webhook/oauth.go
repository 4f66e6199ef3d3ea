package webhook

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/chainbell/chainbell/services/dispatcher/internal/destination"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// tokens caches an endpoint's access token.
type tokens struct {
	config clientcredentials.Config
	client *http.Client
	// current holds the token, or nil, while nobody is fetching one.
	current chan *oauth2.Token
}

func newTokens(settings *catalog.OAuth2, transport *http.Transport) *tokens {
	t := &tokens{
		config: clientcredentials.Config{
			ClientID:     settings.ClientID,
			ClientSecret: settings.ClientSecret,
			TokenURL:     settings.TokenURL,
			Scopes:       settings.Scopes,
		},
		// A redirect would take the secret elsewhere.
		client: &http.Client{
			Transport:     transport,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		current: make(chan *oauth2.Token, 1),
	}
	t.current <- nil
	return t
}

// get returns a token other than one that was refused. Attempts that ask together share one fetch.
func (t *tokens) get(ctx context.Context, refused string) (string, error) {
	var token *oauth2.Token
	select {
	case token = <-t.current:
		defer func() { t.current <- token }()
	case <-ctx.Done():
		return "", destination.TokenError{Err: ctx.Err()}
	}
	if token.Valid() && token.AccessToken != refused {
		return token.AccessToken, nil
	}
	token, err := t.config.Token(context.WithValue(ctx, oauth2.HTTPClient, t.client))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// The error's own text quotes the whole reply.
		err = errors.New(strings.TrimSpace(fmt.Sprintf("it answered %d %.64s", refusal.Response.StatusCode, refusal.ErrorCode)))
	} else if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	if err != nil {
		return "", destination.TokenError{Err: err}
	}
	return token.AccessToken, nil
}

// sendWithToken posts once more, with a new token, after a 401.
func (w *webhook) sendWithToken(ctx context.Context, m destination.Message) (destination.Reply, error) {
	refused := ""
	for {
		token, err := w.tokens.get(ctx, refused)
		if err != nil {
			return destination.Reply{}, err
		}
		header := m.Header.Clone()
		header.Set("Authorization", "Bearer "+token)
		var hidden destination.Secrets
		hidden.Add(token)
		reply, err := w.client.Post(ctx, w.url, header, m.Body)
		if err != nil {
			return reply, redactedError{err, hidden}
		}
		if reply.Status != http.StatusUnauthorized || refused != "" {
			reply.Body = hidden.Redact(reply.Body)
			return reply, nil
		}
		refused = token
	}
}

// redactedError hides a token that a malformed reply quotes.
type redactedError struct {
	err    error
	hidden destination.Secrets
}

func (e redactedError) Error() string { return string(e.hidden.Redact([]byte(e.err.Error()))) }
func (e redactedError) Unwrap() error { return e.err }
