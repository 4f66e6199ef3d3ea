package node

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	// ErrNotYet is a null result, or an answer from another branch. Behind a load balancer, the node that answers
	// may trail the one that announced the block.
	ErrNotYet = errors.New("the node doesn't have it yet, or has pruned it")
	// ErrReverted is a call that the contract failed, and will fail again.
	ErrReverted = errors.New("the call failed in the contract")
	// ErrRefused is any other definite no: an unknown method or block tag, a wrong key.
	ErrRefused = errors.New("the node refused the call")

	errRateLimited = errors.New("the node is limiting the rate")
)

// reason doubles as a metric label.
type reason string

const (
	rateLimited reason = "rate_limited"
	unavailable reason = "unavailable"
	reverted    reason = "reverted"
	refused     reason = "refused"
)

type failure struct {
	reason     reason
	text       string
	retryAfter time.Duration
}

func (f *failure) Error() string { return f.text }

func (f *failure) Unwrap() error {
	return map[reason]error{rateLimited: errRateLimited, reverted: ErrReverted, refused: ErrRefused}[f.reason]
}

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

// Clients and providers agree on few codes, so the message counts too.
var (
	executionCodes = []int{3, -32015} // geth's revert; Nethermind's and Parity's VM error
	executionWords = []string{"revert", "invalid opcode", "invalid jump", "out of gas", "stack underflow", "stack limit", "evm error"}
	rateLimitCodes = []int{429, -32005} // Alchemy; EIP-1474 and Infura
	rateLimitWords = []string{"rate limit", "too many requests", "request limit", "credits limited"}
)

func classify(status int, e rpcError) reason {
	message := strings.ToLower(e.Message)
	says := func(words string) bool { return strings.Contains(message, words) }
	switch {
	// This comes first because a contract chooses its revert message, and could otherwise pause the indexer.
	case slices.Contains(executionCodes, e.Code) || slices.ContainsFunc(executionWords, says):
		return reverted
	case status == http.StatusTooManyRequests || slices.Contains(rateLimitCodes, e.Code) || slices.ContainsFunc(rateLimitWords, says):
		return rateLimited
	case status >= http.StatusInternalServerError || status == http.StatusRequestTimeout:
		return unavailable
	}
	return refused
}

func answerFailure(response *http.Response, e *rpcError) *failure {
	text := fmt.Sprintf("the node answered HTTP %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	if e == nil {
		e = new(rpcError)
	} else if e.Message != "" {
		text = fmt.Sprintf("the node answered error %d: %s", e.Code, e.Message)
	}
	f := &failure{reason: classify(response.StatusCode, *e), text: text}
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
