package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"
)

const (
	// batchSize is the most that Erigon and most providers take. geth takes 1,000.
	batchSize = 100
	// noBatchesFor is how long calls go one by one after a batch has failed.
	noBatchesFor = 10 * time.Minute
)

// Question is one JSON-RPC call.
type Question struct {
	Method string
	Params []any
}

// Answer is a call's result, or the node's no to that call alone: [ErrReverted], [ErrRefused] or [ErrNotYet].
type Answer[T any] struct {
	Result T
	Err    error
}

// CallAll returns an answer to each question, in order, or the first error that is not one call's own. It sends batches
// where the node takes them, but not at a limited pace, since providers count each call in a batch.
func CallAll[T any](ctx context.Context, c *Client, questions []Question) ([]Answer[T], error) {
	answers := make([]Answer[T], len(questions))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(c.MaxInFlight())
	for start := 0; start < len(questions); start += batchSize {
		end := min(start+batchSize, len(questions))
		group.Go(func() error { return callSome(ctx, c, questions[start:end], answers[start:end]) })
	}
	return answers, group.Wait()
}

func callSome[T any](ctx context.Context, c *Client, questions []Question, answers []Answer[T]) error {
	if len(questions) > 1 && c.methods.noBatches.Remaining() <= 0 && !c.IsPaced() {
		if callBatch(ctx, c, questions, answers) == nil {
			return nil
		}
		if ctx.Err() == nil {
			c.methods.noBatches.Extend(noBatchesFor)
		}
	}
	for i, q := range questions {
		result, err := Call[T](ctx, c, q.Method, q.Params...)
		if err != nil && !isOwnFault(err) {
			return err
		}
		answers[i] = Answer[T]{result, err}
	}
	return nil
}

func isOwnFault(err error) bool {
	return errors.Is(err, ErrReverted) || errors.Is(err, ErrRefused) || errors.Is(err, ErrNotYet)
}

var errPartBatch = errors.New("the node did not answer the whole batch")

// callBatch is tried once: a node that can't take a batch says so in any way, even as a rate limit, which must not
// slow the live chain.
func callBatch[T any](ctx context.Context, c *Client, questions []Question, answers []Answer[T]) error {
	type envelope struct {
		ID     int            `json:"id"`
		Result *T             `json:"result"`
		Error  jsontext.Value `json:"error"`
	}
	calls := make([]call, len(questions))
	for i, q := range questions {
		calls[i] = call{"2.0", i + 1, q.Method, q.Params}
	}
	body, err := json.Marshal(calls)
	if err != nil {
		return err
	}
	var envelopes []envelope
	c.calls.Add(int64(len(calls) - 1))
	_, f := c.send(ctx, request{"batch", c.url, body, func(body io.Reader) (jsontext.Value, error) {
		return nil, json.UnmarshalRead(body, &envelopes, lenient)
	}})
	if f != nil {
		return f
	}
	if len(envelopes) != len(calls) {
		return errPartBatch
	}
	slices.SortFunc(envelopes, func(a, b envelope) int { return a.ID - b.ID })
	for i, e := range envelopes {
		switch {
		case e.ID != i+1:
			return errPartBatch
		case e.Error.Kind() == '{' || e.Error.Kind() == '"':
			f := answerFailure(&http.Response{StatusCode: http.StatusOK}, e.Error)
			if !isOwnFault(f) || f.reason == refused && Says(f.text, "batch") {
				return errPartBatch
			}
			f.text = fmt.Sprintf("%s: %.300s", calls[i].Method, c.redactor.Replace(f.text))
			answers[i] = Answer[T]{Err: f}
		case e.Result == nil:
			answers[i] = Answer[T]{Err: fmt.Errorf("%s: %w", calls[i].Method, ErrNotYet)}
		default:
			answers[i] = Answer[T]{Result: *e.Result}
		}
	}
	return nil
}
