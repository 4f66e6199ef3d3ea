package destination

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Answered is the reply that an HTTP status stands for.
func Answered(status int, retryAfter string, now time.Time) Reply {
	if status/100 == 2 {
		return Reply{Status: status, Outcome: Success}
	}
	r := Reply{Status: status, Outcome: HTTPError, Cause: StatusCause(status), IsGone: status == http.StatusGone}
	switch {
	case status/100 == 3:
		r.Outcome = Redirect
	case status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable:
		r.RetryAfter = parseRetryAfter(retryAfter, now)
	}
	return r
}

// StatusCause explains a status that is a failure.
func StatusCause(status int) string {
	cause := strings.TrimSpace(fmt.Sprintf("the endpoint answered %d %s", status, http.StatusText(status)))
	if status/100 == 3 {
		cause += "; redirects are never followed"
	}
	return cause
}

// parseRetryAfter reads seconds or a date. Anything else is no wish at all.
func parseRetryAfter(value string, now time.Time) time.Duration {
	// A number out of range comes back as the largest that fits.
	seconds, err := strconv.ParseUint(value, 10, 32)
	if err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	at, err := http.ParseTime(value)
	if err == nil {
		return max(at.Sub(now), 0)
	}
	return 0
}
