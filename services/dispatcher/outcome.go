package dispatcher

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/chainbell/chainbell/services/internal/egress"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

// outcome is how an attempt ended. It is also a metric's label.
type outcome string

const (
	outcomeSuccess    outcome = "success"
	outcomeStatus     outcome = "http_error"
	outcomeRedirect   outcome = "redirect"
	outcomeTimeout    outcome = "timeout"
	outcomeDNS        outcome = "dns"
	outcomeTLS        outcome = "tls"
	outcomeConnection outcome = "connection"
	outcomeBlocked    outcome = "blocked"
)

var outcomeLabels = func() map[outcome]metric.MeasurementOption {
	labels := map[outcome]metric.MeasurementOption{}
	for _, o := range []outcome{outcomeSuccess, outcomeStatus, outcomeRedirect, outcomeTimeout, outcomeDNS, outcomeTLS, outcomeConnection, outcomeBlocked} {
		labels[o] = telemetry.Labels("outcome", string(o))
	}
	return labels
}()

var (
	attempts        = telemetry.Counter("chainbell.attempts", "Attempts, by how they ended.", slices.Collect(maps.Values(outcomeLabels))...)
	attemptDuration = telemetry.Seconds("chainbell.attempt.duration", "How long attempts took.")
	deliveryLatency = telemetry.Seconds("chainbell.delivery.latency", "From the publishing of the record that made a notification due to the success of its first attempt.")
	retryLateness   = telemetry.Seconds("chainbell.retry.lateness", "How long after their time retries began.")
)

// reply is what came of a request.
type reply struct {
	outcome outcome
	// status is 0, and err set, when no reply came.
	status     int
	body       []byte
	retryAfter time.Duration
	err        error
	// cause explains a failure to the tenant.
	cause string
}

// summary is the cause without anything that the endpoint sent.
func (r reply) summary() string {
	if r.status != 0 {
		return r.cause
	}
	return string(r.outcome)
}

func answered(status int, retryAfter string, now time.Time) reply {
	r := reply{status: status, outcome: outcomeSuccess}
	if status/100 == 2 {
		return r
	}
	r.outcome, r.cause = outcomeStatus, strings.TrimSpace(fmt.Sprintf("the endpoint answered %d %s", status, http.StatusText(status)))
	switch {
	case status/100 == 3:
		r.outcome, r.cause = outcomeRedirect, r.cause+"; redirects are never followed"
	case status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable:
		r.retryAfter = parseRetryAfter(retryAfter, now)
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

func unanswered(err error, timeout time.Duration) reply {
	r := reply{err: err, outcome: outcomeConnection, cause: "the request failed: " + err.Error()}
	var (
		blocked     egress.BlockedError
		dns         *net.DNSError
		certificate *tls.CertificateVerificationError
		network     net.Error
	)
	switch {
	case errors.As(err, &blocked):
		r.outcome, r.cause = outcomeBlocked, "not sent: "+blocked.Error()
	case errors.As(err, &dns):
		// The error's own text would name the operator's resolver.
		r.outcome, r.cause = outcomeDNS, fmt.Sprintf("the name %s did not resolve", dns.Name)
		if dns.IsNotFound {
			r.cause += ": no such host"
		}
	case errors.Is(err, context.DeadlineExceeded) || errors.As(err, &network) && network.Timeout():
		r.outcome, r.cause = outcomeTimeout, fmt.Sprintf("timeout: no reply within %s", timeout)
	case errors.As(err, &certificate):
		r.outcome, r.cause = outcomeTLS, "the TLS certificate is not trusted: "+certificate.Err.Error()
	case errors.As(err, &tls.RecordHeaderError{}) || strings.Contains(err.Error(), "tls: "):
		r.outcome, r.cause = outcomeTLS, "the TLS handshake failed: "+err.Error()
	case errors.Is(err, syscall.ECONNREFUSED):
		r.cause = "connection refused: nothing listens at that address and port"
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET):
		r.cause = "the endpoint closed the connection without a reply"
	}
	return r
}
