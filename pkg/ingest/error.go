package ingest

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// ErrNotFound matches an [*Error] with status 404.
var ErrNotFound = errors.New("ingest: not found")

// Error is a refusal by the API, with its problem document.
type Error struct {
	Status int    `json:"-"`
	Type   string `json:"type"`
	Title  string `json:"title"`
	Detail string `json:"detail"`
	// Fields lists what is invalid. A position in it counts from the start of the refused batch.
	Fields []FieldError `json:"fields"`
	// RetryAfter is the wait that the API asked for, or zero.
	RetryAfter time.Duration `json:"-"`
}

// FieldError is one invalid field.
type FieldError struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

func (e *Error) Error() string {
	var text strings.Builder
	fmt.Fprintf(&text, "the API answered %d %s", e.Status, http.StatusText(e.Status))
	if e.Detail != "" {
		text.WriteString(": " + e.Detail)
	}
	for _, field := range e.Fields {
		fmt.Fprintf(&text, "; %s: %s", field.Name, field.Reason)
	}
	return text.String()
}

// Is makes a 404 match [ErrNotFound].
func (e *Error) Is(target error) bool {
	return target == ErrNotFound && e.Status == http.StatusNotFound
}
