package broker

import (
	"context"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/nats-io/nats.go"
)

// Storage is the disk space that Chainbell's account uses and may use, for one replica of everything.
type Storage struct {
	Used uint64
	// Limit is that of --max-storage or the account, or else one that was lately run into, or else 0. A server doesn't
	// tell clients its own.
	Limit uint64
}

// Above reports whether more than this share of a known limit is used.
func (s Storage) Above(share float64) bool {
	return s.Limit > 0 && float64(s.Used) > share*float64(s.Limit)
}

// Room is what may still be written before a share of the limit is used. A burst can fill a small broker between two
// readings, so writers count what they add. The zero value has no end.
type Room struct {
	overdrawn atomic.Int64
	read      atomic.Bool
}

// Reset starts again from a reading.
func (r *Room) Reset(s Storage, share float64) {
	if s.Limit == 0 {
		r.overdrawn.Store(math.MinInt64)
	} else {
		r.overdrawn.Store(int64(s.Used) - int64(share*float64(s.Limit)))
	}
	r.read.Store(true)
}

// Take counts bytes that are being written.
func (r *Room) Take(bytes int) { r.overdrawn.Add(int64(bytes)) }

// IsOut reports whether the share is used.
func (r *Room) IsOut() bool { return r.read.Load() && r.overdrawn.Load() > 0 }

// Storage reads the account's use of disk.
func (b *Broker) Storage(ctx context.Context) (Storage, error) {
	storage, err := b.declaredStorage(ctx)
	if err == nil && storage.Limit == 0 && b.replicas() == 1 {
		_, storage.Limit, err = b.reserve(ctx)
	}
	return storage, err
}

func (b *Broker) replicas() uint64 {
	return uint64(max(b.Stream(StreamIngest).CachedInfo().Config.Replicas, b.cfg.Replicas))
}

func (b *Broker) declaredStorage(ctx context.Context) (Storage, error) {
	info, err := b.JS.AccountInfo(ctx)
	if err != nil {
		return Storage{}, fmt.Errorf("read the account's storage: %w", err)
	}
	// An account's figures count every replica.
	replicas := b.replicas()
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
