package idempotency

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
)

// entry is the state of one key. It is stored sealed, as a line of JSON followed by the answer.
type entry struct {
	Digest       []byte    `json:"digest"`
	Operation    Operation `json:"operation"`
	ClaimedUntil time.Time `json:"claimed_until,omitzero"`
	CompletedAt  time.Time `json:"completed_at,omitzero"`

	answer []byte
	key    string
	// revision is 0 until the entry is stored.
	revision uint64
}

func (s Store) bucket() jetstream.KeyValue { return s.Broker.Bucket(broker.BucketIdempotency) }

// load returns a blank entry beside jetstream.ErrKeyNotFound.
func (s Store) load(ctx context.Context, name string) (*entry, error) {
	e := &entry{key: broker.Token(name)}
	stored, err := s.bucket().Get(ctx, e.key)
	if err != nil {
		return e, fmt.Errorf("read an idempotency key: %w", err)
	}
	plain, err := s.Box.Open(e.key, stored.Value())
	if err != nil {
		return nil, err
	}
	state, answer, _ := bytes.Cut(plain, []byte("\n"))
	e.answer = answer
	e.revision = stored.Revision()
	return e, json.Unmarshal(state, e)
}

// save stores the entry, unless another request has changed it since it was read.
func (s Store) save(ctx context.Context, e *entry) error {
	state, err := json.Marshal(e)
	if err != nil {
		return err
	}
	sealed := s.Box.Seal(e.key, slices.Concat(state, []byte("\n"), e.answer))
	var revision uint64
	if e.revision == 0 {
		revision, err = s.bucket().Create(ctx, e.key, sealed)
	} else {
		revision, err = s.bucket().Update(ctx, e.key, sealed, e.revision)
	}
	if err != nil {
		return fmt.Errorf("store an idempotency key: %w", err)
	}
	e.revision = revision
	return nil
}
