package ingest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/propagation"
)

const (
	maxRequestBytes = 16 << 20
	maxAnswerBytes  = 1 << 20
	requestTimeout  = time.Minute
)

type httpTransport struct {
	client *http.Client
	prefix string // ends in /v1/ingest/
	key    string
	warn   func(string)
}

func (*httpTransport) destination(record encoded) string { return string(record.kind) }

func (*httpTransport) maxBatchBytes() int { return maxRequestBytes }

func (t *httpTransport) send(ctx context.Context, route string, batch []encoded) error {
	_, err := t.post(ctx, route, batch)
	return err
}

type receipt struct {
	Accepted int      `json:"accepted"`
	Found    int      `json:"found"` // by a rescan
	Warnings []string `json:"warnings"`
}

// post writes an array, not JSON Lines, because a raw record may span lines.
func (t *httpTransport) post(ctx context.Context, route string, batch []encoded) (r receipt, err error) {
	size := 1
	for _, record := range batch {
		size += len(record.json) + 1
	}
	body := append(make([]byte, 0, size), '[')
	for _, record := range batch {
		body = append(append(body, record.json...), ',')
	}
	body[len(body)-1] = ']'

	answer, err := t.do(ctx, http.MethodPost, route, body, nil)
	if err != nil {
		return r, err
	}
	// A 200 from some other server at a mistyped URL must not pass for storage.
	if json.Unmarshal(answer, &r) != nil || r.Accepted != len(batch) {
		return r, fmt.Errorf("the answer does not say that %d records were accepted: is the URL Chainbell's API?", len(batch))
	}
	for _, warning := range r.Warnings {
		t.warn(warning)
	}
	return r, nil
}

// do makes one request and returns the body of a 2xx answer.
func (t *httpTransport) do(ctx context.Context, method, route string, body []byte, header http.Header) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, t.prefix+route, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, header)
	request.Header.Set("X-Api-Key", t.key)
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(request.Header))

	response, err := t.client.Do(request)
	if err != nil {
		return nil, temporary{err}
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if response.StatusCode/100 != 2 {
		return nil, t.refusal(response, answer)
	}
	if err != nil {
		return nil, temporary{fmt.Errorf("read the answer: %w", err)}
	}
	return answer, nil
}

func (t *httpTransport) refusal(response *http.Response, answer []byte) error {
	refusal := &Error{
		Status:     response.StatusCode,
		RetryAfter: parseRetryAfter(response.Header.Get("Retry-After"), time.Now()),
	}
	// A proxy's answer may echo the key, or be no problem document at all; then the status says enough.
	_ = json.Unmarshal(bytes.ReplaceAll(answer, []byte(t.key), []byte("[key]")), refusal)
	if refusal.Status == http.StatusTooManyRequests || refusal.Status >= http.StatusInternalServerError {
		return temporary{refusal}
	}
	return refusal
}
