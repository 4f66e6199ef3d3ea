package rpc

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var (
	// ErrNotYet is a null result, or answers that disagree. Behind a load balancer, the node that answers may trail
	// the one that announced the block.
	ErrNotYet = errors.New("the node doesn't have it yet")
	// ErrReverted is a call that the contract failed, and will fail again.
	ErrReverted = errors.New("the call failed in the contract")
	// ErrRefused is any other definite no: an unknown method or block tag, a wrong key.
	ErrRefused = errors.New("the node refused the call")
	// ErrRateLimited is returned once waiting has not helped.
	ErrRateLimited = errors.New("the node is limiting the rate")
)

// reason doubles as a metric label.
type reason string

const (
	rateLimited reason = "rate_limited"
	unavailable reason = "unavailable"
	reverted    reason = "reverted"
	refused     reason = "refused"
)

// MethodNotFound is JSON-RPC's code for an unknown method.
const MethodNotFound = -32601

type failure struct {
	reason     reason
	code       int
	text       string
	retryAfter time.Duration
}

func (f *failure) Error() string { return f.text }

func (f *failure) Unwrap() error {
	return map[reason]error{rateLimited: ErrRateLimited, reverted: ErrReverted, refused: ErrRefused}[f.reason]
}

// Code returns the JSON-RPC code in an error, or zero.
func Code(err error) int {
	if f, ok := errors.AsType[*failure](err); ok {
		return f.code
	}
	return 0
}

// Says reports whether a text holds any of the lower-case phrases, in any case.
func Says(text string, phrases ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// Clients and providers agree on few codes, so the message counts too.
var (
	executionCodes = []int{3, -32015} // geth's revert; Nethermind's and Parity's VM error
	executionWords = []string{"revert", "invalid opcode", "invalid jump", "out of gas", "stack underflow", "stack limit", "evm error"}
	rateLimitCodes = []int{429, -32005} // Alchemy; EIP-1474 and Infura
	rateLimitWords = []string{"rate limit", "too many requests", "request limit", "credits limited", "frequency limit"}
)

func classify(status, code int, message string) reason {
	switch {
	case code == -32015 && Says(message, "transaction version"): // Solana has its own meanings for two of the codes
		return refused
	case code == -32005 && Says(message, "node is"):
		return unavailable
	// This comes before rate limits because a contract chooses its revert message, and could otherwise pause the indexer.
	case slices.Contains(executionCodes, code) || Says(message, executionWords...):
		return reverted
	case status == http.StatusTooManyRequests || slices.Contains(rateLimitCodes, code) || Says(message, rateLimitWords...):
		return rateLimited
	case code == MethodNotFound || (-100 < code && code < 0): // Bitcoin Core's own codes come with status 500
		return refused
	case status >= http.StatusInternalServerError || status == http.StatusRequestTimeout:
		return unavailable
	}
	return refused
}

// answerFailure takes the answer's error member: JSON-RPC's object, a string, or nothing.
func answerFailure(response *http.Response, member jsontext.Value) *failure {
	var e struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
	}
	if json.Unmarshal(member, &e, lenient) != nil {
		_ = json.Unmarshal(member, &e.Message, lenient)
	}
	f := &failure{reason: classify(response.StatusCode, e.Code, e.Message), code: e.Code}
	switch {
	case e.Code != 0:
		f.text = fmt.Sprintf("the node answered error %d: %s", e.Code, e.Message)
	case e.Message != "":
		f.text = "the node answered: " + e.Message
	default:
		f.text = fmt.Sprintf("the node answered HTTP %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 31); err == nil {
		f.retryAfter = time.Duration(seconds) * time.Second
	}
	return f
}

func transportFailure(err error) *failure {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return &failure{reason: unavailable, text: "the node can't be reached: " + err.Error()}
}
