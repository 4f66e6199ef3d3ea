// Package capacity says how much of the broker's storage is used, and finds its limit where none is declared.
package capacity

import (
	"context"
	"math"
	"strings"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/layout"
)

// Storage is the disk space that Chainbell's account uses and may use, for one replica of everything.
type Storage struct {
	Used uint64
	// Limit is that of --max-storage or the account, or else the one that MeasureLimit found, or else 0.
	Limit uint64
}

// Above reports whether more than this share of a known limit is used.
func (s Storage) Above(share float64) bool {
	return s.Limit > 0 && float64(s.Used) > share*float64(s.Limit)
}

// Room is what may still be written before a share of the limit is used. A burst can fill a small broker between two
// readings, so writers count what they add. The zero value has no end.
type Room struct {
	overdrawn, limit atomic.Int64
	read             atomic.Bool
}

// Reset starts again from a reading.
func (r *Room) Reset(s Storage, share float64) {
	if s.Limit == 0 {
		r.overdrawn.Store(math.MinInt64)
	} else {
		r.overdrawn.Store(int64(s.Used) - int64(share*float64(s.Limit)))
	}
	r.limit.Store(int64(s.Limit))
	r.read.Store(true)
}

// Limit is that of the last reading.
func (r *Room) Limit() int64 { return r.limit.Load() }

// Take counts bytes that are being written.
func (r *Room) Take(bytes int) { r.overdrawn.Add(int64(bytes)) }

// IsOut reports whether the share is used.
func (r *Room) IsOut() bool { return r.read.Load() && r.overdrawn.Load() > 0 }

// Read reads the account's use of disk.
func Read(ctx context.Context, b *broker.Broker) (Storage, error) {
	account, err := layout.ReadAccount(ctx, b)
	if err != nil {
		return Storage{}, err
	}
	storage := Storage{Used: uint64(account.Used), Limit: uint64(layout.StricterLimit(b.Config.MaxStorage, account.MaxStorage))}
	switch {
	case account.MaxBytesRequired:
		share, err := fullestShare(ctx, b)
		storage.Used = max(storage.Used, uint64(share*float64(storage.Limit)))
		return storage, err
	case storage.Limit == 0:
		noted, _, err := notedLimit(ctx, b)
		storage.Limit = uint64(noted.bytes)
		return storage, err
	}
	return storage, nil
}

// fullestShare is how near the pipeline is to the size of one of its streams. That counts as the same share of the
// whole, so every stage backs off as it does where the streams have one limit together.
func fullestShare(ctx context.Context, b *broker.Broker) (fullest float64, err error) {
	streams, _, err := layout.ListStreams(ctx, b)
	for name, info := range streams {
		if info.Config.MaxBytes <= 0 || !layout.HasShare(name) || strings.HasPrefix(name, broker.BucketStream("")) {
			continue
		}
		share := float64(info.State.Bytes) / float64(info.Config.MaxBytes)
		if info.Config.AllowMsgSchedules {
			// What is already on its way may still fail, and must find room.
			share *= 2
		}
		if info.Config.AllowMsgSchedules || name == broker.StreamIngest {
			// Enough to pause ingest, but not the producer, whose waiting would free neither stream.
			share = min(share, 0.82)
		}
		fullest = max(fullest, share)
	}
	return fullest, err
}

// OnFull calls notify whenever the broker refuses any service's write for lack of space.
func OnFull(b *broker.Broker, notify func()) (*nats.Subscription, error) {
	return b.Conn.Subscribe(broker.SubjectFull, func(*nats.Msg) { notify() })
}
