package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// request is what a generated method asks for.
type request struct {
	method, route string
	// path holds the values of the route's parameters, in order.
	path    []string
	query   url.Values
	body    any
	options []CallOption
	// into takes an answer that is a file.
	into io.Writer

	idempotencyKey string
	ifMatch        string
	etag           *string
	unset          [][]string
}

// asCSV asks for a whole list as a file, in the place of a page.
func asCSV(into io.Writer) CallOption { return func(r *request) { r.into = into } }

func setQuery[T comparable](query url.Values, name string, value T) {
	if at, isTime := any(value).(time.Time); isTime {
		if !at.IsZero() {
			query.Set(name, at.Format(time.RFC3339Nano))
		}
	} else if value != *new(T) {
		query.Set(name, fmt.Sprint(value))
	}
}

func fetch[T any](ctx context.Context, c *Client, r request) (*T, error) {
	answer := new(T)
	if err := c.do(ctx, r, answer); err != nil {
		return nil, err
	}
	return answer, nil
}

func (c *Client) do(ctx context.Context, r request, answer any) error {
	for _, apply := range r.options {
		apply(&r)
	}
	target, err := r.target()
	if err != nil {
		return err
	}
	body, err := r.encode()
	if err != nil {
		return fmt.Errorf("client: encode the request: %w", err)
	}
	req, err := http.NewRequestWithContext(ctx, r.method, c.base+target, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("X-Api-Key", c.key)
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if r.idempotencyKey != "" {
		req.Header.Set("Idempotency-Key", r.idempotencyKey)
	}
	if r.ifMatch != "" {
		req.Header.Set("If-Match", r.ifMatch)
	}
	sender := c.http
	if r.into != nil {
		// A file takes as long as it is large, so only ctx limits it.
		sender.Timeout = 0
		req.Header.Set("Accept", "text/csv")
	}
	res, err := sender.Do(req)
	if err != nil {
		// The route stands in for the URL, where a key may have been given by mistake for an id.
		if failure, ok := errors.AsType[*url.Error](err); ok {
			failure.URL = r.route
		}
		return err
	}
	defer res.Body.Close()
	if res.StatusCode >= http.StatusMultipleChoices {
		return readProblem(res)
	}
	if r.etag != nil {
		*r.etag = res.Header.Get("ETag")
	}
	if r.into != nil {
		if _, err := io.Copy(r.into, res.Body); err != nil {
			return fmt.Errorf("client: the answer to %s %s is incomplete: %w", r.method, r.route, err)
		}
	}
	if answer == nil || r.into != nil {
		return nil
	}
	if err := json.NewDecoder(res.Body).Decode(answer); err != nil {
		return fmt.Errorf("client: read the answer to %s %s: %w", r.method, r.route, err)
	}
	return nil
}

func (r request) target() (string, error) {
	segments := strings.Split(r.route, "/")
	values := r.path
	for i, segment := range segments {
		if !strings.HasPrefix(segment, "{") {
			continue
		}
		// These would name another route.
		if strings.Trim(values[0], ".") == "" {
			return "", fmt.Errorf("client: %s of %s is empty", segment, r.route)
		}
		segments[i] = url.PathEscape(values[0])
		values = values[1:]
	}
	return (&url.URL{Opaque: strings.Join(segments, "/"), RawQuery: r.query.Encode()}).String(), nil
}

func (r request) encode() ([]byte, error) {
	if r.body == nil {
		return nil, nil
	}
	body, err := json.Marshal(r.body)
	for _, path := range r.unset {
		if err == nil {
			body, err = withNull(body, path)
		}
	}
	return body, err
}

func withNull(object json.RawMessage, path []string) (_ json.RawMessage, err error) {
	if len(path) == 0 {
		return json.RawMessage("null"), nil
	}
	members := map[string]json.RawMessage{}
	if object != nil && string(object) != "null" {
		if err := json.Unmarshal(object, &members); err != nil {
			return nil, err
		}
	}
	members[path[0]], err = withNull(members[path[0]], path[1:])
	if err != nil {
		return nil, err
	}
	return json.Marshal(members)
}
