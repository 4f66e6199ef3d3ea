// Package rpc calls a node over HTTP, by JSON-RPC or with plain JSON. No error that it returns holds the node's URL.
package rpc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxAnswerBytes = 1 << 30
	maxErrorBytes  = 64 << 10
	// callTimeout is a last resort: callers set their own, shorter limits.
	callTimeout = 10 * time.Minute
	maxPause    = 5 * time.Minute

	// A block can take hundreds of calls. Retrying each one keeps a rate limit from undoing the others.
	rateLimitedAttempts = 8
	unavailableAttempts = 3

	// tronGridKey is a header, which is given in the URL's query so that each node has its own.
	tronGridKey = "TRON-PRO-API-KEY"
)

// lenient reads what a chain's users wrote, such as a revert reason that is not UTF-8.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Config sets up a [Client].
type Config struct {
	URL string
	// CookieFile holds user:password. It is read for each call, since a node writes a new one at each start.
	CookieFile  string
	MaxInFlight int
	// Backoff is the wait before a first retry.
	Backoff time.Duration
	// Observe is told how each request ended.
	Observe func(ctx context.Context, method, outcome string)
}

// Client is safe for concurrent use.
type Client struct {
	cfg      Config
	url      *url.URL
	header   http.Header
	redactor *strings.Replacer
	http     *http.Client
	slots    chan struct{}
	paused   *Pause // a rate limit holds back every call, not only the one that met it
}

// New makes no request.
func New(cfg Config) (*Client, error) {
	u, err := url.Parse(cfg.URL)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" {
		return nil, errors.New("must be the node's http:// or https:// URL, with any / ? # % or space in its password percent-encoded")
	}
	c := &Client{
		cfg: cfg, url: u, header: http.Header{"Content-Type": {"application/json"}}, redactor: newRedactor(u),
		slots: make(chan struct{}, cfg.MaxInFlight), paused: new(Pause),
		http: &http.Client{
			Timeout: callTimeout,
			Transport: &http.Transport{
				Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 2 * cfg.MaxInFlight, IdleConnTimeout: time.Minute,
				ForceAttemptHTTP2: true, ReadBufferSize: 64 << 10,
			},
			// A redirect would pass the URL on as the Referer.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	if query := u.Query(); query.Has(tronGridKey) {
		c.header.Set(tronGridKey, query.Get(tronGridKey))
		query.Del(tronGridKey)
		u.RawQuery = query.Encode()
	}
	return c, nil
}

// Beside returns a client of the same node whose calls take none of c's places.
func (c *Client) Beside(maxInFlight int) *Client {
	other := *c
	other.slots = make(chan struct{}, maxInFlight)
	return &other
}

// Label names the node for an operator.
func (c *Client) Label() string { return label(c.url) }

// MaxInFlight is how many calls the client makes at once.
func (c *Client) MaxInFlight() int { return cap(c.slots) }

// Close drops idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Call returns a JSON-RPC method's result, or [ErrNotYet] for null.
func Call[T any](ctx context.Context, c *Client, method string, params ...any) (T, error) {
	type request struct {
		Version string `json:"jsonrpc"`
		ID      int    `json:"id"`
		Method  string `json:"method"`
		Params  []any  `json:"params"`
	}
	var result *T
	err := c.do(ctx, method, c.url, request{"2.0", 1, method, params}, func(body io.Reader) (jsontext.Value, error) {
		var envelope struct {
			Result *T             `json:"result"`
			Error  jsontext.Value `json:"error"`
		}
		err := json.UnmarshalRead(body, &envelope, lenient)
		result = envelope.Result
		return envelope.Error, err
	})
	if err == nil && result == nil {
		err = fmt.Errorf("%s: %w", method, ErrNotYet)
	}
	if err != nil {
		return *new(T), err
	}
	return *result, nil
}

