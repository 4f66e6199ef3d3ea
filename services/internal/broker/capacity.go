package broker

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"
)

// Storage is the disk space that Chainbell's account uses and may use, for one replica of everything.
type Storage struct {
	Used uint64
	// Limit is 0 when neither --max-storage nor the account sets one. A server doesn't tell clients its own.
	Limit uint64
}

// Above reports whether more than this share of a known limit is used.
func (s Storage) Above(share float64) bool {
	return s.Limit > 0 && float64(s.Used) > share*float64(s.Limit)
}

// Storage reads the account's use of disk.
func (b *Broker) Storage(ctx context.Context) (Storage, error) {
	info, err := b.JS.AccountInfo(ctx)
	if err != nil {
		return Storage{}, fmt.Errorf("read the account's storage: %w", err)
	}
	// An account's figures count every replica.
	replicas := uint64(max(b.Stream(StreamIngest).CachedInfo().Config.Replicas, b.cfg.Replicas))
	storage := Storage{Used: info.Store / replicas, Limit: uint64(b.cfg.MaxStorage)}
	if limit := uint64(max(info.Limits.MaxStore, 0)) / replicas; limit > 0 && (storage.Limit == 0 || limit < storage.Limit) {
		storage.Limit = limit
	}
	return storage, nil
}

// OnFull calls notify whenever the broker refuses any service's write for lack of space.
func (b *Broker) OnFull(notify func()) (*nats.Subscription, error) {
	return b.Conn.Subscribe(subjectFull, func(*nats.Msg) { notify() })
}
