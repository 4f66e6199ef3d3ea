// Package idempotency runs a request once for each Idempotency-Key, across replicas and restarts.
package idempotency

import (
	"context"
	"crypto/hmac"
	"errors"
	"net/http"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/secret"
)

const (
	claimFor   = 30 * time.Second
	renewEvery = claimFor / 3
	answerFor  = 24 * time.Hour
	secretFor  = time.Minute
	// maxAnswer fits a broker message. Only a node's reply can be larger.
	maxAnswer = 900 << 10
)

// AnswerGone refuses a repeat that comes too late.
const AnswerGone = "The request with this Idempotency-Key was carried out, and its answer is no longer available."

// Operation names what a request does. Handlers take the ids of new objects from it, so that a repeat after a crash
// finds what the first try made.
type Operation struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	// Resumed is set when an earlier try may have done some or all of the work.
	Resumed bool `json:"-"`
}

// NewOperation starts an operation.
func NewOperation(now time.Time) Operation { return Operation{ID: uuid.NewString(), Time: now.UTC()} }

// Request is one use of a key.
type Request struct {
	// Name joins the key, its tenant and its route.
	Name string
	Body []byte
	// Run does the work and returns the answer.
	Run func(context.Context, Operation) ([]byte, error)
	// Current is set if the answer holds a secret. It reports whether that secret still works, or refuses a caller who
	// could not make it now.
	Current func(answer []byte) (bool, error)
}

// Store keeps the keys.
type Store struct {
	Broker *broker.Broker
	Box    *secret.Box
	Now    func() time.Time
}

// Do runs the request, or returns the answer of the try before.
func (s Store) Do(ctx context.Context, r Request) (answer []byte, replayed bool, err error) {
	digest := s.Box.Digest(r.Body)
	for {
		e, err := s.load(ctx, r.Name)
		switch {
		case errors.Is(err, jetstream.ErrKeyNotFound):
			e.Digest = digest
			e.Operation = NewOperation(s.Now())
		case err != nil:
			return nil, false, err
		case !hmac.Equal(e.Digest, digest):
			return nil, false, problem.New(http.StatusUnprocessableEntity, "This Idempotency-Key was used with another body.")
		case !e.CompletedAt.IsZero():
			answer, err := s.replay(e, r)
			return answer, err == nil, err
		case s.Now().Before(e.ClaimedUntil):
			return nil, false, stillRunning()
		default:
			e.Operation.Resumed = true
		}
		if err := s.claim(ctx, e); err == nil {
			answer, err := s.run(ctx, e, r)
			return answer, false, err
		} else if !broker.IsConflict(err) {
			return nil, false, err
		}
	}
}

func (s Store) replay(e *entry, r Request) ([]byte, error) {
	age := s.Now().Sub(e.CompletedAt)
	available := len(e.answer) > 0 && age <= answerFor
	if available && r.Current != nil {
		current, err := r.Current(e.answer)
		if err != nil {
			return nil, err
		}
		available = current && age <= secretFor
	}
	if !available {
		return nil, problem.Conflict(AnswerGone)
	}
	return e.answer, nil
}

func (s Store) claim(ctx context.Context, e *entry) error {
	e.ClaimedUntil = s.Now().Add(claimFor)
	return s.save(ctx, e)
}

func (s Store) run(ctx context.Context, e *entry, r Request) ([]byte, error) {
	answer, err := s.whileClaimed(ctx, e, r)
	if err != nil {
		s.release(ctx, e, err)
		return nil, err
	}
	e.CompletedAt = s.Now()
	if len(answer) <= maxAnswer {
		e.answer = answer
	}
	// An answer that isn't stored is withheld, because the repeat takes its secret for one that nobody has seen.
	if err := s.save(ctx, e); broker.IsConflict(err) {
		return nil, stillRunning()
	} else if err != nil {
		return nil, err
	}
	return answer, nil
}

// whileClaimed renews the claim during the work, and stops the work if it can't: a repeat may then take over.
func (s Store) whileClaimed(ctx context.Context, e *entry, r Request) ([]byte, error) {
	operation := e.Operation
	work, stop := context.WithCancel(ctx)
	renewed := make(chan struct{})
	go func() {
		defer close(renewed)
		defer stop()
		for broker.Sleep(work, renewEvery) {
			if s.claim(ctx, e) != nil {
				return
			}
		}
	}()
	defer func() {
		stop()
		<-renewed
	}()
	return r.Run(work, operation)
}

// release frees the key if nothing was done under it. Otherwise it ends the claim, and a repeat resumes the operation.
// If the broker takes neither, the claim lapses by itself.
func (s Store) release(ctx context.Context, e *entry, cause error) {
	p, _ := problem.From(cause)
	if p.Status < http.StatusInternalServerError && !e.Operation.Resumed {
		_ = s.bucket().Delete(ctx, e.key, jetstream.LastRevision(e.revision))
		return
	}
	e.ClaimedUntil = time.Time{}
	_ = s.save(ctx, e)
}

func stillRunning() error {
	return problem.Conflict("The first request with this Idempotency-Key is still running.").RetryAfter(time.Second)
}
