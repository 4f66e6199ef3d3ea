// Package node reads an EVM node by JSON-RPC over HTTP. No error that it returns holds the node's URL.
package node

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
)

const (
	maxInFlight    = 16
	maxAnswerBytes = 256 << 20
	callTimeout    = 30 * time.Second
	maxPause       = 5 * time.Minute

	// A block can take hundreds of calls. Retrying each one keeps a rate limit from undoing the others.
	rateLimitedAttempts = 8
	unavailableAttempts = 3
)

// Client is safe for concurrent use.
type Client struct {
	url      string
	redactor *strings.Replacer
	http     *http.Client
	slots    chan struct{}
	backoff  time.Duration
	observe  func(ctx context.Context, method, outcome string)

	pausedUntil          deadline // a rate limit holds back every call, not only the one that met it
	noBlockReceiptsUntil deadline
}

// New returns a client that waits backoff before a first retry and tells observe how each request ended.
func New(rawURL string, backoff time.Duration, observe func(ctx context.Context, method, outcome string)) (*Client, error) {
	u, err := url.Parse(rawURL)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" {
		return nil, errors.New("must be the node's http:// or https:// URL")
	}
	return &Client{
		url: rawURL, redactor: newRedactor(u), slots: make(chan struct{}, maxInFlight), backoff: backoff, observe: observe,
		http: &http.Client{
			Timeout: callTimeout,
			Transport: &http.Transport{
				Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: maxInFlight, IdleConnTimeout: time.Minute, ForceAttemptHTTP2: true,
			},
			// A redirect would pass the URL on as the Referer.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

// Close drops idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

type request struct {
	Version string `json:"jsonrpc"`
	ID      int    `json:"id"`
	Method  string `json:"method"`
	Params  []any  `json:"params"`
}

// call returns the method's result, or ErrNotYet for null.
func call[T any](ctx context.Context, c *Client, method string, params ...any) (T, error) {
	var none T
	body, err := json.Marshal(request{"2.0", 1, method, append([]any{}, params...)})
	if err != nil {
		return none, fmt.Errorf("%s: %w", method, err)
	}
	for attempt := 1; ; attempt++ {
		if err := sleep(ctx, c.pausedUntil.remaining()); err != nil {
			return none, err
		}
		var result *T
		failure := c.attempt(ctx, body, &result)
		if ctx.Err() != nil {
			return none, ctx.Err()
		}
		if failure == nil {
			c.observe(ctx, method, "ok")
			if result == nil {
				return none, fmt.Errorf("%s: %w", method, ErrNotYet)
			}
			return *result, nil
		}

		c.observe(ctx, method, string(failure.reason))
		failure.text = fmt.Sprintf("%s: %.300s", method, c.redactor.Replace(failure.text))
		wait := c.backoff << (attempt - 1)
		wait += rand.N(wait/2 + 1)
		switch {
		case failure.reason == rateLimited:
			c.pausedUntil.extend(min(max(wait, failure.retryAfter), maxPause))
			if attempt >= rateLimitedAttempts {
				return none, failure
			}
		case failure.reason != unavailable || attempt >= unavailableAttempts:
			return none, failure
		default:
			if err := sleep(ctx, wait); err != nil {
				return none, err
			}
		}
	}
}

// attempt makes one request. It keeps only the text of an error, so that nothing unredacted can be unwrapped.
func (c *Client) attempt(ctx context.Context, body []byte, result any) *failure {
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return transportFailure(ctx.Err())
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return transportFailure(err)
	}
	post.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(post)
	if err != nil {
		return transportFailure(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return transportFailure(err)
	}

	envelope := struct {
		Result any       `json:"result"`
		Error  *rpcError `json:"error"`
	}{Result: result}
	err = json.Unmarshal(answer, &envelope)
	switch {
	case envelope.Error != nil || response.StatusCode != http.StatusOK:
		return answerFailure(response, envelope.Error)
	case err != nil:
		return &failure{reason: unavailable, text: "the node's answer can't be read: " + err.Error()}
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// deadline is a time that goroutines only ever move later.
type deadline struct{ at atomic.Pointer[time.Time] }

func (d *deadline) remaining() time.Duration {
	if at := d.at.Load(); at != nil {
		return time.Until(*at)
	}
	return 0
}

func (d *deadline) extend(fromNow time.Duration) {
	later := time.Now().Add(fromNow)
	for {
		if at := d.at.Load(); (at != nil && at.After(later)) || d.at.CompareAndSwap(at, &later) {
			return
		}
	}
}
