// Package client calls Chainbell's API with an API or management key. Its methods and types are generated from the
// OpenAPI document. To publish, use package ingest.
//
// A refusal is a [*Problem]. Nothing is retried: to repeat a POST safely, give it an [IdempotencyKey].
package client

//go:generate go tool -modfile=../../tools/go.mod oapi-codegen -config generate/config.yaml ../../docs/openapi.json

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Client calls one installation with one key. It is safe for concurrent use.
type Client struct {
	base, key string
	http      http.Client
}

// Option changes a default of [New].
type Option func(*Client)

// WithHTTPClient replaces the default client, whose timeout is a minute. Redirects are never followed, as they would
// carry the key elsewhere.
func WithHTTPClient(h *http.Client) Option { return func(c *Client) { c.http = *h } }

// New returns a client of the API at baseURL (without /v1). It makes no request.
func New(baseURL, key string, opts ...Option) (*Client, error) {
	// Neither is quoted: they may have been swapped.
	u, err := url.Parse(strings.TrimSpace(baseURL))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("client: the API's URL must be like https://chainbell.example.com")
	}
	key = strings.TrimSpace(key)
	if key == "" {
		return nil, errors.New("client: the key is empty")
	}
	c := &Client{base: strings.TrimSuffix(strings.TrimRight(u.String(), "/"), "/v1"), key: key, http: http.Client{Timeout: time.Minute}}
	for _, apply := range opts {
		apply(c)
	}
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return c, nil
}

// CallOption changes one call.
type CallOption func(*request)

// IdempotencyKey makes a POST safe to repeat: the API gives its first answer again and does nothing twice.
func IdempotencyKey(key string) CallOption { return func(r *request) { r.idempotencyKey = key } }

// ETag stores the version of the channel, subscription or address that a call answers with, for [IfMatch].
func ETag(into *string) CallOption { return func(r *request) { r.etag = into } }

// IfMatch has a change refused, with status 412, unless the object still has this [ETag].
func IfMatch(etag string) CallOption { return func(r *request) { r.ifMatch = etag } }

// Unset makes an update remove a member, or return it to its default: Unset("config", "rate_limit"). It sends the null
// of a merge patch, which the patch types can't express, since to them nil means "leave it".
func Unset(path ...string) CallOption { return func(r *request) { r.unset = append(r.unset, path) } }
