// Package rpc calls a node over HTTP, by JSON-RPC or with plain JSON. No error that it returns holds the node's URL.
package rpc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/time/rate"
)

const (
	maxAnswerBytes = 1 << 30
	maxErrorBytes  = 64 << 10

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
	// Rate is the most calls a second, or zero for as many as the node takes.
	Rate float64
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
	// These two are shared with the clients beside it: a rate limit holds back every call to the node.
	throttle *throttle
	methods  *methods

	slots chan struct{}
	// paceLock lets one call at a time wait for the pace, so that the clients of one node share it fairly.
	paceLock chan struct{}
	// yields has its calls wait for the other clients' while the node is paced.
	yields bool
	calls  *atomic.Int64
}

// New makes no request.
func New(cfg Config) (*Client, error) {
	u, err := url.Parse(cfg.URL)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" {
		return nil, errors.New("must be the node's http:// or https:// URL, with any / ? # % or space in its password percent-encoded")
	}
	c := &Client{
		cfg: cfg, url: u, header: http.Header{"Content-Type": {"application/json"}}, redactor: newRedactor(u),
		throttle: newThrottle(cfg.Rate, cfg.Backoff), methods: new(methods), calls: new(atomic.Int64),
		slots: make(chan struct{}, cfg.MaxInFlight), paceLock: make(chan struct{}, 1),
		http: &http.Client{
			Transport: &http.Transport{
				Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 2 * cfg.MaxInFlight, IdleConnTimeout: time.Minute,
				ForceAttemptHTTP2: true, ReadBufferSize: 64 << 10,
			},
			// A redirect would pass the URL on as the Referer.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	query := u.Query()
	if query.Has(tronGridKey) {
		c.header.Set(tronGridKey, query.Get(tronGridKey))
		query.Del(tronGridKey)
		u.RawQuery = query.Encode()
	}
	return c, nil
}

// Beside returns a client of the same node whose calls take none of c's places.
func (c *Client) Beside(maxInFlight int) *Client {
	other := *c
	other.slots, other.paceLock = make(chan struct{}, maxInFlight), make(chan struct{}, 1)
	other.calls = new(atomic.Int64)
	return &other
}

// Behind is like [Client.Beside], and where the node's rate is limited it makes only the calls that others leave.
func (c *Client) Behind(maxInFlight int) *Client {
	other := c.Beside(maxInFlight)
	other.yields = true
	return other
}

// IsSlowed reports whether the node's refusals have lowered the pace.
func (c *Client) IsSlowed() bool { return c.throttle.limiter.Limit() < c.throttle.ceiling }

// IsPaced reports whether calls wait for a pace, the operator's or one that was learnt.
func (c *Client) IsPaced() bool { return c.throttle.limiter.Limit() != rate.Inf }

// Calls counts those that this client has made, each of a batch's too, and none of the clients beside it.
func (c *Client) Calls() int64 { return c.calls.Load() }

// Label names the node for an operator.
func (c *Client) Label() string { return label(c.url) }

// MaxInFlight is how many calls the client makes at once.
func (c *Client) MaxInFlight() int { return cap(c.slots) }

// Close drops idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// call is a JSON-RPC request.
type call struct {
	Version string `json:"jsonrpc"`
	ID      int    `json:"id"`
	Method  string `json:"method"`
	Params  []any  `json:"params"`
}

// Call returns a JSON-RPC method's result, or [ErrNotYet] for null.
func Call[T any](ctx context.Context, c *Client, method string, params ...any) (T, error) {
	var result *T
	err := c.do(ctx, method, c.url, call{"2.0", 1, method, params}, func(body io.Reader) (jsontext.Value, error) {
		var envelope struct {
			Result *T             `json:"result"`
			Error  jsontext.Value `json:"error,case:ignore"`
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
		answer = bytes.TrimSpace(answer)
		if len(answer) < maxErrorBytes {
			var refusal errorMember
			if json.Unmarshal(answer, &refusal, lenient) == nil && refusal.Error != nil {
				return refusal.Error, nil
			}
			isText := !jsontext.Value(answer).IsValid(lenient)
			if bytes.HasPrefix(answer, []byte("this API is closed")) || isText && Says(string(answer), rateLimitWords...) {
				return jsontext.AppendQuote(nil, answer)
			}
		}
		empty = string(answer) == "{}"
		if empty {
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
