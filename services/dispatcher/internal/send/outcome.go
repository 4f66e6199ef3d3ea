package send

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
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
)

// Outcomes lists them.
var Outcomes = []Outcome{Success, HTTPError, Redirect, Timeout, DNS, TLS, Connection, Blocked, NoToken}

// Reply is what came of an attempt.
type Reply struct {
	Where
	Outcome Outcome
	// Status is 0 when no reply came.
	Status     int
	Body       []byte
	RetryAfter time.Duration
	// Cause explains a failure to the tenant.
	Cause string
}

// Where says where an attempt went, without its credentials.
type Where struct {
	ShownURL, Scheme, Host string
	Port                   int
}

// Summary is the cause without anything that the endpoint sent.
func (r Reply) Summary() string {
	if r.Status != 0 {
		return r.Cause
	}
	return string(r.Outcome)
}

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func answered(status int, retryAfter string, now time.Time) Reply {
	r := Reply{Status: status, Outcome: Success}
	if status/100 == 2 {
		return r
	}
	r.Outcome, r.Cause = HTTPError, strings.TrimSpace(fmt.Sprintf("the endpoint answered %d %s", status, http.StatusText(status)))
	switch {
	case status/100 == 3:
		r.Outcome, r.Cause = Redirect, r.Cause+"; redirects are never followed"
	case status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable:
		r.RetryAfter = parseRetryAfter(retryAfter, now)
	}
	return r
}

// parseRetryAfter reads seconds or a date. Anything else is no wish at all.
func parseRetryAfter(value string, now time.Time) time.Duration {
	// A number out of range comes back as the largest that fits.
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(at.Sub(now), 0)
	}
	return 0
}

func unanswered(err error, timeout time.Duration) Reply {
	r := Reply{Outcome: Connection, Cause: "the request failed: " + err.Error()}
	var (
		blocked     egress.BlockedError
		dns         *net.DNSError
		certificate *tls.CertificateVerificationError
		network     net.Error
	)
	switch {
	case errors.As(err, &blocked):
		r.Outcome, r.Cause = Blocked, "not sent: "+blocked.Error()
	case errors.As(err, &dns):
		// The error's own text would name the operator's resolver.
		r.Outcome, r.Cause = DNS, fmt.Sprintf("the name %s did not resolve", dns.Name)
		if dns.IsNotFound {
			r.Cause += ": no such host"
		}
	case errors.Is(err, context.DeadlineExceeded) || errors.As(err, &network) && network.Timeout():
		r.Outcome, r.Cause = Timeout, fmt.Sprintf("timeout: no reply within %s", timeout)
	case errors.As(err, &certificate):
		r.Outcome, r.Cause = TLS, "the TLS certificate is not trusted: "+certificate.Err.Error()
	case errors.As(err, &tls.RecordHeaderError{}) || strings.Contains(err.Error(), "tls: "):
		r.Outcome, r.Cause = TLS, "the TLS handshake failed: "+err.Error()
	case errors.Is(err, syscall.ECONNREFUSED):
		r.Cause = "connection refused: nothing listens at that address and port"
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET):
		r.Cause = "the endpoint closed the connection without a reply"
	}
	if errors.As(err, &tokenError{}) {
		if r.Cause = "no token from token_url: " + strings.TrimPrefix(r.Cause, "the request failed: "); r.Outcome == Connection {
			r.Outcome = NoToken
		}
	}
	return r
}
