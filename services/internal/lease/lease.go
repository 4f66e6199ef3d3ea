// Package lease lets one replica at a time do a job.
package lease

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
)

// tryEvery is how soon a lease that has become free is taken.
const tryEvery = 250 * time.Millisecond

// Lease keeps other replicas off a job. Two may overlap all the same if one is paused, so writes that matter need a
// compare-and-set too.
type Lease struct {
	bucket   jetstream.KeyValue
	key      string
	holder   string
	revision uint64
	// inDoubt is set after a renewal with no answer, which may have been stored all the same.
	inDoubt bool
	// until is by this process's clock, and errs on the early side.
	until atomic.Pointer[time.Time]
}

// Acquire waits for a lease. Keep must follow.
func Acquire(ctx context.Context, b *broker.Broker, key string) (*Lease, error) {
	l := &Lease{bucket: b.Bucket(broker.BucketLeases), key: key, holder: rand.Text()}
	for {
		err := l.extend(func() (uint64, error) { return l.bucket.Create(ctx, l.key, []byte(l.holder)) })
		if !broker.IsConflict(err) {
			return l, err
		}
		if !broker.Sleep(ctx, tryEvery) {
			return nil, ctx.Err()
		}
	}
}

func (l *Lease) extend(write func() (uint64, error)) error {
	until := time.Now().Add(broker.LeaseTTL)
	revision, err := write()
	if err != nil {
		return fmt.Errorf("write a lease: %w", err)
	}
	l.revision = revision
	l.until.Store(&until)
	return nil
}

func (l *Lease) renew(ctx context.Context) error {
	if l.inDoubt {
		entry, err := l.bucket.Get(ctx, l.key)
		if err == nil && string(entry.Value()) == l.holder {
			l.revision = entry.Revision()
		}
	}
	err := l.extend(func() (uint64, error) { return l.bucket.Update(ctx, l.key, []byte(l.holder), l.revision) })
	l.inDoubt = err != nil
	return err
}

// Until is a time before which the lease is surely held.
func (l *Lease) Until() time.Time { return *l.until.Load() }

// IsValid reports whether the lease is surely held now.
func (l *Lease) IsValid() bool { return time.Now().Before(l.Until()) }

// Keep renews the lease until ctx ends, and then gives it up. It calls lost if the lease goes first.
func (l *Lease) Keep(ctx context.Context, lost func()) {
	// A write cut short might still be stored, and the lease could then not be given up.
	write := func(do func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), broker.LeaseTTL/3)
		defer cancel()
		return do(ctx)
	}
	for began := time.Now(); broker.Sleep(ctx, broker.LeaseTTL/4-time.Since(began)); {
		began = time.Now()
		if err := write(l.renew); broker.IsConflict(err) || !l.IsValid() {
			lost()
			return
		}
	}
	// If this fails, the lease expires.
	_ = write(func(ctx context.Context) error {
		return l.bucket.Delete(ctx, l.key, jetstream.LastRevision(l.revision))
	})
}
