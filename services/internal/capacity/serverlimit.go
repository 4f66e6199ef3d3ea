package capacity

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/layout"
)

// A full server refuses every write, and every stage writes before it lets go of anything, so it would stay full for
// ever; in a cluster it also stops leading its streams. A server doesn't tell clients its limit, but it refuses to
// reserve more than it has. So where no limit is declared, Chainbell finds the largest empty stream that it may create,
// and notes a limit below that for every process to keep to.
const (
	streamProbe = "CHAINBELL_PROBE"
	// serverLimitKey, in the metadata of StreamOps, holds what was found and when.
	serverLimitKey = "chainbell.server_limit"
	// probeFrom is more than a server has, and probeUntil less than Chainbell can run on.
	probeFrom, probeUntil = 1 << 45, 1 << 20
	// probeAbandoned is the age of a probe whose process must have died.
	probeAbandoned = 30 * time.Second
)

// The ways in which a broker refuses to reserve a size.
const (
	codeNoPeers        jetstream.ErrorCode = 10005
	codeStorageFull    jetstream.ErrorCode = 10047
	codeStreamTooLarge jetstream.ErrorCode = 10122
)

type serverLimit struct {
	bytes      int64
	measuredAt time.Time
}

// notedLimit is zero before the first measurement.
func notedLimit(ctx context.Context, b *broker.Broker) (serverLimit, jetstream.StreamConfig, error) {
	stream, err := b.JS.Stream(ctx, broker.StreamOps)
	if err != nil {
		return serverLimit{}, jetstream.StreamConfig{}, fmt.Errorf("read the server's storage limit: %w", err)
	}
	cfg := stream.CachedInfo().Config
	var bytes, seconds int64
	_, _ = fmt.Sscan(cfg.Metadata[serverLimitKey], &bytes, &seconds) // No note reads as zeros.
	return serverLimit{bytes, time.Unix(seconds, 0)}, cfg, nil
}

// MeasureLimit finds the server's storage limit, unless one is declared or the last measurement still serves: for an
// hour, or a minute while storage is short, when the operator may be raising it. Several processes may call it at once.
func MeasureLimit(ctx context.Context, b *broker.Broker) error {
	if b.Config.MaxStorage > 0 {
		return nil
	}
	account, err := layout.ReadAccount(ctx, b)
	if err != nil || account.MaxStorage > 0 {
		return err
	}
	noted, cfg, err := notedLimit(ctx, b)
	age := time.Since(noted.measuredAt)
	if err != nil || age < time.Minute || age < time.Hour && account.Used < noted.bytes/2 {
		return err
	}
	size := int64(probeFrom)
	if noted.bytes > 0 {
		size = min(8*noted.bytes, size)
	}
	room, err := probe(ctx, b, size)
	if broker.HasCode(err, jetstream.JSErrCodeStreamNameInUse) {
		return dropAbandonedProbe(ctx, b)
	}
	if err != nil {
		return fmt.Errorf("measure the server's storage limit; --max-storage makes that needless: %w", err)
	}
	// A cluster offers what is still free, and a single server all that is not reserved.
	if b.Conn.ConnectedClusterName() != "" {
		room += account.Used
	}
	cfg.Metadata = maps.Clone(cfg.Metadata)
	// The rest is for bursts, which pass the limit for a moment.
	cfg.Metadata[serverLimitKey] = fmt.Sprint(room/4*3, time.Now().Unix())
	if _, err := b.JS.UpdateStream(ctx, cfg); err != nil {
		return fmt.Errorf("note the server's storage limit: %w", err)
	}
	return nil
}

// probe steps down from a size, since a refusal costs the broker nothing and a stream does.
func probe(ctx context.Context, b *broker.Broker, size int64) (int64, error) {
	for ; size > probeUntil; size -= size / 4 {
		_, err := b.JS.CreateStream(ctx, jetstream.StreamConfig{
			Name: streamProbe, MaxBytes: size, Replicas: int(b.Stores.Replicas.Load()),
			// Creating a stream again with the same settings would succeed.
			Description: "A moment's measurement by " + b.Config.Process.ID,
		})
		switch {
		case err == nil:
			return size, b.JS.DeleteStream(context.WithoutCancel(ctx), streamProbe)
		case broker.HasCode(err, codeStorageFull, codeStreamTooLarge):
		case broker.HasCode(err, codeNoPeers) && strings.Contains(err.Error(), "insufficient storage"):
		default:
			return 0, err
		}
	}
	return size, nil
}

func dropAbandonedProbe(ctx context.Context, b *broker.Broker) error {
	stream, err := b.JS.Stream(ctx, streamProbe)
	if err == nil && stream.CachedInfo().TimeStamp.Sub(stream.CachedInfo().Created) > probeAbandoned {
		err = b.JS.DeleteStream(ctx, streamProbe)
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	return err
}
