package destination

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"time"

	"github.com/chainbell/chainbell/services/internal/egress"
)

// Outcome is how an attempt ended. It is also a metric's label.
type Outcome string

// The outcomes.
const (
	Success    Outcome = "success"
	HTTPError  Outcome = "http_error"
	Redirect   Outcome = "redirect"
	Timeout    Outcome = "timeout"
	DNS        Outcome = "dns"
	TLS        Outcome = "tls"
	Connection Outcome = "connection"
	Blocked    Outcome = "blocked"
	NoToken    Outcome = "oauth"
	// Refused is a queue's refusal of the credentials or of the message.
	Refused Outcome = "refused"
)

// Outcomes lists them.
var Outcomes = []Outcome{Success, HTTPError, Redirect, Timeout, DNS, TLS, Connection, Blocked, NoToken, Refused}

// Reply is what came of an attempt.
type Reply struct {
	Outcome Outcome
	// Status is 0 when no HTTP reply came.
	Status int
	// Body is an HTTP reply's, or a queue's receipt.
	Body []byte
	// Cause explains a failure to the tenant.
	Cause string
	// RetryAfter is the wait that the destination asked for.
	RetryAfter time.Duration
	// IsThrottled says that the failure is only a service's rate limit, which uses up no attempt.
	IsThrottled bool
	// IsGone says that no later attempt can succeed, as when a chat was deleted.
	IsGone bool
}

// Summary is the reply without anything that the destination wrote.
func (r Reply) Summary() string {
	if r.Status != 0 {
		return StatusCause(r.Status)
	}
	return string(r.Outcome)
}

// TokenError is a failure to get an OAuth token.
type TokenError struct{ Err error }

func (e TokenError) Error() string { return e.Err.Error() }
func (e TokenError) Unwrap() error { return e.Err }

// SilenceError adds to an error what may have kept the destination from answering in time.
type SilenceError struct {
	Err  error
	Hint string
}

func (e SilenceError) Error() string { return e.Err.Error() }
func (e SilenceError) Unwrap() error { return e.Err }

// Unanswered explains an error of Send.
func Unanswered(err error, timeout time.Duration) Reply {
	r := Reply{Outcome: Connection, Cause: "the request failed: " + err.Error()}
	var (
		blocked     egress.BlockedError
		dns         *net.DNSError
		certificate *tls.CertificateVerificationError
		network     net.Error
	)
	switch {
	case errors.As(err, &blocked):
		r.Outcome = Blocked
		r.Cause = "not sent: " + blocked.Error()
	case errors.As(err, &dns):
		// The error's own text would name the operator's resolver.
		r.Outcome = DNS
		r.Cause = fmt.Sprintf("the name %s did not resolve", dns.Name)
		if dns.IsNotFound {
			r.Cause += ": no such host"
		}
	case errors.Is(err, context.DeadlineExceeded) || errors.As(err, &network) && network.Timeout():
		r.Outcome = Timeout
		r.Cause = fmt.Sprintf("timeout: no reply within %s", timeout)
		if silence, ok := errors.AsType[SilenceError](err); ok {
			r.Cause += "; " + silence.Hint
		}
	case errors.As(err, &certificate):
		r.Outcome = TLS
		r.Cause = "the TLS certificate is not trusted: " + certificate.Err.Error()
	case errors.As(err, &tls.RecordHeaderError{}) || strings.Contains(err.Error(), "tls: "):
		r.Outcome = TLS
		r.Cause = "the TLS handshake failed: " + err.Error()
	case errors.Is(err, syscall.ECONNREFUSED):
		r.Cause = "connection refused: nothing listens at that address and port"
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET):
		r.Cause = "the endpoint closed the connection without a reply"
	}
	if errors.As(err, &TokenError{}) {
		r.Cause = "no token from token_url: " + strings.TrimPrefix(r.Cause, "the request failed: ")
		if r.Outcome == Connection {
			r.Outcome = NoToken
		}
	}
	return r
}
