// Package problem is the API's one form of error: an RFC 7807 document.
package problem

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/chainbell/chainbell/services/internal/audit"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/record"
)

// MediaType is the Content-Type of a Problem.
const MediaType = "application/problem+json"

// maxFields keeps the answer to a file of bad rows readable.
const maxFields = 50

// Problem is a refusal that the caller may read. It never holds a secret, nor the text of an internal error.
type Problem struct {
	Type   string  `json:"type" doc:"Ends in /errors/ and a slug, such as unauthorized."`
	Title  string  `json:"title" doc:"The name of the HTTP status."`
	Status int     `json:"status" doc:"The HTTP status."`
	Detail string  `json:"detail" doc:"What went wrong, and what to do about it."`
	Fields []Field `json:"fields,omitempty" doc:"The parts of the request that are invalid."`

	retryAfter time.Duration
}

// Field is one invalid part of a request.
type Field struct {
	Name   string `json:"name" doc:"A path such as config.url or [3].item.txid, a parameter, a line of a file, or body."`
	Reason string `json:"reason" doc:"What is wrong with it."`
}

var slugs = map[int]string{
	http.StatusBadRequest:            "invalid-request",
	http.StatusUnauthorized:          "unauthorized",
	http.StatusForbidden:             "forbidden",
	http.StatusNotFound:              "not-found",
	http.StatusMethodNotAllowed:      "method-not-allowed",
	http.StatusRequestTimeout:        "request-timeout",
	http.StatusConflict:              "conflict",
	http.StatusGone:                  "gone",
	http.StatusPreconditionFailed:    "precondition-failed",
	http.StatusRequestEntityTooLarge: "too-large",
	http.StatusUnsupportedMediaType:  "unsupported-encoding",
	http.StatusUnprocessableEntity:   "idempotency-mismatch",
	http.StatusTooManyRequests:       "rate-limited",
	http.StatusInternalServerError:   "internal",
	http.StatusBadGateway:            "bad-gateway",
	http.StatusServiceUnavailable:    "unavailable",
	http.StatusGatewayTimeout:        "gateway-timeout",
}

// New makes a Problem of any status.
func New(status int, format string, args ...any) *Problem {
	return &Problem{
		Type:   "/errors/" + slugs[status],
		Title:  http.StatusText(status),
		Status: status,
		Detail: fmt.Sprintf(format, args...),
	}
}

// NotFound is the same for what doesn't exist and for what is another tenant's.
func NotFound(what string) *Problem { return New(http.StatusNotFound, "There is no such %s.", what) }

// Conflict refuses what the present state doesn't allow.
func Conflict(format string, args ...any) *Problem { return New(http.StatusConflict, format, args...) }

// Forbidden refuses a caller who is known.
func Forbidden(format string, args ...any) *Problem {
	return New(http.StatusForbidden, format, args...)
}

// Unavailable asks the caller to come back.
func Unavailable(detail string) *Problem {
	return New(http.StatusServiceUnavailable, "%s", detail).RetryAfter(time.Second)
}

// Invalid refuses one field.
func Invalid(name, format string, args ...any) *Problem {
	return invalid(http.StatusBadRequest, Fields{{name, fmt.Sprintf(format, args...)}})
}

// TooLarge refuses one field for its size.
func TooLarge(name, format string, args ...any) *Problem {
	return invalid(http.StatusRequestEntityTooLarge, Fields{{name, fmt.Sprintf(format, args...)}})
}

func invalid(status int, fields Fields) *Problem {
	for i := range fields {
		if fields[i].Name == "" {
			fields[i].Name = "body"
		}
	}
	p := New(status, "%s: %s", fields[0].Name, fields[0].Reason)
	if len(fields) > 1 {
		p.Detail += " (and more: see fields)"
	}
	p.Fields = fields
	return p
}

// Fields gathers faults, so that one answer names them all.
type Fields []Field

// Add notes a fault.
func (f *Fields) Add(name, format string, args ...any) {
	if len(*f) < maxFields {
		*f = append(*f, Field{name, fmt.Sprintf(format, args...)})
	}
}

// Check notes err, if there is one, as a field's fault.
func (f *Fields) Check(name string, err error) {
	if err != nil {
		f.Add(name, "%v", err)
	}
}

// Err is nil when there was no fault.
func (f *Fields) Err() error {
	if len(*f) == 0 {
		return nil
	}
	return invalid(http.StatusBadRequest, *f)
}

// RetryAfter sets the header of that name.
func (p *Problem) RetryAfter(wait time.Duration) *Problem {
	p.retryAfter = wait
	return p
}

func (p *Problem) Error() string { return p.Detail }

// From says what the caller is told of an error. It reports whether the fault is ours, and so worth a log line.
func From(err error) (p *Problem, ours bool) {
	var bad *record.Error
	switch {
	case errors.As(err, &p):
		return p, false
	case errors.As(err, &bad) && bad.TooLarge:
		return TooLarge(bad.Field, "%s", bad.Reason), false
	case bad != nil:
		return Invalid(bad.Field, "%s", bad.Reason), false
	case errors.Is(err, catalog.ErrNotFound), errors.Is(err, sqldb.ErrNotFound):
		return NotFound("object"), false
	case errors.Is(err, sqldb.ErrBadCursor):
		return BadCursor(), false
	case errors.Is(err, audit.ErrNoRoom):
		return Unavailable("Too many of your changes are waiting for the audit log, whose database is down or behind. " +
			"Nothing was changed; try again shortly."), true
	case errors.Is(err, sqldb.ErrUnavailable):
		return Unavailable("The history database is unavailable, or is being upgraded. Deliveries go on; try again shortly."), true
	}
	return Unavailable("The broker or the history is unreachable, full or behind. Try again shortly."), true
}

// BadCursor refuses a cursor that no list gave out.
func BadCursor() *Problem { return Invalid("cursor", "must be the next_cursor of an earlier page") }

// Write sends the Problem as the answer.
func (p *Problem) Write(w http.ResponseWriter) {
	// A name quoted from the request may be any bytes, and nothing else can fail.
	body, _ := json.Marshal(p, jsontext.AllowInvalidUTF8(true))
	w.Header().Set("Content-Type", MediaType)
	if p.retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int((p.retryAfter+time.Second-1)/time.Second)))
	}
	w.WriteHeader(p.Status)
	_, _ = w.Write(body) // The caller has gone.
}
