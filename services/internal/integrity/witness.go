// Package integrity finds what the broker has lost or damaged, by reading its streams back and by comparing them with
// the notes that the witness keeps.
package integrity

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/layout"
)

// Accept refuses the findings, unless the operator has accepted a loss.
func Accept(b *broker.Broker, findings ...string) error {
	if len(findings) > 0 && !b.Config.AcceptLoss {
		return layout.Loss(findings...)
	}
	for _, finding := range findings {
		b.Config.Logger.Error("going on without what is lost", "loss", finding)
	}
	return nil
}

// ReadNote reads one of the witness's notes and returns its revision, which is 0 if there is none.
func ReadNote(ctx context.Context, b *broker.Broker, key string, into any) (uint64, error) {
	bucket := b.Bucket(broker.BucketWitness)
	err := error(nil)
	if bucket == nil {
		// The broker was only dialled.
		bucket, err = b.JS.KeyValue(ctx, broker.BucketWitness)
	}
	var entry jetstream.KeyValueEntry
	if err == nil {
		entry, err = bucket.Get(ctx, key)
	}
	if errors.Is(err, jetstream.ErrKeyNotFound) || errors.Is(err, jetstream.ErrBucketNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, fmt.Errorf("read the note %q: %w", key, err)
	}
	return entry.Revision(), json.Unmarshal(entry.Value(), into)
}

// WriteNote replaces the revision of a note that was read.
func WriteNote(ctx context.Context, b *broker.Broker, key string, note any, revision uint64) error {
	data, err := json.Marshal(note)
	if err == nil {
		_, err = b.Bucket(broker.BucketWitness).Update(ctx, key, data, revision)
	}
	return err
}

// Sequences are streams' last sequences, by name. They only grow.
type Sequences map[string]uint64

// Extent is how much the streams have stored.
type Extent struct {
	Sequences Sequences `json:"sequences"`
	// Entries counts the catalog's. A deletion leaves a marker, so it only grows too, until ShrinkCatalog starts a new Era.
	Entries uint64 `json:"entries"`
	Era     uint64 `json:"era"`
	// Losses keep a finding that new messages would soon hide.
	Losses []string `json:"losses,omitempty"`

	revision uint64
}

const extentKey, shrinkingKey = "extent", "shrinking"

// ShrinkCatalog runs what removes entries from the catalog on purpose. The note's revision is the era.
func ShrinkCatalog(ctx context.Context, b *broker.Broker, shrink func() error) error {
	if _, err := b.Bucket(broker.BucketWitness).Put(ctx, shrinkingKey, []byte("true")); err != nil {
		return err
	}
	if err := shrink(); err != nil {
		return err
	}
	_, err := b.Bucket(broker.BucketWitness).Put(ctx, shrinkingKey, []byte("false"))
	return err
}

// CheckExtent measures the streams, and says in Losses where they hold less than was last noted. It changes nothing.
func CheckExtent(ctx context.Context, b *broker.Broker) (now Extent, err error) {
	layout.Confirm(ctx, b, func() bool {
		now, err = checkExtent(ctx, b)
		return err == nil && len(now.Losses) > 0
	})
	return now, cmp.Or(ctx.Err(), err)
}

func checkExtent(ctx context.Context, b *broker.Broker) (now Extent, err error) {
	var noted Extent
	var shrinking bool
	now.Sequences = Sequences{}
	now.revision, err = ReadNote(ctx, b, extentKey, &noted)
	if err != nil {
		return now, err
	}
	now.Era, err = ReadNote(ctx, b, shrinkingKey, &shrinking)
	if err != nil {
		return now, err
	}
	isWitness := func(name string) bool { return name == broker.BucketStream(broker.BucketWitness) }
	for _, name := range slices.DeleteFunc(layout.Lasting(b.Stores.Format), isWitness) {
		state, err := b.Info(ctx, name)
		if err != nil {
			return now, err
		}
		now.Sequences[name] = state.LastSeq
		if name == broker.StreamCatalog && !shrinking {
			now.Entries = state.Msgs
		}
	}
	era, err := ReadNote(ctx, b, shrinkingKey, &shrinking)
	if era != noted.Era {
		noted.Entries = 0
	}
	now.Losses = noted.Losses
	if len(now.Losses) == 0 {
		now.Losses = now.shortOf(noted)
	}
	return now, err
}

func (e Extent) shortOf(noted Extent) (losses []string) {
	for _, name := range slices.Sorted(maps.Keys(e.Sequences)) {
		if e.Sequences[name] < noted.Sequences[name] {
			losses = append(
				losses,
				fmt.Sprintf("%s: it ends at message %d, and %d were stored", name, e.Sequences[name], noted.Sequences[name]),
			)
		}
	}
	if e.Entries < noted.Entries {
		losses = append(losses, fmt.Sprintf("%s: it has %d entries, and had %d", broker.StreamCatalog, e.Entries, noted.Entries))
	}
	return losses
}

// NoteExtent stores an extent in place of the note that a check read. If another process came between, its note stays.
func NoteExtent(ctx context.Context, b *broker.Broker, e, checked Extent) error {
	if err := WriteNote(ctx, b, extentKey, e, checked.revision); !broker.IsConflict(err) {
		return err
	}
	return nil
}

// VerifyExtent is the check at a start. After a loss that is accepted, a stream that is now empty goes on from the
// sequence that it is known to have reached, since the history orders what it records by those.
func VerifyExtent(ctx context.Context, b *broker.Broker, reached Sequences) error {
	now, err := CheckExtent(ctx, b)
	if err == nil {
		err = Accept(b, now.Losses...)
	}
	if err != nil || !b.Config.AcceptLoss {
		return err
	}
	var noted Extent
	if _, err := ReadNote(ctx, b, extentKey, &noted); err != nil {
		return err
	}
	for name, last := range now.Sequences {
		target := max(reached[name], noted.Sequences[name])
		if last == 0 && target > 0 && name != broker.StreamCatalog {
			if err := b.Stream(name).Purge(ctx, jetstream.WithPurgeSequence(target+1)); err != nil {
				return err
			}
		}
	}
	now.Losses = nil
	return WriteNote(ctx, b, extentKey, now, now.revision)
}
