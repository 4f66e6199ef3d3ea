package ingest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// Client is a [Publisher] over HTTP, with the routes that have no JetStream form.
type Client struct {
	*Publisher
	api *httpTransport
}

// NewHTTP returns a client of the API at baseURL (without /v1) that uses an ingest key. It makes no request.
func NewHTTP(baseURL, key string, opts ...Option) (*Client, error) {
	// These errors quote neither argument, in case the two were swapped.
	baseURL = strings.TrimRight(baseURL, "/")
	u, err := url.Parse(baseURL)
	switch {
	case err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || strings.ContainsAny(baseURL, "?#"):
		return nil, errors.New("ingest: the API's URL must look like http://host:port or https://host")
	case strings.HasSuffix(u.Path, "/v1"):
		return nil, errors.New("ingest: give the API's URL without /v1")
	case key == "" || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }):
		return nil, errors.New("ingest: the key is empty, or holds a space or another character that no key has")
	}

	o := newOptions(opts)
	var client http.Client
	if o.client != nil {
		client = *o.client
	}
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	api := &httpTransport{client: &client, prefix: baseURL + "/v1/ingest/", key: key, warn: o.warn}
	return &Client{Publisher: &Publisher{transport: api, retryFor: o.retryFor}, api: api}, nil
}

// Tip is the highest head that Chainbell has applied for a chain.
type Tip struct {
	ChainGID        string  `json:"chain_gid"`
	BlockHeight     uint64  `json:"block_height"`
	BlockHash       string  `json:"block_hash"`
	ParentHash      string  `json:"parent_hash"`
	FinalizedHeight *uint64 `json:"finalized_height"`
	// LowestMissingHeight is where a gap below the tip starts, or nil. Depth triggers wait until it is filled.
	LowestMissingHeight *uint64 `json:"lowest_missing_height"`
	// LinkedFrom is the lowest height from which Chainbell has had every head up to the tip, or nil if it can't tell.
	LinkedFrom *uint64 `json:"linked_from"`
	// ConfirmedHeight is the highest block that meets the chain's policy, or nil.
	ConfirmedHeight *uint64 `json:"confirmed_height"`
	// Coverage is nil before any block was read.
	Coverage *Coverage `json:"coverage"`
}

// Coverage is the heights that were read, with both ends included, apart from its gaps.
type Coverage struct {
	FromHeight uint64 `json:"from_height"`
	ToHeight   uint64 `json:"to_height"`
	Gaps       []Gap  `json:"gaps"`
}

// Gap is a range of heights that were not read in full, with both ends included.
type Gap struct {
	FromHeight uint64    `json:"from_height"`
	ToHeight   uint64    `json:"to_height"`
	Reason     GapReason `json:"reason"`
}

// GapReason says why a [Gap] is one.
type GapReason string

// The values of [Gap.Reason].
const (
	// GapUnread is an indexer's to fill.
	GapUnread   GapReason = "unread"
	GapNoTraces GapReason = "no_traces"
	// GapSkipped was given up by the operator.
	GapSkipped GapReason = "skipped"
)

// Blockchain is a chain's registration.
type Blockchain struct {
	Name         string       `json:"name"`
	ShortName    string       `json:"short_name"`
	Family       string       `json:"family"` // such as "evm", or a name of your own
	ImageURL     string       `json:"image_url,omitempty"`
	Confirmation Confirmation `json:"confirmation"`
}

// Confirmation says when a chain's transaction counts as confirmed. Set exactly one field.
type Confirmation struct {
	AfterBlocks *uint64 `json:"after_blocks,omitempty"`
	Finalized   bool    `json:"finalized,omitempty"`
}

// Tip returns where to resume a chain, or [ErrNotFound] if the chain is unknown or has no head yet.
func (c *Client) Tip(ctx context.Context, chainGID string) (Tip, error) {
	return get[Tip](ctx, c, "heads/"+url.PathEscape(chainGID))
}

// Blockchain returns a chain's registration, or [ErrNotFound].
func (c *Client) Blockchain(ctx context.Context, chainGID string) (Blockchain, error) {
	return get[Blockchain](ctx, c, "blockchains/"+url.PathEscape(chainGID))
}

// PutBlockchain registers a chain, or replaces its registration for every tenant.
func (c *Client) PutBlockchain(ctx context.Context, chainGID string, b Blockchain) error {
	return c.putBlockchain(ctx, chainGID, b, nil)
}

// AddBlockchain registers a chain unless it exists, so that it never replaces a policy which the operator has just set.
// It returns the registration in force.
func (c *Client) AddBlockchain(ctx context.Context, chainGID string, b Blockchain) (Blockchain, error) {
	err := c.putBlockchain(ctx, chainGID, b, http.Header{"If-None-Match": {"*"}})
	refusal, isRefusal := errors.AsType[*Error](err)
	if isRefusal && refusal.Status == http.StatusPreconditionFailed {
		return c.Blockchain(ctx, chainGID)
	}
	return b, err
}

func (c *Client) putBlockchain(ctx context.Context, chainGID string, b Blockchain, header http.Header) error {
	body, err := json.Marshal(b)
	if err != nil {
		return fmt.Errorf("ingest: encode the blockchain: %w", err)
	}
	_, err = c.request(ctx, http.MethodPut, "blockchains/"+url.PathEscape(chainGID), body, header)
	return err
}

func get[T any](ctx context.Context, c *Client, route string) (item T, err error) {
	answer, err := c.request(ctx, http.MethodGet, route, nil, nil)
	if err != nil {
		return item, err
	}
	var wrapper struct {
		Item *T `json:"item"`
	}
	if json.Unmarshal(answer, &wrapper) != nil || wrapper.Item == nil {
		return item, fmt.Errorf("ingest: GET %s: the answer holds no such item: is the URL Chainbell's API?", route)
	}
	return *wrapper.Item, nil
}

func (c *Client) request(ctx context.Context, method, route string, body []byte, header http.Header) (answer []byte, err error) {
	err = retry(ctx, c.retryFor, func(ctx context.Context) (err error) {
		answer, err = c.api.do(ctx, method, route, body, header)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("ingest: %s %s: %w", method, route, err)
	}
	return answer, nil
}
