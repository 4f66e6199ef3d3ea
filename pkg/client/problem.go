package client

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Problem is a refusal, with its RFC 7807 document. If a proxy answered in the API's place, only Status is set.
type Problem struct {
	Status int `json:"-"`
	// Type ends in /errors/ and a slug, such as unauthorized.
	Type   string `json:"type"`
	Title  string `json:"title"`
	Detail string `json:"detail"`
	// Fields lists what is invalid.
	Fields []FieldError `json:"fields"`
	// RetryAfter is the wait that the API asked for, or zero.
	RetryAfter time.Duration `json:"-"`
}

// FieldError is one invalid field.
type FieldError struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

func (p *Problem) Error() string {
	var text strings.Builder
	fmt.Fprintf(&text, "the API answered %d %s", p.Status, http.StatusText(p.Status))
	// With fields, the detail only repeats the first.
	if p.Detail != "" && len(p.Fields) == 0 {
		text.WriteString(": " + p.Detail)
	}
	for _, field := range p.Fields {
		fmt.Fprintf(&text, "; %s: %s", field.Name, field.Reason)
	}
	return text.String()
}

func readProblem(res *http.Response) *Problem {
	var p Problem
	if json.NewDecoder(io.LimitReader(res.Body, 1<<20)).Decode(&p) != nil {
		p = Problem{}
	}
	p.Status = res.StatusCode
	seconds, err := strconv.ParseUint(res.Header.Get("Retry-After"), 10, 31)
	if err == nil {
		p.RetryAfter = time.Duration(seconds) * time.Second
	}
	return &p
}
