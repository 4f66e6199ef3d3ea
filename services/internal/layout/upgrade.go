package layout

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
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
func Attach(ctx context.Context, b *broker.Broker) (found Found, err error) {
	found.Format, err = StoredFormat(ctx, b)
	if err != nil || found.Format == 0 {
		return found, err
	}
	stored, _, err := ListStreams(ctx, b)
	if err != nil {
		return found, err
	}
	for name := range stored {
		stream, err := b.JS.Stream(ctx, name)
		if err != nil {
			return found, fmt.Errorf("read the settings of %s: %w", name, err)
		}
		b.Stores.Streams.Store(name, stream)
	}
	for _, cfg := range buckets() {
		if stored[broker.BucketStream(cfg.Bucket)] == nil {
			continue
		}
		b.Stores.Buckets[cfg.Bucket], err = b.JS.KeyValue(ctx, cfg.Bucket)
		if err != nil {
			return found, fmt.Errorf("read the settings of %s: %w", cfg.Bucket, err)
		}
	}
	ingest := stored[broker.StreamIngest]
	if ingest != nil {
		if err := CheckFormat("the broker", ingest.Config.Metadata[formatKey]); err != nil {
			return found, err
		}
		found.IsUpgrading = formatOf(ingest.Config) > found.Format
	}
	b.Stores.Format = found.Format
	return found, nil
}

// BeginUpgrade gives every stream but the catalog this format's settings, after Attach. Sizes stay as they are, since
// the retired streams still have theirs, but the notifications get what those don't use.
func BeginUpgrade(ctx context.Context, b *broker.Broker) error {
	plan, err := MakePlan(ctx, b, broker.Format)
	if err != nil {
		return err
	}
	if err := DeleteStreams(ctx, b, streamReserve); err != nil {
		return err
	}
	retired, err := shrinkRetired(ctx, b, plan)
	if err != nil {
		return err
	}
	for _, cfg := range plan.Wanted[:len(plan.Wanted)-1] {
		// SetUp makes it, once the retired streams have given their places up.
		if cfg.Name == broker.StreamAudit {
			continue
		}
		stored := plan.stored[cfg.Name]
		switch {
		case stored == nil:
		case cfg.Name == broker.StreamNotifications && plan.Account.MaxBytesRequired:
			// Each old message is converted before it is removed, which a full stream would never allow.
			cfg.MaxBytes = max(stored.Config.MaxBytes, cfg.MaxBytes-retired)
		default:
			cfg.MaxBytes = stored.Config.MaxBytes
		}
		if err := ensureStream(ctx, b, cfg); err != nil {
			return fmt.Errorf("upgrade %s: %w", cfg.Name, Explain(b, err))
		}
	}
	_, err = Attach(ctx, b)
	return err
}

// shrinkRetired lowers the sizes of the retired queues to what they hold, and returns what they still reserve.
func shrinkRetired(ctx context.Context, b *broker.Broker, plan Plan) (reserved int64, err error) {
	for _, name := range []string{StreamLanes, StreamChecks} {
		stored := plan.stored[name]
		if stored == nil || stored.Config.MaxBytes <= 0 {
			continue
		}
		cfg := stored.Config
		cfg.MaxBytes = min(cfg.MaxBytes, int64(stored.State.Bytes)+broker.MaxPayload)
		if _, err := b.JS.UpdateStream(ctx, cfg); err != nil {
			return 0, fmt.Errorf("shrink %s: %w", name, Explain(b, err))
		}
		reserved += cfg.MaxBytes
	}
	return reserved, nil
}

// DeleteStreams deletes those of the streams that exist.
func DeleteStreams(ctx context.Context, b *broker.Broker, names ...string) error {
	for _, name := range names {
		if err := b.JS.DeleteStream(ctx, name); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return fmt.Errorf("remove %s: %w", name, err)
		}
	}
	return nil
}
