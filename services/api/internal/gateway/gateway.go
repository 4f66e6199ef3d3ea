// Package gateway passes tenants' JSON-RPC to the operator's nodes, without telling where those are.
package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/record"
)

const (
	// maxRequestBytes has room for a raw transaction with blobs.
	maxRequestBytes = 4 << 20
	maxReplyBytes   = 16 << 20
	maxConnections  = 128
	nodeTimeout     = 20 * time.Second
)

// API serves the route.
type API struct {
	nodes   map[string]node
	methods allowList
	client  *http.Client
	replies rest.Budget
}

type node struct {
	url string
	*redactor
}

// New takes a node's URL for each chain id, and the methods to pass on; none means a default list.
func New(upstreams map[string]string, methods []string) (*API, error) {
	a := &API{nodes: map[string]node{}, methods: newAllowList(methods), replies: rest.Budget{Bytes: 128 << 20}}
	a.client = &http.Client{
		Timeout:       nodeTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute,
			MaxConnsPerHost: maxConnections, MaxIdleConnsPerHost: maxConnections, MaxResponseHeaderBytes: 64 << 10,
		},
	}
	for gid, text := range upstreams {
		// A mistyped setting may have the URL where the id should be, so neither is quoted unchecked.
		if !record.IsChainGID(gid) {
			return nil, errors.New("--rpc-upstream must start with a CAIP-2 chain id, such as eip155:1")
		}
		u, err := url.Parse(text)
		if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" {
			return nil, fmt.Errorf("--rpc-upstream for %s must be an http or https URL", gid)
		}
		a.nodes[canonical.Chain(gid)] = node{text, newRedactor(u)}
	}
	return a, nil
}

// Register adds the route.
func (a *API) Register(router *rest.Router) {
	rest.HandleRaw[model.RPCCall](router.Group("RPC gateway", "JSON-RPC through the operator's nodes."), rest.Route{
		Pattern:    "POST /rpc/{chain_gid}",
		Permission: "rpc:call",
		ID:         "callRPC",
		Traffic:    true,
		MaxBody:    maxRequestBytes,
		Doc:        "Call the chain's node. The body is one call, or an array of up to 100. A method that isn't listed is 403, and a node that fails 502 or 504.",
	}, a.call)
}

// Close drops the idle connections to nodes.
func (a *API) Close() { a.client.CloseIdleConnections() }

func (a *API) call(ctx context.Context, call *rest.Call) (model.RPCReply, error) {
	node, found := a.nodes[canonical.Chain(call.Path("chain_gid"))]
	if !found {
		return nil, problem.NotFound("chain with a node")
	}
	if err := a.methods.check(call.Body); err != nil {
		return nil, err
	}
	loan := a.replies.Loan()
	defer loan.Return()
	status, reply, err := a.post(ctx, node.url, call.Body, &loan)
	switch {
	case err != nil:
		return nil, explain(err)
	case status == http.StatusTooManyRequests:
		return nil, problem.New(status, "The node is limiting its request rate.").RetryAfter(time.Second)
	case status/100 == 2 && len(reply) == 0:
		// That is the reply to a call with no id.
		return nil, nil
	case status/100 != 2 && !isRPCError(status, reply):
		return nil, problem.New(http.StatusBadGateway, "The node answered with status %d.", status)
	}
	reply, err = node.redact(reply)
	if err != nil {
		return nil, problem.New(http.StatusBadGateway, "The node's reply is not JSON.")
	}
	return reply, nil
}

// post makes a request of its own, so nothing of the caller's but the body reaches the node.
func (a *API) post(ctx context.Context, url string, body []byte, loan *rest.Loan) (int, []byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "chainbell")
	resp, err := a.client.Do(req)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	reply, err := loan.ReadAll(resp.Body, resp.ContentLength, maxReplyBytes)
	return resp.StatusCode, reply, err
}

// explain drops the error's own text, which names the node.
func explain(err error) error {
	var refusal *problem.Problem
	var network net.Error
	switch {
	case errors.As(err, &refusal):
		return refusal
	case errors.Is(err, rest.ErrTooLong):
		return problem.New(http.StatusBadGateway, "The node's reply is larger than the limit of 16 MiB. Ask for less.")
	case errors.As(err, &network) && network.Timeout():
		return problem.New(http.StatusGatewayTimeout, "The node didn't answer within %s.", nodeTimeout)
	}
	return problem.New(http.StatusBadGateway, "The node can't be reached.")
}

// isRPCError recognises Bitcoin Core and others, which give a call's error an HTTP status too.
func isRPCError(status int, reply []byte) bool {
	var failure struct {
		Error struct {
			Code jsontext.Value `json:"code"`
		} `json:"error"`
	}
	return (status == http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusInternalServerError) &&
		json.Unmarshal(reply, &failure) == nil && failure.Error.Code.Kind() == '0'
}
