package broker

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A full server refuses every write, and every stage writes before it lets go of anything, so it would stay full for
// ever. A known limit keeps Chainbell from getting there. Without one, it keeps a reserve of filler to give up, and
// notes how much it was using when it was refused.
const (
	reserveMessages = 16
	fillerBytes     = 512 << 10
	// foundLimitKey is where the reserve's metadata holds the limit that was run into.
	foundLimitKey = "chainbell.found_limit"
	// forgetBelow is the share of a found limit under which the reserve is made again. The limit is then forgotten,
	// since the operator may have raised it.
	forgetBelow = 0.4
)

// KeepReserve gives the reserve up if a write has been refused, and makes it again once there is room.
// Several processes may call it at once.
func (b *Broker) KeepReserve(ctx context.Context, refused bool) error {
	storage, err := b.declaredStorage(ctx)
	// A full server in a cluster gives up leading its streams, so nothing could be purged there.
	if err != nil || storage.Limit > 0 || b.replicas() > 1 {
		return err
	}
	reserve, found, err := b.reserve(ctx)
	if err != nil {
		return err
	}
	switch storage.Limit = found; {
	case refused && found == 0:
		return b.noteLimit(ctx, reserve.Config, storage.Used)
	case refused && reserve.State.Msgs > 0:
		// By then a producer that was in the middle of a batch has lost its lease, and won't take the room.
		Sleep(ctx, LeaseTTL+time.Second)
		b.log.Warn("the broker is full, so the reserve is given up; set --max-storage to stay clear of its limit", "used", storage.Used)
		return b.Stream(StreamReserve).Purge(ctx)
	case refused || storage.Above(forgetBelow):
		return nil
	}
	for range reserveMessages - min(reserve.State.Msgs, reserveMessages) {
		if err := b.Publish(ctx, Message{Subject: subjectReserve, Data: make([]byte, fillerBytes)}); err != nil {
			return err
		}
	}
	if found == 0 {
		return nil
	}
	return b.noteLimit(ctx, reserve.Config, 0)
}

// reserve returns the reserve's state, and the limit that was run into or 0.
func (b *Broker) reserve(ctx context.Context) (*jetstream.StreamInfo, uint64, error) {
	stream, err := b.JS.Stream(ctx, StreamReserve)
	if err != nil {
		return nil, 0, fmt.Errorf("read the reserve: %w", err)
	}
	// No limit reads as 0.
	found, _ := strconv.ParseUint(stream.CachedInfo().Config.Metadata[foundLimitKey], 10, 64)
	return stream.CachedInfo(), found, nil
}

// noteLimit uses the stream's settings, the one thing that a full server still changes.
func (b *Broker) noteLimit(ctx context.Context, cfg jetstream.StreamConfig, limit uint64) error {
	cfg.Metadata = maps.Clone(cfg.Metadata)
	cfg.Metadata[foundLimitKey] = strconv.FormatUint(limit, 10)
	if _, err := b.JS.UpdateStream(ctx, cfg); err != nil {
		return fmt.Errorf("note the broker's limit: %w", err)
	}
	return nil
}
