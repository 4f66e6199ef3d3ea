package rpc

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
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
	// ErrHung is a call that was given up for want of an answer.
	ErrHung = errors.New("the node gave no answer in time")
)

// reason doubles as a metric label.
type reason string

const (
	rateLimited reason = "rate_limited"
	unavailable reason = "unavailable"
	reverted    reason = "reverted"
	refused     reason = "refused"
	hung        reason = "hung"
)

const (
	// MethodNotFound is JSON-RPC's code for an unknown method.
	MethodNotFound = -32601
	// limitExceeded is EIP-1474's code.
	limitExceeded = -32005
)

type failure struct {
	reason     reason
	code       int
	text       string
	retryAfter time.Duration
	// isDoubtful marks a rate limit that is told only by a code which some nodes give for a method that is switched off.
	isDoubtful bool
}

func (f *failure) Error() string { return f.text }

func (f *failure) Unwrap() error {
	return map[reason]error{rateLimited: ErrRateLimited, reverted: ErrReverted, refused: ErrRefused, hung: ErrHung}[f.reason]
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
	rateLimitCodes = []int{http.StatusTooManyRequests, limitExceeded}
	rateLimitWords = []string{
		"rate limit", "rate-limit", "ratelimit", "rate exceeded", "too many requests", "request limit", "credits limited",
		"frequency limit", "allowed_rps", "lack of computing resources", "work queue depth exceeded",
	}
	// suspension is how TronGrid says Retry-After.
	suspension = regexp.MustCompile(`(?i)suspended for (\d{1,5}) ?s`)
)

func classify(status, code int, message string) reason {
	switch {
	case code == -32015 && Says(message, "transaction version"): // Solana has its own meanings for two of the codes
		return refused
	case code == limitExceeded && Says(message, "node is"):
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

// errorMember is JSON-RPC's "error", or java-tron's "Error".
type errorMember struct {
	Error jsontext.Value `json:"error,case:ignore"`
}

// statusFailure reads an answer whose status is not 200.
func statusFailure(response *http.Response) *failure {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // else the status says enough
	var answer errorMember
	_ = json.Unmarshal(body, &answer, lenient)
	f := answerFailure(response, answer.Error)
	if answer.Error == nil && Says(string(body), rateLimitWords...) {
		f.reason = rateLimited
	}
	return f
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
	f.retryAfter = retryAfter(response.Header.Get("Retry-After"), e.Message, time.Now())
	f.isDoubtful = f.reason == rateLimited && f.retryAfter == 0 && classify(response.StatusCode, 0, e.Message) != rateLimited &&
		e.Code == limitExceeded
	return f
}

func retryAfter(header, message string, now time.Time) time.Duration {
	match := suspension.FindStringSubmatch(message)
	if match != nil && header == "" {
		header = match[1]
	}
	seconds, err := strconv.ParseUint(header, 10, 31)
	if err == nil {
		return time.Duration(seconds) * time.Second
	}
	at, err := http.ParseTime(header)
	if err == nil {
		return max(at.Sub(now), 0)
	}
	return 0
}

func transportFailure(err error) *failure {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return &failure{reason: unavailable, text: "the node can't be reached: " + err.Error()}
}
