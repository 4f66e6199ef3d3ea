package send

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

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
		config: clientcredentials.Config{ClientID: settings.ClientID, ClientSecret: settings.ClientSecret, TokenURL: settings.TokenURL, Scopes: settings.Scopes},
		// A redirect would take the secret elsewhere.
		client:  &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
		current: make(chan *oauth2.Token, 1),
	}
	t.current <- nil
	return t
}

// tokenError is a failure to get a token.
type tokenError struct{ error }

func (e tokenError) Unwrap() error { return e.error }

// get returns a token other than one that was refused. Attempts that ask together share one fetch.
func (t *tokens) get(ctx context.Context, refused string) (string, error) {
	var token *oauth2.Token
	select {
	case token = <-t.current:
		defer func() { t.current <- token }()
	case <-ctx.Done():
		return "", tokenError{ctx.Err()}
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
		return "", tokenError{err}
	}
	return token.AccessToken, nil
}

// authorised posts with a token if the endpoint needs one, and once more with a new token after a 401.
func (t *target) authorised(ctx context.Context, r Request) (res *http.Response, token string, err error) {
	if t.tokens == nil {
		res, err = t.post(ctx, r, "")
		return res, "", err
	}
	for isLast := false; ; isLast = true {
		if token, err = t.tokens.get(ctx, token); err != nil {
			return nil, "", err
		}
		if res, err = t.post(ctx, r, token); err != nil || isLast || res.StatusCode != http.StatusUnauthorized {
			return res, token, err
		}
		res.Body.Close()
	}
}
