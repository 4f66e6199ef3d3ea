package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// BucketWitness holds notes of what the other stores should hold, since a store can't tell what it has lost.
const BucketWitness = "CHAINBELL_WITNESS"

// Remedy ends every refusal of damaged or missing data.
const Remedy = "restore a backup, or start once with --accept-data-loss to go on without what is lost"

// Loss is the refusal to go on after the findings.
func Loss(findings ...string) error {
	const most = 8
	if len(findings) > most {
		findings = append(findings[:most:most], fmt.Sprintf("and %d more", len(findings)-most))
	}
	return Permanent(fmt.Errorf("stored data is damaged or missing (%s): %s", strings.Join(findings, "; "), Remedy))
}

// Accept refuses the findings, unless the operator has accepted a loss.
func (b *Broker) Accept(findings ...string) error {
	if len(findings) > 0 && !b.cfg.AcceptLoss {
		return Loss(findings...)
	}
	for _, finding := range findings {
		b.log.Error("going on without what is lost", "loss", finding)
	}
	return nil
}

// ReadNote reads one of the witness's notes and returns its revision, which is 0 if there is none.
func (b *Broker) ReadNote(ctx context.Context, key string, into any) (uint64, error) {
	bucket := b.buckets[BucketWitness]
	err := error(nil)
	if bucket == nil {
		// The broker was only dialled.
		bucket, err = b.JS.KeyValue(ctx, BucketWitness)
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
func (b *Broker) WriteNote(ctx context.Context, key string, note any, revision uint64) error {
	data, err := json.Marshal(note)
	if err == nil {
		_, err = b.buckets[BucketWitness].Update(ctx, key, data, revision)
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
func (b *Broker) ShrinkCatalog(ctx context.Context, shrink func() error) error {
	if _, err := b.buckets[BucketWitness].Put(ctx, shrinkingKey, []byte("true")); err != nil {
		return err
	}
	if err := shrink(); err != nil {
		return err
	}
	_, err := b.buckets[BucketWitness].Put(ctx, shrinkingKey, []byte("false"))
	return err
}

// CheckExtent measures the streams, and says in Losses where they hold less than was last noted. It changes nothing.
func (b *Broker) CheckExtent(ctx context.Context) (now Extent, err error) {
	b.confirm(ctx, func() bool {
		now, err = b.checkExtent(ctx)
		return err == nil && len(now.Losses) > 0
	})
	return now, cmp.Or(ctx.Err(), err)
}

// confirm has a cluster give bad news three times, since a server that is losing its lead or catching up may still
// answer, with an old state.
func (b *Broker) confirm(ctx context.Context, isBad func() bool) {
	for tries := 1; isBad() && tries < 3 && b.Conn.ConnectedClusterName() != ""; tries++ {
		Sleep(ctx, 3*time.Second)
	}
}

func (b *Broker) checkExtent(ctx context.Context) (now Extent, err error) {
	var noted Extent
	var shrinking bool
	now.Sequences = Sequences{}
	now.revision, err = b.ReadNote(ctx, extentKey, &noted)
	if err != nil {
		return now, err
	}
	now.Era, err = b.ReadNote(ctx, shrinkingKey, &shrinking)
	if err != nil {
		return now, err
	}
	for _, name := range slices.DeleteFunc(Lasting(b.format), func(name string) bool { return name == BucketStream(BucketWitness) }) {
		state, err := b.Info(ctx, name)
		if err != nil {
			return now, err
		}
		now.Sequences[name] = state.LastSeq
		if name == streamCatalog && !shrinking {
			now.Entries = state.Msgs
		}
	}
	era, err := b.ReadNote(ctx, shrinkingKey, &shrinking)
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
		losses = append(losses, fmt.Sprintf("%s: it has %d entries, and had %d", streamCatalog, e.Entries, noted.Entries))
	}
	return losses
}

// NoteExtent stores an extent in place of the note that a check read. If another process came between, its note stays.
func (b *Broker) NoteExtent(ctx context.Context, e, checked Extent) error {
	if err := b.WriteNote(ctx, extentKey, e, checked.revision); !IsConflict(err) {
		return err
	}
	return nil
}

// VerifyExtent is the check at a start. After a loss that is accepted, a stream that is now empty goes on from the
// sequence that it is known to have reached, since the history orders what it records by those.
func (b *Broker) VerifyExtent(ctx context.Context, reached Sequences) error {
	now, err := b.CheckExtent(ctx)
	if err == nil {
		err = b.Accept(now.Losses...)
	}
	if err != nil || !b.cfg.AcceptLoss {
		return err
	}
	var noted Extent
	if _, err := b.ReadNote(ctx, extentKey, &noted); err != nil {
		return err
	}
	for name, last := range now.Sequences {
		target := max(reached[name], noted.Sequences[name])
		if last == 0 && target > 0 && name != streamCatalog {
			if err := b.Stream(name).Purge(ctx, jetstream.WithPurgeSequence(target+1)); err != nil {
				return err
			}
		}
	}
	now.Losses = nil
	return b.WriteNote(ctx, extentKey, now, now.revision)
}