// Post returns the answer at a path of java-tron's HTTP API, or [ErrNotYet] for {}.
func Post[T any](ctx context.Context, c *Client, path string, request any) (T, error) {
	var (
		result T
		empty  bool
	)
	err := c.do(ctx, path, c.url.JoinPath(path), request, func(body io.Reader) (jsontext.Value, error) {
		answer, err := io.ReadAll(body)
		if err != nil {
			return nil, err
		}
		// The node refuses with status 200: in a short object, or, if it is a lite node, in plain text.
		if answer = bytes.TrimSpace(answer); len(answer) < maxErrorBytes {
			var refusal struct{ Error jsontext.Value }
			if json.Unmarshal(answer, &refusal, lenient) == nil && refusal.Error != nil {
				return refusal.Error, nil
			}
			if bytes.HasPrefix(answer, []byte("this API is closed")) {
				return jsontext.AppendQuote(nil, answer)
			}
		}
		if empty = string(answer) == "{}"; empty {
			return nil, nil
		}
		result = *new(T)
		return nil, json.Unmarshal(answer, &result, lenient)
	})
	if err == nil && empty {
		err = fmt.Errorf("%s: %w", path, ErrNotYet)
	}
	return result, err
}

// reader decodes an answer with status 200, and returns its error member.
type reader func(body io.Reader) (refusal jsontext.Value, err error)

func (c *Client) do(ctx context.Context, method string, target *url.URL, request any, read reader) error {
	body, err := json.Marshal(request)
	if err != nil {
		return fmt.Errorf("%s: %w", method, err)
	}
	for attempt := 1; ; attempt++ {
		if !Sleep(ctx, c.paused.Remaining()) {
			return ctx.Err()
		}
		failure := c.attempt(ctx, target, body, read)
		if ctx.Err() != nil {
			return fmt.Errorf("%s: %w", method, context.Cause(ctx))
		}
		if failure == nil {
			c.cfg.Observe(ctx, method, "ok")
			return nil
		}

		c.cfg.Observe(ctx, method, string(failure.reason))
		failure.text = fmt.Sprintf("%s: %.300s", method, c.redactor.Replace(failure.text))
		wait := c.cfg.Backoff << (attempt - 1)
		wait += rand.N(wait/2 + 1)
		switch {
		case failure.reason == rateLimited:
			c.paused.Extend(min(max(wait, failure.retryAfter), maxPause))
			if attempt >= rateLimitedAttempts {
				return failure
			}
		case failure.reason != unavailable || attempt >= unavailableAttempts || !Sleep(ctx, wait):
			return failure
		}
	}
}

// attempt makes one request. It keeps only the text of an error, so that nothing unredacted can be unwrapped.
func (c *Client) attempt(ctx context.Context, target *url.URL, body []byte, read reader) *failure {
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return transportFailure(ctx.Err())
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return transportFailure(err)
	}
	post.Header = c.header.Clone()
	if c.cfg.CookieFile != "" && c.url.User == nil {
		cookie, err := os.ReadFile(c.cfg.CookieFile)
		if err != nil {
			return &failure{reason: unavailable, text: "--rpc-cookie: " + err.Error()}
		}
		user, password, _ := strings.Cut(strings.TrimSpace(string(cookie)), ":")
		post.SetBasicAuth(user, password)
	}
	response, err := c.http.Do(post)
	if err != nil {
		return transportFailure(err)
	}
	defer response.Body.Close()

	if response.StatusCode != http.StatusOK {
		var envelope struct {
			Error jsontext.Value `json:"error"`
		}
		_ = json.UnmarshalRead(io.LimitReader(response.Body, maxErrorBytes), &envelope, lenient) // else the status says enough
		return answerFailure(response, envelope.Error)
	}
	refusal, err := read(io.LimitReader(response.Body, maxAnswerBytes))
	switch {
	case refusal.Kind() == '{' || refusal.Kind() == '"':
		return answerFailure(response, refusal)
	case err != nil:
		return &failure{reason: unavailable, text: "the node's answer can't be read: " + err.Error()}
	}
	return nil
}
