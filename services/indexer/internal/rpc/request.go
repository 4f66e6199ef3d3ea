package rpc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// HangAfter is how long a node has for an answer, unless [WithHangAfter] says otherwise.
	HangAfter = 10 * time.Second

	// A block can take hundreds of calls. Retrying each one keeps a rate limit from undoing the others.
	rateLimitedAttempts = 8
	unavailableAttempts = 3
	// switchedOffAttempts is how often a method must be refused while another works to be taken as switched off.
	switchedOffAttempts = 3
)

type hangAfterKey struct{}

// WithHangAfter sets how long a node has for each answer. Unlike a deadline, it leaves out the wait for the node's pace.
func WithHangAfter(ctx context.Context, limit time.Duration) context.Context {
	return context.WithValue(ctx, hangAfterKey{}, limit)
}

// reader decodes an answer with status 200, and returns its error member.
type reader func(body io.Reader) (refusal jsontext.Value, err error)

type request struct {
	method string
	target *url.URL
	body   []byte
	read   reader
}

// methods is what has been learnt of a node's methods.
type methods struct {
	// probe is the first request that worked, which is the cheap one that names the chain.
	probe atomic.Pointer[request]
	// off holds the names of those that are switched off, until they next work.
	off sync.Map
	// noBatches is set for a node that has failed a batch.
	noBatches Pause
}

func (c *Client) do(ctx context.Context, method string, target *url.URL, params any, read reader) error {
	body, err := json.Marshal(params)
	if err != nil {
		return fmt.Errorf("%s: %w", method, err)
	}
	r := request{method, target, body, read}
	for attempt, doubts := 1, 0; ; attempt++ {
		sent, f := c.send(ctx, r)
		if ctx.Err() != nil {
			return fmt.Errorf("%s: %w", method, context.Cause(ctx))
		}
		if sent.IsZero() {
			return f
		}
		if f == nil {
			c.throttle.note(sent, nil)
			c.methods.off.Delete(method)
			c.methods.probe.CompareAndSwap(nil, &request{method, target, body, readErrorMember})
			return nil
		}
		if f.isDoubtful {
			_, isOff := c.methods.off.Load(method)
			if isOff || c.takesOtherCalls(ctx, method) {
				doubts++
				f.reason = unavailable
			}
			if isOff || doubts == switchedOffAttempts {
				c.methods.off.Store(method, true)
				f.reason, f.text = refused, f.text+" (other calls work, so this method is taken to be switched off)"
			}
		}
		c.throttle.note(sent, f)

		wait := c.cfg.Backoff << (attempt - 1)
		switch {
		case f.reason == rateLimited && attempt < rateLimitedAttempts:
		case f.reason == unavailable && attempt < unavailableAttempts && Sleep(ctx, wait+rand.N(wait/2+1)):
		default:
			return f
		}
	}
}

// takesOtherCalls reports whether the node answers a call of another method, which it would not at its rate limit.
func (c *Client) takesOtherCalls(ctx context.Context, method string) bool {
	probe := c.methods.probe.Load()
	if probe == nil || probe.method == method {
		return false
	}
	_, f := c.send(ctx, *probe)
	return f == nil
}

func readErrorMember(body io.Reader) (jsontext.Value, error) {
	var answer errorMember
	err := json.UnmarshalRead(body, &answer, lenient)
	return answer.Error, err
}

// send waits for a place and for the pace, and makes one request. sent is zero if it made none. A failure keeps only
// the text of an error, so that nothing unredacted can be unwrapped.
func (c *Client) send(ctx context.Context, r request) (sent time.Time, f *failure) {
	if !acquire(ctx, c.slots) {
		return sent, transportFailure(ctx.Err())
	}
	defer func() { <-c.slots }()
	if !c.awaitPace(ctx) {
		text := fmt.Sprintf("%s: the node is limiting the rate, for %s more", r.method, c.throttle.paused().Round(time.Second))
		return sent, &failure{reason: rateLimited, text: text}
	}

	limit, ok := ctx.Value(hangAfterKey{}).(time.Duration)
	if !ok {
		limit = HangAfter
	}
	asking, cancel := context.WithTimeoutCause(ctx, limit, ErrHung)
	defer cancel()
	sent = time.Now()
	c.calls.Add(1)
	f = c.post(asking, r)
	switch {
	case ctx.Err() != nil:
		return sent, transportFailure(ctx.Err())
	case f == nil:
		c.cfg.Observe(ctx, r.method, "ok")
		return sent, nil
	case errors.Is(context.Cause(asking), ErrHung):
		f = &failure{reason: hung, text: ErrHung.Error()}
	}
	c.cfg.Observe(ctx, r.method, string(f.reason))
	f.text = fmt.Sprintf("%s: %.300s", r.method, c.redactor.Replace(f.text))
	return sent, f
}

func acquire(ctx context.Context, places chan struct{}) bool {
	select {
	case places <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (c *Client) awaitPace(ctx context.Context) bool {
	if !c.yields {
		c.throttle.urgent.Add(1)
		defer c.throttle.urgent.Add(-1)
	}
	if !acquire(ctx, c.paceLock) {
		return false
	}
	defer func() { <-c.paceLock }()
	return c.throttle.wait(ctx, c.yields)
}

func (c *Client) post(ctx context.Context, r request) *failure {
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, r.target.String(), bytes.NewReader(r.body))
	if err != nil {
		return transportFailure(err)
	}
	post.Header = c.header.Clone()
	if c.cfg.CookieFile != "" && c.url.User == nil {
		cookie, err := os.ReadFile(c.cfg.CookieFile)
		if err != nil {
			return &failure{reason: unavailable, text: "--rpc-cookie: " + err.Error()}
		}
		user, password, _ := strings.Cut(strings.TrimSpace(string(cookie)), ":")
		post.SetBasicAuth(user, password)
	}
	response, err := c.http.Do(post)
	if err != nil {
		return transportFailure(err)
	}
	defer response.Body.Close()

	if response.StatusCode != http.StatusOK {
		return statusFailure(response)
	}
	refusal, err := r.read(io.LimitReader(response.Body, maxAnswerBytes))
	switch {
	case refusal.Kind() == '{' || refusal.Kind() == '"':
		return answerFailure(response, refusal)
	case err != nil:
		return &failure{reason: unavailable, text: "the node's answer can't be read: " + err.Error()}
	}
	return nil
}
