package broker

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// An upgrade stamps the ingest stream first, which is the first that every release looks at, and the catalog last.
// Package migrate converts the messages between the two.

// Found is the state of an installation's format.
type Found struct {
	// Format is 0 if there is no installation.
	Format int
	// IsUpgrading is set once an upgrade from that format has begun, after which its release refuses the broker.
	IsUpgrading bool
}

// Attach is SetUp that changes nothing: it takes the streams as it finds them, in any format up to this one.
func (b *Broker) Attach(ctx context.Context) (found Found, err error) {
	found.Format, err = b.StoredFormat(ctx)
	if err != nil || found.Format == 0 {
		return found, err
	}
	stored, _, err := b.ListStreams(ctx)
	if err != nil {
		return found, err
	}
	for name := range stored {
		stream, err := b.JS.Stream(ctx, name)
		if err != nil {
			return found, fmt.Errorf("read the settings of %s: %w", name, err)
		}
		b.streams.Store(name, stream)
	}
	for _, cfg := range buckets() {
		if stored[BucketStream(cfg.Bucket)] == nil {
			continue
		}
		b.buckets[cfg.Bucket], err = b.JS.KeyValue(ctx, cfg.Bucket)
		if err != nil {
			return found, fmt.Errorf("read the settings of %s: %w", cfg.Bucket, err)
		}
	}
	ingest := stored[StreamIngest]
	if ingest != nil {
		if err := CheckFormat("the broker", ingest.Config.Metadata[formatKey]); err != nil {
			return found, err
		}
		found.IsUpgrading = formatOf(ingest.Config) > found.Format
	}
	b.format = found.Format
	return found, nil
}

// BeginUpgrade gives every stream but the catalog this format's settings, after Attach. Sizes stay as they are, since
// the retired streams still have theirs.
func (b *Broker) BeginUpgrade(ctx context.Context) error {
	plan, err := b.Plan(ctx, Format)
	if err != nil {
		return err
	}
	if err := b.DeleteStreams(ctx, streamReserve); err != nil {
		return err
	}
	for _, cfg := range plan.Wanted[:len(plan.Wanted)-1] {
		// SetUp makes it, once the retired streams have given their places up.
		if cfg.Name == StreamAudit {
			continue
		}
		stored := plan.stored[cfg.Name]
		if stored != nil {
			cfg.MaxBytes = stored.Config.MaxBytes
		}
		if err := b.ensureStream(ctx, cfg); err != nil {
			return fmt.Errorf("upgrade %s: %w", cfg.Name, b.Explain(err))
		}
	}
	_, err = b.Attach(ctx)
	return err
}

// DeleteStreams deletes those of the streams that exist.
func (b *Broker) DeleteStreams(ctx context.Context, names ...string) error {
	for _, name := range names {
		if err := b.JS.DeleteStream(ctx, name); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return fmt.Errorf("remove %s: %w", name, err)
		}
	}
	return nil
}
