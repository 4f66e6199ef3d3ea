package signin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// providerWait bounds all the requests of one step of a sign-in.
const providerWait = 15 * time.Second

// The ways in which a provider that does answer vouches for nobody.
var (
	ErrRefused    = errors.New("the provider refused the code")
	ErrUnverified = errors.New("the provider gave no verified email")
)

// Provider is an OpenID Connect provider. The zero value is none.
//
// Its settings and keys are fetched afresh for each step. So Chainbell starts while the provider is down, and can say
// that it is down before sending a browser there.
type Provider struct {
	Issuer, ClientID, ClientSecret string
	// Only closes the console to passwords and keys.
	Only bool
}

// Handshake is what a browser holds while it is at the provider.
type Handshake struct {
	State       string `json:"state"`
	Nonce       string `json:"nonce"`
	Verifier    string `json:"verifier"`
	RedirectURL string `json:"redirect_url"`
}

// Begin returns the provider's page for a browser that is to come back to redirectURL.
func (p Provider) Begin(ctx context.Context, redirectURL string) (Handshake, string, error) {
	ctx, cancel := context.WithTimeout(ctx, providerWait)
	defer cancel()
	h := Handshake{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), RedirectURL: redirectURL}
	_, client, err := p.discover(ctx, h)
	if err != nil {
		return h, "", err
	}
	return h, client.AuthCodeURL(h.State, oidc.Nonce(h.Nonce), oauth2.S256ChallengeOption(h.Verifier)), nil
}

// Finish trades the code that the browser brought back for a verified email.
func (p Provider) Finish(ctx context.Context, h Handshake, code string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, providerWait)
	defer cancel()
	provider, client, err := p.discover(ctx, h)
	if err != nil {
		return "", err
	}
	token, err := client.Exchange(ctx, code, oauth2.VerifierOption(h.Verifier))
	if err != nil {
		return "", exchangeError(err)
	}
	signed, _ := token.Extra("id_token").(string)
	identity, err := provider.Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, signed)
	if err != nil {
		return "", fmt.Errorf("verify the ID token: %w", err)
	}
	if identity.Nonce != h.Nonce {
		return "", fmt.Errorf("%w: its ID token is of another sign-in", ErrRefused)
	}
	var claims emailClaims
	if err := identity.Claims(&claims); err != nil {
		return "", fmt.Errorf("read the ID token: %w", err)
	}
	// The standard puts the email at the UserInfo endpoint. Many providers put it in the token too, and some only there.
	if (claims.Email == "" || claims.Verified == nil) && provider.UserInfoEndpoint() != "" {
		info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(token))
		if err != nil {
			return "", fmt.Errorf("ask for the email: %w", err)
		}
		if info.Subject != identity.Subject {
			return "", errors.New("the provider's UserInfo is about someone other than its ID token")
		}
		claims = emailClaims{Email: info.Email, Verified: info.EmailVerified}
	}
	// Amazon Cognito writes the boolean as a string.
	if claims.Email == "" || claims.Verified != true && claims.Verified != "true" {
		return "", ErrUnverified
	}
	return strings.TrimSpace(claims.Email), nil
}

type emailClaims struct {
	Email    string `json:"email"`
	Verified any    `json:"email_verified"`
}

func (p Provider) discover(ctx context.Context, h Handshake) (*oidc.Provider, *oauth2.Config, error) {
	provider, err := oidc.NewProvider(ctx, p.Issuer)
	if err != nil {
		return nil, nil, fmt.Errorf("read the settings of --oidc-issuer: %w", err)
	}
	return provider, &oauth2.Config{
		ClientID: p.ClientID, ClientSecret: p.ClientSecret, Endpoint: provider.Endpoint(), RedirectURL: h.RedirectURL,
		Scopes: []string{oidc.ScopeOpenID, "email"},
	}, nil
}

// exchangeError leaves out the provider's own text, which may quote the request and so the client secret.
func exchangeError(err error) error {
	refusal, answered := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case !answered:
		return fmt.Errorf("trade the code: %w", err)
	case refusal.ErrorCode == "invalid_grant":
		return ErrRefused
	case refusal.Response.StatusCode >= http.StatusInternalServerError:
		return fmt.Errorf("trade the code: the provider answered %d", refusal.Response.StatusCode)
	}
	return fmt.Errorf("the provider answered %.64q: check --oidc-client-id and --oidc-client-secret", refusal.ErrorCode)
}
